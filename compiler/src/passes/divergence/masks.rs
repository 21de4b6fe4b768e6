//! Branches after which the lanes stay in step, each block running once for those that come to it.
//!
//! A value there varies only if the *active* lanes may differ in it. So besides what varies anywhere,
//! that is the parameters where paths meet, and what is used after a *ragged* loop: one that lanes
//! may leave in different iterations.

use std::mem;

use rustc_hash::FxHashMap;

use super::Divergence;
use crate::Result;
use crate::ir::{BlockId, Function, Op, Value};
use crate::limits::Budget;
use crate::passes::{Dominators, Nest};

pub struct Masks<'a> {
    function: &'a Function,
    nest: &'a Nest,
    dominators: &'a Dominators,
    /// For each block, whether to leave its branch to the lanes one by one, if that is possible.
    declined: &'a [bool],
    /// By header.
    ragged: Vec<bool>,
    /// The blocks of divergent regions that no masked one may meet.
    unmaskable: Vec<bool>,
    late_uses: Vec<(Value, BlockId, BlockId)>,
}

impl<'a> Masks<'a> {
    pub fn new(
        function: &'a Function,
        nest: &'a Nest,
        dominators: &'a Dominators,
        declined: &'a [bool],
    ) -> Self {
        Self {
            function,
            nest,
            dominators,
            declined,
            ragged: vec![false; function.blocks.len()],
            unmaskable: vec![false; function.blocks.len()],
            late_uses: nest.late_uses(function),
        }
    }

    /// Marks what follows from a branch that splits the lanes. It returns whether the branch is
    /// masked, and sets `changed` if it found anything new.
    pub fn admit(
        &mut self,
        lanes: &mut Divergence,
        (branch, region): (BlockId, &[BlockId]),
        changed: &mut bool,
        budget: &Budget,
    ) -> Result<bool> {
        budget.spend(16 * region.len())?;
        let mut mark = |flag: &mut bool| *changed |= !mem::replace(flag, true);
        let synchronises = |&block: &BlockId| self.function.synchroniser(block).is_some();
        let join = lanes.join(branch).filter(|&join| {
            let can_hold = |&block: &BlockId| self.can_hold(lanes, block, join);
            region.iter().all(can_hold) && !self.unmaskable[join]
        });
        let Some(join) = join.filter(|&join| !self.declined[branch] && !lanes.divergent[join])
        else {
            if join.is_none() || region.iter().any(synchronises) {
                (region.iter()).for_each(|&block| mark(&mut self.unmaskable[block]));
            }
            return Ok(false);
        };

        for &block in region {
            // Lanes that can only trap go their own way, and nobody waits for them.
            match lanes.join(block) {
                Some(_) => mark(&mut lanes.masked[block]),
                None => mark(&mut lanes.divergent[block]),
            }
        }
        (self.nest.left(branch, join)).for_each(|header| mark(&mut self.ragged[header]));
        for block in self.meetings(branch, region) {
            mark(&mut lanes.gathering[block]);
        }
        Ok(true)
    }

    /// Marks the values that ragged loops leave behind, and returns whether any is new.
    pub fn spread(&self, lanes: &mut Divergence, budget: &Budget) -> Result<bool> {
        budget.spend(self.late_uses.len())?;
        let mut changed = false;
        for &(value, home, user) in &self.late_uses {
            if self.leaves_raggedly(home, user) {
                changed |= !mem::replace(&mut lanes.outlasting[value.index()], true);
                lanes.varying[value.index()] = true;
            }
        }
        Ok(changed)
    }

    pub fn leaves_raggedly(&self, from: BlockId, to: BlockId) -> bool {
        self.nest.left(from, to).any(|header| self.ragged[header])
    }

    /// Whether a masked region that ends at `join` can have this block in it.
    fn can_hold(&self, lanes: &Divergence, block: BlockId, join: BlockId) -> bool {
        let synchroniser = self.function.synchroniser(block);
        let is_reached_together = match synchroniser.map(|value| self.function[value].op) {
            None => true,
            Some(Op::Collective { convergent, .. }) => {
                let is_ragged = self.nest.around(block).any(|header| self.ragged[header]);
                lanes.join(block).is_some() && !(convergent && is_ragged)
            }
            Some(_) => false,
        };
        // Lanes would go round that loop while others wait in the middle of it.
        is_reached_together && !self.nest.contains(block, join) && !self.unmaskable[block]
    }

    /// The blocks that lanes which part at `branch` may enter by different edges at once.
    fn meetings(&self, branch: BlockId, region: &[BlockId]) -> Vec<BlockId> {
        let mut edges = FxHashMap::<(BlockId, bool), usize>::default();
        let others = region.iter().copied().filter(|&block| block != branch);
        for from in others.chain([branch]) {
            for to in self.function.blocks[from].successors() {
                *edges.entry((to, to <= from)).or_default() += 1;
            }
        }
        let is_meeting = |&(to, is_back): &(BlockId, bool)| match is_back {
            true => self.nest.contains(to, branch),
            false => {
                let fork = self.dominators.parent[to];
                to > branch && fork.is_some_and(|fork| self.dominators.dominates(fork, branch))
            }
        };
        edges.retain(|edge, count| *count > 1 && is_meeting(edge));
        edges.into_keys().map(|(to, _)| to).collect()
    }
}
