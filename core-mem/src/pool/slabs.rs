//! Carves pieces out of blocks, by best fit.

use std::collections::BTreeMap;

use ur_api::backend::{Block, Place};

use super::{ALIGNMENT, aligned};
use crate::FreeList;

#[derive(Default)]
pub struct Slabs {
    /// By address.
    blocks: BTreeMap<usize, Block>,
    /// The sum of the blocks' sizes.
    bytes: usize,
    /// No gap spans two blocks.
    gaps: FreeList,
}

impl Slabs {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// `size` and `alignment` are multiples of [`ALIGNMENT`].
    pub fn carve(&mut self, size: usize, alignment: usize) -> Option<Place> {
        let gap = self.gaps.take_best_fit(size + (alignment - ALIGNMENT))?;
        let block = self.block_of(gap.start)?.start;
        let start = block.advance(gap.start - block.address);
        Some(self.split(start, gap.len(), size, alignment))
    }

    /// Adds a block with its first piece. A block with no piece would never be given back.
    pub fn carve_new(&mut self, block: Block, size: usize, alignment: usize) -> Place {
        let piece = self.split(block.start, block.size, size, alignment);
        self.bytes += block.size;
        self.blocks.insert(block.start.address, block);
        piece
    }

    /// Returns the piece's block if that leaves it unused.
    pub fn put_back(&mut self, piece: Place, size: usize) -> Option<Block> {
        let block = self.block_of(piece.address)?;
        let bounds = block.start.address..block.start.address + block.size;
        let gap = (self.gaps).merge(piece.address..piece.address + size, &bounds);
        if gap == bounds {
            self.bytes -= bounds.len();
            return self.blocks.remove(&bounds.start);
        }
        self.gaps.insert(gap);
        None
    }

    pub fn has_gap_at(&self, address: usize) -> bool {
        self.gaps.contains(address)
    }

    /// Takes a piece from `room` bytes at `start`, and leaves the rest as gaps.
    fn split(&mut self, start: Place, room: usize, size: usize, alignment: usize) -> Place {
        let piece = aligned(start, alignment);
        self.gaps.insert(start.address..piece.address);
        self.gaps.insert(piece.address + size..start.address + room);
        piece
    }

    fn block_of(&self, address: usize) -> Option<&Block> {
        self.blocks
            .range(..=address)
            .next_back()
            .map(|(_, block)| block)
    }
}
