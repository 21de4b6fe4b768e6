//! Copies between buffers and the program's own slices, which need no shadow.
//!
//! A slice must stay put until its copy has ended. A blocking call borrows it for that long, a
//! [`Transfer`] owns it, and a [`Scope`](crate::Scope) waits before its borrow ends.

use std::fmt;

use core_mem::region::Span;
use smallvec::smallvec;

use crate::command::{self, Operand, conform};
use crate::encoder::{Events, Place};
use crate::{Access, AsRegion, Event, Pod, Queue, Result, memory};

/// A copy that is under way, and the owner of its memory on the host.
///
/// Dropping it does not wait: the owner is dropped in the background, once the copy has ended.
///
/// ```
/// # use ferrule::{Buffer, Device, Queue};
/// let (queue, buffer) = (Queue::on(Device::best()?)?, Buffer::zeroed(3)?);
/// queue.upload(&buffer, vec![1_u8, 2, 3])?;
/// let download = queue.download(vec![0; 3], &buffer)?;
/// assert_eq!(download.wait()?, [1, 2, 3]);
/// # Ok::<(), ferrule::Error>(())
/// ```
pub struct Transfer<O: Send + 'static> {
    /// It holds one, until `wait` takes it. Moving a `Box` would invalidate pointers into the owner,
    /// and moving a `Vec` does not.
    owner: Vec<O>,
    event: Event,
}

impl<O: Send + 'static> Transfer<O> {
    /// The end of the copy.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Waits for the copy, and gives the owner back.
    pub fn wait(mut self) -> Result<O> {
        self.event.wait()?;
        Ok(self.owner.remove(0))
    }
}

impl<O: Send + 'static> Drop for Transfer<O> {
    fn drop(&mut self) {
        if !self.owner.is_empty() {
            memory::drop_after(&self.event, std::mem::take(&mut self.owner));
        }
    }
}

impl<O: Send + 'static> fmt::Debug for Transfer<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transfer").field(&self.event).finish()
    }
}

impl Queue {
    /// Copies a slice to a region of as many elements, and waits.
    pub fn write<'a, T: Pod>(&self, to: &impl AsRegion<'a, T>, from: &[T]) -> Result<()> {
        write(self, to.as_region().for_host(Access::Write)?, from)
    }

    /// Copies a region to a slice of as many elements, and waits.
    pub fn read<'a, T: Pod>(&self, to: &mut [T], from: &impl AsRegion<'a, T>) -> Result<()> {
        read(self, to, from.as_region().for_host(Access::Read)?)
    }

    /// As [`write`](Self::write), but it does not wait. It takes the owner of the elements, such as
    /// a `Vec`, an `Arc<[T]>` or a file mapping. For a borrow, see [`Scope::upload`](crate::Scope::upload).
    pub fn upload<'a, T: Pod, O: AsRef<[T]> + Send + 'static>(
        &self,
        to: &impl AsRegion<'a, T>,
        from: O,
    ) -> Result<Transfer<O>> {
        let (to, owner) = (to.as_region().for_host(Access::Write)?, vec![from]);
        // SAFETY: the `Transfer` neither moves, touches nor drops the owner before the event ends.
        let event = unsafe { start_write(self, to, owner[0].as_ref()) }?;
        Ok(Transfer { owner, event })
    }

    /// As [`read`](Self::read), but it does not wait. [`Transfer::wait`] gives the elements.
    pub fn download<'a, T: Pod, O: AsMut<[T]> + Send + 'static>(
        &self,
        to: O,
        from: &impl AsRegion<'a, T>,
    ) -> Result<Transfer<O>> {
        let (mut owner, from) = (vec![to], from.as_region().for_host(Access::Read)?);
        // SAFETY: the `Transfer` neither moves, touches nor drops the owner before the event ends.
        let event = unsafe { start_read(self, owner[0].as_mut(), from) }?;
        Ok(Transfer { owner, event })
    }
}

pub fn write<T: Pod>(queue: &Queue, to: &Operand, from: &[T]) -> Result<()> {
    if to.is_empty() && from.is_empty() {
        return Ok(());
    }
    // SAFETY: the slice stays borrowed until the wait has returned.
    unsafe { start_write(queue, to, from) }?.wait()
}

pub fn read<T: Pod>(queue: &Queue, to: &mut [T], from: &Operand) -> Result<()> {
    if to.is_empty() && from.is_empty() {
        return Ok(());
    }
    // SAFETY: the slice stays borrowed until the wait has returned.
    unsafe { start_read(queue, to, from) }?.wait()
}

/// # Safety
/// After a success, nothing changes or frees `from` until the event has ended.
pub unsafe fn start_write<T: Pod>(queue: &Queue, to: &Operand, from: &[T]) -> Result<Event> {
    let (span, host) = conform(to.span, Span::line(0, size_of_val(from)))?;
    let from = (Place::Address(from.as_ptr() as usize), host);
    let (queue, needs) = (queue.route_to(to), &mut smallvec![to.need(true)]);
    command::submit(&queue, needs, Events::Each, |encoder, bound| {
        if to.is_empty() {
            return Ok(());
        }
        // SAFETY: the hazards keep `to`, and `conform` has sized the span to the slice. That is kept
        // in one of this module's three ways, or is still borrowed when a failed `submit` has waited.
        unsafe { encoder.copy((bound.place(to), span), from) }
    })
}

/// # Safety
/// After a success, nothing uses or frees `to` until the event has ended.
pub unsafe fn start_read<T: Pod>(queue: &Queue, to: &mut [T], from: &Operand) -> Result<Event> {
    let (host, span) = conform(Span::line(0, size_of_val(to)), from.span)?;
    let to = (Place::Address(to.as_mut_ptr() as usize), host);
    let (queue, needs) = (queue.route_to(from), &mut smallvec![from.need(false)]);
    command::submit(&queue, needs, Events::Each, |encoder, bound| {
        if from.is_empty() {
            return Ok(());
        }
        // SAFETY: the hazards keep `from`, the span is the slice's size, and any bytes are a `T`. The
        // slice is kept in one of this module's three ways, or a failed `submit` has waited.
        unsafe { encoder.copy(to, (bound.place(from), span)) }
    })
}
