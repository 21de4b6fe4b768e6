use std::sync::Arc;

use core_mem::region::Span;

use crate::command::{self, Command, Operand, conform};
use crate::encoder::Place;
use crate::launch::Launch;
use crate::raw_queue::RawQueue;
use crate::{Access, Arg, AsRegion, Context, Device, Event, Grid, Kernel, Pod, Result};

/// Runs commands on one device, in order. Clones are the same queue.
///
/// A command also waits for those of other queues that write what it uses, or read what it writes.
/// As in an assignment, the destination comes first.
#[derive(Clone, Debug)]
pub struct Queue {
    raw: Arc<RawQueue>,
    device: Device,
    context: Context,
}

impl Queue {
    /// A queue on one of the context's devices.
    pub fn new(context: &Context, device: Device) -> Result<Self> {
        context.transfer_queue_on(device)?;
        Ok(Self {
            // SAFETY: the line above refuses a device that is not the context's.
            raw: unsafe { RawQueue::new(context.handle(), device) }?,
            device,
            context: context.clone(),
        })
    }

    /// A queue in a new context of its own.
    pub fn on(device: Device) -> Result<Self> {
        Self::new(&Context::new(&[device])?, device)
    }

    /// Its context.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Its device.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Copies between regions of one shape, or between any region and as many consecutive elements.
    ///
    /// If either is USM, a global or a native handle of another context, the bytes pass through
    /// the host, and the call blocks.
    pub fn copy<'a, 'b, T: Pod>(
        &self,
        to: &impl AsRegion<'a, T>,
        from: &impl AsRegion<'b, T>,
    ) -> Result<Event> {
        let (to, from) = (&to.as_region().operand, &from.as_region().operand);
        let command = Command::copy(to, from)?;
        let (writer, reader) = (self.route_to(to), self.route_to(from));
        if writer.context == self.context && reader.context == self.context {
            return command.run(&self.context, &self.raw);
        }
        let mut bytes = crate::region::zeroed_vec(from.span.bytes())?;
        read(&reader, &mut bytes, from)?;
        write(&writer, to, &bytes)?;
        command::submit(&self.context, &self.raw, Vec::new(), |_, _| Ok(()))
    }

    /// Sets every element of a region. Memory that is tied to another context is filled there.
    pub fn fill<'a, T: Pod>(&self, to: &impl AsRegion<'a, T>, value: T) -> Result<Event> {
        let to = &to.as_region().operand;
        let route = self.route_to(to);
        Command::fill(to, bytemuck::bytes_of(&value)).run(&route.context, &route.queue)
    }

    /// Copies a slice to a region of as many elements, and waits.
    pub fn write<'a, T: Pod>(&self, to: &impl AsRegion<'a, T>, from: &[T]) -> Result<()> {
        let to = to.as_region();
        to.host.permit(Access::Write)?;
        write(
            &self.route_to(&to.operand),
            &to.operand,
            bytemuck::cast_slice(from),
        )
    }

    /// Copies a region to a slice of as many elements, and waits.
    pub fn read<'a, T: Pod>(&self, to: &mut [T], from: &impl AsRegion<'a, T>) -> Result<()> {
        let from = from.as_region();
        from.host.permit(Access::Read)?;
        read(
            &self.route_to(&from.operand),
            bytemuck::cast_slice_mut(to),
            &from.operand,
        )
    }

    /// Runs a kernel.
    ///
    /// # Safety
    /// The arguments are what the kernel takes. It has no undefined behaviour, and touches only the
    /// memory that the arguments name, in the ways that they say. Other memory, such as a device
    /// global, is the caller's to keep alive and to order.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        grid: impl Into<Grid>,
        args: &[Arg<'_>],
    ) -> Result<Event> {
        let launch = Launch::new(&self.context, kernel, grid.into(), args)?;
        Command::Launch(launch).run(&self.context, &self.raw)
    }

    /// Waits for all of its commands.
    pub fn finish(&self) -> Result<()> {
        self.raw.finish()
    }

    pub(crate) fn raw(&self) -> &RawQueue {
        &self.raw
    }

    /// This queue, or else a queue of the other context to which the memory is tied.
    fn route_to(&self, operand: &Operand) -> Route {
        let state = operand.memory.lock();
        let (queue, context) = match state.fixed() {
            Some(tied) if tied.context != self.context => (&tied.transfer_queue, &tied.context),
            _ => (&self.raw, &self.context),
        };
        Route {
            queue: queue.clone(),
            context: context.clone(),
        }
    }
}

struct Route {
    queue: Arc<RawQueue>,
    context: Context,
}

fn write(route: &Route, to: &Operand, from: &[u8]) -> Result<()> {
    let (span, host) = conform(to.span, Span::line(0, from.len()))?;
    if from.is_empty() {
        return Ok(());
    }
    let from = (Place::Address(from.as_ptr() as usize), host);
    // SAFETY: the slice stays borrowed until the wait, or until a failed `submit` has waited.
    command::submit(
        &route.context,
        &route.queue,
        vec![(to, true)],
        |encoder, bound| unsafe { encoder.copy((bound.place(to), span), from) },
    )?
    .wait()
}

fn read(route: &Route, to: &mut [u8], from: &Operand) -> Result<()> {
    let (host, span) = conform(Span::line(0, to.len()), from.span)?;
    if to.is_empty() {
        return Ok(());
    }
    let to = (Place::Address(to.as_mut_ptr() as usize), host);
    // SAFETY: the slice stays borrowed until the wait, or until a failed `submit` has waited.
    command::submit(
        &route.context,
        &route.queue,
        vec![(from, false)],
        |encoder, bound| unsafe { encoder.copy(to, (bound.place(from), span)) },
    )?
    .wait()
}
