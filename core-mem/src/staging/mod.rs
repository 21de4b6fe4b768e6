//! The pipeline between pageable memory and a device.
//!
//! A transfer passes through a ring of pinned slots, a batch in each. The team's threads copy
//! pieces of some batches while the DMA engine moves others. Strided regions are packed on the
//! way, so the bus carries no gaps.
//!
//! The defaults come from sweeps on H100s with 16 Xeon cores. Figures are shares of a pinned copy.
//!
//! - Uploads use streaming stores, and from 128 MiB go through the cache while the device lags.
//!   That gives 0.87, and streaming alone 0.79. Cached stores alone collapse with 8 threads or
//!   fewer.
//! - The last 20 MiB are always streamed, or the ring takes four times as long to drain.
//! - With a ring of 16 MiB, large downloads halve. Each takes the stalest part of the ring, which
//!   gives 0.85 at 16 MiB where its beginning gives 0.65.
//! - Eight batches give 0.72 on Vulkan at 16 MiB, and sixteen 0.52.
//! - 512-bit vectors, `MOVDIR64B`, two streams, a write-combined or huge-page ring and pinned
//!   threads gain nothing. `CLDEMOTE` gains on Emerald Rapids but loses on Sapphire Rapids.
//!   Registering the user's pages for each copy is slower than staging.

mod rings;
#[cfg(test)]
mod tests;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ur_api::Result;
use ur_api::backend::{Device, Region};

use crate::MIB;
use crate::host::{Stores, Team, Tile, copy_region, copy_region_over_others};
use rings::Rings;
use transfer::{Direction, OnHost, Transfer};

/// Fewer spend longer filling and draining the pipeline, and more spend longer in the driver.
const BATCHES: usize = 8;
/// A shorter download may still be in the cache when the program reads it.
const LONG_DOWNLOAD: usize = 4 * MIB;
/// A shorter upload ends before the ring has settled in the shared cache.
const LONG_UPLOAD: usize = 128 * MIB;
/// What must follow a line to push it out of its core's own cache.
const UPLOAD_TAIL: usize = 20 * MIB;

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
            smallest_batch: device.description().transfers.smallest_chunk.max(4096),
            rings: Rings::new(device, limits, team.size()),
            team,
            bytes_staged: AtomicU64::new(0),
        }
    }

    /// # Safety
    /// The device can write `to`, the host can read `from`, and they have one extent.
    pub unsafe fn upload(&self, to: &Region, from: &Region) -> Result<()> {
        // SAFETY: our caller passes valid regions of one extent, and the piece of the slot is ours
        // and as large as the chunk.
        unsafe {
            self.pass(
                Direction::Up,
                to,
                &|slot, chunk, device_lags| match device_lags
                    && will_be_shared(chunk.first_byte, to.bytes())
                {
                    true => copy_region_over_others(slot, &chunk.of(from)),
                    false => copy_region(slot, &chunk.of(from), Stores::Streaming),
                },
            )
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
            self.pass(Direction::Up, to, &|slot, chunk, _| {
                tile.fill(slot, chunk.first_byte, Stores::Streaming)
            })
        }
    }

    /// # Safety
    /// The host can write `to`, the device can read `from`, and they have one extent.
    pub unsafe fn download(&self, to: &Region, from: &Region) -> Result<()> {
        let stores = match to.bytes() {
            ..LONG_DOWNLOAD => Stores::Cached,
            _ => Stores::Streaming,
        };
        // SAFETY: as in `upload`.
        unsafe {
            self.pass(Direction::Down, from, &|slot, chunk, _| {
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
        on_host: OnHost<'_>,
    ) -> Result<()> {
        let mut ring = self.rings.take(&self.team)?;
        let batch = (on_device.bytes() / BATCHES).next_multiple_of(4096);
        let batch = batch.max(self.smallest_batch).min(ring.largest_batch());
        // SAFETY: our caller passes a region that the device can use.
        unsafe { Transfer::new(&mut ring, direction, *on_device, batch, on_host).run(&self.team) }
            .inspect_err(|_| ring.discard())?;
        self.bytes_staged
            .fetch_add(on_device.bytes() as u64, Relaxed);
        Ok(())
    }
}

/// Whether a byte that is stored through the cache will reach the shared one before a lagging
/// device reads it.
///
/// A device reads fastest from there, slower from memory, and at half the rate from a core's own
/// cache. Streaming to memory is the least work for a core, so it is best while the device keeps up.
fn will_be_shared(byte: usize, of: usize) -> bool {
    of >= LONG_UPLOAD && byte + UPLOAD_TAIL < of
}
