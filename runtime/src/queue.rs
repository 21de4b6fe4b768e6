use std::borrow::Cow;
use std::sync::Arc;

use ur_api::ur::QueueFlags;

use crate::command::{self, Command, Needs, Operand};
use crate::encoder::Events;
use crate::launch::Launch;
use crate::raw_queue::RawQueue;
use crate::{Arg, Argument, AsRegion, Context, Device, Event, Grid, Kernel, Pod, Result};
use crate::{arg, argument, transfer};

/// Runs commands on one device, in order unless it was made otherwise. Clones are the same queue.
///
/// A command also waits for those of any queue that write what it uses, or read what it writes.
/// As in an assignment, the destination comes first.
#[derive(Clone, Debug)]
pub struct Queue {
    raw: Arc<RawQueue>,
    context: Context,
    /// What each command that is enqueued through this value waits for.
    after: Vec<Event>,
}

/// How a [`Queue`] runs its commands. The default is in order, with no timing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct QueueOptions(QueueFlags);

impl QueueOptions {
    /// Lets commands run at the same time, or pass each other, unless they conflict over a buffer or
    /// one is to come [after](Queue::after) the other.
    pub fn out_of_order(self) -> Self {
        Self(self.0 | QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE)
    }

    /// Has each command's event keep its [times](Event::times), which makes commands dearer.
    pub fn profiling(self) -> Self {
        Self(self.0 | QueueFlags::PROFILING_ENABLE)
    }
}

impl Queue {
    /// A queue on one of the context's devices.
    pub fn new(context: &Context, device: Device) -> Result<Self> {
        Self::with_options(context, device, QueueOptions::default())
    }

    /// A queue in a new context of its own.
    pub fn on(device: Device) -> Result<Self> {
        Self::new(&Context::new(&[device])?, device)
    }

    /// As [`new`](Self::new), but out of order or timed.
    pub fn with_options(context: &Context, device: Device, options: QueueOptions) -> Result<Self> {
        Ok(Self {
            raw: context.create_queue(device, options.0)?,
            context: context.clone(),
            after: Vec::new(),
        })
    }

    /// Its context.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Its device.
    pub fn device(&self) -> Device {
        self.raw.device
    }

    /// The same queue, but each command that is enqueued through the result also waits for `events`,
    /// and fails if one of them does. For an event of another context, the call that enqueues waits.
    ///
    /// ```
    /// # use ferrule::{Buffer, Device, Queue};
    /// let first = Queue::on(Device::best()?)?;
    /// let second = Queue::new(first.context(), first.device())?;
    /// let (left, right) = (Buffer::zeroed(1000)?, Buffer::zeroed(1000)?);
    /// let filled = first.fill(&left, 1_u8)?;
    /// second.after([&filled]).fill(&right, 2_u8)?.wait()?;
    /// assert!(filled.is_complete()?);
    /// # Ok::<(), ferrule::Error>(())
    /// ```
    #[must_use = "only the commands of the result wait for the events"]
    pub fn after<'e>(&self, events: impl IntoIterator<Item = &'e Event>) -> Self {
        let mut queue = self.clone();
        queue.after.extend(events.into_iter().cloned());
        queue
    }

    /// An event for all the commands that the queue has been given so far.
    pub fn marker(&self) -> Result<Event> {
        // A marker with a wait list stands for that list alone.
        let plain = Self {
            after: Vec::new(),
            ..self.clone()
        };
        let all = plain.join()?;
        match self.after.is_empty() {
            true => Ok(all),
            false => self.after([&all]).join(),
        }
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
        let is_near = |operand| self.route_to(operand).context == self.context;
        if is_near(to) && is_near(from) {
            return command.run(self);
        }
        let mut bytes = crate::region::zeroed_vec::<u8>(from.span.bytes())?;
        transfer::read(self, &mut bytes, from)?;
        transfer::write(self, to, &bytes)?;
        self.join()
    }

    /// Sets every element of a region. Memory that is tied to another context is filled there.
    pub fn fill<'a, T: Pod>(&self, to: &impl AsRegion<'a, T>, value: T) -> Result<Event> {
        let to = &to.as_region().operand;
        Command::fill(to, bytemuck::bytes_of(&value)).run(&self.route_to(to))
    }

    /// Runs a kernel from SPIR-V, with [arguments](Argument) that are checked against its
    /// parameters. A buffer counts as written unless its parameter points to `const`.
    ///
    /// Drop the event unless you need it. On an in-order queue without profiling, up to 256
    /// consecutive launches whose events were dropped share one event of the driver's. That makes
    /// them cheaper, but whatever waits for the memory of one may wait for them all.
    ///
    /// # Safety
    /// The kernel has no undefined behaviour on this grid: it stays within its buffers, has no data
    /// race, and does not cast `const` away. Other memory, such as a device global, is the caller's
    /// to keep alive and to order.
    pub unsafe fn dispatch(
        &self,
        kernel: &Kernel,
        grid: impl Into<Grid>,
        args: &[&dyn Argument],
    ) -> Result<Event> {
        let mut launch = Launch::new(kernel.raw(), grid.into());
        argument::bind_all(&mut launch, self, kernel, args)?;
        launch.run(self, Events::Shared)
    }

    /// Runs any kernel, with arguments whose types are not checked. For SPIR-V, prefer
    /// [`dispatch`](Self::dispatch).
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
        let mut launch = Launch::new(kernel.raw(), grid.into());
        arg::bind_all(&mut launch, self, kernel, args)?;
        launch.run(self, Events::Each)
    }

    /// Makes sure that its commands will start. An adapter may hold them back until something waits
    /// for them, as Vulkan's does, so call this before other work that they should overlap.
    pub fn flush(&self) {
        self.raw.tail.flush();
    }

    /// Waits for all of its commands.
    pub fn finish(&self) -> Result<()> {
        self.raw.finish()
    }

    pub(crate) fn raw(&self) -> &RawQueue {
        &self.raw
    }

    /// The events of [`after`](Self::after) that the adapter can wait for. It waits for the others.
    #[inline]
    pub(crate) fn wait_list(&self) -> Result<Vec<Event>> {
        let mut list = Vec::new();
        for event in &self.after {
            match *event.context() == self.context {
                true => list.push(event.clone()),
                false => event.wait()?,
            }
        }
        Ok(list)
    }

    /// This queue, or else a queue of the other context to which the memory is tied.
    pub(crate) fn route_to(&self, operand: &Operand) -> Cow<'_, Self> {
        match operand.memory.lock().fixed() {
            Some(tied) if tied.context != self.context => Cow::Owned(Self {
                raw: tied.transfer_queue.clone(),
                context: tied.context.clone(),
                after: self.after.clone(),
            }),
            _ => Cow::Borrowed(self),
        }
    }

    /// A command that does nothing but wait.
    fn join(&self) -> Result<Event> {
        command::submit(self, &mut Needs::new(), Events::Each, |_, _| Ok(()))
    }
}
