//! Serves many allocations from few of the driver's.

mod cache;
mod footprint;
mod limits;
mod shelf;
mod slabs;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use ur_api::backend::{Block, Device, MemoryKind, Place};
use ur_api::{Result, error};

pub use footprint::Footprint;
pub use limits::{Gauge, Limits, Usage};

use crate::host::{PAGE, page_size};
use crate::{KIB, MIB};
use cache::Cache;
use slabs::Slabs;

/// Every piece starts at a multiple of this, as the drivers' own allocations do.
pub const ALIGNMENT: usize = 256;
/// Blocks are multiples of a GPU's large page.
const BLOCK_STEP: usize = 2 * MIB;
/// Larger pieces get a block to themselves.
const LARGEST_CARVED: usize = 32 * MIB;
/// The host's blocks are cheap, and a slab keeps all its pages until its last piece is back.
const LARGEST_CARVED_ON_HOST: usize = 8 * MIB;
const LARGEST_SLAB: usize = 128 * MIB;
/// From this size, whole pages waste little. Smaller pieces lose little by lying in shared memory,
/// which has no huge pages.
const SMALLEST_PAGED: usize = 64 * KIB;

/// A few small pieces are kept whole, as programs tend to ask again for what they just freed.
const SPARE_PIECES: usize = 8;
const LARGEST_SPARE: usize = MIB;
/// After this many frees in a row none is kept, since each could hold on to a whole slab.
const MANY_FREES: usize = 32;
/// One free in this many looks for idle blocks, so that the others need not read the clock.
const FREES_PER_SWEEP: usize = 256;

/// Device, host and shared memory that is held from one device.
pub struct Pool {
    device: Arc<dyn Device>,
    /// As it was made with. The state has the limit of the cache, which may change.
    limits: Limits,
    largest_carved: usize,
    footprint: Arc<Footprint>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By [`Class`].
    slabs: [Slabs; 4],
    cache: Cache,
    /// Oldest first.
    spare: VecDeque<Piece>,
    frees: usize,
    frees_since_allocation: usize,
    usage: Usage,
    /// The bytes that are being asked of the driver.
    ordered: usize,
}

/// Which slabs a piece is carved from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Device,
    Host,
    Shared,
    /// Device memory whose slabs were exported while they were empty.
    Exported,
}

/// Memory on loan from a [`Pool`].
#[derive(Debug)]
pub struct Piece {
    pub start: Place,
    size: usize,
    /// The bytes after it that it keeps from other pieces of its slab.
    gap: usize,
    class: Class,
    /// The block, if the piece has it to itself.
    block: Option<Block>,
}

impl Piece {
    /// The bytes from its start that no other piece has.
    pub fn room(&self) -> usize {
        match &self.block {
            Some(block) => block.start.address + block.size - self.start.address,
            None => self.size + self.gap,
        }
    }

    /// Whether its pages are shared already, so that exporting it moves nothing.
    pub fn is_exported(&self) -> bool {
        self.class == Class::Exported && self.block.is_none()
    }
}

