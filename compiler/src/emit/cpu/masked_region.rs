//! The code of a masked region: blocks that run in step, each for the lanes that come to it.
//!
//! Each block has a mask of the lanes that are waiting for it, and an edge adds lanes to its target's.
//! The blocks are laid out so that one comes after all that lead to it, and one that no lane waits for
//! is skipped. A loop goes round while its header has lanes. At the end all have come to one block.

use std::collections::BTreeMap;

use super::lane_group::LaneGroup;
use crate::Result;
use crate::emit::put;
use crate::ir::{BlockId, Edge, Value};

impl LaneGroup<'_> {
    /// Writes all masked blocks. Returns the definitions of their masks.
    pub fn masked_regions(&mut self) -> Result<String> {
        let (plan, mut masks) = (self.plan, String::new());
        let Some(nest) = &plan.nest else {
            return Ok(masks);
        };
        let mut regions = BTreeMap::<BlockId, Vec<BlockId>>::new();
        for block in (0..self.function.blocks.len()).filter(|&it| plan.divergence.is_masked(it)) {
            regions.entry(self.meeting(block)).or_default().push(block);
            put!(masks, "  u64 waiting{block} = 0;");
        }
        self.is_masked = true;
        for (meeting, mut blocks) in regions {
            blocks.sort_by_cached_key(|&block| nest.rank(block));
            put!(self.text, "before{meeting}:;");
            for (at, &block) in blocks.iter().enumerate() {
                if !self.written[block] {
                    put!(
                        self.text,
                        "b{block}: if ((active = waiting{block})) {{ waiting{block} = 0;"
                    );
                    self.chain(block)?;
                    put!(self.text, "  }}");
                }
                let next = blocks.get(at + 1).copied().unwrap_or(meeting);
                for header in nest
                    .left(block, next)
                    .filter(|&it| plan.divergence.is_masked(it))
                {
                    put!(self.text, "  if (waiting{header}) goto b{header};");
                }
            }
            put!(self.text, "  goto b{meeting};");
        }
        Ok(masks)
    }

    /// Writes the exit of a block whose lanes may take either edge.
    pub fn masked_branch(
        &mut self,
        block: BlockId,
        condition: Value,
        edges: &[Edge; 2],
    ) -> Result<()> {
        let (active, was_masked) = (self.active(), self.is_masked);
        let mut passed = [false; 2];
        self.find_taken(block, condition, |this| {
            passed = this.pass_early(block, edges)
        });
        put!(self.text, "  others = {active} & ~taken;");
        self.is_masked = true;
        let mut sides = [(0, "taken"), (1, "others")];
        // Going round sets the header's parameters for every lane, so those that leave read them first.
        if self.plan.goes_round(block, edges.each_ref()) {
            sides.reverse();
        }
        for (side, lanes) in sides {
            put!(self.text, "  if ((active = {lanes})) {{");
            self.jump(block, &edges[side], passed[side])?;
            put!(self.text, "  }}");
        }
        self.is_masked = was_masked;
        if !was_masked {
            self.enter(block);
        }
        Ok(())
    }

    /// Sends the active lanes to a block, whose parameters have been set.
    pub fn go_to(&mut self, to: BlockId) {
        match (self.is_masked, self.plan.divergence.is_masked(to)) {
            (false, false) => put!(self.text, "  goto b{to};"),
            (false, true) => put!(self.text, "  waiting{to} = all_lanes; goto b{to};"),
            (true, true) => put!(self.text, "  waiting{to} |= active;"),
            // They wait there until the region ends.
            (true, false) => {}
        }
    }

    /// Goes on from a branch that all lanes came to.
    fn enter(&mut self, branch: BlockId) {
        let (divergence, meeting) = (&self.plan.divergence, self.meeting(branch));
        let mut blocks = 0..self.function.blocks.len();
        match blocks.any(|block| divergence.is_masked(block) && self.meeting(block) == meeting) {
            true => put!(self.text, "  goto before{meeting};"),
            false => put!(self.text, "  goto b{meeting};"),
        }
    }

    /// The first block after this one that all lanes come to together.
    fn meeting(&self, block: BlockId) -> BlockId {
        let divergence = &self.plan.divergence;
        std::iter::successors(divergence.join(block), |&join| divergence.join(join))
            .find(|&join| !divergence.is_masked(join) && !divergence.is_divergent(join))
            .expect("a masked block leads to the one that returns")
    }
}
