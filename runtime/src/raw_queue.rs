//! A queue of the adapter's, used for no more than the specification promises.

use std::ptr::null;
use std::sync::Arc;

use ferrule_client::{Failure, Owned, call, create};
use parking_lot::Mutex;
use ur_api::ur;

use crate::{Device, Error, Result};

/// An in-order queue.
#[derive(Debug)]
pub struct RawQueue {
    handle: Owned<ur::QueueHandle>,
    adapter: ur::AdapterHandle,
    pub flusher: Flusher,
    /// What a finish of the runtime's own was told, which the program's next one must report.
    unreported: Mutex<Option<Error>>,
}

/// Lets an event flush its queue without keeping it alive, since the last release may block.
#[derive(Clone, Debug)]
pub struct Flusher(Arc<Mutex<Option<ur::QueueHandle>>>);

impl RawQueue {
    /// # Safety
    /// The context is live, and the device is one of its own.
    pub unsafe fn new(context: ur::ContextHandle, device: Device) -> Result<Arc<Self>> {
        let adapter = device.0.adapter;
        // SAFETY: the caller passes a live context of this device.
        let handle = unsafe { create!(adapter, urQueueCreate(context, device.handle(), null())) }?;
        Ok(Arc::new(Self {
            flusher: Flusher(Arc::new(Mutex::new(Some(handle.get())))),
            handle,
            adapter,
            unreported: Mutex::default(),
        }))
    }

    /// Makes one call that enqueues. If it fails, no part of its command is still running.
    ///
    /// An adapter may fail after the command has started, as when it cannot record the event.
    /// There is then nothing to wait for but the queue.
    pub fn enqueue<T>(
        &self,
        call: impl FnOnce(ur::QueueHandle) -> Result<T, Failure>,
    ) -> Result<T> {
        call(self.handle.get()).map_err(|refusal| {
            if let Err(error) = self.wait() {
                self.unreported.lock().get_or_insert(error);
            }
            refusal.into()
        })
    }

    /// Waits for every command, and reports a failure since the last call.
    pub fn finish(&self) -> Result<()> {
        let waited = self.wait();
        self.unreported.lock().take().map_or(waited, Err)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: `self` owns the queue.
        Ok(unsafe { call!(self.adapter, urQueueFinish(self.handle.get())) }?)
    }
}

impl Drop for RawQueue {
    fn drop(&mut self) {
        // The release that follows flushes the queue for the last time.
        *self.flusher.0.lock() = None;
    }
}

impl Flusher {
    /// A queue that cannot be flushed fails its commands, so the error shows in their events.
    pub fn flush(&self) {
        if let Some(queue) = *self.0.lock() {
            // SAFETY: `RawQueue` empties the slot before it releases the queue, and we hold the lock.
            unsafe { ferrule_loader::urQueueFlush(queue) };
        }
    }
}

impl PartialEq for Flusher {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
