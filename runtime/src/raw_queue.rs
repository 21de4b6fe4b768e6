//! A queue of the adapter's, used for no more than the specification promises.

use std::sync::Arc;

use ferrule_client::{Failure, Owned, call, create};
use ur_api::ur::{self, QueueFlags};

use crate::tail::Tail;
use crate::{Device, Result};

#[derive(Debug)]
pub struct RawQueue {
    handle: Owned<ur::QueueHandle>,
    pub device: Device,
    pub flags: QueueFlags,
    pub tail: Arc<Tail>,
}

impl RawQueue {
    /// # Safety
    /// The device is one of the context's.
    pub unsafe fn new(
        context: &Owned<ur::ContextHandle>,
        device: Device,
        flags: QueueFlags,
    ) -> Result<Arc<Self>> {
        let adapter = device.0.adapter;
        let properties = ur::QueueProperties {
            flags,
            ..Default::default()
        };
        // SAFETY: the context is borrowed, and a device lasts as long as the process. `Context`,
        // which alone calls this, has found the device among its own.
        let handle = unsafe {
            create!(
                adapter,
                urQueueCreate(context.get(), device.handle(), &properties)
            )
        }?;
        Ok(Arc::new(Self {
            tail: Tail::new(adapter, handle.get()),
            handle,
            device,
            flags,
        }))
    }

    pub fn handle(&self) -> ur::QueueHandle {
        self.handle.get()
    }

    /// Whether one event can stand for several commands, as it can when they run in order untimed.
    pub fn can_batch(&self) -> bool {
        self.flags.is_empty()
    }

    /// Makes one call that enqueues. If it fails, no part of its command is still running.
    ///
    /// An adapter may fail after the command has started, as when it cannot record the event.
    /// There is then nothing to wait for but the queue.
    pub fn enqueue<T>(
        &self,
        call: impl FnOnce(ur::QueueHandle) -> Result<T, Failure>,
    ) -> Result<T> {
        self.tail.seal();
        Ok(call(self.handle()).inspect_err(|_| self.tail.drain())?)
    }

    /// Waits for every command, and reports a failure since the last call.
    pub fn finish(&self) -> Result<()> {
        self.tail.seal();
        // SAFETY: `self` owns the queue.
        let finished = unsafe { call!(self.device.0.adapter, urQueueFinish(self.handle())) };
        let unreported = self.tail.take_unreported();
        unreported.map_or(finished.map_err(Into::into), Err)
    }
}

impl Drop for RawQueue {
    fn drop(&mut self) {
        self.tail.detach();
    }
}
