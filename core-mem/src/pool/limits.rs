//! What a pool may hold, and what it does.

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The bytes of unused blocks that are kept for reuse.
    pub cache: usize,
    /// A larger piece has a block to itself, which goes back to the driver with it.
    pub largest_pooled: usize,
    /// The least that is asked of the driver for pooled pieces, while it has that much.
    pub smallest_block: usize,
    /// The bytes of all blocks together.
    pub capacity: usize,
    /// Whether a piece is followed by a gap, where there is room. A pointer just past its end then
    /// cannot be taken for the start of another.
    pub leaves_gaps: bool,
    /// Whether any piece of the host's "device" memory must be fit for export. Pages are moved to
    /// share them, so a piece either has its pages to itself or lies in a slab that is shared already.
    pub is_exportable: bool,
}

impl Limits {
    pub fn caching(cache: usize) -> Self {
        Self {
            cache,
            largest_pooled: usize::MAX,
            smallest_block: 0,
            capacity: usize::MAX,
            leaves_gaps: false,
            is_exportable: false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub blocks: usize,
    /// The bytes of those blocks.
    pub reserved: Gauge,
    /// The bytes of the pieces on loan.
    pub used: Gauge,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Gauge {
    pub now: usize,
    pub highest: usize,
}

impl Gauge {
    pub(super) fn raise(&mut self, bytes: usize) {
        self.now += bytes;
        self.highest = self.highest.max(self.now);
    }

    pub(super) fn forget_highest(&mut self) {
        self.highest = self.now;
    }
}
