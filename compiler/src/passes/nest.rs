//! The loops of a function in which each loop has one entry, its *header*.

use super::loops::Loops;
use crate::ir::{BlockId, Function, Value};
use crate::limits::Budget;

/// A function with more blocks has no nest, since what uses one takes quadratic time.
const MOST_BLOCKS: usize = 1024;

/// A loop is named by its header.
pub struct Nest {
    /// The innermost loop around each block.
    inner: Vec<Option<BlockId>>,
    /// For each header, the loop around its own.
    outer: Vec<Option<BlockId>>,
}

impl Nest {
    /// `None` unless every edge to an earlier block goes back to a header.
    pub fn find(function: &Function, budget: &Budget) -> Option<Self> {
        let count = Some(function.blocks.len()).filter(|&count| count <= MOST_BLOCKS)?;
        let loops = Loops::find(function, budget).ok()?;
        let mut headers = vec![None; loops.enclosing.len()];
        for entry in (0..count).filter(|&block| loops.is_entry[block]) {
            if headers[loops.enclosing[entry]?].replace(entry).is_some() {
                return None;
            }
        }
        let header = |block, level| headers[loops.outwards(block).nth(level)?];
        let nest = Self {
            inner: (0..count).map(|block| header(block, 1)).collect(),
            outer: (0..count).map(|block| header(block, 2)).collect(),
        };
        let is_in_order = |from: BlockId| {
            let mut targets = function.blocks[from].successors();
            targets.all(|to| to > from || nest.contains(to, from))
        };
        (0..count).all(is_in_order).then_some(nest)
    }

    /// The loops around a block, from the inside out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.inner[block], |&header| self.outer[header])
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.inner[block] == Some(block)
    }

    pub fn contains(&self, header: BlockId, block: BlockId) -> bool {
        self.around(block).any(|around| around == header)
    }

    /// The loops around `from` that `to` is outside of.
    pub fn left(&self, from: BlockId, to: BlockId) -> impl Iterator<Item = BlockId> {
        (self.around(from)).take_while(move |&header| !self.contains(header, to))
    }

    /// Sorted by this, each loop's blocks are together, and only the edges to a header go back.
    pub fn rank(&self, block: BlockId) -> Vec<BlockId> {
        let mut rank = Vec::from_iter([block].into_iter().chain(self.around(block)));
        rank.reverse();
        rank
    }

    /// Each use of a value outside the innermost loop that defines it: the value, its block and
    /// the user's.
    pub fn late_uses(&self, function: &Function) -> Vec<(Value, BlockId, BlockId)> {
        let mut homes = vec![None; function.defs.len()];
        for (id, block) in function.blocks.iter().enumerate() {
            (block.values()).for_each(|value| homes[value.index()] = Some(id));
        }
        let uses = (0..function.blocks.len())
            .flat_map(|user| function.uses(user).map(move |value| (value, user)));
        uses.filter_map(|(value, user)| Some((value, homes[value.index()]?, user)))
            .filter(|&(_, home, user)| self.left(home, user).next().is_some())
            .collect()
    }
}
