//! Serves many allocations from few of the driver's.

mod slabs;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use ur_api::backend::{Block, Device, MemoryKind, Place};
use ur_api::{Result, error};

use crate::MIB;
use slabs::Slabs;

/// Every piece starts at a multiple of this, as the drivers' own allocations do.
pub const ALIGNMENT: usize = 256;
/// Blocks are multiples of a GPU's large page.
const BLOCK_STEP: usize = 2 * MIB;
/// Larger pieces get a block to themselves.
const LARGEST_CARVED: usize = 32 * MIB;
const LARGEST_SLAB: usize = 128 * MIB;

/// A few small pieces are kept whole, as programs tend to ask again for what they just freed.
const SPARE_PIECES: usize = 8;
const LARGEST_SPARE: usize = MIB;

/// All the device, host and shared memory that is held from one device.
pub struct Pool {
    device: Arc<dyn Device>,
    /// How many bytes of unused blocks are kept for reuse.
    cache_limit: usize,
    state: Mutex<State>,
    blocks_held: AtomicUsize,
}

#[derive(Default)]
struct State {
    device: Slabs,
    host: Slabs,
    shared: Slabs,
    /// Unused blocks of every kind, oldest first.
    cache: VecDeque<Block>,
    /// Oldest first.
    spare: VecDeque<Piece>,
    bytes_in_use: usize,
}

/// Memory on loan from a [`Pool`].
#[derive(Debug)]
pub struct Piece {
    pub start: Place,
    size: usize,
    /// The block, if the piece has it to itself.
    block: Option<Block>,
}

impl Pool {
    pub fn new(device: Arc<dyn Device>, cache_limit: usize) -> Self {
        Self {
            device,
            cache_limit,
            state: Mutex::default(),
            blocks_held: AtomicUsize::new(0),
        }
    }

    /// `size` is not zero, and `alignment` is zero or a power of two.
    pub fn allocate(&self, kind: MemoryKind, size: usize, alignment: usize) -> Result<Piece> {
        let alignment = alignment.max(ALIGNMENT);
        let fits = size
            .checked_add(alignment)
            .is_some_and(|room| room <= isize::MAX as usize);
        if !fits {
            return Err(error!(
                OUT_OF_RESOURCES,
                "{size} bytes exceed the address space"
            ));
        }
        let size = size.next_multiple_of(ALIGNMENT);
        let room = size + (alignment - ALIGNMENT);
        if room > LARGEST_CARVED {
            let block = self.obtain(kind, room, room, room + room / 4)?;
            let start = aligned(block.start, alignment);
            self.state.lock().bytes_in_use += size;
            return Ok(Piece {
                start,
                size,
                block: Some(block),
            });
        }

        let mut state = self.state.lock();
        let suits = |it: &Piece| {
            (it.start.kind, it.size) == (kind, size) && it.start.address & (alignment - 1) == 0
        };
        let newest = state.spare.iter().rposition(suits);
        if let Some(piece) = newest.and_then(|index| state.spare.remove(index)) {
            state.bytes_in_use += size;
            return Ok(piece);
        }
        loop {
            if let Some(start) = state.slabs(kind).carve(size, alignment) {
                state.bytes_in_use += size;
                return Ok(Piece {
                    start,
                    size,
                    block: None,
                });
            }
            // Slabs double, so that their number grows slowly and a small user holds little.
            let wanted = state.slabs(kind).bytes().clamp(room, LARGEST_SLAB);
            drop(state);
            let block = self.obtain(kind, room, wanted, LARGEST_SLAB)?;
            state = self.state.lock();
            state.slabs(kind).add(block);
        }
    }

    /// # Safety
    /// The piece came from this pool, and no unfinished command uses it.
    pub unsafe fn free(&self, mut piece: Piece) -> Result<()> {
        let mut state = self.state.lock();
        state.bytes_in_use -= piece.size;
        if piece.size <= LARGEST_SPARE && piece.block.is_none() && self.cache_limit != 0 {
            state.spare.push_back(piece);
            let is_full = state.spare.len() > SPARE_PIECES;
            let Some(oldest) = state.spare.pop_front_if(|_| is_full) else {
                return Ok(());
            };
            piece = oldest;
        }
        let Some(block) = state.put_back(piece) else {
            return Ok(());
        };
        if block.size > self.cache_limit {
            drop(state);
            return self.release(vec![block]);
        }
        state.cache.push_back(block);
        let evicted = state.evict(self.cache_limit);
        drop(state);
        self.release(evicted)
    }

    /// Gives every unused block back to the driver.
    pub fn trim(&self) -> Result<()> {
        let mut state = self.state.lock();
        let mut unused = state.evict(0);
        while let Some(piece) = state.spare.pop_front() {
            unused.extend(state.put_back(piece));
        }
        drop(state);
        self.release(unused)
    }

