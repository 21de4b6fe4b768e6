//! Copies, fills and launches as loader calls, on a queue or into a command buffer.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use core_mem::region::{self, Span};
use ferrule_client::{call, create};
use ur_api::backend::Extent;
use ur_api::ur;

use crate::{Context, Error, Event, Grid, Result};

/// What a span's offsets count from.
#[derive(Clone, Copy)]
pub enum Place {
    Object(ur::MemHandle),
    Address(usize),
}

#[derive(Clone, Copy)]
pub enum Sink {
    Queue(ur::QueueHandle),
    /// An in-order command buffer.
    Recording(ur::ExpCommandBufferHandle),
}

/// A chain of calls, each of which waits for the one before.
///
/// The places given to its `unsafe` methods must hold their spans until the chain has ended.
pub struct Encoder<'c> {
    pub context: &'c Context,
    sink: Sink,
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
    ($self:ident, $enqueue:ident($($argument:expr),*)) => {{
        let after: Vec<_> = $self.after.iter().chain(&$self.last).map(Event::handle).collect();
        let list = if after.is_empty() { null() } else { after.as_ptr() };
        create!($self.context.adapter(), $enqueue($($argument,)* after.len() as u32, list))
            .map(|event| $self.advance(Event::new(event, $self.context)))
            .map_err(Error::from)
    }};
}

impl<'c> Encoder<'c> {
    pub fn new(context: &'c Context, sink: Sink, after: Vec<Event>) -> Self {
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

    pub fn marker(&mut self, queue: ur::QueueHandle) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { emit!(self, urEnqueueEventsWait(queue)) }
    }

    pub unsafe fn replay(
        &mut self,
        queue: ur::QueueHandle,
        buffer: ur::ExpCommandBufferHandle,
    ) -> Result<()> {
        // SAFETY: the caller vouches for what the commands touch.
        unsafe { emit!(self, urEnqueueCommandBufferExp(queue, buffer)) }
    }

    pub unsafe fn unmap(
        &mut self,
        queue: ur::QueueHandle,
        object: ur::MemHandle,
        address: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the map.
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
        // SAFETY: the caller vouches for both places.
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
                // SAFETY: the caller vouches for both sides.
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
    /// it can do, and doubles that by copies: along the row, then in rows, then in slices.
    pub unsafe fn fill(&mut self, place: Place, span: Span, pattern: &[u8]) -> Result<()> {
        let (start, mut done) = (span.start, [span.extent.width, 1, 1]);
        let seed = core_mem::host::shortest_period(pattern);
        // SAFETY: every fill and copy stays within the span, for which the caller vouches.
        unsafe {
            if seed.len().is_power_of_two() && seed.len() <= 128 && start.is_multiple_of(seed.len())
            {
                self.fill_line(place, start, done[0], seed)?;
            } else {
                for (index, byte) in seed.chunks(1).enumerate() {
                    self.fill_line(place, start + index, 1, byte)?;
                }
                done[0] = seed.len();
            }
            let whole = [span.extent.width, span.extent.height, span.extent.depth];
            for (axis, stride) in [1, span.pitch.row, span.pitch.slice]
                .into_iter()
                .enumerate()
            {
                while done[axis] < whole[axis] {
                    let mut step = done;
                    step[axis] = done[axis].min(whole[axis] - done[axis]);
                    let [width, height, depth] = step;
                    let extent = Extent {
                        width,
                        height,
                        depth,
                    };
                    let from = match axis {
                        0 => Span::line(start, width),
                        1 => rows(start, extent, span.pitch.row),
                        _ => Span { extent, ..span },
                    };
                    self.copy((place, from.at(start + done[axis] * stride)), (place, from))?;
                    done[axis] += step[axis];
                }
            }
        }
        Ok(())
    }

    unsafe fn fill_line(
        &mut self,
        place: Place,
        start: usize,
        size: usize,
        pattern: &[u8],
    ) -> Result<()> {
        let (length, pattern) = (pattern.len(), pattern.as_ptr().cast());
        // SAFETY: the caller vouches for the place, and the adapter copies the pattern.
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
        // SAFETY: the caller vouches for the kernel and its arguments.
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

    fn advance(&mut self, event: Event) {
        self.after.clear();
        self.last = Some(event);
    }
}

/// One slice, with a slice pitch that any adapter accepts.
fn rows(start: usize, extent: Extent, row: usize) -> Span {
    let pitch = ur_api::backend::Pitch {
        row,
        slice: row * extent.height,
    };
    Span {
        start,
        extent,
        pitch,
    }
}

fn pointer(address: usize) -> *mut c_void {
    address as *mut c_void
}
