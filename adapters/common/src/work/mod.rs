//! What a checked command does when it is submitted.

pub mod command_buffer;
mod footprint;
mod launch;
mod native;
mod operand;
mod routine;
mod semaphore;

use std::sync::Arc;

use core_mem::host::shortest_period;
use core_mem::region::{self, Span};
use ferrule_trace::Activity;
use smallvec::SmallVec;
use ur_api::backend::{Command, MemoryKind};
use ur_api::{Result, ensure, ur};

pub use launch::{Argument, BufferArgument, Launch, LaunchOptions, NdRange, PARAMETER_SPACE};
pub use native::{NativeCommand, NativeGraph};
pub use operand::Operand;
pub use semaphore::SemaphoreCommand;

use crate::handle::callback::{UserData, UserFunction};
use crate::memory::{PhysicalDevice, transfer};
use crate::object::device::Device;
use crate::object::ipc::PendingSignal;
use crate::object::mem::{HostAccess, Storage};
use crate::object::program::Kernel;
use crate::object::queue::Queue;
use crate::object::usm::Allocation;
use crate::schedule::{self, Access, Operation, Request, Runner, Step, Submission, Usage, UseKind};
use command_buffer::Replay;
use routine::Routine;

pub enum Work {
    /// Only passes its dependencies on.
    Nothing,
    /// Likewise, but counts as a write to the allocation: it begins or ends its life in a queue.
    Ordered(Arc<Allocation>),
    Copy {
        to: Operand,
        from: Operand,
    },
    Fill {
        to: Operand,
        pattern: SmallVec<[u8; 16]>,
    },
    Hint(Operand, Hint),
    /// Makes a span of a buffer the host's, or takes it back.
    HostAccess(Arc<Storage>, Span, HostAccess),
    HostTask(UserFunction, UserData),
    Launch(Box<Launch>),
    Native(Box<NativeCommand>),
    Replay(Arc<Replay>),
    Routine(Box<Routine>),
    Graph(NativeGraph),
    Semaphore(SemaphoreCommand),
    /// Tells other processes when all that it follows has ended.
    Publish(PendingSignal),
}

/// What a command does to part of a buffer on its device.
pub struct BufferUse<'a> {
    pub storage: &'a Storage,
    pub span: &'a Span,
    pub reads: bool,
    pub writes: bool,
}

#[derive(Clone, Copy)]
pub enum Hint {
    Prefetch { to_host: bool },
    Advise(ur::UsmAdviceFlags),
}

impl Work {
    /// A copy between operands of one extent, which must not overlap unless they are the same.
    pub fn copy(to: Operand, from: Operand) -> Result<Self> {
        if to.span().bytes() == 0 {
            return Ok(Self::Nothing);
        }
        if let Some((target, source)) = to.beside(&from) {
            let (target, source) = region::simplify(target, source);
            if target != source {
                ensure!(
                    !region::overlap(&target, &source),
                    OVERLAPPING_REGIONS,
                    "the source and the destination overlap"
                );
            } else {
                return Ok(match (to, from) {
                    // libsycl brings a buffer home by reading it into its own host pointer.
                    (Operand::Pointer(..), Operand::Buffer(storage, span)) => {
                        Self::HostAccess(storage, span, HostAccess::Read)
                    }
                    (Operand::Buffer(storage, span), Operand::Pointer(..)) => {
                        Self::HostAccess(storage, span, HostAccess::Replace)
                    }
                    _ => Self::Nothing,
                });
            }
        }
        to.check_writable()?;
        Ok(Self::Copy { to, from })
    }

    pub fn fill(to: Operand, pattern: &[u8]) -> Result<Self> {
        to.check_writable()?;
        Ok(Self::Fill {
            to,
            pattern: SmallVec::from_slice(shortest_period(pattern)),
        })
    }

    /// As [`Launch::new`], but the range may be empty and the kernel may be built in.
    pub fn launch(
        kernel: Arc<Kernel>,
        device: &Arc<Device>,
        range: NdRange,
        arguments: &[Argument],
        options: LaunchOptions,
    ) -> Result<Self> {
        if range.global.contains(&0) {
            return Ok(Self::Nothing);
        }
        let Some(built_in) = &kernel.on(device)?.built_in else {
            return Launch::new(kernel, device, range, arguments, options).map(Self::Launch);
        };
        ensure!(
            range.global == [1; 3],
            INVALID_WORK_DIMENSION,
            "{:?} is launched over one work-item, not {:?}",
            kernel.name,
            range.global
        );
        let routine = Routine::new(&kernel, built_in, device, arguments)?;
        Ok(routine.map_or(Self::Nothing, Self::Routine))
    }

    /// Gives the command, if the request asks for an event.
    ///
    /// # Safety
    /// The program's pointers in the work stay valid until it ends.
    #[inline]
    pub unsafe fn enqueue(
        self,
        queue: &Queue,
        request: Request,
    ) -> Result<Option<Arc<schedule::Command>>> {
        let (work, physical) = (self, queue.device.physical);
        physical.when_idle.run_if_idle(&physical.queues);
        // SAFETY: our caller keeps the pointers valid.
        unsafe { queue.commands.submit(OnDevice { work, physical }, request) }
    }

