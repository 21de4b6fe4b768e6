use std::ffi::CStr;
use std::ptr::{null, null_mut};

use anyhow::Result;
use ferrule_client::{Owned, call, create};
use ur_api::ur;

use super::{Device, Kernel};
use crate::memory::{Direction, Kind, Launcher, Route, Rows};

/// An in-order queue, in a context of its own.
pub struct Queue<'a> {
    pub(super) handle: Owned<ur::QueueHandle>,
    pub(super) context: Owned<ur::ContextHandle>,
    pub(super) adapter: ur::AdapterHandle,
    pub(super) device: &'a Device<'a>,
}

impl<'a> Queue<'a> {
    pub fn new(device: &'a Device<'a>) -> Result<Self> {
        let (adapter, on) = (device.adapter.loaded.handle(), device.found.handle());
        // SAFETY: the device is live, and properties are optional.
        let context = unsafe { create!(adapter, urContextCreate(1, &on, null())) }?;
        // SAFETY: as above, and it is the context's.
        let handle = unsafe { create!(adapter, urQueueCreate(context.get(), on, null())) }?;
        Ok(Self {
            handle,
            context,
            adapter,
            device,
        })
    }

    /// `with_event`, it copies as a SYCL program does: enqueues, waits on the event and releases it.
    pub fn copy_on_host(&self, to: &mut [u8], from: &[u8], with_event: bool) -> Result<()> {
        assert_eq!(to.len(), from.len());
        let (size, to, from) = (to.len(), to.as_mut_ptr(), from.as_ptr());
        // SAFETY: both ranges are slices, and the copy ends before their borrows do.
        unsafe {
            if !with_event {
                return self.copy(Direction::Up, to, from, size);
            }
            let (to, from) = (to.cast(), from.cast());
            let event = create!(
                self.adapter,
                urEnqueueUSMMemcpy(self.handle.get(), false, to, from, size, 0, null())
            )?;
            call!(self.adapter, urEventWait(1, &event.get()))?;
            Ok(event.release(self.adapter)?)
        }
    }
}

impl Route for Queue<'_> {
    fn allocate(&self, kind: Kind, size: usize) -> Result<*mut u8> {
        let (adapter, context, device) =
            (self.adapter, self.context.get(), self.device.found.handle());
        let (pool, mut start) = (ur::UsmPoolHandle::NULL, null_mut());
        // SAFETY: the handles are live, and the descriptor and the pool are optional.
        unsafe {
            match kind {
                Kind::Device => call!(
                    adapter,
                    urUSMDeviceAlloc(context, device, null(), pool, size, &mut start)
                ),
                Kind::Pinned => call!(
                    adapter,
                    urUSMHostAlloc(context, null(), pool, size, &mut start)
                ),
            }
        }?;
        Ok(start.cast())
    }

    unsafe fn free(&self, _: Kind, start: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { call!(self.adapter, urUSMFree(self.context.get(), start.cast())) }?)
    }

    unsafe fn copy(&self, _: Direction, to: *mut u8, from: *const u8, size: usize) -> Result<()> {
        let (to, from) = (to.cast(), from.cast());
        // SAFETY: the caller's promise, and the call blocks.
        unsafe {
            call!(
                self.adapter,
                urEnqueueUSMMemcpy(
                    self.handle.get(),
                    true,
                    to,
                    from,
                    size,
                    0,
                    null(),
                    null_mut()
                )
            )
        }?;
        Ok(())
    }

    unsafe fn copy_rows(
        &self,
        _: Direction,
        to: *mut u8,
        from: *const u8,
        rows: Rows,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and the call blocks.
        unsafe {
            call!(
                self.adapter,
                urEnqueueUSMMemcpy2D(
                    self.handle.get(),
                    true,
                    to.cast(),
                    rows.to_pitch,
                    from.cast(),
                    rows.from_pitch,
                    rows.width,
                    rows.height,
                    0,
                    null(),
                    null_mut()
                )
            )
        }?;
        Ok(())
    }

    unsafe fn fill(&self, to: *mut u8, size: usize, pattern: &[u8]) -> Result<()> {
        let (to, length, pattern) = (to.cast(), pattern.len(), pattern.as_ptr().cast());
        // SAFETY: the caller's promise, and the pattern is read before the call returns.
        unsafe {
            call!(
                self.adapter,
                urEnqueueUSMFill(
                    self.handle.get(),
                    to,
                    length,
                    pattern,
                    size,
                    0,
                    null(),
                    null_mut()
                )
            )
        }?;
        Ok(())
    }

    fn load(&self, ptx: &CStr, name: &CStr) -> Result<Box<dyn Launcher + '_>> {
        Ok(Box::new(Kernel::new(self, ptx, name)?))
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the handle is live.
        Ok(unsafe { call!(self.adapter, urQueueFinish(self.handle.get())) }?)
    }
}
