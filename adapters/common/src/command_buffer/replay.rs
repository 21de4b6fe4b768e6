//! A run of commands, with as much of it as possible recorded by the driver.

use std::mem;
use std::sync::Arc;

use ferrule_trace::{Activity, log};
use ur_api::backend::{Command, Recorder, Recording};
use ur_api::{Result, ur};

use crate::context::Context;
use crate::queue::{Queue, Step, Stop, Turn, Uses};
use crate::work::Work;

pub struct Replay {
    context: Arc<Context>,
    parts: Vec<Part>,
    uses: Uses,
}

struct Part {
    works: Vec<Arc<Work>>,
    /// Stands for all the works. Without it they run one by one, as on a queue.
    recording: Option<Arc<dyn Recording>>,
}

impl Replay {
    pub fn new(queue: &Queue, works: Vec<Arc<Work>>) -> Arc<Self> {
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
            context: queue.context.clone(),
            parts,
            uses: Uses::default(),
        })
    }

    pub fn for_each_use(&self, visit: &mut dyn FnMut(&Uses)) {
        visit(&self.uses);
        self.parts
            .iter()
            .flat_map(|part| &part.works)
            .for_each(|work| work.for_each_use(visit));
    }

    /// # Safety
    /// The pointers in the works stay valid until they end.
    pub unsafe fn run(&self, turn: &mut Turn<'_>) -> Step {
        // A hasty turn may be given up and started again, which only a single step can bear.
        let steps = |part: &Part| {
            if part.recording.is_some() {
                1
            } else {
                part.works.len()
            }
        };
        if self.parts.iter().map(steps).sum::<usize>() > 1 {
            turn.may_wait()?;
        }
        for Part { works, recording } in &self.parts {
            let Some(recording) = recording else {
                for work in works {
                    // SAFETY: the same contract.
                    unsafe { work.run(turn) }?;
                }
                continue;
            };
            let buffers = || works.iter().flat_map(|work| work.buffers());
            for buffer in buffers() {
                buffer.storage.prepare(turn, buffer.span, buffer.reads)?;
            }
            // SAFETY: as above, and the works keep their buffers alive.
            unsafe { turn.submit(&Command::Replay(&**recording), Activity::Replay) }?;
            buffers()
                .filter(|it| it.writes)
                .for_each(|it| it.storage.wrote(turn, it.span));
        }
        Ok(())
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        self.context
            .drop_after(&self.uses, mem::take(&mut self.parts));
    }
}

/// Records each stretch of works that needs nothing of the host. What touches pageable memory
/// does, and so sees that memory afresh on every replay.
fn record(queue: &Queue, works: &[Arc<Work>]) -> Result<Vec<Part>> {
    queue.device.hardware.check_open()?;
    let driver = &queue.device.driver;
    let (mut parts, mut recorded) = (Vec::new(), Vec::new());
    let mut recorder = driver.record()?;
    let close = |recorder: Box<dyn Recorder>, works| {
        Result::<_>::Ok(Part {
            works,
            recording: Some(recorder.finish()?),
        })
    };
    for work in works {
        // SAFETY: recording runs nothing, and whoever replays vouches for the pointers.
        match unsafe { work.run(&mut Turn::recording(&queue.timeline, &mut *recorder)) } {
            Ok(()) => recorded.push(work.clone()),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::WouldBlock) => {
                if !recorded.is_empty() {
                    parts.push(close(recorder, mem::take(&mut recorded))?);
                    recorder = driver.record()?;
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
