use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::rc::Rc;

use anyhow::Result;
use ferrule_client::{Owned, call, create};
use ur_api::ur;

use super::{Code, Device, Kernel};
use crate::memory::{Direction, Kind, Launcher, Route, Rows};

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    In,
    OutOf,
}

/// As a [`Route`], it must be in order.
pub struct Queue<'a> {
    pub(super) handle: Owned<ur::QueueHandle>,
    pub(super) context: Rc<Owned<ur::ContextHandle>>,
    pub(super) adapter: ur::AdapterHandle,
    pub device: &'a Device<'a>,
}

impl<'a> Queue<'a> {
    /// An in-order queue, in a context of its own.
    pub fn new(device: &'a Device<'a>) -> Result<Self> {
        let (adapter, on) = (device.adapter.loaded.handle(), device.found.handle());
        // SAFETY: the device is borrowed, so it is live, and properties are optional.
        let context = unsafe { create!(adapter, urContextCreate(1, &on, null())) }?;
        Self::create(device, Rc::new(context), Order::In)
    }

    /// Another queue in the same context, which can use the same memory and kernels.
    pub fn sibling(&self, order: Order) -> Result<Self> {
        Self::create(self.device, self.context.clone(), order)
    }

    fn create(
        device: &'a Device<'a>,
        context: Rc<Owned<ur::ContextHandle>>,
        order: Order,
    ) -> Result<Self> {
        let (adapter, on) = (device.adapter.loaded.handle(), device.found.handle());
        let mut properties = ur::QueueProperties::default();
        if order == Order::OutOf {
            properties.flags = ur::QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;
        }
        // SAFETY: both handles are live, and both callers pass the context's own device.
        let handle = unsafe { create!(adapter, urQueueCreate(context.get(), on, &properties)) }?;
        Ok(Self {
            handle,
            context,
            adapter,
            device,
        })
    }

    pub fn flush(&self) -> Result<()> {
        // SAFETY: `self` owns a reference to the handle.
        Ok(unsafe { call!(self.adapter, urQueueFlush(self.handle.get())) }?)
    }

    /// # Safety
    /// The caller keeps both ranges valid, and leaves them alone, until the copy has ended.
    pub unsafe fn enqueue_copy(
        &self,
        to: *mut u8,
        from: *const u8,
        size: usize,
        blocking: bool,
    ) -> Result<()> {
        let (queue, to, from) = (self.handle.get(), to.cast(), from.cast());
        // SAFETY: `self` owns a reference to the queue, and the caller keeps the ranges valid.
        unsafe {
            call!(
                self.adapter,
                urEnqueueUSMMemcpy(queue, blocking, to, from, size, 0, null(), null_mut())
            )
        }?;
        Ok(())
    }

    /// Enqueues a fill that waits for `previous`, and returns its event.
    ///
    /// # Safety
    /// The caller keeps the range allocated in this context until the fill has ended.
    pub unsafe fn fill_after(
        &self,
        previous: Option<&Owned<ur::EventHandle>>,
        to: *mut u8,
        size: usize,
        byte: u8,
    ) -> Result<Owned<ur::EventHandle>> {
        let (queue, pattern) = (self.handle.get(), (&raw const byte).cast());
        let previous = previous.map(Owned::get);
        let (count, events) = match &previous {
            Some(event) => (1, &raw const *event),
            None => (0, null()),
        };
        // SAFETY: the queue and the event are borrowed, the pattern is read before the call
        // returns, and the caller keeps the range allocated.
        Ok(unsafe {
            create!(
                self.adapter,
                urEnqueueUSMFill(queue, to.cast(), 1, pattern, size, count, events)
            )
        }?)
    }

    /// With `with_event`, it copies as a SYCL program does: it enqueues, waits on the event and releases it.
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
        // SAFETY: `Route` makes the caller pass a live allocation of this context.
        Ok(unsafe { call!(self.adapter, urUSMFree(self.context.get(), start.cast())) }?)
    }

    unsafe fn copy(&self, _: Direction, to: *mut u8, from: *const u8, size: usize) -> Result<()> {
        // SAFETY: `Route` makes the caller pass valid ranges, and the call blocks.
        unsafe { self.enqueue_copy(to, from, size, true) }
    }

    unsafe fn copy_rows(
        &self,
        _: Direction,
        to: *mut u8,
        from: *const u8,
        rows: Rows,
    ) -> Result<()> {
        // SAFETY: `Route` makes the caller pass valid ranges, and the call blocks.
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
        // SAFETY: `Route` makes the caller pass a valid range, and the call copies the pattern.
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

    fn load(
        &self,
        ptx: &CStr,
        portable: Option<&[u8]>,
        name: &CStr,
    ) -> Result<Box<dyn Launcher + '_>> {
        let code = portable.map_or(Code::Native(ptx.to_bytes()), Code::Portable);
        Ok(Box::new(Kernel::new(self, code, name)?))
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the handle is live.
        Ok(unsafe { call!(self.adapter, urQueueFinish(self.handle.get())) }?)
    }
}
