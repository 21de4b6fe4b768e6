use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ur_api::backend::{Extent, Region};

use super::Span;

/// An extent cut into boxes of bounded size, which any number of threads claim in order.
///
/// A box is part of a row, whole rows of one slice, or whole slices. So its bytes are consecutive
/// when the extent is packed.
pub struct Chunks {
    whole: Extent,
    step: Extent,
    claimed: AtomicUsize,
}

#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    origin: [usize; 3],
    pub extent: Extent,
    /// How many bytes of the whole come before it.
    pub(crate) first_byte: usize,
}

impl Chunks {
    /// `whole` must not be empty.
    pub fn new(whole: Extent, limit: usize) -> Self {
        let step = Extent {
            width: whole.width.min(limit),
            height: (limit / whole.width).clamp(1, whole.height),
            depth: (limit / (whole.width * whole.height)).clamp(1, whole.depth),
        };
        Self {
            whole,
            step,
            claimed: AtomicUsize::new(0),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.counts().iter().product()
    }

    pub fn claim(&self) -> Option<Chunk> {
        let index = self.claimed.fetch_add(1, Relaxed);
        (index < self.count()).then(|| self.get(index))
    }

    fn counts(&self) -> [usize; 3] {
        [
            self.whole.width.div_ceil(self.step.width),
            self.whole.height.div_ceil(self.step.height),
            self.whole.depth.div_ceil(self.step.depth),
        ]
    }

    /// `index` is less than the count.
    pub(crate) fn get(&self, index: usize) -> Chunk {
        let Self { whole, step, .. } = self;
        let [across, down, _] = self.counts();
        let x = index % across * step.width;
        let y = index / across % down * step.height;
        let z = index / across / down * step.depth;
        Chunk {
            origin: [x, y, z],
            extent: Extent {
                width: step.width.min(whole.width - x),
                height: step.height.min(whole.height - y),
                depth: step.depth.min(whole.depth - z),
            },
            first_byte: (z * whole.height + y) * whole.width + x,
        }
    }
}

impl Chunk {
    pub(crate) fn whole(extent: Extent) -> Self {
        Self {
            origin: [0; 3],
            extent,
            first_byte: 0,
        }
    }

    /// This chunk of `outer`, as a chunk of what `outer` was cut from.
    pub(crate) fn within(&self, outer: &Self) -> Self {
        Self {
            origin: [0, 1, 2].map(|axis| outer.origin[axis] + self.origin[axis]),
            extent: self.extent,
            first_byte: outer.first_byte + self.first_byte,
        }
    }

    /// This chunk's part of a region that has the whole extent.
    pub fn of(&self, region: &Region) -> Region {
        let part = self.of_span(&region.at(0));
        part.at(region.start.advance(part.start))
    }

    pub(crate) fn of_span(&self, span: &Span) -> Span {
        let [x, y, z] = self.origin;
        let Span { start, pitch, .. } = *span;
        Span {
            start: start + x + y * pitch.row + z * pitch.slice,
            extent: self.extent,
            pitch,
        }
    }
}
