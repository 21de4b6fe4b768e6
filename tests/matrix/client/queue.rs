//! Queues and events.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use super::*;

pub type Queue = Owned<QueueHandle>;
pub type Event = Owned<EventHandle>;

impl Queue {
    /// Returns when the command has ended, by its blocking form if it has one.
    #[track_caller]
    pub fn run(&self, command: Command) {
        command.expect(
            Status::SUCCESS,
            Call {
                blocking: true,
                ..Call::on(**self)
            },
        );
        if !command.has_blocking_form() {
            self.finish();
        }
    }

    /// Enqueues without blocking, and asks for no event.
    #[track_caller]
    pub fn push(&self, command: Command) {
        command.expect(Status::SUCCESS, Call::on(**self));
    }

    /// Enqueues without blocking.
    #[track_caller]
    pub fn submit(&self, command: Command, waits: &[EventHandle]) -> Event {
        let mut event = EventHandle::NULL;
        command.expect(
            Status::SUCCESS,
            Call {
                event: &raw mut event,
                ..Call::on(**self).after(waits)
            },
        );
        assert!(!event.is_null(), "{:?} gave no event", command.kind);
        Owned(event)
    }

    #[track_caller]
    pub fn refuses(&self, status: Status, command: Command) {
        command.expect_refusal(status, Call::on(**self));
    }

    #[track_caller]
    pub fn finish(&self) {
        ok!(urQueueFinish(**self));
    }

    /// Enqueues a host task that does not end until the gate opens. A call that wrongly blocks
    /// behind it hangs, so no test needs a clock to tell.
    pub fn gate(&self) -> Gate {
        let opened = Arc::new(OnceLock::new());
        let seen = opened.clone();
        let event = self.submit(command::host_task(move || *seen.wait()), &[]);
        Gate { event, opened }
    }
}

pub struct Gate {
    pub event: Event,
    opened: Arc<OnceLock<()>>,
}

impl Gate {
    pub fn open(&self) {
        self.opened.get_or_init(|| ());
    }

    /// Gives work that ignores the gate the time to show itself.
    pub fn linger(&self) {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }

    /// Runs `wait`, which must not return until another thread has opened the gate.
    #[track_caller]
    pub fn open_during(&self, wait: impl FnOnce()) {
        let was_open = std::thread::scope(|scope| {
            scope.spawn(|| {
                self.linger();
                self.open();
            });
            wait();
            self.opened.get().is_some()
        });
        assert!(was_open, "the call returned while the gate was shut");
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}

impl Event {
    #[track_caller]
    pub fn wait(&self) {
        ok!(urEventWait(1, &self.0));
    }

    /// Has the adapter call `task`, on a thread of its own, when the command has ended.
    #[track_caller]
    pub fn then<Task: FnOnce() + Send + 'static>(&self, task: Task) {
        unsafe extern "C" fn run<Task: FnOnce()>(
            _: EventHandle,
            _: ExecutionInfo,
            task: *mut c_void,
        ) {
            // SAFETY: it was leaked for this one call.
            let task = unsafe { Box::from_raw(task.cast::<Task>()) };
            task();
        }
        let (state, task) = (ExecutionInfo::COMPLETE, Box::into_raw(Box::new(task)));
        ok!(urEventSetCallback(
            self.0,
            state,
            Some(run::<Task>),
            task.cast()
        ));
    }

    pub fn status(&self) -> EventStatus {
        self.info(EventInfo::COMMAND_EXECUTION_STATUS)
    }

    pub fn is_complete(&self) -> bool {
        self.status() == EventStatus::COMPLETE
    }
}
