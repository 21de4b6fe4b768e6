//! Fill patterns.

use smallvec::SmallVec;
use ur_api::backend::Region;

use super::stores::{CACHE_LINE, Stores, host_pointer};
use crate::KIB;
use crate::region::row_offsets;

/// The most that one copy from a tile writes: small enough to stay in the first-level cache.
const STRIDE: usize = 8 * KIB;

/// The shortest pattern that fills alike: four zero bytes fill as one does.
pub fn shortest_period(pattern: &[u8]) -> &[u8] {
    let length = pattern.len();
    let repeats = |period: &usize| {
        length.is_multiple_of(*period) && pattern[*period..] == pattern[..length - period]
    };
    &pattern[..(1..=length / 2).find(repeats).unwrap_or(length)]
}

/// A pattern written out far enough that a long run of it, in any phase, is one wide copy.
pub struct Tile {
    bytes: SmallVec<[u8; 256]>,
    period: usize,
}

impl Tile {
    /// A tile for rows of at most `width` bytes.
    pub fn new(pattern: &[u8], width: usize) -> Self {
        let period = pattern.len();
        let length = if period == 1 {
            1
        } else {
            period + width.min(STRIDE)
        };
        let mut bytes = SmallVec::from_elem(0, length);
        bytes[..period].copy_from_slice(pattern);
        let mut done = period;
        while done < length {
            let more = done.min(length - done);
            bytes.copy_within(..more, done);
            done += more;
        }
        Self { bytes, period }
    }

    /// Fills a region on this thread, as if `first_byte` bytes of the fill came before it.
    ///
    /// # Safety
    /// The host can write `to`, whose rows are no wider than the tile was made for.
    pub unsafe fn fill(&self, to: &Region, first_byte: usize, stores: Stores) {
        let (start, width) = (host_pointer(to), to.extent.width);
        for (index, offset) in row_offsets(to).enumerate() {
            // SAFETY: the row lies within the region.
            unsafe { self.fill_row(start.add(offset), width, first_byte + index * width, stores) };
        }
        stores.publish();
    }

    unsafe fn fill_row(&self, row: *mut u8, width: usize, first_byte: usize, stores: Stores) {
        if self.period == 1 {
            // SAFETY: our caller passes a row of `width` writable bytes.
            return unsafe { row.write_bytes(self.bytes[0], width) };
        }
        let mut done = 0;
        while done < width {
            // Ending each run on a cache line lets every later run be streamed whole.
            let size = (STRIDE - (row.addr() + done) % CACHE_LINE).min(width - done);
            let run = &self.bytes[(first_byte + done) % self.period..][..size];
            // SAFETY: `done + size` is within the row, and `fill` publishes.
            unsafe { stores.copy(row.add(done), run.as_ptr(), size) };
            done += size;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::shortest_period;

    #[test]
    fn a_pattern_shrinks_only_to_a_whole_repeat() {
        assert_eq!(shortest_period(&[7; 4]), [7]);
        assert_eq!(shortest_period(&[1, 2, 1, 2, 1, 2]), [1, 2]);
        assert_eq!(shortest_period(&[1, 2, 1, 2, 1]), [1, 2, 1, 2, 1]);
    }
}
