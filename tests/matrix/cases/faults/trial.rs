//! One run of a scenario, in which any call may fail.

use std::mem::ManuallyDrop;

use super::{Layer, Saboteur};
use crate::client::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One call fails. Whatever reports it must work when tried again.
    Passing,
    /// One call fails, and so does every later one. Releases must still work.
    Loss,
    /// One call lacks memory. The program must not notice.
    Shortage,
}

pub type Outcome<T = ()> = Result<T, Status>;

/// A context over up to two devices, with three queues on the first and one on the last.
pub struct Trial<'a> {
    /// It profiles.
    pub beside: Queue,
    pub unordered: Queue,
    pub far: Queue,
    pub f: Fixture,
    pub fault: Fault,
    driver: &'a dyn Saboteur,
    strikes_before: u64,
}

/// Makes a call that may fail.
macro_rules! attempt {
    ($function:ident $arguments:tt) => {
        $crate::cases::faults::trial::outcome(ur!($function $arguments))
    };
}

/// Likewise, and gives what it wrote through one more argument.
macro_rules! try_get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = Default::default();
        attempt!($function($($argument,)* &raw mut result)).map(|()| result)
    }};
}
pub(super) use {attempt, try_get};

pub fn outcome(status: Status) -> Outcome {
    (status == Status::SUCCESS).then_some(()).ok_or(status)
}

#[track_caller]
pub fn enqueue(command: &Command, call: Call) -> Outcome {
    outcome(Layer::assert_quiet_on_failure(|| command.attempt(call)))
}

/// The forms of enqueueing that may fail.
pub trait Fallible {
    fn try_push(&self, command: Command) -> Outcome;
    fn try_submit(&self, command: Command, waits: &[EventHandle]) -> Outcome<Event>;
    /// By the command's blocking form.
    fn try_run(&self, command: Command) -> Outcome;
}

impl Fallible for Queue {
    #[track_caller]
    fn try_push(&self, command: Command) -> Outcome {
        enqueue(&command, Call::on(**self))
    }

    #[track_caller]
    fn try_submit(&self, command: Command, waits: &[EventHandle]) -> Outcome<Event> {
        let mut event = EventHandle::NULL;
        let call = Call {
            event: &raw mut event,
            ..Call::on(**self).after(waits)
        };
        let outcome = enqueue(&command, call);
        assert_eq!(event.is_null(), outcome.is_err());
        outcome.map(|()| Owned(event))
    }

    #[track_caller]
    fn try_run(&self, command: Command) -> Outcome {
        assert!(command.has_blocking_form());
        let call = Call {
            blocking: true,
            ..Call::on(**self)
        };
        enqueue(&command, call)
    }
}

impl<'a> Trial<'a> {
    pub fn new(driver: &'a dyn Saboteur, fault: Fault, device_count: usize) -> Self {
        let devices = &all_devices()[..device_count];
        let f = Fixture::over(devices);
        Self {
            beside: f.new_queue(QueueFlags::PROFILING_ENABLE),
            unordered: f.new_queue(OUT_OF_ORDER),
            far: f.queue_on(devices[device_count - 1], QueueFlags::empty()),
            f,
            fault,
            driver,
            strikes_before: driver.strikes(),
        }
    }

    /// Runs calls that are safe to repeat, and holds their outcome to the fault's promise.
    #[track_caller]
    pub fn step<T>(&self, mut calls: impl FnMut() -> Outcome<T>) -> Outcome<T> {
        let status = match calls() {
            Err(status) => status,
            success => return success,
        };
        self.excuse(status);
        self.finish_all();
        if self.fault == Fault::Loss {
            return Err(status);
        }
        let again = calls();
        assert!(again.is_ok(), "the next try failed too: {}", last_error());
        again
    }

    /// A step that writes host memory. The program may reuse that as soon as it is told of a failure.
    #[track_caller]
    pub fn step_into(&self, target: &Memory, calls: impl Fn() -> Outcome) -> Outcome {
        let can_be_quiet = self.fault != Fault::Loss || self.driver.lost_work_ends();
        self.step(|| {
            let outcome = calls();
            if outcome.is_err() && can_be_quiet {
                target.start.view(target.size).fill(0x11);
                self.finish_all();
                assert_repeats(&target.bytes(), &[0x11]);
            }
            outcome
        })
    }

    fn finish_all(&self) {
        for queue in [&self.f.queue, &self.beside, &self.unordered, &self.far] {
            let _ = ur!(urQueueFinish(**queue));
        }
    }

    /// The last release of a buffer over the program's memory, which cannot be repeated.
    pub fn release(&self, buffer: ManuallyDrop<Buffer>) -> Outcome {
        match outcome(buffer.release()).inspect_err(|status| self.excuse(*status)) {
            Err(status) if self.fault == Fault::Loss => Err(status),
            _ => Ok(()),
        }
    }

    #[track_caller]
    fn excuse(&self, status: Status) {
        assert!(
            self.fault != Fault::Shortage && self.driver.strikes() > self.strikes_before,
            "{status:?} has no excuse: {}",
            last_error()
        );
    }
}