impl Pool {
    pub fn new(device: Arc<dyn Device>, limits: Limits, footprint: Arc<Footprint>) -> Self {
        Self {
            largest_carved: match device.description().transfers.runs_on_host {
                true => LARGEST_CARVED_ON_HOST,
                false => LARGEST_CARVED,
            },
            device,
            limits,
            footprint,
            state: Mutex::new(State {
                cache: Cache::new(limits.cache),
                ..State::default()
            }),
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
        let needs_gap = self.limits.leaves_gaps && size.is_multiple_of(ALIGNMENT);
        let gap = if needs_gap { ALIGNMENT } else { 0 };
        let size = size.next_multiple_of(ALIGNMENT);
        if size + (alignment - ALIGNMENT) > self.largest_carved || size > self.limits.largest_pooled
        {
            return self.allocate_large(kind, size, gap, alignment);
        }
        match self.allocate_small(kind, size, gap, alignment) {
            Err(error) if error.is_out_of_memory() && gap != 0 => {
                self.allocate_small(kind, size, 0, alignment)
            }
            outcome => outcome,
        }
    }

    /// # Safety
    /// The piece came from this pool, and no unfinished command uses it.
    pub unsafe fn free(&self, mut piece: Piece) -> Result<()> {
        let mut state = self.state.lock();
        state.usage.used.now -= piece.size;
        state.frees += 1;
        state.frees_since_allocation += 1;
        if state.frees.is_multiple_of(FREES_PER_SWEEP) {
            self.discard_excess(&mut state);
        }
        let cached = state.cache.bytes();
        if state.frees_since_allocation > MANY_FREES {
            state.give_up_spares();
        } else if piece.size <= LARGEST_SPARE && piece.block.is_none() && state.cache.limit != 0 {
            state.spare.push_back(piece);
            let is_full = state.spare.len() > SPARE_PIECES;
            let Some(oldest) = state.spare.pop_front_if(|_| is_full) else {
                return Ok(());
            };
            piece = oldest;
        }
        let is_pooled = piece.size <= self.limits.largest_pooled;
        let mut surplus = Vec::new();
        match state.put_back(piece) {
            Some(block) if !is_pooled || block.size > state.cache.limit => surplus.push(block),
            Some(block) => state.cache.push(block, Instant::now()),
            None => {}
        }
        if state.cache.bytes() != cached {
            surplus.extend(state.cache.evict());
            self.discard_excess(&mut state);
        }
        drop(state);
        self.release(surplus)
    }

    /// Gives every unused block back to the driver.
    pub fn trim(&self) -> Result<()> {
        self.trim_to(0)
    }

    /// Gives back the unused blocks that it can, and still hold `keep` bytes.
    pub fn trim_to(&self, keep: usize) -> Result<()> {
        let mut state = self.state.lock();
        state.give_up_spares();
        let excess = state.usage.reserved.now.saturating_sub(keep);
        let unused = state.cache.trim(excess);
        drop(state);
        self.release(unused)
    }

    pub fn limits(&self) -> Limits {
        Limits {
            cache: self.state.lock().cache.limit,
            ..self.limits
        }
    }

    pub fn set_cache_limit(&self, bytes: usize) -> Result<()> {
        let mut state = self.state.lock();
        state.cache.limit = bytes;
        state.give_up_spares();
        let evicted = state.cache.evict();
        drop(state);
        self.release(evicted)
    }

    pub fn usage(&self) -> Usage {
        self.state.lock().usage
    }

    pub fn reset_highest(&self, gauge: impl FnOnce(&mut Usage) -> &mut Gauge) {
        gauge(&mut self.state.lock().usage).forget_highest();
    }

    /// Whether the pool holds this address, and has lent it to nobody.
    pub fn is_vacant(&self, address: usize) -> bool {
        let state = self.state.lock();
        let holds = |start, size| range(start, size).contains(&address);
        state
            .spare
            .iter()
            .any(|spare| holds(spare.start, spare.size))
            || state.cache.holds(address)
            || state.slabs.iter().any(|slabs| slabs.has_gap_at(address))
    }

    /// The slabs for a piece, and its gap there.
    #[inline]
    fn classify(&self, kind: MemoryKind, size: usize, gap: usize) -> (Class, usize) {
        match kind {
            MemoryKind::Host => (Class::Host, gap),
            MemoryKind::Shared => (Class::Shared, gap),
            _ if !self.limits.is_exportable => (Class::Device, gap),
            _ if size < SMALLEST_PAGED => (Class::Exported, gap),
            _ => (
                Class::Device,
                (size + gap).next_multiple_of(page_size()) - size,
            ),
        }
    }

    #[cold]
    fn export_empty(&self, block: &Block) {
        if let Some(sharing) = self.device.sharing() {
            // SAFETY: no piece of the block is on loan. After a failure its pieces still work, and
            // only their export is refused.
            drop(unsafe { sharing.export_block(block.start, block.size) });
        }
    }

    /// From a slab.
    #[inline]
    fn allocate_small(
        &self,
        kind: MemoryKind,
        size: usize,
        gap: usize,
        alignment: usize,
    ) -> Result<Piece> {
        let (class, gap) = self.classify(kind, size, gap);
        let mut state = self.state.lock();
        state.frees_since_allocation = 0;
        let suits = |spare: &Piece| {
            let is_aligned = spare.start.address & (alignment - 1) == 0;
            (spare.start.kind, spare.size, spare.gap) == (kind, size, gap) && is_aligned
        };
        let newest = state.spare.iter().rposition(suits);
        if let Some(piece) = newest.and_then(|index| state.spare.remove(index)) {
            state.usage.used.raise(size);
            return Ok(piece);
        }
        let start = match state.slabs(class).carve(size + gap, alignment) {
            Some(start) => start,
            None => {
                let room = size + gap + (alignment - ALIGNMENT);
                // Slabs double, so that their number grows slowly and a small user holds little.
                let wanted = state.slabs(class).bytes().clamp(room, LARGEST_SLAB);
                let wanted = wanted.max(self.limits.smallest_block.min(self.largest_block()));
                let most = self.block_size(wanted).max(LARGEST_SLAB);
                let obtain = || self.obtain(kind, room, wanted, most);
                let block = MutexGuard::unlocked(&mut state, obtain)?;
                if class == Class::Exported {
                    self.export_empty(&block);
                }
                state.slabs(class).carve_new(block, size + gap, alignment)
            }
        };
        state.usage.used.raise(size);
        Ok(Piece {
            start,
            size,
            gap,
            class,
            block: None,
        })
    }

    /// In a block of its own or, if memory has run out, in a slab's gap.
    fn allocate_large(
        &self,
        kind: MemoryKind,
        size: usize,
        gap: usize,
        alignment: usize,
    ) -> Result<Piece> {
        let room = size + (alignment - ALIGNMENT);
        let obtained = self.obtain(kind, room, room + gap, room + room / 4);
        let (class, gap) = self.classify(kind, size, 0);
        let mut state = self.state.lock();
        let (start, block) = match obtained {
            Ok(block) => (aligned(block.start, alignment), Some(block)),
            Err(error) if error.is_out_of_memory() && size <= self.limits.largest_pooled => {
                let carved = state.slabs(class).carve(size + gap, alignment);
                (carved.ok_or(error)?, None)
            }
            Err(error) => return Err(error),
        };
        state.usage.used.raise(size);
        Ok(Piece {
            start,
            size,
            gap,
            class,
            block,
        })
    }

    /// A cached block of `least..=most` bytes, or else a new one: of `wanted` bytes if possible.
    fn obtain(&self, kind: MemoryKind, least: usize, wanted: usize, most: usize) -> Result<Block> {
        let cached = (self.state.lock().cache).take(kind, least..=most, Instant::now());
        if let Some(block) = cached {
            return Ok(block);
        }

        let allocate = |size| self.order(kind, least, size);
        match allocate(wanted) {
            Err(error) if error.is_out_of_memory() => self.trim().and_then(|()| allocate(least)),
            outcome => outcome,
        }
    }

    /// A block from the driver, cut down as far as `least` to fit the capacity.
    fn order(&self, kind: MemoryKind, least: usize, wanted: usize) -> Result<Block> {
        let (capacity, mut state) = (self.limits.capacity, self.state.lock());
        let room = capacity.saturating_sub(state.usage.reserved.now + state.ordered);
        let size = self.block_size(wanted).min(room / PAGE * PAGE);
        if size < least {
            return Err(error!(
                OUT_OF_DEVICE_MEMORY,
                "{least} more bytes would pass the pool's maximum size, {capacity}"
            ));
        }
        state.ordered += size;
        let block = MutexGuard::unlocked(&mut state, || self.device.allocate(kind, size));
        state.ordered -= size;
        let block = block?;
        state.usage.blocks += 1;
        state.usage.reserved.raise(block.size);
        self.footprint.set(range(block.start, block.size), true);
        Ok(block)
    }

    fn discard_excess(&self, state: &mut State) {
        // SAFETY: no piece of a cached block is on loan, and the lock keeps it so meanwhile.
        let discard = |block: &Block| unsafe { self.device.discard(block) };
        state.cache.discard_excess(Instant::now(), discard);
    }

    fn largest_block(&self) -> usize {
        self.device.description().memory.largest_allocation as usize
    }

    /// Rounds up to whole large pages, unless that alone would pass the device's limit.
    fn block_size(&self, size: usize) -> usize {
        size.next_multiple_of(BLOCK_STEP)
            .min(self.largest_block().max(size).next_multiple_of(PAGE))
    }

    fn release(&self, blocks: Vec<Block>) -> Result<()> {
        for block in &blocks {
            self.footprint.set(range(block.start, block.size), false);
            let usage = &mut self.state.lock().usage;
            usage.blocks -= 1;
            usage.reserved.now -= block.size;
        }
        // SAFETY: no piece of these blocks is on loan.
        let outcomes = blocks
            .into_iter()
            .map(|block| unsafe { self.device.free(block) });
        outcomes.reduce(Result::and).unwrap_or(Ok(()))
    }
}

impl State {
    fn slabs(&mut self, class: Class) -> &mut Slabs {
        &mut self.slabs[class as usize]
    }

    /// Returns the piece's block if that is now unused.
    fn put_back(&mut self, piece: Piece) -> Option<Block> {
        piece.block.or_else(|| {
            self.slabs(piece.class)
                .put_back(piece.start, piece.size + piece.gap)
        })
    }

    /// Puts the spare pieces back, and the blocks that this leaves unused in the cache.
    fn give_up_spares(&mut self) {
        while let Some(piece) = self.spare.pop_front() {
            if let Some(block) = self.put_back(piece) {
                self.cache.push(block, Instant::now());
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Its owner trims it first, to learn of failures. Only late frees leave anything here.
        let _ = self.trim();
    }
}

fn range(start: Place, size: usize) -> Range<usize> {
    start.address..start.address + size
}

fn aligned(place: Place, alignment: usize) -> Place {
    place.advance(place.address.next_multiple_of(alignment) - place.address)
}
