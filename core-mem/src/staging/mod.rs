//! The pipeline between pageable memory and a device.
//!
//! A transfer is cut into chunks. Each thread of the team claims chunks and passes them through
//! two pinned slots of its own: it copies one while the DMA engine moves the other. Strided
//! regions are packed on the way, so the bus carries no gaps.

mod slots;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ur_api::Result;
use ur_api::backend::{Device, Region};

use crate::MIB;
use crate::host::{Stores, Team, Tile, copy_region};
use crate::region::{Chunk, Chunks};
use slots::{Slot, SlotPool};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of one pinned slot.
    pub chunk: usize,
    /// The most memory that is ever pinned.
    pub pinned: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            chunk: 4 * MIB,
            pinned: 256 * MIB,
        }
    }
}

/// Moves memory that one device cannot reach. Every call returns when its transfer has ended, and
/// is not ordered against any stream.
pub struct Stager {
    team: Arc<Team>,
    slots: SlotPool,
    smallest_chunk: usize,
    bytes_staged: AtomicU64,
}

impl Stager {
    pub fn new(device: Arc<dyn Device>, team: Arc<Team>, limits: Limits) -> Self {
        Self {
            team,
            smallest_chunk: device.description().transfers.smallest_chunk.max(4096),
            slots: SlotPool::new(device, limits),
            bytes_staged: AtomicU64::new(0),
        }
    }

    /// # Safety
    /// The device can write `to`, the host can read `from`, and they have one extent.
    pub unsafe fn upload(&self, to: &Region, from: &Region) -> Result<()> {
        // SAFETY: the slot is idle and as large as the chunk; the caller vouches for the rest.
        unsafe {
            self.send(to, |slot, chunk| {
                copy_region(slot, &chunk.of(from), Stores::Cached)
            })
        }
    }

    /// Fills a region on a device that cannot do so itself.
    ///
    /// # Safety
    /// The device can write `to`.
    pub unsafe fn fill(&self, to: &Region, pattern: &[u8]) -> Result<()> {
        let tile = Tile::new(pattern, to.extent.width);
        // SAFETY: as in `upload`.
        unsafe {
            self.send(to, |slot, chunk| {
                tile.fill(slot, chunk.first_byte, Stores::Cached)
            })
        }
    }

    /// # Safety
    /// The host can write `to`, the device can read `from`, and they have one extent.
    pub unsafe fn download(&self, to: &Region, from: &Region) -> Result<()> {
        let stores = Stores::for_size(to.bytes());
        self.share(to, |chunks, [mut current, mut next]| {
            let fetch = |slot: &mut Slot| {
                let Some(chunk) = chunks.claim() else {
                    return Ok(None);
                };
                // SAFETY: the slot is idle and as large as the chunk, which is part of `from`.
                unsafe { slot.start(slot.region(chunk.extent), chunk.of(from)) }?;
                Result::<_>::Ok(Some(chunk))
            };
            let mut arriving = fetch(current)?;
            while let Some(chunk) = arriving {
                arriving = fetch(next)?;
                current.settle()?;
                // SAFETY: the chunk has arrived, and no other thread has claimed it.
                unsafe { copy_region(&chunk.of(to), &current.region(chunk.extent), stores) };
                (current, next) = (next, current);
            }
            Ok(())
        })
    }

    pub fn bytes_staged(&self) -> u64 {
        self.bytes_staged.load(Relaxed)
    }

    pub fn bytes_pinned(&self) -> usize {
        self.slots.bytes_pinned()
    }

    /// Unpins the slots that no transfer is using.
    pub fn trim(&self) -> Result<()> {
        self.slots.trim()
    }

    /// Has `produce` write each chunk into a slot, and sends the slot to its part of `to`.
    unsafe fn send(&self, to: &Region, produce: impl Fn(&Region, Chunk) + Sync) -> Result<()> {
        self.share(to, |chunks, [mut current, mut next]| {
            loop {
                current.settle()?;
                let Some(chunk) = chunks.claim() else {
                    return Ok(());
                };
                let packed = current.region(chunk.extent);
                produce(&packed, chunk);
                // SAFETY: the caller vouches for `to`, and the slot is settled before its reuse.
                unsafe { current.start(chunk.of(to), packed) }?;
                (current, next) = (next, current);
            }
        })
    }

    /// Runs `pump` on as many threads as the region can keep busy, each with its own slots.
    fn share(
        &self,
        region: &Region,
        pump: impl Fn(&Chunks, [&mut Slot; 2]) -> Result<()> + Sync,
    ) -> Result<()> {
        // Several chunks for each thread keep the bus busy from near the start to near the end.
        let share = (region.bytes() / (4 * self.team.size())).next_multiple_of(4096);
        let size = share.max(self.smallest_chunk).min(self.slots.slot_size());
        let chunks = Chunks::new(region.extent, size);
        let failure = OnceLock::new();

        let take_part = |leads: bool| {
            let pair = match leads {
                true => Some(self.slots.take()?),
                false if chunks.all_claimed() => None,
                false => self.slots.take_spare(),
            };
            pair.map_or(Ok(()), |mut pair| {
                let pumped = pump(&chunks, pair.slots());
                pumped.and(pair.settle())
            })
        };
        self.team.run(chunks.count(), &|leads| {
            if let Err(error) = take_part(leads) {
                chunks.abandon();
                failure.get_or_init(|| error);
            }
        });
        self.bytes_staged.fetch_add(region.bytes() as u64, Relaxed);
        failure.into_inner().map_or(Ok(()), Err)
    }
}
