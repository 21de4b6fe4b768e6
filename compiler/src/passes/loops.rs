//! The loops of a function, and how they nest.
//!
//! A loop is a strongly connected set of blocks, and its entries are those that are reached from
//! outside it. It has several if it is irreducible. The loops inside it are those that remain once
//! the edges to its entries are cut.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::error::ensure;
use crate::ir::{BlockId, Function};
use crate::limits::{Budget, LOOP_NESTING};
use crate::passes::graph::{Edges, predecessors, reverse_postorder};

/// A block, by its id, or a loop. The loops are numbered after the blocks.
pub type Unit = usize;

pub struct Loops {
    /// The innermost loop around each unit.
    pub enclosing: Vec<Option<Unit>>,
    /// For each block, whether it is an entry of that loop.
    pub is_entry: Vec<bool>,
}

impl Loops {
    pub fn find(function: &Function, budget: &Budget) -> Result<Self> {
        let (count, predecessors) = (function.blocks.len(), predecessors(function));
        let mut this = Self {
            enclosing: vec![None; count],
            is_entry: vec![false; count],
        };
        let mut regions = vec![(None, Vec::from_iter(0..count), 0)];
        while let Some((region, blocks, depth)) = regions.pop() {
            budget.spend(16 * blocks.len())?;
            ensure!(
                depth <= LOOP_NESTING,
                TooLarge,
                "loops nest more than {LOOP_NESTING} deep"
            );
            for cycle in this.cycles(function, &blocks) {
                let unit = Some(this.enclosing.len());
                this.enclosing.push(region);
                cycle.iter().for_each(|&block| this.enclosing[block] = unit);
                for &block in &cycle {
                    let mut sources = predecessors[block].iter();
                    this.is_entry[block] = sources.any(|&from| this.enclosing[from] != unit);
                }
                regions.push((unit, cycle, depth + 1));
            }
        }
        Ok(this)
    }

    /// A unit, and the loops around it from the inside out.
    pub fn outwards(&self, unit: Unit) -> impl Iterator<Item = Unit> {
        std::iter::successors(Some(unit), |&unit| self.enclosing[unit])
    }

    /// The loop that an edge enters, if any.
    pub fn entered(&self, from: BlockId, to: BlockId) -> Option<Unit> {
        let entered = self.enclosing[to].filter(|_| self.is_entry[to])?;
        (self.outwards(from).all(|unit| unit != entered)).then_some(entered)
    }

    /// The strongly connected sets among `blocks` that hold a cycle, by Kosaraju's algorithm.
    fn cycles(&self, function: &Function, blocks: &[BlockId]) -> Vec<Vec<BlockId>> {
        let local: FxHashMap<BlockId, usize> = blocks.iter().copied().zip(0..).collect();
        let uncut = |&block: &BlockId| {
            let targets = function.blocks[block].successors();
            let targets = targets.filter(|&to| !self.is_entry[to]);
            targets.filter_map(|to| local.get(&to).copied()).collect()
        };
        let mut forward: Edges = blocks.iter().map(uncut).collect();
        let mut backward = vec![Vec::new(); blocks.len()];
        for (from, targets) in forward.iter().enumerate() {
            targets.iter().for_each(|&to| backward[to].push(from));
        }
        // One more node leads to all the others.
        forward.push((0..blocks.len()).collect());

        let (mut cycles, mut seen) = (Vec::new(), vec![false; blocks.len()]);
        for &first in &reverse_postorder(blocks.len(), &forward)[1..] {
            let (mut members, mut pending) = (Vec::new(), vec![first]);
            while let Some(node) = pending.pop() {
                if !std::mem::replace(&mut seen[node], true) {
                    members.push(blocks[node]);
                    pending.extend(&backward[node]);
                }
            }
            if members.len() > 1 || !members.is_empty() && forward[first].contains(&first) {
                cycles.push(members);
            }
        }
        cycles
    }
}
