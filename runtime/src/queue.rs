use std::ptr::null;
use std::sync::Arc;

use core_mem::region::Span;
use ferrule_client::{Owned, call, create};
use ur_api::ur;

use crate::command::{self, Command, Operand, conform};
use crate::encoder::Place;
use crate::launch::Launch;
use crate::{Access, Arg, AsRegion, Context, Device, Event, Grid, Kernel, Pod, Result};

/// Runs commands on one device, in order. Clones are the same queue.
///
/// A command also waits for those of other queues that write what it uses, or read what it writes.
/// As in an assignment, the destination comes first.
#[derive(Clone, Debug)]
pub struct Queue {
    handle: Arc<Owned<ur::QueueHandle>>,
    device: Device,
    context: Context,
}

impl Queue {
    /// A queue on one of the context's devices.
    pub fn new(context: &Context, device: Device) -> Result<Self> {
        context.errands_on(device)?;
        // SAFETY: the device is the context's.
        let handle = unsafe {
            create!(
                context.adapter(),
                urQueueCreate(context.handle(), device.handle(), null())
            )
        }?;
        Ok(Self {
            handle: Arc::new(handle),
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
        if writer.0 == self.context && reader.0 == self.context {
            return command.run(&self.context, self.handle());
        }
        let mut bytes = crate::region::zeroed_vec(from.span.bytes())?;
        read(&reader, &mut bytes, from)?;
        write(&writer, to, &bytes)?;
        command::submit(&self.context, self.handle(), Vec::new(), |_, _| Ok(()))
    }

    /// Sets every element of a region. Memory that is tied to another context is filled there.
    pub fn fill<'a, T: Pod>(&self, to: &impl AsRegion<'a, T>, value: T) -> Result<Event> {
        let to = &to.as_region().operand;
        let (context, queue) = self.route_to(to);
        Command::fill(to, bytemuck::bytes_of(&value)).run(&context, queue)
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
        Command::Launch(launch).run(&self.context, self.handle())
    }

    /// Waits for all of its commands.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        Ok(unsafe { call!(self.context.adapter(), urQueueFinish(self.handle())) }?)
    }

    pub(crate) fn handle(&self) -> ur::QueueHandle {
        self.handle.get()
    }

    /// This queue, unless the memory cannot come to it.
    fn route_to(&self, operand: &Operand) -> Route {
        match operand.memory.lock().fixed() {
            Some(it) if it.context != self.context => (it.context.clone(), it.errands),
            _ => (self.context.clone(), self.handle()),
        }
    }
}

type Route = (Context, ur::QueueHandle);

fn write(route: &Route, to: &Operand, from: &[u8]) -> Result<()> {
    let (span, host) = conform(to.span, Span::line(0, from.len()))?;
    if from.is_empty() {
        return Ok(());
    }
    let from = (Place::Address(from.as_ptr() as usize), host);
    // SAFETY: the slice is borrowed until the wait.
    command::submit(
        &route.0,
        route.1,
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
    // SAFETY: the slice is borrowed until the wait.
    command::submit(
        &route.0,
        route.1,
        vec![(from, false)],
        |encoder, bound| unsafe { encoder.copy(to, (bound.place(from), span)) },
    )?
    .wait()
}
