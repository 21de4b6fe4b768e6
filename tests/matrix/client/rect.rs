//! One side of a strided copy, and the plain loops that say what such a copy does.

use ur_api::ur::{RectOffset, RectRegion};

/// An origin and two pitches. As in the ABI, a pitch of 0 leaves no gap.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rect {
    pub origin: [usize; 3],
    pub row: usize,
    pub slice: usize,
}

impl Rect {
    pub const PACKED: Self = Self::new([0; 3], 0, 0);

    pub const fn new(origin: [usize; 3], row: usize, slice: usize) -> Self {
        Self { origin, row, slice }
    }

    /// The rows of a 2D region that starts `offset` bytes in.
    pub const fn rows(offset: usize, pitch: usize) -> Self {
        Self::new([offset, 0, 0], pitch, 0)
    }

    /// Where each row starts.
    pub fn starts(self, [width, height, depth]: [usize; 3]) -> impl Iterator<Item = usize> {
        let row = if self.row == 0 { width } else { self.row };
        let slice = if self.slice == 0 {
            row * height
        } else {
            self.slice
        };
        let [x, y, z] = self.origin;
        (z..z + depth).flat_map(move |z| (y..y + height).map(move |y| z * slice + y * row + x))
    }

    /// The offset just past the last byte.
    pub fn end(self, extent: [usize; 3]) -> usize {
        self.starts(extent).last().expect("a row") + extent[0]
    }

    /// The region's bytes, with no gaps.
    pub fn gather(self, extent: [usize; 3], memory: &[u8]) -> Vec<u8> {
        let rows: Vec<_> = self
            .starts(extent)
            .map(|start| &memory[start..][..extent[0]])
            .collect();
        rows.concat()
    }

    pub fn scatter(self, extent: [usize; 3], memory: &mut [u8], packed: &[u8]) {
        for (start, row) in self.starts(extent).zip(packed.chunks(extent[0])) {
            memory[start..][..row.len()].copy_from_slice(row);
        }
    }

    pub(super) fn offset(self) -> RectOffset {
        let [x, y, z] = self.origin.map(|value| value as u64);
        RectOffset { x, y, z }
    }
}

pub fn region(extent: [usize; 3]) -> RectRegion {
    let [width, height, depth] = extent.map(|value| value as u64);
    RectRegion {
        width,
        height,
        depth,
    }
}
