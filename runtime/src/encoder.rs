//! Copies, fills and launches as loader calls, on a queue or into a command buffer.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use core_mem::region::{self, Span};
use ferrule_client::{Failure, Owned, call, create};
use ur_api::backend::Extent;
use ur_api::ur;

use crate::raw_queue::RawQueue;
use crate::{Context, Error, Event, Grid, Result};

/// What a span's offsets count from.
#[derive(Clone, Copy)]
pub enum Place {
    Object(ur::MemHandle),
    Address(usize),
}

#[derive(Clone, Copy)]
pub enum Sink<'c> {
    Queue(&'c RawQueue),
    /// An in-order command buffer.
    Recording(ur::ExpCommandBufferHandle),
}

/// A chain of calls, each of which waits for the one before.
///
/// The places given to its `unsafe` methods must hold their spans until the chain has ended.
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
            Sink::Queue(queue) => emit!($self, $enqueue(queue $(, $argument)*)),
            Sink::Recording(buffer) => call!(
                $self.context.adapter(),
                $append(buffer, $($recorded,)* 0, null(), 0, null(), null_mut(), null_mut(), null_mut())
            )
            .map_err(Error::from),
        }
    };
    ($self:ident, $enqueue:ident($queue:ident $(, $argument:expr)*)) => {{
        let adapter = $self.context.adapter();
        $self.enqueue($queue, |queue, count, list| {
            create!(adapter, $enqueue(queue, $($argument,)* count, list))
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
    pub fn last(self) -> Option<Event> {
        self.last
    }

    pub fn marker(&mut self, queue: &RawQueue) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { emit!(self, urEnqueueEventsWait(queue)) }
    }

    pub unsafe fn replay(
        &mut self,
        queue: &RawQueue,
        buffer: ur::ExpCommandBufferHandle,
    ) -> Result<()> {
        // SAFETY: our caller keeps the memory that the recorded commands touch valid until they
        // end.
        unsafe { emit!(self, urEnqueueCommandBufferExp(queue, buffer)) }
    }

    pub unsafe fn unmap(
        &mut self,
        queue: &RawQueue,
        object: ur::MemHandle,
        address: usize,
    ) -> Result<()> {
        // SAFETY: our caller passes an address at which `object` is mapped, and does not use it
        // again.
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
        // SAFETY: our caller keeps both spans valid in their places until the chain has ended.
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
        if let (Sink::Queue(queue), 2..) = (self.sink, height) {
            return (0..depth).try_for_each(|z| {
                let [t, f] = [to, from].map(|side| pointer(side.start + z * side.pitch.slice));
                // SAFETY: our caller keeps both spans valid until the chain has ended.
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
                // SAFETY: as above.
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
        // SAFETY: every fill and copy stays within the span, which the caller keeps allocated.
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
        // SAFETY: our caller keeps the place valid until the chain ends, and the adapter copies the
        // pattern.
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
        let group = grid.group.as_ref().map_or(null(), |group| group.as_ptr());
        let count = arguments.len() as u32;
        let arguments = if count == 0 {
            null()
        } else {
            arguments.as_ptr()
        };
        // SAFETY: our caller passes a live kernel, and arguments that suit it and outlast the
        // launch.
        unsafe {
            emit!(
                self,
                urEnqueueKernelLaunchWithArgsExp(
                    kernel,
                    axes,
                    null(),
                    global,
                    group,
                    count,
                    arguments,
                    null()
                ),
                urCommandBufferAppendKernelLaunchWithArgsExp(
                    kernel,
                    axes,
                    null(),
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

    /// Makes the next call of the chain, given the queue and a wait list with its length.
    fn enqueue(
        &mut self,
        queue: &RawQueue,
        call: impl FnOnce(
            ur::QueueHandle,
            u32,
            *const ur::EventHandle,
        ) -> Result<Owned<ur::EventHandle>, Failure>,
    ) -> Result<()> {
        // A wait on one queue flushes no other.
        let foreign = self.after.iter().filter(|event| !event.is_from(queue));
        foreign.for_each(Event::flush);
        let after: Vec<_> = (self.after.iter().chain(&self.last))
            .map(Event::handle)
            .collect();
        let list = if after.is_empty() {
            null()
        } else {
            after.as_ptr()
        };
        let event = queue.enqueue(|queue| call(queue, after.len() as u32, list))?;
        self.after.clear();
        self.last = Some(Event::new(event, self.context, queue));
        Ok(())
    }
}

fn pointer(address: usize) -> *mut c_void {
    address as *mut c_void
}
