//! Memory for sparse buffers, in as many of the driver's allocations as its size needs.

use std::ops::Range;

use ash::vk;
use ur_api::Result;

use super::heaps::Backing;
use crate::gpu::Gpu;

/// Each backing, after the range of the whole that it holds.
#[derive(Default)]
pub struct Pieces(Vec<(Range<u64>, Backing)>);

impl Pieces {
    /// `back` makes the piece that starts at an offset.
    pub fn new(
        gpu: &Gpu,
        needs: vk::MemoryRequirements,
        back: impl Fn(usize, vk::MemoryRequirements) -> Result<Backing>,
    ) -> Result<Self> {
        let step = gpu.physical.largest_allocation;
        let piece = |start: u64| {
            let size = step.min(needs.size - start);
            let backing = back(start as usize, vk::MemoryRequirements { size, ..needs })?;
            Ok((start..start + size, backing))
        };
        let pieces = (0..needs.size).step_by(step as usize).map(piece);
        pieces.collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What puts `part` of the memory at `offset` in a buffer.
    pub fn binds(&self, part: Range<u64>, offset: u64) -> Vec<vk::SparseMemoryBind> {
        let bind = |(held, backing): &(Range<u64>, Backing)| {
            let (start, end) = (held.start.max(part.start), held.end.min(part.end));
            (start < end).then(|| vk::SparseMemoryBind {
                resource_offset: offset + (start - part.start),
                size: end - start,
                memory: backing.memory,
                memory_offset: backing.offset + (start - held.start),
                ..Default::default()
            })
        };
        self.0.iter().filter_map(bind).collect()
    }
}
