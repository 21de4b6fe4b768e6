use std::marker::PhantomData;

use ferrule_client::{Owned, call, create};
use ur_api::ur;

use crate::command::{self, Bound, Command, Need};
use crate::encoder::{Encoder, Events, Sink};
use crate::launch::Launch;
use crate::{Arg, Argument, AsRegion, Event, Grid, Kernel, Pod, Queue, Result, arg, argument};

/// Commands that are recorded once, and then run in order any number of times.
///
/// It records again by itself when a command has been added, or a buffer has been elsewhere.
/// That waits for the earlier submissions, and so does dropping it. If the adapter cannot record
/// the commands, each submission enqueues them afresh.
///
/// ```
/// # use ferrule::{Buffer, CommandBuffer, Device, Queue};
/// let queue = Queue::on(Device::all()?[0])?;
/// let line = Buffer::from_slice(&[1_u8, 2, 3])?;
/// let mut shift = CommandBuffer::new(&queue);
/// shift.copy(&line.slice(0..1)?, &line.slice(1..2)?)?;
/// shift.copy(&line.slice(1..2)?, &line.slice(2..3)?)?;
/// shift.submit()?;
/// shift.submit()?;
/// assert_eq!(line.to_vec()?, [3, 3, 3]);
/// # Ok::<(), ferrule::Error>(())
/// ```
pub struct CommandBuffer<'a> {
    recording: Option<Recording>,
    commands: Vec<Command>,
    queue: Queue,
    memory: PhantomData<&'a ()>,
}

struct Recording {
    /// None if the adapter cannot record these commands.
    handle: Option<Owned<ur::ExpCommandBufferHandle>>,
    epochs: Vec<u64>,
}

impl<'a> CommandBuffer<'a> {
    /// An empty one, which will run on `queue`.
    pub fn new(queue: &Queue) -> Self {
        Self {
            recording: None,
            commands: Vec::new(),
            queue: queue.clone(),
            memory: PhantomData,
        }
    }

    /// Adds a [`Queue::copy`]. Neither side may be tied to another context.
    pub fn copy<T: Pod>(
        &mut self,
        to: &impl AsRegion<'a, T>,
        from: &impl AsRegion<'a, T>,
    ) -> Result<()> {
        self.push(Command::copy(
            &to.as_region().operand,
            &from.as_region().operand,
        )?)
    }

    /// Adds a [`Queue::fill`].
    pub fn fill<T: Pod>(&mut self, to: &impl AsRegion<'a, T>, value: T) -> Result<()> {
        self.push(Command::fill(
            &to.as_region().operand,
            bytemuck::bytes_of(&value),
        ))
    }

    /// Adds a [`Queue::launch`].
    ///
    /// # Safety
    /// As for that, each time that it is submitted.
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: impl Into<Grid>,
        args: &[Arg<'a>],
    ) -> Result<()> {
        let mut launch = Launch::new(kernel.raw(), grid.into());
        arg::bind_all(&mut launch, &self.queue, kernel, args)?;
        self.push(Command::Launch(launch.into_owned().into()))
    }

    /// Adds a [`Queue::dispatch`].
    ///
    /// # Safety
    /// As for that, each time that it is submitted.
    pub unsafe fn dispatch(
        &mut self,
        kernel: &Kernel,
        grid: impl Into<Grid>,
        args: &[&dyn Argument],
    ) -> Result<()> {
        let mut launch = Launch::new(kernel.raw(), grid.into());
        argument::bind_all(&mut launch, &self.queue, kernel, args)?;
        self.push(Command::Launch(launch.into_owned().into()))
    }

    /// Runs the commands, ordered against others as if they were one.
    pub fn submit(&mut self) -> Result<Event> {
        let Self {
            recording,
            commands,
            queue,
            ..
        } = self;
        let needs = &mut commands.iter().flat_map(Command::needs).collect();
        command::submit(queue, needs, Events::Each, |encoder, bound| {
            let current = recording
                .take()
                .filter(|recorded| recorded.epochs == bound.epochs());
            let current = current.map_or_else(|| Recording::new(queue, commands, bound), Ok)?;
            match &recording.insert(current).handle {
                // SAFETY: it was recorded over the very memory that is bound now.
                Some(handle) => unsafe { encoder.replay(queue.raw(), handle.get()) },
                None => (commands.iter()).try_for_each(|command| command.encode(encoder, bound)),
            }
        })
    }

    fn push(&mut self, command: Command) -> Result<()> {
        for Need { operand, .. } in command.needs() {
            if let Some(fixed) = operand.memory.lock().fixed() {
                self.queue.context().check_is(&fixed.context, "memory")?;
            }
        }
        self.recording = None;
        self.commands.push(command);
        Ok(())
    }
}

impl Recording {
    fn new(queue: &Queue, commands: &[Command], bound: &Bound<'_>) -> Result<Self> {
        let handle = match record(queue, commands, bound) {
            Err(error) if error.has_status(ur::Status::UNSUPPORTED_FEATURE) => None,
            recorded => Some(recorded?),
        };
        let epochs = bound.epochs();
        Ok(Self { handle, epochs })
    }
}

fn record(
    queue: &Queue,
    commands: &[Command],
    bound: &Bound<'_>,
) -> Result<Owned<ur::ExpCommandBufferHandle>> {
    let (context, device) = (queue.context(), queue.device().handle());
    let desc = ur::ExpCommandBufferDesc {
        is_in_order: 1,
        ..Default::default()
    };
    // SAFETY: the queue keeps its context, and its device is one of that context's.
    let handle = unsafe {
        create!(
            context.adapter(),
            urCommandBufferCreateExp(context.handle(), device, &desc)
        )
    }?;
    let mut encoder = Encoder::new(context, Sink::Recording(handle.get()), Vec::new());
    commands
        .iter()
        .try_for_each(|command| command.encode(&mut encoder, bound))?;
    // SAFETY: we own the command buffer.
    unsafe { call!(context.adapter(), urCommandBufferFinalizeExp(handle.get())) }?;
    Ok(handle)
}
