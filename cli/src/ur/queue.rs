use std::ffi::CStr;
use std::ptr::{null, null_mut};

use anyhow::Result;
use ur_api::ur;

use super::{Adapter, Device, Kernel};
use crate::memory::{Direction, Kind, Launcher, Route, Rows};

/// An in-order queue, in a context of its own.
pub struct Queue<'a> {
    pub(super) adapter: &'a Adapter,
    pub(super) context: ur::ContextHandle,
    pub(super) handle: ur::QueueHandle,
    pub(super) device: ur::DeviceHandle,
}

impl<'a> Queue<'a> {
    pub fn new(device: &Device<'a>) -> Result<Self> {
        let (adapter, device) = (device.adapter, device.handle);
        let (mut context, mut handle) = Default::default();
        // SAFETY: the device is live, and properties are optional.
        unsafe {
            call!(adapter, urContextCreate(1, &device, null(), &mut context))?;
            call!(adapter, urQueueCreate(context, device, null(), &mut handle))
                .inspect_err(|_| _ = ferrule_loader::urContextRelease(context))?;
        }
        Ok(Self {
            adapter,
            context,
            handle,
            device,
        })
    }

    /// Copies as a SYCL program does: enqueues, waits on the event and releases it.
    pub fn copy_with_event(&self, to: &mut [u8], from: &[u8]) -> Result<()> {
        assert_eq!(to.len(), from.len());
        let (size, to, from) = (to.len(), to.as_mut_ptr().cast(), from.as_ptr().cast());
        let mut event = ur::EventHandle::NULL;
        // SAFETY: both ranges are slices, and the copy ends before their borrows do.
        unsafe {
            call!(
                self.adapter,
                urEnqueueUSMMemcpy(self.handle, false, to, from, size, 0, null(), &mut event)
            )?;
            let waited = call!(self.adapter, urEventWait(1, &event));
            waited.and(call!(self.adapter, urEventRelease(event)))
        }
    }
}

impl Route for Queue<'_> {
    fn allocate(&self, kind: Kind, size: usize) -> Result<*mut u8> {
        let Self {
            adapter,
            context,
            device,
            ..
        } = *self;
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
        unsafe { call!(self.adapter, urUSMFree(self.context, start.cast())) }
    }

    unsafe fn copy(&self, _: Direction, to: *mut u8, from: *const u8, size: usize) -> Result<()> {
        let (to, from) = (to.cast(), from.cast());
        // SAFETY: the caller's promise, and the call blocks.
        unsafe {
            call!(
                self.adapter,
                urEnqueueUSMMemcpy(self.handle, true, to, from, size, 0, null(), null_mut())
            )
        }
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
                    self.handle,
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
        }
    }

    unsafe fn fill(&self, to: *mut u8, size: usize, pattern: &[u8]) -> Result<()> {
        let (to, length, pattern) = (to.cast(), pattern.len(), pattern.as_ptr().cast());
        // SAFETY: the caller's promise, and the pattern is read before the call returns.
        unsafe {
            call!(
                self.adapter,
                urEnqueueUSMFill(
                    self.handle,
                    to,
                    length,
                    pattern,
                    size,
                    0,
                    null(),
                    null_mut()
                )
            )
        }
    }

    fn load(&self, ptx: &CStr, name: &CStr) -> Result<Box<dyn Launcher + '_>> {
        Ok(Box::new(Kernel::new(self, ptx, name)?))
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { call!(self.adapter, urQueueFinish(self.handle)) }
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        // SAFETY: these are the references that `new` made.
        unsafe {
            ferrule_loader::urQueueRelease(self.handle);
            ferrule_loader::urContextRelease(self.context);
        }
    }
}
