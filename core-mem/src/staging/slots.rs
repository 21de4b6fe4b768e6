//! The bounded pool of pinned memory.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use ur_api::Result;
use ur_api::backend::{
    Block, Command, Device, Extent, MemoryKind, Place, Region, Stream, StreamRole,
};

use super::Limits;
use crate::region::simplify;

pub struct SlotPool {
    device: Arc<dyn Device>,
    slot_size: usize,
    most_pairs: usize,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Pair>,
    /// The pairs that exist or are being made.
    pairs: usize,
}

struct Pair {
    block: Block,
    slots: [Slot; 2],
}

/// Pinned memory for one chunk, with a stream of its own so that it can be awaited alone.
pub struct Slot {
    start: Place,
    stream: Box<dyn Stream>,
    busy: bool,
}

/// A pair of slots, which goes back to the pool when dropped.
pub struct Loan<'a> {
    pool: &'a SlotPool,
    pair: Option<Pair>,
}

impl SlotPool {
    pub fn new(device: Arc<dyn Device>, limits: Limits) -> Self {
        let slot_size = limits.chunk.min(limits.pinned / 2) / 4096 * 4096;
        Self {
            device,
            slot_size,
            most_pairs: limits.pinned / (2 * slot_size),
            state: Mutex::default(),
            returned: Condvar::new(),
        }
    }

    pub fn slot_size(&self) -> usize {
        self.slot_size
    }

    pub fn bytes_pinned(&self) -> usize {
        self.state.lock().pairs * 2 * self.slot_size
    }

    /// Waits for a pair if no more can be made. Fails only when there is none to wait for.
    pub fn take(&self) -> Result<Loan<'_>> {
        loop {
            let failure = match self.try_take() {
                Ok(Some(loan)) => return Ok(loan),
                Ok(None) => None,
                Err(error) => Some(error),
            };
            let mut state = self.state.lock();
            match failure {
                Some(error) if state.pairs == 0 => return Err(error),
                None if state.pairs < self.most_pairs => {}
                _ if state.idle.is_empty() => self.returned.wait(&mut state),
                _ => {}
            }
        }
    }

    /// A pair for a helper, whom a transfer can do without.
    pub fn take_spare(&self) -> Option<Loan<'_>> {
        self.try_take().ok()?
    }

    pub fn trim(&self) -> Result<()> {
        let idle = std::mem::take(&mut self.state.lock().idle);
        let outcomes = idle.into_iter().map(|Pair { block, slots }| {
            drop(slots);
            // SAFETY: an idle pair has been settled.
            let freed = unsafe { self.device.free(block) };
            self.forget_pair();
            freed
        });
        outcomes.reduce(Result::and).unwrap_or(Ok(()))
    }

    fn try_take(&self) -> Result<Option<Loan<'_>>> {
        let mut state = self.state.lock();
        let pair = match state.idle.pop() {
            Some(pair) => pair,
            None if state.pairs == self.most_pairs => return Ok(None),
            None => {
                state.pairs += 1;
                drop(state);
                self.make_pair().inspect_err(|_| self.forget_pair())?
            }
        };
        Ok(Some(Loan {
            pool: self,
            pair: Some(pair),
        }))
    }

    fn make_pair(&self) -> Result<Pair> {
        let stream = || self.device.create_stream(StreamRole::Staging);
        let (first, second) = (stream()?, stream()?);
        let block = self
            .device
            .allocate(MemoryKind::Staging, 2 * self.slot_size)?;
        let slot = |stream, offset| Slot {
            start: block.start.advance(offset),
            stream,
            busy: false,
        };
        Ok(Pair {
            slots: [slot(first, 0), slot(second, self.slot_size)],
            block,
        })
    }

    fn forget_pair(&self) {
        self.state.lock().pairs -= 1;
        self.returned.notify_all();
    }
}

impl Loan<'_> {
    pub fn slots(&mut self) -> [&mut Slot; 2] {
        let pair = self.pair.as_mut().expect("the pair leaves only on drop");
        pair.slots.each_mut()
    }

    /// Waits for both slots, even if the first has failed.
    pub fn settle(&mut self) -> Result<()> {
        let [first, second] = self.slots().map(Slot::settle);
        first.and(second)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.pool.state.lock().idle.extend(self.pair.take());
        self.pool.returned.notify_one();
    }
}

impl Slot {
    /// The slot's memory, packed.
    pub fn region(&self, extent: Extent) -> Region {
        Region::packed(self.start, extent)
    }

    /// Starts a copy to or from [`Self::region`].
    ///
    /// # Safety
    /// The slot is settled, and both regions stay valid until it is settled again.
    pub unsafe fn start(&mut self, to: Region, from: Region) -> Result<()> {
        let (to, from) = simplify(to, from);
        // Set first, as a submission that fails may have started a part of the copy.
        self.busy = true;
        // SAFETY: the caller vouches for both regions.
        unsafe { self.stream.submit(&Command::Copy { to, from }) }
    }

    /// Waits for the copy that was last started.
    pub fn settle(&mut self) -> Result<()> {
        match std::mem::take(&mut self.busy) {
            true => self.stream.finish(),
            false => Ok(()),
        }
    }
}
