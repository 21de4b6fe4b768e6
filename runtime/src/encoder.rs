//! Copies, fills and launches as loader calls, on a queue or into a command buffer.
//!
//! The `unsafe` methods rest on one invariant, that **places are held**: each place holds its span,
//! with no conflicting access, until the chain has ended. Two functions uphold it.
//! [`submit`](crate::command::submit) puts the chain's end in the hazards of each allocation, which is
//! not moved or released before those have ended. `Resident::transfer` waits for the chain.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use core_mem::region::{self, Span};
use ferrule_client::{Failure, Owned, call};
use smallvec::SmallVec;
use ur_api::backend::Extent;
use ur_api::ur;

use crate::raw_queue::RawQueue;
use crate::{Context, Device, Error, Event, Grid, Result};

/// What a span's offsets count from.
#[derive(Clone, Copy)]
pub enum Place {
    Object(ur::MemHandle),
    Address(usize),
}

impl Place {
    pub fn object(self) -> Option<ur::MemHandle> {
        match self {
            Self::Object(object) => Some(object),
            Self::Address(_) => None,
        }
    }

    /// The driver's own name for it on a device.
    ///
    /// # Safety
    /// It is of a locked allocation that is bound to the device's context.
    pub unsafe fn native(self, device: Device) -> Result<usize> {
        let (object, mut handle) = match self {
            Self::Address(address) => return Ok(address),
            Self::Object(object) => (object, 0),
        };
        // SAFETY: an object is released only under its allocation's lock.
        unsafe {
            call!(
                device.0.adapter,
                urMemGetNativeHandle(object, device.handle(), &mut handle)
            )
        }?;
        Ok(handle)
    }
}

/// Whether a command needs an event of the adapter's to itself.
#[derive(Clone, Copy)]
pub enum Events {
    Each,
    Shared,
}

#[derive(Clone, Copy)]
pub enum Sink<'c> {
    Queue(&'c RawQueue),
    /// A queue's [open batch](crate::tail).
    Batch(&'c RawQueue),
    /// An in-order command buffer.
    Recording(ur::ExpCommandBufferHandle),
}

/// A chain of calls, each of which waits for the one before.
pub struct Encoder<'c> {
    pub context: &'c Context,
    sink: Sink<'c>,
    after: Vec<Event>,
    last: Option<Event>,
}

/// Makes whichever of two calls suits the sink, adding the parameters that all of its calls share.
macro_rules! emit {
    ($self:ident, $enqueue:ident($($argument:expr),*), $append:ident($($recorded:expr),*)) => {
        match $self.sink {
            Sink::Queue(queue) | Sink::Batch(queue) => {
                emit!($self, $enqueue(queue $(, $argument)*))
            }
            Sink::Recording(buffer) => call!(
                $self.context.adapter(),
                $append(buffer, $($recorded,)* 0, null(), 0, null(), null_mut(), null_mut(), null_mut())
            )
            .map_err(Error::from),
        }
    };
    ($self:ident, $enqueue:ident($queue:ident $(, $argument:expr)*)) => {{
        let adapter = $self.context.adapter();
        $self.enqueue($queue, |queue, count, list, event| {
            call!(adapter, $enqueue(queue, $($argument,)* count, list, event))
        })
    }};
}

impl<'c> Encoder<'c> {
    pub fn new(context: &'c Context, sink: Sink<'c>, after: Vec<Event>) -> Self {
        Self {
            context,
            sink,
            after,
            last: None,
        }
    }

    /// The end of all that has been enqueued, even if a later call was refused.
    pub fn take_last(&mut self) -> Option<Event> {
        self.last.take()
    }

    /// Ends a chain that has nothing in it.
    pub fn marker(mut self, queue: &RawQueue) -> Result<Event> {
        // SAFETY: a marker names no memory.
        unsafe { emit!(self, urEnqueueEventsWait(queue)) }?;
        Ok(self.last.expect("the marker was enqueued"))
    }

    /// # Safety
    /// The function may be called with `data`, and the objects are held.
    pub unsafe fn native(
        &mut self,
        queue: &RawQueue,
        function: unsafe extern "C" fn(ur::QueueHandle, *mut c_void),
        data: *mut c_void,
        objects: &[ur::MemHandle],
    ) -> Result<()> {
        let (count, objects) = list(objects);
        // SAFETY: places are held, and `Queue::with_native` keeps `data` until this has returned.
        unsafe {
            emit!(
                self,
                urEnqueueNativeCommandExp(queue, Some(function), data, count, objects, null())
            )
        }
    }