    fn for_each_access(&self, visit: &mut dyn FnMut(Access)) {
        match self {
            // A native command is ordered against all others anyway.
            Self::Nothing | Self::HostTask(..) | Self::Native(_) => {}
            Self::Semaphore(_) | Self::Publish(_) => {}
            Self::Graph(_) => visit(Access::to_anything(true)),
            Self::Ordered(allocation) => visit(allocation.access(allocation.range(), true)),
            Self::Copy { to, from } => {
                from.for_each_access(false, visit);
                to.for_each_access(true, visit);
            }
            Self::Fill { to, .. } => to.for_each_access(true, visit),
            Self::Hint(operand, _) => operand.for_each_access(false, visit),
            // Even a read may bring the host's copy up to date.
            Self::HostAccess(storage, span, _) => storage.for_each_access(span, true, visit),
            Self::Launch(launch) => launch.for_each_access(visit),
            Self::Replay(replay) => replay.for_each_access(visit),
            Self::Routine(routine) => routine.for_each_access(visit),
        }
    }

    #[inline]
    fn for_each_usage(&self, visit: &mut dyn FnMut(&Usage, UseKind)) {
        let mut transfer = |usage| visit(usage, UseKind::Transfer);
        match self {
            Self::Nothing | Self::HostTask(..) | Self::Publish(_) => {}
            Self::Semaphore(command) => transfer(command.semaphore.imported.usage()),
            Self::Graph(graph) => visit(&graph.context.releases.unrestricted, UseKind::Kernel),
            Self::Ordered(allocation) => transfer(allocation.usage()),
            Self::Copy { to, from } => to
                .usage()
                .into_iter()
                .chain(from.usage())
                .for_each(transfer),
            Self::Fill { to, .. } | Self::Hint(to, _) => to.usage().into_iter().for_each(transfer),
            Self::HostAccess(storage, ..) => transfer(storage.usage()),
            Self::Launch(launch) => launch.for_each_usage(visit),
            Self::Native(command) => command.for_each_usage(visit),
            Self::Replay(replay) => replay.for_each_usage(visit),
            Self::Routine(routine) => routine.for_each_usage(visit),
        }
    }

    /// The buffers of work that a driver can record.
    pub fn buffers(&self) -> SmallVec<[BufferUse<'_>; 2]> {
        match self {
            Self::Copy { to, from } => from
                .buffer(false)
                .into_iter()
                .chain(to.buffer(true))
                .collect(),
            Self::Fill { to, .. } => to.buffer(true).into_iter().collect(),
            Self::Launch(launch) => launch.buffers().collect(),
            _ => SmallVec::new(),
        }
    }

    /// # Safety
    /// The pointers in the work stay valid until it ends.
    pub unsafe fn run(
        &self,
        physical: &'static PhysicalDevice,
        submission: &mut Submission<'_>,
    ) -> Step {
        match self {
            Self::Nothing | Self::Ordered(_) => Ok(()),
            Self::Copy { to, from } => {
                let source = from.read(physical, submission)?;
                // SAFETY: our caller keeps the program's pointers valid, and all else is fenced.
                to.write(physical, submission, |submission, target| unsafe {
                    transfer::copy(physical, submission, target, source)
                })
            }
            Self::Fill { to, pattern } => {
                // SAFETY: as above.
                to.write(physical, submission, |submission, target| unsafe {
                    transfer::fill(physical, submission, target, pattern)
                })
            }
            Self::Hint(operand, hint) => {
                let region = operand.read(physical, submission)?.as_seen_by(physical);
                let Some(region) = region.filter(|region| region.start.kind == MemoryKind::Shared)
                else {
                    return Ok(());
                };
                let (start, size) = (region.start, region.bytes());
                let command = match *hint {
                    Hint::Prefetch { to_host } => Command::Prefetch {
                        start,
                        size,
                        to_host,
                    },
                    Hint::Advise(advice) => Command::Advise {
                        start,
                        size,
                        advice,
                    },
                };
                // SAFETY: as above.
                unsafe { submission.submit(&command, Activity::Hint) }
            }
            Self::HostAccess(storage, span, access) => {
                storage.access_from_host(submission, span, *access)
            }
            // SAFETY: our caller keeps the memory that the kernel touches valid until it ends.
            Self::Launch(launch) => unsafe { launch.run(physical, submission) },
            // SAFETY: the same contract.
            Self::Replay(replay) => unsafe { replay.run(physical, submission) },
            // SAFETY: the same contract.
            Self::Routine(routine) => unsafe { routine.run(physical, submission) },
            // SAFETY: the same contract.
            Self::Native(command) => unsafe { command.run(submission) },
            // SAFETY: the same contract.
            Self::Graph(graph) => unsafe { graph.run(submission) },
            Self::Semaphore(command) => command.run(submission),
            Self::Publish(signal) => submission.on_host(0).map(|()| signal.succeed()),
            Self::HostTask(task, data) => submission.do_on_host(Activity::HostTask, || {
                // SAFETY: the program gave this function, with this data, for this moment.
                unsafe { task(data.pointer()) };
                Ok(())
            }),
        }
    }
}

/// Work, as the scheduler sees it.
struct OnDevice {
    work: Work,
    physical: &'static PhysicalDevice,
}

impl Operation for OnDevice {
    #[inline]
    fn runner(&self) -> Runner {
        match &self.work {
            Work::Semaphore(command) => command.runner(),
            Work::HostTask(..) => Runner::HostTask,
            Work::Native(_) => Runner::NativeCommand,
            _ => Runner::Any,
        }
    }

    fn for_each_access(&self, visit: &mut dyn FnMut(Access)) {
        self.work.for_each_access(visit);
    }

    #[inline]
    fn for_each_usage(&self, visit: &mut dyn FnMut(&Usage, UseKind)) {
        self.work.for_each_usage(visit);
    }

    #[inline]
    unsafe fn run(&self, submission: &mut Submission<'_>) -> Step {
        // SAFETY: the trait asks the same of our caller as `Work::run` asks of us.
        unsafe { self.work.run(self.physical, submission) }
    }
}
