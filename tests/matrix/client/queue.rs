//! Queues and events.

use std::ffi::c_void;
use std::sync::mpsc;

use super::*;

pub type Queue = Owned<QueueHandle>;
pub type Event = Owned<EventHandle>;

pub const IN_ORDER: QueueFlags = QueueFlags::empty();
pub const OUT_OF_ORDER: QueueFlags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;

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
}

impl Event {
    #[track_caller]
    pub fn wait(&self) {
        ok!(urEventWait(1, &self.0));
    }

    /// Has the adapter call `task`, on a thread of its own, when the command has ended.
    #[track_caller]
    pub fn then(&self, task: impl FnOnce() + Send + 'static) {
        let status = self.try_listen(ExecutionInfo::COMPLETE, |_, _| task());
        check("urEventSetCallback", status, Status::SUCCESS);
    }

    /// Has `callback` called when the command reaches `state`. The receiver gives what it returns.
    #[track_caller]
    pub fn on<T: Send + 'static>(
        &self,
        state: ExecutionInfo,
        callback: impl FnOnce(EventHandle, ExecutionInfo) -> T + Send + 'static,
    ) -> mpsc::Receiver<T> {
        let (sender, receiver) = mpsc::channel();
        let send = move |event, state| sender.send(callback(event, state)).unwrap();
        let status = self.try_listen(state, send);
        check("urEventSetCallback", status, Status::SUCCESS);
        receiver
    }

    pub fn try_listen<Callback>(&self, state: ExecutionInfo, callback: Callback) -> Status
    where
        Callback: FnOnce(EventHandle, ExecutionInfo) + Send + 'static,
    {
        unsafe extern "C" fn call<Callback: FnOnce(EventHandle, ExecutionInfo)>(
            event: EventHandle,
            state: ExecutionInfo,
            callback: *mut c_void,
        ) {
            // SAFETY: it was leaked for this call, which the specification makes exactly once.
            let callback = unsafe { Box::from_raw(callback.cast::<Callback>()) };
            callback(event, state);
        }
        let callback = Box::into_raw(Box::new(callback)).cast();
        ur!(urEventSetCallback(
            self.0,
            state,
            Some(call::<Callback>),
            callback
        ))
    }

    #[track_caller]
    pub fn time(&self, name: ProfilingInfo) -> u64 {
        let mut time = 0;
        ok!(urEventGetProfilingInfo(
            self.0,
            name,
            8,
            (&raw mut time).cast(),
            null_mut()
        ));
        time
    }

    pub fn status(&self) -> EventStatus {
        self.info(EventInfo::COMMAND_EXECUTION_STATUS)
    }

    pub fn is_complete(&self) -> bool {
        self.status() == EventStatus::COMPLETE
    }
}
