//! The pages that pools hold, which any thread can ask about with two plain loads.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::host::PAGE;

/// A leaf has a bit for each page of 64 GiB.
const LEAF_PAGES: usize = 1 << 24;
/// Enough for 48 bits. No ordinary host pointer lies beyond.
const LEAVES: usize = 1 << 12;

pub struct Footprint {
    leaves: Box<[OnceLock<Box<[AtomicU64]>>]>,
}

impl Default for Footprint {
    fn default() -> Self {
        Self {
            leaves: (0..LEAVES).map(|_| OnceLock::new()).collect(),
        }
    }
}

impl Footprint {
    pub fn contains(&self, address: usize) -> bool {
        let page = address / PAGE;
        let leaf = self.leaves.get(page / LEAF_PAGES).and_then(OnceLock::get);
        leaf.is_some_and(|leaf| leaf[page % LEAF_PAGES / 64].load(Relaxed) >> (page % 64) & 1 != 0)
    }

    /// Adds or removes the pages that lie wholly within `range`.
    pub(super) fn set(&self, range: Range<usize>, held: bool) {
        let (mut page, end) = (range.start.div_ceil(PAGE), range.end / PAGE);
        while page < end
            && let Some(leaf) = self.leaves.get(page / LEAF_PAGES)
        {
            // SAFETY: zero is a valid atomic. Unlike a loop, this commits no memory.
            let zeroed = || unsafe { Box::new_zeroed_slice(LEAF_PAGES / 64).assume_init() };
            let word: &AtomicU64 = &leaf.get_or_init(zeroed)[page % LEAF_PAGES / 64];
            let count = (64 - page % 64).min(end - page);
            let bits = u64::MAX >> (64 - count) << (page % 64);
            match held {
                true => word.fetch_or(bits, Relaxed),
                false => word.fetch_and(!bits, Relaxed),
            };
            page += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_whole_pages_across_words_and_leaves() {
        let (footprint, seam) = (Footprint::default(), LEAF_PAGES * PAGE);
        footprint.set(seam - 70 * PAGE - 1..seam + 130 * PAGE + 1, true);
        footprint.set(seam + PAGE..seam + 3 * PAGE, false);
        for page in -100..200isize {
            let held = (-70..130).contains(&page) && !(1..3).contains(&page);
            let address = seam.wrapping_add_signed(page * PAGE as isize + 9);
            assert_eq!(footprint.contains(address), held, "page {page}");
        }
        assert!(!footprint.contains(usize::MAX));
    }
}
