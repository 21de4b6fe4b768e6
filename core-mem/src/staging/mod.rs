//! The pipeline between pageable memory and a device.
//!
//! A transfer passes through a ring of pinned slots, a batch in each. The team's threads copy
//! pieces of some batches while the DMA engine moves others. Strided regions are packed on the
//! way, so the bus carries no gaps.

mod rings;
#[cfg(test)]
mod tests;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ur_api::Result;
use ur_api::backend::{Device, Region};

use crate::MIB;
use crate::host::{Stores, Team, Tile, copy_region};
use crate::region::Chunk;
use rings::Rings;
use transfer::{Direction, Transfer};

/// Enough batches that little of a transfer is spent filling and draining the pipeline.
const BATCHES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most that one DMA moves.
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
    rings: Rings,
    smallest_batch: usize,
    bytes_staged: AtomicU64,
}

impl Stager {
    pub fn new(device: Arc<dyn Device>, team: Arc<Team>, limits: Limits) -> Self {
        Self {
            team,
            smallest_batch: device.description().transfers.smallest_chunk.max(4096),
            rings: Rings::new(device, limits),
            bytes_staged: AtomicU64::new(0),
        }
    }

    /// # Safety
    /// The device can write `to`, the host can read `from`, and they have one extent.
    pub unsafe fn upload(&self, to: &Region, from: &Region) -> Result<()> {
        let stores = upload_stores(to.bytes());
        // SAFETY: the piece of the slot is ours and as large as the chunk; the caller vouches for the rest.
        unsafe {
            self.pass(Direction::Up, to, |slot, chunk| {
                copy_region(slot, &chunk.of(from), stores)
            })
        }
    }

    /// Fills a region on a device that cannot do so itself.
    ///
    /// # Safety
    /// The device can write `to`.
    pub unsafe fn fill(&self, to: &Region, pattern: &[u8]) -> Result<()> {
        let (tile, stores) = (
            Tile::new(pattern, to.extent.width),
            upload_stores(to.bytes()),
        );
        // SAFETY: as in `upload`.
        unsafe {
            self.pass(Direction::Up, to, |slot, chunk| {
                tile.fill(slot, chunk.first_byte, stores)
            })
        }
    }

    /// # Safety
    /// The host can write `to`, the device can read `from`, and they have one extent.
    pub unsafe fn download(&self, to: &Region, from: &Region) -> Result<()> {
        let stores = Stores::for_size(to.bytes());
        // SAFETY: as in `upload`.
        unsafe {
            self.pass(Direction::Down, from, |slot, chunk| {
                copy_region(&chunk.of(to), slot, stores)
            })
        }
    }

    pub fn bytes_staged(&self) -> u64 {
        self.bytes_staged.load(Relaxed)
    }

    pub fn bytes_pinned(&self) -> usize {
        self.rings.bytes_pinned()
    }

    /// Unpins the rings that no transfer is using.
    pub fn trim(&self) -> Result<()> {
        self.rings.trim()
    }

    /// Has `on_host` write or read each piece of `on_device`, in its pinned slot.
    unsafe fn pass(
        &self,
        direction: Direction,
        on_device: &Region,
        on_host: impl Fn(&Region, Chunk) + Sync,
    ) -> Result<()> {
        let mut ring = self.rings.take()?;
        let batch = (on_device.bytes() / BATCHES).next_multiple_of(4096);
        let batch = batch.max(self.smallest_batch).min(ring.largest_batch());
        // SAFETY: the caller vouches for the region.
        unsafe { Transfer::new(&ring, direction, *on_device, batch, &on_host).run(&self.team) }
            .inspect_err(|_| ring.discard())?;
        self.bytes_staged
            .fetch_add(on_device.bytes() as u64, Relaxed);
        Ok(())
    }
}

/// Measured: lines that are dirty in a core's cache delay the DMA, which decides a short transfer,
/// while a long one is bound by how fast the cores read, and they read faster beside plain stores.
fn upload_stores(bytes: usize) -> Stores {
    if bytes < 256 * MIB {
        Stores::Streaming
    } else {
        Stores::Cached
    }
}
