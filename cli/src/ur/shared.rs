use std::ops::{Deref, DerefMut};
use std::ptr::{null, null_mut};
use std::slice;

use anyhow::Result;
use ferrule_client::call;
use ur_api::ur;

use super::Queue;
use crate::data::POISON;
use crate::memory::Route;

/// Shared USM. It starts out poisoned.
pub struct SharedMemory<'a> {
    queue: &'a Queue<'a>,
    start: *mut u8,
    size: usize,
}

impl<'a> SharedMemory<'a> {
    pub fn new(queue: &'a Queue<'a>, size: usize) -> Result<Self> {
        let (context, device) = (queue.context.get(), queue.device.found.handle());
        let (pool, mut start) = (ur::UsmPoolHandle::NULL, null_mut());
        // SAFETY: the handles are live, the descriptor and the pool are optional, and the host may
        // write all that is allocated.
        unsafe {
            call!(
                queue.adapter,
                urUSMSharedAlloc(context, device, null(), pool, size, &mut start)
            )?;
            start.cast::<u8>().write_bytes(POISON, size);
        }
        let start = start.cast();
        Ok(Self { queue, start, size })
    }
}

impl Deref for SharedMemory<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `new` initialised it, and commands end before their borrows do.
        unsafe { slice::from_raw_parts(self.start, self.size) }
    }
}

impl DerefMut for SharedMemory<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`.
        unsafe { slice::from_raw_parts_mut(self.start, self.size) }
    }
}

impl Drop for SharedMemory<'_> {
    fn drop(&mut self) {
        // An early return may have left a command running.
        _ = self.queue.finish();
        let (adapter, context) = (self.queue.adapter, self.queue.context.get());
        // SAFETY: it is this context's, and nothing uses it any more.
        _ = unsafe { call!(adapter, urUSMFree(context, self.start.cast())) };
    }
}