    pub fn blocks_held(&self) -> usize {
        self.blocks_held.load(Relaxed)
    }

    pub fn bytes_in_use(&self) -> usize {
        self.state.lock().bytes_in_use
    }

    /// A cached block of `least..=most` bytes, or else a new one: of `wanted` bytes if possible.
    fn obtain(&self, kind: MemoryKind, least: usize, wanted: usize, most: usize) -> Result<Block> {
        let suits =
            |block: &Block| block.start.kind == kind && (least..=most).contains(&block.size);
        let mut state = self.state.lock();
        let newest = state.cache.iter().rposition(suits);
        if let Some(block) = newest.and_then(|index| state.cache.remove(index)) {
            return Ok(block);
        }
        drop(state);

        let allocate = |size: usize| self.device.allocate(kind, self.block_size(size));
        let block = match allocate(wanted) {
            Err(error) if error.is_out_of_memory() => self.trim().and_then(|()| allocate(least)),
            outcome => outcome,
        }?;
        self.blocks_held.fetch_add(1, Relaxed);
        Ok(block)
    }

    /// Rounds up to whole large pages, unless that alone would pass the device's limit.
    fn block_size(&self, size: usize) -> usize {
        let limit = self.device.description().memory.largest_allocation as usize;
        size.next_multiple_of(BLOCK_STEP)
            .min(limit.max(size).next_multiple_of(4096))
    }

    fn release(&self, blocks: Vec<Block>) -> Result<()> {
        self.blocks_held.fetch_sub(blocks.len(), Relaxed);
        // SAFETY: no piece of these blocks is on loan.
        let outcomes = blocks
            .into_iter()
            .map(|block| unsafe { self.device.free(block) });
        outcomes.reduce(Result::and).unwrap_or(Ok(()))
    }
}

impl State {
    fn slabs(&mut self, kind: MemoryKind) -> &mut Slabs {
        match kind {
            MemoryKind::Host => &mut self.host,
            MemoryKind::Shared => &mut self.shared,
            _ => &mut self.device,
        }
    }

    /// Returns the piece's block if that is now unused.
    fn put_back(&mut self, piece: Piece) -> Option<Block> {
        piece.block.or_else(|| {
            self.slabs(piece.start.kind)
                .put_back(piece.start, piece.size)
        })
    }

    /// Takes the oldest blocks out of the cache, until it holds at most `limit` bytes.
    fn evict(&mut self, limit: usize) -> Vec<Block> {
        let mut bytes: usize = self.cache.iter().map(|block| block.size).sum();
        let mut evicted = Vec::new();
        while bytes > limit
            && let Some(block) = self.cache.pop_front()
        {
            bytes -= block.size;
            evicted.push(block);
        }
        evicted
    }
}

fn aligned(place: Place, alignment: usize) -> Place {
    place.advance(place.address.next_multiple_of(alignment) - place.address)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{FakeDevice, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn pieces_are_aligned_and_apart_and_all_come_back(
            steps in vec((0..27u32, 1..4000usize, 0..23u32, any::<Option<usize>>()), 1..60),
        ) {
            let device = FakeDevice::with_memory(usize::MAX);
            let pool = Pool::new(device.clone(), 64 * MIB);
            let mut live: Vec<Piece> = Vec::new();
            for (scale, extra, alignment, victim) in steps {
                let (size, alignment) = ((1 << scale) + extra, 1 << alignment);
                let piece = pool.allocate(MemoryKind::Device, size, alignment).unwrap();
                let start = piece.start.address;
                prop_assert!(start.is_multiple_of(alignment) && device.holds(start..start + size));
                for Piece { start: other, size: length, .. } in &live {
                    prop_assert!(start + size <= other.address || other.address + length <= start);
                }
                live.push(piece);
                if let Some(victim) = victim {
                    // SAFETY: no command uses it.
                    unsafe { pool.free(live.swap_remove(victim % live.len())) }.unwrap();
                }
            }
            // SAFETY: no command uses them.
            live.into_iter().try_for_each(|piece| unsafe { pool.free(piece) }).unwrap();
            pool.trim().unwrap();
            prop_assert_eq!((pool.bytes_in_use(), pool.blocks_held(), device.bytes_held()), (0, 0, 0));
        }
    }

    #[test]
    fn the_cache_gives_way_when_memory_runs_out() {
        let pool = Pool::new(FakeDevice::with_memory(100 * MIB), usize::MAX);
        let first = pool.allocate(MemoryKind::Host, 80 * MIB, 0).unwrap();
        let refused = pool.allocate(MemoryKind::Device, 40 * MIB, 0).unwrap_err();
        assert!(refused.is_out_of_memory());
        // SAFETY: no command uses it.
        unsafe { pool.free(first) }.unwrap();
        pool.allocate(MemoryKind::Device, 40 * MIB, 0).unwrap();
        assert_eq!(pool.blocks_held(), 1);
    }
}
