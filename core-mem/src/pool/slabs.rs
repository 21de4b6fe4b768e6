//! Carves pieces out of blocks: the best fit, with neighbouring gaps fused.

use std::collections::{BTreeMap, BTreeSet};

use ur_api::backend::{Block, Place};

use super::{ALIGNMENT, aligned};

#[derive(Default)]
pub struct Slabs {
    /// By address.
    blocks: BTreeMap<usize, Block>,
    /// The size of each gap, by its address. No gap spans two blocks.
    gaps: BTreeMap<usize, usize>,
    /// The same gaps as size and address.
    gaps_by_size: BTreeSet<(usize, usize)>,
}

impl Slabs {
    pub fn bytes(&self) -> usize {
        self.blocks.values().map(|block| block.size).sum()
    }

    /// `size` and `alignment` are multiples of [`ALIGNMENT`].
    pub fn carve(&mut self, size: usize, alignment: usize) -> Option<Place> {
        let room = size + (alignment - ALIGNMENT);
        let &(gap_size, gap) = self.gaps_by_size.range((room, 0)..).next()?;
        let block = self.block_of(gap)?.start;
        self.close_gap(gap, gap_size);
        let gap = block.advance(gap - block.address);
        Some(self.split(gap, gap_size, size, alignment))
    }

    /// Adds a block with its first piece. One that had none would never be given back.
    pub fn carve_new(&mut self, block: Block, size: usize, alignment: usize) -> Place {
        let piece = self.split(block.start, block.size, size, alignment);
        self.blocks.insert(block.start.address, block);
        piece
    }

    /// Returns the piece's block if that leaves it unused.
    pub fn put_back(&mut self, piece: Place, size: usize) -> Option<Block> {
        let block = self.block_of(piece.address)?;
        let bounds = block.start.address..block.start.address + block.size;
        let (mut start, mut end) = (piece.address, piece.address + size);
        if let Some((&before, &size)) = self.gaps.range(bounds.start..start).next_back()
            && before + size == start
        {
            self.close_gap(before, size);
            start = before;
        }
        if let Some(&size) = self.gaps.get(&end).filter(|_| end < bounds.end) {
            self.close_gap(end, size);
            end += size;
        }
        if (start..end) == bounds {
            return self.blocks.remove(&start);
        }
        self.open_gap(start, end - start);
        None
    }

    pub fn has_gap_at(&self, address: usize) -> bool {
        let gap = self.gaps.range(..=address).next_back();
        gap.is_some_and(|(start, size)| address - start < *size)
    }

    /// Takes a piece from `room` bytes at `start`, and leaves the rest as gaps.
    fn split(&mut self, start: Place, room: usize, size: usize, alignment: usize) -> Place {
        let piece = aligned(start, alignment);
        let end = piece.address + size;
        self.open_gap(start.address, piece.address - start.address);
        self.open_gap(end, start.address + room - end);
        piece
    }

    fn block_of(&self, address: usize) -> Option<&Block> {
        self.blocks
            .range(..=address)
            .next_back()
            .map(|(_, block)| block)
    }

    fn open_gap(&mut self, address: usize, size: usize) {
        if size != 0 {
            self.gaps.insert(address, size);
            self.gaps_by_size.insert((size, address));
        }
    }

    fn close_gap(&mut self, address: usize, size: usize) {
        self.gaps.remove(&address);
        self.gaps_by_size.remove(&(size, address));
    }
}
