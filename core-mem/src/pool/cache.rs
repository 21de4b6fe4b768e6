//! The unused blocks that a pool keeps, and which of them keep their pages.
//!
//! Pages that go back to the system must be faulted in again, which would halve the speed of a loop
//! over large arrays. So the cache learns: it starts with a small allowance of pages, and raises it
//! whenever a block is wanted again soon after it lost them. A burst is then given back at once,
//! and a loop pays for one more round of faults. No thread watches the time, so a block that has
//! become idle is found by the pool's next calls.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use ur_api::backend::{Block, MemoryKind};

use super::shelf::{Shelf, Unused};
use crate::MIB;

/// The bytes of unused blocks that may keep their pages without having earned it.
const ALLOWANCE: usize = 64 * MIB;
/// Faulting a block in again is a small part of a round that takes this long.
const IDLE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Cache {
    /// The bytes of all its blocks.
    pub limit: usize,
    /// Those that have their pages.
    warm: Shelf,
    /// Those that have lost them, which are the older.
    cold: Shelf,
    /// What reuse has added to the allowance.
    earned: usize,
}

impl Cache {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            ..Self::default()
        }
    }

    pub fn bytes(&self) -> usize {
        self.warm.bytes() + self.cold.bytes()
    }

    pub fn holds(&self, address: usize) -> bool {
        self.warm.holds(address) || self.cold.holds(address)
    }

    pub fn push(&mut self, block: Block, now: Instant) {
        self.warm.push(Unused { block, since: now });
    }

    /// The best fit among the blocks that have their pages, or else among the rest.
    pub fn take(
        &mut self,
        kind: MemoryKind,
        sizes: RangeInclusive<usize>,
        now: Instant,
    ) -> Option<Block> {
        if let Some(unused) = self.warm.take_fit(kind, sizes.clone()) {
            return Some(unused.block);
        }
        let unused = self.cold.take_fit(kind, sizes)?;
        if !is_idle(&unused, now) {
            self.earned = self.earned.saturating_add(unused.block.size);
        }
        Some(unused.block)
    }

    /// Takes out the oldest blocks, until it is within its limit.
    pub fn evict(&mut self) -> Vec<Block> {
        let mut evicted = Vec::new();
        while self.bytes() > self.limit
            && let Some(unused) =
                (self.cold.take_oldest_if(|_| true)).or_else(|| self.warm.take_oldest_if(|_| true))
        {
            evicted.push(unused.block);
        }
        evicted
    }

    /// Takes out blocks of up to this many bytes in all, and forgets what reuse has earned.
    pub fn trim(&mut self, mut bytes: usize) -> Vec<Block> {
        self.earned = 0;
        let mut trimmed = Vec::new();
        while let Some(unused) =
            (self.cold.take_within(bytes)).or_else(|| self.warm.take_within(bytes))
        {
            bytes -= unused.block.size;
            trimmed.push(unused.block);
        }
        trimmed
    }

    /// Has `discard` take the pages of the oldest blocks, until the rest are within the allowance.
    pub fn discard_excess(&mut self, now: Instant, mut discard: impl FnMut(&Block)) {
        while self.warm.bytes() > ALLOWANCE {
            let is_over = self.warm.bytes() - ALLOWANCE > self.earned;
            let is_due = |oldest: &Unused| is_over || is_idle(oldest, now);
            let Some(unused) = self.warm.take_oldest_if(is_due) else {
                return;
            };
            if is_idle(&unused, now) {
                self.earned = self.earned.saturating_sub(unused.block.size);
            }
            discard(&unused.block);
            self.cold.push(unused);
        }
    }
}

fn is_idle(unused: &Unused, now: Instant) -> bool {
    now.duration_since(unused.since) >= IDLE
}

#[cfg(test)]
mod tests {
    use ur_api::backend::Place;

    use super::*;

    const KIND: MemoryKind = MemoryKind::Device;

    /// A cache on a clock of its own.
    struct Rig {
        cache: Cache,
        now: Instant,
        next_address: usize,
    }

    impl Rig {
        fn new() -> Self {
            Self {
                cache: Cache::new(usize::MAX),
                now: Instant::now(),
                next_address: 0,
            }
        }

        /// Allocates blocks of these MiB and frees them all. Gives the MiB that lose their pages.
        fn round(&mut self, sizes: &[usize]) -> usize {
            let mut blocks = Vec::new();
            for size in sizes.iter().map(|mib| mib * MIB) {
                self.next_address += 1 << 40;
                let start = Place::new(KIND, self.next_address as *mut u8);
                let cached = self.cache.take(KIND, size..=size, self.now);
                blocks.push(cached.unwrap_or(Block { start, size }));
            }
            (blocks.into_iter()).for_each(|block| self.cache.push(block, self.now));
            let mut discarded = 0;
            (self.cache).discard_excess(self.now, |block| discarded += block.size / MIB);
            discarded
        }
    }

    #[test]
    fn a_burst_loses_its_pages_at_once() {
        assert_eq!(Rig::new().round(&[1024]), 1024);
        assert_eq!(Rig::new().round(&[32; 32]), 1024 - ALLOWANCE / MIB);
    }

    #[test]
    fn a_loop_loses_its_pages_only_in_its_first_round() {
        let mut rig = Rig::new();
        let discarded = [(); 4].map(|()| rig.round(&[256, 256, 128]));
        assert_eq!(discarded, [640, 0, 0, 0]);
    }

    #[test]
    fn what_a_loop_has_earned_lapses_when_its_blocks_lie_idle() {
        let mut rig = Rig::new();
        assert_eq!([(); 2].map(|()| rig.round(&[256])), [256, 0]);
        rig.now += IDLE / 2;
        assert_eq!(rig.round(&[2]), 0);
        rig.now += IDLE / 2;
        assert_eq!(rig.round(&[2]), 256);
        assert_eq!(rig.round(&[256]), 2 + 256, "so late a reuse earns nothing");
    }
}
