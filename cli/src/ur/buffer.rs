use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::slice;

use anyhow::Result;
use ferrule_client::{Owned, call, create};
use ur_api::ur;

use super::Queue;
use crate::memory::Route;

/// A `USE_HOST_POINTER` buffer, which has the host range to itself for as long as it lives.
pub struct Buffer<'a> {
    queue: &'a Queue<'a>,
    handle: Owned<ur::MemHandle>,
    host: PhantomData<&'a mut [u8]>,
}

impl<'a> Buffer<'a> {
    pub fn over(queue: &'a Queue, host: &'a mut [u8]) -> Result<Self> {
        let flags = ur::MemFlags::READ_WRITE | ur::MemFlags::USE_HOST_POINTER;
        let properties = ur::BufferProperties {
            p_host: host.as_mut_ptr().cast(),
            ..Default::default()
        };
        // SAFETY: the host range stays borrowed until the buffer is released.
        let handle = unsafe {
            create!(
                queue.adapter,
                urMemBufferCreate(queue.context.get(), flags, host.len(), &properties)
            )
        }?;
        Ok(Self {
            queue,
            handle,
            host: PhantomData,
        })
    }

    pub fn read(&self, to: &mut [u8]) -> Result<()> {
        let (queue, handle) = (self.queue, self.handle.get());
        let (size, to) = (to.len(), to.as_mut_ptr().cast());
        // SAFETY: the destination is a slice, and the call blocks.
        unsafe {
            call!(
                queue.adapter,
                urEnqueueMemBufferRead(
                    queue.handle.get(),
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
        }?;
        Ok(())
    }

    pub fn fill(&mut self, range: Range<usize>, pattern: &[u8]) -> Result<()> {
        let (queue, handle) = (self.queue, self.handle.get());
        let (length, pattern) = (pattern.len(), pattern.as_ptr().cast());
        // SAFETY: the pattern is a slice, and the adapter checks the range.
        unsafe {
            call!(
                queue.adapter,
                urEnqueueMemBufferFill(
                    queue.handle.get(),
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
        let (queue, handle) = (self.queue, self.handle.get());
        let (flags, mut start) = (ur::MapFlags::READ | ur::MapFlags::WRITE, null_mut());
        // SAFETY: the map blocks, and its bytes are ours alone until the unmap.
        unsafe {
            call!(
                queue.adapter,
                urEnqueueMemBufferMap(
                    queue.handle.get(),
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
                urEnqueueMemUnmap(queue.handle.get(), handle, start, 0, null(), null_mut())
            )?;
            worked.and(queue.finish())
        }
    }

    /// Unlike dropping it, this reports a write-back that failed.
    pub fn release(self) -> Result<()> {
        // SAFETY: the queue borrows its adapter.
        Ok(unsafe { self.handle.release(self.queue.adapter) }?)
    }
}
