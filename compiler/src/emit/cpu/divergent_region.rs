//! The code of a divergent region: the blocks in which a lane group's lanes take different paths.
//!
//! Each lane runs through the region by itself, inside one loop, up to the block where all meet
//! again. If a barrier or a collective lies on the way, a lane notes that *stop* and ends its turn.
//! The loop is then run again for the lanes at the first stop, until no lane is left.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::lane_group::LaneGroup;
use crate::Result;
use crate::emit::put;
use crate::ir::{BlockId, Edge, Exit, Op, Ty};
use crate::passes::reachable;

/// The stop of a lane that has come to the meeting block. It sorts after all others.
const ARRIVED: u32 = u32::MAX;

struct DivergentRegion {
    /// Makes its labels unique, since a block may be part of several regions.
    number: usize,
    /// The block that the lanes leave together.
    from: BlockId,
    blocks: Vec<BlockId>,
    /// `None` if every lane traps or runs for ever.
    meeting: Option<BlockId>,
    /// The number of each stop, from 1, lowest to be resumed first.
    stops: FxHashMap<BlockId, usize>,
}

impl LaneGroup<'_> {
    /// Writes the region that follows the block `from`, or only the part that its edge `along`
    /// leads to. Returns the meeting block if that block's code can continue in the open loop.
    pub fn divergent_region(
        &mut self,
        from: BlockId,
        along: Option<&Edge>,
    ) -> Result<Option<BlockId>> {
        let (function, plan) = (self.function, self.plan);
        let jump = along.cloned().map(Exit::Jump);
        let exit = jump.as_ref().unwrap_or(&function.blocks[from].exit);
        let starts = || exit.edges().iter().map(|edge| edge.to);
        let blocks = reachable(
            function,
            starts(),
            |block| plan.divergence.is_divergent(block),
            self.budget,
        )?;
        let onward = blocks
            .iter()
            .flat_map(|&block| function.blocks[block].successors());
        let meeting = starts()
            .chain(onward)
            .find(|&block| !plan.divergence.is_divergent(block));
        self.regions += 1;
        let region = DivergentRegion {
            number: self.regions,
            from,
            stops: self.order_stops(&blocks),
            blocks,
            meeting,
        };

        if region.stops.is_empty() {
            self.lanes(&region, exit)?;
            let inside =
                |block: &BlockId| *block == from || region.blocks.binary_search(block).is_ok();
            let mut entered = region
                .blocks
                .iter()
                .chain(&meeting)
                .flat_map(|&block| &plan.predecessors[block]);
            self.budget.spend(entered.clone().count())?;
            // Lanes that meet must see each other's stores, as on hardware that runs them in step.
            // SPIR-V asks for a barrier there, but dpnp's `histogramdd` has none.
            let may_carry_on = along.is_none() && !self.open.writes() && entered.all(inside);
            let is_alike =
                |&meeting: &BlockId| plan.divergence.is_masked(meeting) == self.is_masked;
            if let Some(meeting) = meeting.filter(|meeting| may_carry_on && is_alike(meeting)) {
                for param in &function.blocks[meeting].params {
                    self.home[param.index()] = self.open.number;
                }
                return Ok(Some(meeting));
            }
            self.close_loop();
        } else {
            self.in_turns(&region, exit)?;
        }
        match meeting {
            Some(meeting) => self.go_to(meeting),
            None => put!(self.text, "  return 1;"),
        }
        Ok(None)
    }

    /// Numbers the stops in the order in which they are resumed. A stop must not be resumed while
    /// another lane may still reach it. So stops that need every lane come last, and a join comes
    /// after the stops that lead to it.
    fn order_stops(&self, blocks: &[BlockId]) -> FxHashMap<BlockId, usize> {
        let mut stops: Vec<_> = blocks
            .iter()
            .copied()
            .filter(|&block| self.plan.held_at(block).is_some())
            .collect();
        stops.sort_by_key(|&block| {
            let needs = match self
                .function
                .synchroniser(block)
                .map(|value| self.function[value].op)
            {
                Some(Op::Barrier) => 2,
                Some(Op::Collective {
                    convergent: true, ..
                }) => 1,
                _ => 0,
            };
            (needs, Reverse(self.plan.divergence.depth(block)), block)
        });
        stops.into_iter().zip(1..).collect()
    }

    fn in_turns(&mut self, region: &DivergentRegion, exit: &Exit) -> Result<()> {
        let (number, stops) = (region.number, self.frame.array("stops", Ty::U32));
        put!(self.open.text, "    {stops}[lane] = 0;");
        self.close_loop();

        let mut ordered: Vec<_> = region
            .stops
            .iter()
            .map(|(&block, &stop)| (stop, block))
            .collect();
        ordered.sort_unstable();
        put!(
            self.open.text,
            "    if ({stops}[lane] != stop{number}) continue;"
        );
        let cases: String = ordered
            .iter()
            .map(|(stop, block)| format!("case {stop}: goto x{number}_after{block}; "))
            .collect();
        put!(self.open.text, "    switch (stop{number}) {{ {cases}}}");
        let staged = self.lanes(region, exit)?;
        put!(self.open.text, "    {stops}[lane] = {ARRIVED}u;");

        put!(self.text, "  u32 stop{number} = 0;\nx{number}_turn:;");
        self.close_loop();
        put!(
            self.text,
            "  switch (stop{number} = fr_first_stop({stops}, lanes)) {{"
        );
        for (stop, block) in ordered {
            put!(self.text, "  case {stop}:");
            match self
                .function
                .synchroniser(block)
                .map(|value| (value, self.function[value].op))
            {
                Some((value, Op::Collective { kind, .. })) => {
                    let active = format!("fr_lanes_at({stops}, {stop}, all_lanes)");
                    self.collective(value, kind, &staged[&block], &active);
                }
                Some(_) => {
                    self.wait_for_group(block)?;
                    put!(self.text, "  stop{number} = {stop};");
                }
                None => {}
            }
            put!(self.text, "  goto x{number}_turn;");
        }
        put!(self.text, "  }}");
        Ok(())
    }

    /// Appends one lane's path through the region to the open loop. Returns the arguments of the
    /// collective at each stop.
    fn lanes(
        &mut self,
        region: &DivergentRegion,
        exit: &Exit,
    ) -> Result<FxHashMap<BlockId, Vec<String>>> {
        let (function, number) = (self.function, region.number);
        // A C variable does not last from one turn to the next, so these values go in the frame.
        let mut held = rustc_hash::FxHashSet::default();
        for &stop in region.stops.keys() {
            let live = self.plan.held_at(stop).unwrap_or_default();
            self.budget.spend(live.len())?;
            held.extend(
                live.iter()
                    .chain(&function.blocks[stop].params)
                    .chain(&function.synchroniser(stop))
                    .copied(),
            );
        }
        let mut staged = FxHashMap::default();
        self.open.branches = true;
        self.lane_exit(number, exit)?;
        for &id in &region.blocks {
            let block = &function.blocks[id];
            self.budget.spend(block.params.len() + block.body.len())?;
            // A block that dominates the region may have run in an earlier loop and not in this
            // one, so its values are read from the frame too.
            let was_passed = self.plan.dominators.dominates(id, region.from);
            for value in block.values() {
                self.home[value.index()] = if was_passed || held.contains(&value) {
                    0
                } else {
                    self.open.number
                };
            }
            put!(self.open.text, "  x{number}_{id}:;");
            let synchroniser = function.synchroniser(id);
            if let Some(stop) = region.stops.get(&id) {
                staged.extend(synchroniser.map(|value| (id, self.stage(value))));
                put!(
                    self.open.text,
                    "    frame->stops[lane] = {stop}; continue;\n  x{number}_after{id}:;"
                );
            }
            for &value in block
                .body
                .iter()
                .filter(|&&value| Some(value) != synchroniser)
            {
                self.in_lane(value)?;
            }
            if block
                .successors()
                .any(|to| to <= id && Some(to) != region.meeting)
            {
                self.open.note_loop();
            }
            self.lane_exit(number, &block.exit)?;
        }
        if let Some(meeting) = region.meeting {
            put!(self.open.text, "  x{number}_{meeting}:;");
        }
        Ok(staged)
    }

    fn lane_exit(&mut self, number: usize, exit: &Exit) -> Result<()> {
        let jump = |this: &mut Self, edge: &Edge| {
            format!(
                "{}goto x{number}_{};",
                this.pass_arguments(edge, true),
                edge.to
            )
        };
        let text = match exit {
            Exit::Jump(edge) => jump(self, edge),
            Exit::Branch(condition, [then, otherwise]) => {
                format!(
                    "if ({}) {{ {} }}\n    {}",
                    self.name(*condition),
                    jump(self, then),
                    jump(self, otherwise)
                )
            }
            // The block that returns joins every branch, so it is never divergent.
            Exit::Trap | Exit::Return => {
                self.open.note_trap();
                "return 1;".into()
            }
        };
        put!(self.open.text, "    {text}");
        self.budget.spend(text.len())
    }
}
