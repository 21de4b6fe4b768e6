//! What a checked command does when its turn comes.

mod launch;
mod operand;
pub mod transfer;

use std::sync::Arc;

use core_mem::host::shortest_period;
use core_mem::region::{self, Span};
use ferrule_trace::Activity;
use smallvec::SmallVec;
use ur_api::backend::{Command, MemoryKind};
use ur_api::{Result, ensure, ur};

pub use launch::{Argument, BufferArgument, Launch, NdRange, PARAMETER_SPACE};
pub use operand::{Located, Operand};

use crate::abi::args::{UserData, UserFunction};
use crate::command_buffer::Replay;
use crate::mem::{HostAccess, Storage};
use crate::native::{Callback, NativeCommand};
use crate::queue::{Step, Turn, Uses};
use crate::usm::Allocation;

pub enum Work {
    /// Only passes its dependencies on.
    Nothing,
    /// Likewise, but counts as a use of the allocation.
    Hold(Arc<Allocation>),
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

    /// Visits the record of each thing that must outlast the work.
    pub fn for_each_use(&self, visit: &mut dyn FnMut(&Uses)) {
        match self {
            Self::Nothing | Self::HostTask(..) => {}
            Self::Copy { to, from } => to.uses().into_iter().chain(from.uses()).for_each(visit),
            Self::Fill { to, .. } | Self::Hint(to, _) => to.uses().into_iter().for_each(visit),
            Self::Hold(allocation) => visit(allocation.uses()),
            Self::HostAccess(storage, ..) => visit(&storage.uses),
            Self::Launch(launch) => launch.uses().for_each(visit),
            Self::Native(command) => command.uses().for_each(visit),
            Self::Replay(replay) => replay.for_each_use(visit),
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
    pub unsafe fn run(&self, turn: &mut Turn<'_>) -> Step {
        match self {
            Self::Nothing | Self::Hold(_) => Ok(()),
            Self::Copy { to, from } => {
                let source = from.read(turn)?;
                // SAFETY: the caller vouches for pointers, and buffers wait for their uses.
                to.write(turn, |turn, target| unsafe {
                    transfer::copy(turn, target, source)
                })
            }
            Self::Fill { to, pattern } => {
                // SAFETY: as above.
                to.write(turn, |turn, target| unsafe {
                    transfer::fill(turn, target, pattern)
                })
            }
            Self::Hint(operand, hint) => {
                let region = operand.read(turn)?.as_seen_by(turn.hardware());
                let Some(region) = region.filter(|it| it.start.kind == MemoryKind::Shared) else {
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
                unsafe { turn.submit(&command, Activity::Hint) }
            }
            Self::HostAccess(storage, span, access) => {
                storage.access_from_host(turn, span, *access)
            }
            // SAFETY: the caller vouches for the kernel.
            Self::Launch(launch) => unsafe { launch.run(turn) },
            // SAFETY: the same contract.
            Self::Replay(replay) => unsafe { replay.run(turn) },
            // SAFETY: the same contract.
            Self::Native(command) => unsafe { command.run(turn) },
            Self::HostTask(task, data) => {
                let callback = Callback::HostTask(turn.timeline());
                turn.do_on_host(Activity::HostTask, || {
                    // SAFETY: the program gave this function for this moment.
                    callback.run(|| unsafe { task(data.pointer()) });
                    Ok(())
                })
            }
        }
    }
}
