use std::ffi::c_void;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{self, Poll, Waker};

use core_mem::CommandEnd;
use ferrule_client::{Owned, call};
use parking_lot::Mutex;
use ur_api::query;
use ur_api::ur;

use crate::raw_queue::{Flusher, RawQueue};
use crate::{Context, Error, Result};

/// The end of a command. [`wait`](Self::wait) for it, or `.await` it on any executor.
///
/// Dropping it cancels nothing, and later commands on the same memory are ordered without it.
#[derive(Clone, Debug)]
pub struct Event(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    handle: Owned<ur::EventHandle>,
    context: Context,
    queue: Flusher,
    is_flushed: AtomicBool,
}

impl Event {
    pub(crate) fn new(handle: Owned<ur::EventHandle>, context: &Context, queue: &RawQueue) -> Self {
        Self(Arc::new(Inner {
            handle,
            context: context.clone(),
            queue: queue.flusher.clone(),
            is_flushed: AtomicBool::new(false),
        }))
    }

    /// Blocks until the command has ended, and gives its error if it failed.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: a list of one live event.
        Ok(unsafe { call!(self.context().adapter(), urEventWait(1, &self.handle())) }?)
    }

    /// Whether the command has succeeded yet. One that failed gives its error.
    pub fn is_complete(&self) -> Result<bool> {
        self.flush();
        match self.status()? {
            ur::EventStatus::ERROR => self.wait().map(|()| true),
            status => Ok(status == ur::EventStatus::COMPLETE),
        }
    }

    /// Makes sure that the command will run. An adapter may hold it back until its queue is
    /// flushed, and only a blocking wait is sure to do that.
    pub(crate) fn flush(&self) {
        if !self.0.is_flushed.load(Relaxed) {
            self.0.queue.flush();
            self.0.is_flushed.store(true, Relaxed);
        }
    }

    pub(crate) fn is_from(&self, queue: &RawQueue) -> bool {
        self.0.queue == queue.flusher
    }

    pub(crate) fn handle(&self) -> ur::EventHandle {
        self.0.handle.get()
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.context
    }

    fn status(&self) -> Result<ur::EventStatus> {
        let name = ur::EventInfo::COMMAND_EXECUTION_STATUS;
        // SAFETY: the handle is live, and a query passes as much room as it says.
        let status = query::value(|room, value, size| unsafe {
            call!(
                self.context().adapter(),
                urEventGetInfo(self.handle(), name, room, value, size)
            )
        })?;
        Ok(ur::EventStatus(status))
    }
}

#[doc(hidden)]
impl CommandEnd for Event {
    type Error = Error;

    fn outcome(&self) -> Option<Result<()>> {
        match self.status() {
            Ok(ur::EventStatus::COMPLETE) => Some(Ok(())),
            // A query that fails says nothing of the command, which may still be running.
            Ok(ur::EventStatus::ERROR) | Err(_) => Some(self.wait()),
            Ok(_) => None,
        }
    }

    fn wait(&self) -> Result<()> {
        Self::wait(self)
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion {
            event: self,
            signal: None,
        }
    }
}

/// An [`Event`] as a future. The adapter wakes it, so nothing polls and no thread waits.
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct Completion {
    event: Event,
    signal: Option<Arc<Signal>>,
}

/// The waker of the task that is waiting. The callback takes it when the command ends.
type Signal = Mutex<Option<Waker>>;

impl Completion {
    fn listen(&self) -> Result<Arc<Signal>> {
        unsafe extern "C" fn ended(_: ur::EventHandle, _: ur::ExecutionInfo, data: *mut c_void) {
            // SAFETY: the adapter calls back once, with the reference made below.
            let waker = unsafe { Arc::from_raw(data.cast::<Signal>()) }
                .lock()
                .take();
            waker.into_iter().for_each(Waker::wake);
        }
        let signal = Arc::new(Mutex::new(Some(Waker::noop().clone())));
        let data = Arc::into_raw(signal.clone());
        let (event, when) = (&self.event, ur::ExecutionInfo::COMPLETE);
        event.flush();
        // SAFETY: the handle is live, and `data` is the callback's unless the call is refused.
        unsafe {
            call!(
                event.context().adapter(),
                urEventSetCallback(event.handle(), when, Some(ended), data.cast_mut().cast())
            )
            .inspect_err(|_| drop(Arc::from_raw(data)))
        }?;
        Ok(signal)
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<()>> {
        let signal = self.signal.take().map_or_else(|| self.listen(), Ok)?;
        if let Some(waker) = &mut *self.signal.insert(signal).lock() {
            waker.clone_from(task.waker());
            return Poll::Pending;
        }
        Poll::Ready(self.event.wait())
    }
}
