//! One command's use of its queue's timeline.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;

use core_mem::KIB;
use ferrule_trace::{Activity, Route, Stopwatch};
use ur_api::backend::{Command, Mark, MemoryKind, Recorder, Stream};
use ur_api::{Error, Result, clock, error};

use super::{Point, Timeline};
use crate::event::{Event, Progress};
use crate::hardware::Hardware;

/// Host work on up to this many bytes takes less time than handing it to another thread.
const BRIEF: usize = 64 * KIB;

/// Why a command did not run to its end.
pub enum Stop {
    /// It needs the host lane. Whatever it has done so far is safe to do again.
    WouldBlock,
    Failed(Error),
}

pub type Step<T = ()> = Result<T, Stop>;

/// A command tries first in a hasty turn, which never waits, and else again in a patient one.
pub struct Turn<'a> {
    timeline: &'a Timeline,
    patient: bool,
    /// When the turn began, if the command is profiled.
    began: Option<u64>,
    started: Option<Stamp>,
    /// Takes the commands in the stream's stead.
    recorder: Option<&'a mut dyn Recorder>,
    _under_way: UnderWay,
}

thread_local!(static TURNS: Cell<u32> = const { Cell::new(0) });

/// Counts a turn as this thread's while it lasts.
struct UnderWay;

/// What a command's event needs to know when the turn is over.
pub struct Ending {
    /// Where it will end, unless it has.
    pub pending: Option<(Arc<dyn Mark>, Point)>,
    /// When it was submitted, started and ended.
    pub stamps: Option<Box<[Stamp; 3]>>,
}

#[derive(Clone)]
pub enum Stamp {
    Host(u64),
    Device(Arc<dyn Mark>),
}

impl<'a> Turn<'a> {
    pub fn hasty(timeline: &'a Timeline, timed: bool) -> Self {
        Self {
            timeline,
            patient: false,
            began: timed.then(clock::now),
            started: None,
            recorder: None,
            _under_way: UnderWay::new(),
        }
    }

    /// Whether this thread is in a turn, and so may be holding a queue up.
    pub fn is_under_way() -> bool {
        TURNS.get() != 0
    }

    pub fn patient(timeline: &'a Timeline, timed: bool) -> Self {
        Self {
            patient: true,
            ..Self::hasty(timeline, timed)
        }
    }

    /// A turn that runs nothing, and in which whatever needs the host would block.
    pub fn recording(timeline: &'a Timeline, recorder: &'a mut dyn Recorder) -> Self {
        Self {
            recorder: Some(recorder),
            ..Self::hasty(timeline, false)
        }
    }

