use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::slice;

use anyhow::Result;
use ur_api::ur;

use super::Queue;
use crate::memory::Route;

/// A `USE_HOST_POINTER` buffer, which has the host range to itself for as long as it lives.
pub struct Buffer<'a> {
    queue: &'a Queue<'a>,
    handle: ur::MemHandle,
    host: PhantomData<&'a mut [u8]>,
}

impl<'a> Buffer<'a> {
    pub fn over(queue: &'a Queue, host: &'a mut [u8]) -> Result<Self> {
        let flags = ur::MemFlags::READ_WRITE | ur::MemFlags::USE_HOST_POINTER;
        let properties = ur::BufferProperties {
            p_host: host.as_mut_ptr().cast(),
            ..Default::default()
        };
        let mut handle = ur::MemHandle::NULL;
        // SAFETY: the host range stays borrowed until the buffer is released.
        unsafe {
            call!(
                queue.adapter,
                urMemBufferCreate(queue.context, flags, host.len(), &properties, &mut handle)
            )
        }?;
        Ok(Self {
            queue,
            handle,
            host: PhantomData,
        })
    }

    pub fn read(&self, to: &mut [u8]) -> Result<()> {
        let Self { queue, handle, .. } = *self;
        let (size, to) = (to.len(), to.as_mut_ptr().cast());
        // SAFETY: the destination is a slice, and the call blocks.
        unsafe {
            call!(
                queue.adapter,
                urEnqueueMemBufferRead(
                    queue.handle,
                    handle,
                    true,
                    0,
                    size,
                    to,
                    0,
                    null(),
                    null_mut()
                )
            )
        }
    }

    pub fn fill(&mut self, range: Range<usize>, pattern: &[u8]) -> Result<()> {
        let Self { queue, handle, .. } = *self;
        let (length, pattern) = (pattern.len(), pattern.as_ptr().cast());
        // SAFETY: the pattern is a slice, and the adapter checks the range.
        unsafe {
            call!(
                queue.adapter,
                urEnqueueMemBufferFill(
                    queue.handle,
                    handle,
                    pattern,
                    length,
                    range.start,
                    range.len(),
                    0,
                    null(),
                    null_mut()
                )
            )
        }?;
        queue.finish()
    }

    /// Maps `range` for reading and writing while `work` runs.
    pub fn map(
        &mut self,
        range: Range<usize>,
        work: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let Self { queue, handle, .. } = *self;
        let (flags, mut start) = (ur::MapFlags::READ | ur::MapFlags::WRITE, null_mut());
        // SAFETY: the map blocks, and its bytes are ours alone until the unmap.
        unsafe {
            call!(
                queue.adapter,
                urEnqueueMemBufferMap(
                    queue.handle,
                    handle,
                    true,
                    flags,
                    range.start,
                    range.len(),
                    0,
                    null(),
                    null_mut(),
                    &mut start
                )
            )?;
            let worked = work(slice::from_raw_parts_mut(start.cast(), range.len()));
            call!(
                queue.adapter,
                urEnqueueMemUnmap(queue.handle, handle, start, 0, null(), null_mut())
            )?;
            worked.and(queue.finish())
        }
    }

    /// Unlike dropping it, this reports a write-back that failed.
    pub fn release(self) -> Result<()> {
        let buffer = ManuallyDrop::new(self);
        // SAFETY: this is the only reference, and it is not used again.
        unsafe { call!(buffer.queue.adapter, urMemRelease(buffer.handle)) }
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the only reference.
        unsafe { ferrule_loader::urMemRelease(self.handle) };
    }
}
