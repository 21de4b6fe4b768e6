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

    pub fn add(&mut self, block: Block) {
        self.open_gap(block.start.address, block.size);
        self.blocks.insert(block.start.address, block);
    }

    /// `size` and `alignment` are multiples of [`ALIGNMENT`].
    pub fn carve(&mut self, size: usize, alignment: usize) -> Option<Place> {
        let room = size + (alignment - ALIGNMENT);
        let &(gap_size, gap) = self.gaps_by_size.range((room, 0)..).next()?;
        let block = self.block_of(gap)?.start;
        let start = aligned(block.advance(gap - block.address), alignment);
        self.close_gap(gap, gap_size);
        self.open_gap(gap, start.address - gap);
        self.open_gap(
            start.address + size,
            gap + gap_size - (start.address + size),
        );
        Some(start)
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