    pub fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    pub fn hardware(&self) -> &'static Hardware {
        self.timeline.hardware
    }

    pub fn timeline(&self) -> &'a Timeline {
        self.timeline
    }

    pub fn is_patient(&self) -> bool {
        self.patient
    }

    /// Asks for leave to wait.
    pub fn may_wait(&self) -> Step {
        if self.patient {
            Ok(())
        } else {
            Err(Stop::WouldBlock)
        }
    }

    /// Asks for leave to work on `bytes` on the host, once every earlier command has ended.
    pub fn on_host(&mut self, bytes: usize) -> Step {
        if bytes > BRIEF || !self.timeline.is_idle() || self.is_recording() {
            self.may_wait()?;
            self.timeline.drain()?;
        }
        if self.awaits_start() {
            self.started = Some(Stamp::Host(clock::now()));
        }
        Ok(())
    }

    /// Does `work` on the host, once every earlier command has ended.
    pub fn do_on_host(
        &mut self,
        activity: Activity<'_>,
        work: impl FnOnce() -> Result<()>,
    ) -> Step {
        self.on_host(match activity {
            Activity::Move(Route::Host, bytes) | Activity::Fill(bytes) => bytes,
            Activity::Hint => 0,
            _ => usize::MAX,
        })?;
        let watch = Stopwatch::start();
        work()?;
        self.timeline.trace(watch, activity);
        Ok(())
    }

    /// Gives the stream a command.
    ///
    /// # Safety
    /// The memory that the command names stays valid until it ends.
    pub unsafe fn submit(&mut self, command: &Command<'_>, activity: Activity<'_>) -> Step {
        if let Some(recorder) = &mut self.recorder {
            return match command {
                Command::Copy { from, .. } if from.start.kind == MemoryKind::Pageable => {
                    Err(Stop::WouldBlock)
                }
                Command::Prefetch { .. } | Command::Advise { .. } => Err(Stop::WouldBlock),
                // SAFETY: the caller vouches for the memory.
                _ => Ok(unsafe { recorder.add(command) }?),
            };
        }
        let (timeline, hardware) = (self.timeline, self.hardware());
        // SAFETY: the caller vouches for the memory.
        let submit = |stream: &dyn Stream| hardware.with_room(|| unsafe { stream.submit(command) });
        if hardware.description().transfers.runs_on_host {
            return self.do_on_host(activity, || submit(timeline.stream()?));
        }
        self.start_on_stream()?;
        Ok(match ferrule_trace::is_on() {
            true => timeline.submit_traced(activity, submit),
            false => timeline.submit(submit),
        }?)
    }

    /// Has `submit` put work on the stream.
    pub fn on_stream(&mut self, submit: impl FnOnce(&dyn Stream) -> Result<()>) -> Result<()> {
        self.start_on_stream()?;
        self.timeline.submit(submit)
    }

    /// Orders the command after `event`, on the device where that is possible.
    pub(super) fn follow(&mut self, event: &Event) -> Step {
        let theirs = &event.queue.timeline;
        let progress = if self.patient {
            event.wait_for_host()
        } else {
            event.known_progress()
        };
        let outcome = match progress {
            Progress::Complete => Ok(()),
            Progress::Failed(error) => Err(error),
            _ if ptr::eq(theirs, self.timeline) => Ok(()),
            Progress::Issued(mark, _) if theirs.hardware == self.hardware() => {
                let wait = |it: &dyn Stream| theirs.hardware.with_room(|| it.wait_for(&*mark));
                return Ok(self.timeline.submit(wait)?);
            }
            _ => self.may_wait().map(|()| event.wait())?,
        };
        outcome.map_err(|cause| {
            error!(
                IN_EVENT_LIST_EXEC_STATUS,
                "an awaited command failed: {cause}"
            )
            .into()
        })
    }

    /// Runs work that has no event.
    pub fn run(mut self, work: impl FnOnce(&mut Self) -> Step) -> Result<()> {
        work(&mut self).map_err(Stop::into_error)
    }

    pub(super) fn end(self, has_event: bool) -> Result<Ending> {
        let mut pending = None;
        if has_event && !self.timeline.is_idle() {
            let mark = self.timeline.mark(self.began.is_some())?;
            pending = Some((mark, self.timeline.point_after_turn()));
        }
        let stamps = self.began.map(|began| {
            let ended = match &pending {
                Some((mark, _)) => Stamp::Device(mark.clone()),
                None => Stamp::Host(clock::now()),
            };
            Box::new([
                Stamp::Host(began),
                self.started.unwrap_or(ended.clone()),
                ended,
            ])
        });
        Ok(Ending { pending, stamps })
    }

    fn start_on_stream(&mut self) -> Result<()> {
        if self.awaits_start() {
            self.started = Some(Stamp::Device(self.timeline.mark(true)?));
        }
        Ok(())
    }

    fn awaits_start(&self) -> bool {
        self.began.is_some() && self.started.is_none()
    }
}

impl UnderWay {
    fn new() -> Self {
        TURNS.set(TURNS.get() + 1);
        Self
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        TURNS.set(TURNS.get() - 1);
    }
}

impl Stamp {
    /// The command has ended.
    pub fn time(&self) -> Result<u64> {
        match self {
            Self::Host(time) => Ok(*time),
            Self::Device(mark) => mark.wait().and_then(|()| mark.time()),
        }
    }
}

impl Stop {
    /// For a patient turn, which can only fail.
    pub fn into_error(self) -> Error {
        match self {
            Self::Failed(error) => error,
            Self::WouldBlock => error!(UNKNOWN, "a patient command refused to wait; this is a bug"),
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