    pub unsafe fn replay(
        &mut self,
        queue: &RawQueue,
        buffer: ur::ExpCommandBufferHandle,
    ) -> Result<()> {
        // SAFETY: places are held, and they are those of the recording, since `CommandBuffer` records
        // again whenever an allocation's epoch has changed.
        unsafe { emit!(self, urEnqueueCommandBufferExp(queue, buffer)) }
    }

    pub unsafe fn unmap(
        &mut self,
        queue: &RawQueue,
        object: ur::MemHandle,
        address: usize,
    ) -> Result<()> {
        // SAFETY: `State::end` unmaps only a map that it has taken off the record, which it does when
        // the last guard has gone.
        unsafe { emit!(self, urEnqueueMemUnmap(queue, object, pointer(address))) }
    }

    /// The spans have one extent, which is not empty.
    pub unsafe fn copy(&mut self, (to, t): (Place, Span), (from, f): (Place, Span)) -> Result<()> {
        let [to_origin, from_origin, zero] = [t.start, f.start, 0].map(|x| ur::RectOffset {
            x: x as u64,
            y: 0,
            z: 0,
        });
        let size = ur::RectRegion {
            width: t.extent.width as u64,
            height: t.extent.height as u64,
            depth: t.extent.depth as u64,
        };
        let (tp, fp) = (t.pitch, f.pitch);
        // SAFETY: places are held, and the origins, size and pitches name exactly the two spans.
        unsafe {
            match (to, from) {
                (Place::Object(to), Place::Object(from)) => emit!(
                    self,
                    urEnqueueMemBufferCopyRect(
                        from,
                        to,
                        from_origin,
                        to_origin,
                        size,
                        fp.row,
                        fp.slice,
                        tp.row,
                        tp.slice
                    ),
                    urCommandBufferAppendMemBufferCopyRectExp(
                        from,
                        to,
                        from_origin,
                        to_origin,
                        size,
                        fp.row,
                        fp.slice,
                        tp.row,
                        tp.slice
                    )
                ),
                (Place::Address(to), Place::Object(from)) => emit!(
                    self,
                    urEnqueueMemBufferReadRect(
                        from,
                        false,
                        from_origin,
                        zero,
                        size,
                        fp.row,
                        fp.slice,
                        tp.row,
                        tp.slice,
                        pointer(to + t.start)
                    ),
                    urCommandBufferAppendMemBufferReadRectExp(
                        from,
                        from_origin,
                        zero,
                        size,
                        fp.row,
                        fp.slice,
                        tp.row,
                        tp.slice,
                        pointer(to + t.start)
                    )
                ),
                (Place::Object(to), Place::Address(from)) => emit!(
                    self,
                    urEnqueueMemBufferWriteRect(
                        to,
                        false,
                        to_origin,
                        zero,
                        size,
                        tp.row,
                        tp.slice,
                        fp.row,
                        fp.slice,
                        pointer(from + f.start)
                    ),
                    urCommandBufferAppendMemBufferWriteRectExp(
                        to,
                        to_origin,
                        zero,
                        size,
                        tp.row,
                        tp.slice,
                        fp.row,
                        fp.slice,
                        pointer(from + f.start)
                    )
                ),
                (Place::Address(to), Place::Address(from)) => {
                    self.copy_addresses(t.at(to + t.start), f.at(from + f.start))
                }
            }
        }
    }

    /// USM has 2D copies on a queue, and only 1D ones in a command buffer.
    unsafe fn copy_addresses(&mut self, to: Span, from: Span) -> Result<()> {
        let (to, from) = region::simplify(to, from);
        let Extent {
            width,
            height,
            depth,
        } = to.extent;
        if let (Sink::Queue(queue) | Sink::Batch(queue), 2..) = (self.sink, height) {
            return (0..depth).try_for_each(|z| {
                let [t, f] = [to, from].map(|side| pointer(side.start + z * side.pitch.slice));
                // SAFETY: places are held, and this is one slice of each span.
                unsafe {
                    emit!(
                        self,
                        urEnqueueUSMMemcpy2D(
                            queue,
                            false,
                            t,
                            to.pitch.row,
                            f,
                            from.pitch.row,
                            width,
                            height
                        )
                    )
                }
            });
        }
        region::row_offsets(&to)
            .zip(region::row_offsets(&from))
            .try_for_each(|(t, f)| {
                let (t, f) = (pointer(to.start + t), pointer(from.start + f));
                // SAFETY: places are held, and this is one row of each span.
                unsafe {
                    emit!(
                        self,
                        urEnqueueUSMMemcpy(false, t, f, width),
                        urCommandBufferAppendUSMMemcpyExp(t, f, width)
                    )
                }
            })
    }

