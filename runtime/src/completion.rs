use std::ffi::c_void;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use ferrule_client::call;
use parking_lot::Mutex;
use ur_api::ur;

use crate::{Event, Result};

/// An [`Event`] as a future. The adapter wakes it, so nothing polls and no thread waits.
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct Completion {
    event: Event,
    signal: Option<Arc<Signal>>,
}

/// The waker of the task that is waiting. The callback takes it when the command ends.
type Signal = Mutex<Option<Waker>>;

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

impl Completion {
    fn listen(&self) -> Result<Arc<Signal>> {
        unsafe extern "C" fn ended(_: ur::EventHandle, _: ur::ExecutionInfo, data: *mut c_void) {
            // SAFETY: the adapter calls back once, with the reference made below.
            let signal = unsafe { Arc::from_raw(data.cast::<Signal>()) };
            let waker = signal.lock().take();
            waker.into_iter().for_each(Waker::wake);
        }
        let (event, when) = (&self.event, ur::ExecutionInfo::COMPLETE);
        event.flush();
        let Some(handle) = event.handle()? else {
            return Ok(Arc::default());
        };
        let signal = Arc::new(Mutex::new(Some(Waker::noop().clone())));
        let data = Arc::into_raw(signal.clone());
        // SAFETY: `event` owns the handle. `data` is the callback's, unless the call is refused and
        // so registers none.
        unsafe {
            call!(
                event.context().adapter(),
                urEventSetCallback(handle, when, Some(ended), data.cast_mut().cast())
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
