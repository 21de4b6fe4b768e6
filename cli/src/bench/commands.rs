//! Many small commands and one finish, enqueued singly, chained by events, or replayed from a
//! command buffer.

use std::ffi::CStr;

use anyhow::Result;

use super::spin::PORTABLE;
use super::timing::Trial;
use crate::data::{POISON, compare};
use crate::memory::{DeviceMemory, Launcher, Route};
use crate::ur::{Code, CommandBuffer, Kernel, Order, Queue};

/// Each command has a slot of its own, so that a lost one shows.
pub const SLOT: usize = 64;

/// As near to an empty kernel as can be verified: one thread stores a 1.
const PTX: &CStr = c".version 6.0\n.target sm_50\n.address_size 64
.visible .entry touch(.param .u64 slot) {
    .reg .b64 %slot;
    ld.param.u64 %slot, [slot];
    st.global.u8 [%slot], 1;
    ret;
}";
const KERNEL: &CStr = c"touch";

#[derive(Clone, Copy)]
pub struct Batch {
    pub count: usize,
    /// Kernel launches, which only CUDA has a binary for, or else fills.
    pub launches: bool,
    pub manner: Manner,
}

#[derive(Clone, Copy)]
pub enum Manner {
    Singly,
    Replayed,
    /// Each launch comes with [the other calls](Launcher::operate) of an operation on arrays.
    AsOperations,
}

pub struct Commands<'a> {
    /// It is dropped before the slots, since releasing a chain's queue is what finishes it.
    way: Way<'a>,
    launches: bool,
    slots: DeviceMemory<'a>,
}

enum Way<'a> {
    Fills,
    /// Fills that each wait for the event of the one before.
    Chain(Queue<'a>),
    Launches(Box<dyn Launcher + 'a>),
    Operations(Box<dyn Launcher + 'a>),
    Replay(CommandBuffer<'a>),
}

impl<'a> Commands<'a> {
    pub fn new(batch: Batch, route: &'a dyn Route, queue: &'a Queue<'a>) -> Result<Self> {
        let Batch {
            count,
            launches,
            manner,
        } = batch;
        let slots = DeviceMemory::poisoned(route, count * SLOT)?;
        let record = |buffer: &CommandBuffer<'_>| {
            let kernel = launches
                .then(|| Kernel::new(queue, Code::Native(PTX.to_bytes()), KERNEL))
                .transpose()?;
            // SAFETY: each slot lies in `slots`, which outlives the buffer.
            offsets(&slots).try_for_each(|at| unsafe {
                match &kernel {
                    Some(kernel) => buffer.launch(kernel, slots.at(at, SLOT)),
                    None => buffer.fill(slots.at(at, SLOT), SLOT, byte_at(at)),
                }
            })
        };
        let way = match manner {
            Manner::Replayed => Way::Replay(CommandBuffer::new(queue, record)?),
            Manner::AsOperations => Way::Operations(route.load(PTX, Some(PORTABLE), KERNEL)?),
            Manner::Singly if launches => Way::Launches(route.load(PTX, None, KERNEL)?),
            Manner::Singly => Way::Fills,
        };
        Ok(Self {
            way,
            launches,
            slots,
        })
    }

    pub fn chain(count: usize, order: Order, queue: &'a Queue<'a>) -> Result<Self> {
        Ok(Self {
            way: Way::Chain(queue.sibling(order)?),
            launches: false,
            slots: DeviceMemory::poisoned(queue, count * SLOT)?,
        })
    }
}

impl Trial for Commands<'_> {
    fn run(&mut self, times: u32) -> Result<()> {
        let slots = &self.slots;
        for _ in 0..times {
            match &self.way {
                Way::Fills => {
                    offsets(slots).try_for_each(|at| slots.fill(at, SLOT, &[byte_at(at)]))
                }
                Way::Chain(queue) => run_chain(queue, slots),
                Way::Launches(kernel) => {
                    // SAFETY: the kernel writes the first byte of a slot.
                    offsets(slots).try_for_each(|at| unsafe { kernel.launch(slots.at(at, SLOT)) })
                }
                // SAFETY: likewise.
                Way::Operations(kernel) => unsafe {
                    kernel.operate(&mut offsets(slots).map(|at| slots.at(at, SLOT)))
                },
                Way::Replay(buffer) => buffer.replay(),
            }?;
            slots.finish()?;
        }
        Ok(())
    }

    fn poison(&mut self) -> Result<()> {
        self.slots.poison()
    }

    fn verify(&self) -> Result<()> {
        let mut touched = [POISON; SLOT];
        touched[0] = 1;
        self.slots.inspect(SLOT, |at, slot| {
            compare(
                at,
                slot,
                &if self.launches {
                    touched
                } else {
                    [byte_at(at); SLOT]
                },
            )
        })
    }
}

fn run_chain(queue: &Queue<'_>, slots: &DeviceMemory<'_>) -> Result<()> {
    let mut previous = None;
    for at in offsets(slots) {
        let (slot, byte) = (slots.at(at, SLOT), byte_at(at));
        // SAFETY: `at` checked the range, and `Commands` finishes the queue before it frees the slots.
        previous = Some(unsafe { queue.fill_after(previous.as_ref(), slot, SLOT, byte) }?);
    }
    queue.finish()
}

fn offsets(slots: &DeviceMemory<'_>) -> impl Iterator<Item = usize> + use<> {
    (0..slots.size()).step_by(SLOT)
}

fn byte_at(offset: usize) -> u8 {
    (offset / SLOT * 2 + 1) as u8
}