    /// An adapter fills only a line, with an aligned power of two. Any other fill starts with what
    /// the adapter can do, and doubles that by copies.
    pub unsafe fn fill(&mut self, place: Place, span: Span, pattern: &[u8]) -> Result<()> {
        let (start, width) = (span.start, span.extent.width);
        let seed = core_mem::host::shortest_period(pattern);
        let is_native =
            seed.len().is_power_of_two() && seed.len() <= 128 && start.is_multiple_of(seed.len());
        // SAFETY: places are held, and every fill and copy stays within the span.
        unsafe {
            let filled = if is_native {
                self.fill_line(place, start, width, seed)?;
                width
            } else {
                for (index, byte) in seed.chunks(1).enumerate() {
                    self.fill_line(place, start + index, 1, byte)?;
                }
                seed.len()
            };
            core_mem::doubling_copies(span, filled)
                .try_for_each(|(to, from)| self.copy((place, to), (place, from)))
        }
    }

    unsafe fn fill_line(
        &mut self,
        place: Place,
        start: usize,
        size: usize,
        pattern: &[u8],
    ) -> Result<()> {
        let (length, pattern) = (pattern.len(), pattern.as_ptr().cast());
        // SAFETY: places are held, the line is in the first row, and the adapter copies the pattern.
        unsafe {
            match place {
                Place::Object(to) => emit!(
                    self,
                    urEnqueueMemBufferFill(to, pattern, length, start, size),
                    urCommandBufferAppendMemBufferFillExp(to, pattern, length, start, size)
                ),
                Place::Address(to) => emit!(
                    self,
                    urEnqueueUSMFill(pointer(to + start), length, pattern, size),
                    urCommandBufferAppendUSMFillExp(pointer(to + start), pattern, length, size)
                ),
            }
        }
    }

    pub unsafe fn launch(
        &mut self,
        kernel: ur::KernelHandle,
        grid: &Grid,
        arguments: &[ur::ExpKernelArgProperties],
    ) -> Result<()> {
        let (axes, global) = (grid.dimensions, grid.global.as_ptr());
        let [offset, group] = [&grid.offset, &grid.group]
            .map(|sizes| sizes.as_ref().map_or(null(), |sizes| sizes.as_ptr()));
        let (count, arguments) = list(arguments);
        // SAFETY: places are held, and each array has three sizes. A `Launch` owns the kernel and
        // what the arguments point at, of which the adapter keeps its own copies.
        unsafe {
            emit!(
                self,
                urEnqueueKernelLaunchWithArgsExp(
                    kernel,
                    axes,
                    offset,
                    global,
                    group,
                    count,
                    arguments,
                    null()
                ),
                urCommandBufferAppendKernelLaunchWithArgsExp(
                    kernel,
                    axes,
                    offset,
                    global,
                    group,
                    count,
                    arguments,
                    0,
                    null_mut()
                )
            )
        }
    }

    /// Makes the next call of the chain, given the queue, a wait list with its length, and the place
    /// for an event if one is wanted.
    fn enqueue(
        &mut self,
        queue: &RawQueue,
        call: impl FnOnce(
            ur::QueueHandle,
            u32,
            *const ur::EventHandle,
            *mut ur::EventHandle,
        ) -> Result<(), Failure>,
    ) -> Result<()> {
        let is_batched = matches!(self.sink, Sink::Batch(_));
        let mut after = SmallVec::<[_; 4]>::new();
        for event in self.after.iter().chain(&self.last) {
            if is_batched && event.is_open_batch_of(queue) {
                continue;
            }
            let Some(handle) = event.handle()? else {
                continue;
            };
            if !event.is_from(queue) {
                // A wait on one queue flushes no other.
                event.flush();
                // Earlier launches must not seem to wait for that queue too, or nothing would overlap.
                queue.tail.seal();
            }
            after.push(handle);
        }
        let (count, after) = list(&after);
        self.last = Some(if is_batched {
            let call = || call(queue.handle(), count, after, null_mut());
            queue.tail.append(self.context, call)?
        } else {
            let mut handle = ur::EventHandle::NULL;
            queue.enqueue(|queue| call(queue, count, after, &mut handle))?;
            // SAFETY: a call that succeeds gives a new event, with one reference.
            let handle = unsafe { Owned::new(handle) };
            Event::new(handle, self.context, queue, self.last.as_ref())
        });
        self.after.clear();
        Ok(())
    }
}

/// A length and a pointer, which must be null if there is nothing.
fn list<T>(items: &[T]) -> (u32, *const T) {
    match items.len() {
        0 => (0, null()),
        count => (count as u32, items.as_ptr()),
    }
}

fn pointer(address: usize) -> *mut c_void {
    address as *mut c_void
}
