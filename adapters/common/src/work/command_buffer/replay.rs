//! A run of commands, with as much of it as possible recorded by the driver.

use std::sync::Arc;
use std::{mem, ptr};

use ferrule_trace::{Activity, log};
use rustc_hash::FxHashSet;
use ur_api::backend::{Command, Recorder, Recording};
use ur_api::{Result, ur};

use crate::memory::{Fenced, PhysicalDevice, Reach, Resource};
use crate::object::queue::Queue;
use crate::schedule::{Access, Step, Stop, Submission, Usage, UseKind};
use crate::work::Work;

pub struct Replay {
    parts: Fenced<Vec<Part>>,
    /// The works that between them name all that any of them does, which are often few.
    distinct: Vec<Arc<Work>>,
}

impl Resource for Vec<Part> {}

struct Part {
    works: Vec<Arc<Work>>,
    /// Stands for all the works. Without it they run one by one, as on a queue.
    recording: Option<Arc<dyn Recording>>,
}

impl Replay {
    pub fn new(queue: &Queue, works: Vec<Arc<Work>>) -> Arc<Self> {
        let distinct = distinct(&works);
        let parts = record(queue, &works).unwrap_or_else(|error| {
            if error.status() != ur::Status::UNSUPPORTED_FEATURE {
                log::warn!("a command buffer will be replayed singly: {error}");
            }
            vec![Part {
                works,
                recording: None,
            }]
        });
        Arc::new(Self {
            parts: Fenced::new(parts, Reach::Named, &queue.context.releases),
            distinct,
        })
    }

    pub fn for_each_access(&self, visit: &mut dyn FnMut(Access)) {
        (self.distinct.iter()).for_each(|work| work.for_each_access(visit));
    }

    pub fn for_each_usage(&self, visit: &mut dyn FnMut(&Usage, UseKind)) {
        visit(self.parts.usage(), UseKind::Kernel);
        (self.distinct.iter()).for_each(|work| work.for_each_usage(visit));
    }

    /// # Safety
    /// The pointers in the works stay valid until they end.
    pub unsafe fn run(
        &self,
        physical: &'static PhysicalDevice,
        submission: &mut Submission<'_>,
    ) -> Step {
        // An attempt that may not block can be given up and repeated, which only a single step can bear.
        let steps = |part: &Part| {
            if part.recording.is_some() {
                1
            } else {
                part.works.len()
            }
        };
        if self.parts.iter().map(steps).sum::<usize>() > 1 {
            submission.may_wait_for_device()?;
        }
        for Part { works, recording } in self.parts.iter() {
            let Some(recording) = recording else {
                for work in works {
                    // SAFETY: the same contract.
                    unsafe { work.run(physical, submission) }?;
                }
                continue;
            };
            let buffers = || works.iter().flat_map(|work| work.buffers());
            for buffer in buffers() {
                buffer
                    .storage
                    .prepare(physical, submission, buffer.span, buffer.reads)?;
            }
            // SAFETY: as above, and the works keep their buffers alive.
            unsafe { submission.submit(&Command::Replay(&**recording), Activity::Replay) }?;
            buffers()
                .filter(|buffer| buffer.writes)
                .for_each(|buffer| buffer.storage.wrote(physical, submission, buffer.span));
        }
        Ok(())
    }
}

/// Leaves out each work that names nothing but what earlier ones do.
fn distinct(works: &[Arc<Work>]) -> Vec<Arc<Work>> {
    let (mut accesses, mut usages) = (FxHashSet::default(), FxHashSet::default());
    let names_more = |work: &&Arc<Work>| {
        let mut is_new = false;
        work.for_each_access(&mut |access| is_new |= accesses.insert(access));
        work.for_each_usage(&mut |usage, kind| {
            is_new |= usages.insert((ptr::from_ref(usage), kind))
        });
        is_new
    };
    works.iter().filter(names_more).cloned().collect()
}

/// Records each stretch of works that needs nothing of the host. What touches pageable memory
/// does, and so sees that memory afresh on every replay.
fn record(queue: &Queue, works: &[Arc<Work>]) -> Result<Vec<Part>> {
    let (physical, driver) = (queue.device.physical, &queue.device.driver);
    let begin = || driver.call_once(|device| device.record());
    let (mut parts, mut recorded) = (Vec::new(), Vec::new());
    let mut recorder = begin()?;
    let close = |recorder: Box<dyn Recorder>, works| {
        Result::<_>::Ok(Part {
            works,
            recording: Some(driver.call_once(|_| recorder.finish())?),
        })
    };
    for work in works {
        // SAFETY: recording runs nothing, and whoever replays keeps the pointers valid until the
        // end.
        match unsafe {
            work.run(
                physical,
                &mut Submission::recording(&queue.commands.streams, &mut *recorder),
            )
        } {
            Ok(()) => recorded.push(work.clone()),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::WouldBlock | Stop::NotReady) => {
                if !recorded.is_empty() {
                    parts.push(close(recorder, mem::take(&mut recorded))?);
                    recorder = begin()?;
                }
                parts.push(Part {
                    works: vec![work.clone()],
                    recording: None,
                });
            }
        }
    }
    if !recorded.is_empty() {
        parts.push(close(recorder, recorded)?);
    }
    Ok(parts)
}
