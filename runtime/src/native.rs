use core_mem::region::Span;
use ferrule_client::{call, create};
use ur_api::query;
use ur_api::ur;

use crate::error::{bytes_in, check_within};
use crate::memory::{Hold, Memory, Resident};
use crate::{Access, Buffer, Context, Event, Pod, Queue, Result};

/// Who releases a native handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The buffer does.
    Owned,
    /// The caller does, once the buffer has been closed or its last view dropped.
    Borrowed,
}

impl<T: Pod> Buffer<'static, T> {
    /// Wraps the first `len` elements of a driver's memory. Its commands wait for `ready`. A handle
    /// or an event of another context is refused.
    ///
    /// # Safety
    /// The handle is what the adapter's `urMemBufferCreateWithNativeHandle` takes, and is live until
    /// the buffer is released. After `ready`, its bytes are initialised and only this buffer uses them.
    pub unsafe fn from_native(
        context: &Context,
        handle: usize,
        len: usize,
        ownership: Ownership,
        ready: Option<&Event>,
    ) -> Result<Self> {
        ready
            .iter()
            .try_for_each(|event| context.check_is(event.context(), "event"))?;
        let (adapter, size) = (context.adapter(), bytes_in::<T>(len)?);
        let wrap = |is_native_handle_owned| {
            let properties = ur::MemNativeProperties {
                is_native_handle_owned,
                ..Default::default()
            };
            // SAFETY: the context is borrowed, and the handle is live as this function demands. Only
            // the last wrapper may own it, so it is released once, and never after a refusal.
            unsafe {
                create!(
                    adapter,
                    urMemBufferCreateWithNativeHandle(handle, context.handle(), &properties)
                )
            }
        };
        // Wrap it as borrowed to check its size, so that a refusal leaves it with the caller.
        let mut object = wrap(false)?;
        // SAFETY: we own the object, and a query passes as much room as it says.
        let capacity = query::value(|room, value, size| unsafe {
            call!(
                adapter,
                urMemGetInfo(object.get(), ur::MemInfo::SIZE, room, value, size)
            )
        })?;
        check_within(0..size, capacity)?;
        let borrowed = ownership == Ownership::Borrowed;
        if !borrowed {
            // SAFETY: the context keeps its adapter.
            unsafe { object.release(adapter) }?;
            object = wrap(true)?;
        }
        let resident = Resident::new(
            context,
            context.transfer_queue(),
            Hold::Native { object, borrowed },
        );
        Ok(Self::whole(Memory::fixed(size, resident, ready.cloned())))
    }
}

impl<T: Pod> Buffer<'_, T> {
    /// Brings the whole allocation to the queue's device, waits for its commands, and gives the
    /// driver's handle of it, or its address if it is USM. All of it counts as changed.
    ///
    /// The handle is good until the allocation is released or used in another context. Do not write
    /// through it to bytes that are mapped.
    pub fn native_handle(&self, queue: &Queue) -> Result<usize> {
        self.device.permit(Access::ReadWrite)?;
        let (context, memory) = (queue.context(), &self.operand.memory);
        check_within(0..1, memory.size)?;
        let mut state = memory.lock();
        state.maps.check_free(&(0..memory.size), true)?;
        let place = state.bind(context, true)?;
        state.hazards.wait_for_all()?;
        state.note_written(&Span::line(0, memory.size));
        // SAFETY: the allocation is locked, and has just been bound to the device's context.
        unsafe { place.native(queue.device()) }
    }
}
