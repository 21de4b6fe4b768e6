//! How a lane group leaves a block, and passes arguments to the next.

use super::lane_group::LaneGroup;
use crate::Result;
use crate::emit::expression::parallel_copy;
use crate::emit::put;
use crate::ir::{BlockId, Edge, Exit};

impl LaneGroup<'_> {
    /// Assigns either the varying or the uniform parameters of an edge's target.
    pub fn pass_arguments(&mut self, edge: &Edge, varying: bool) -> String {
        let (function, plan) = (self.function, self.plan);
        let pairs = function.blocks[edge.to].params.iter().zip(&edge.args);
        let pairs = pairs.filter(|&(&param, _)| plan.divergence.varies(param) == varying);
        let moves: Vec<_> = pairs
            .map(|(&param, &arg)| {
                let source = self.name(arg);
                (
                    function[param].ty,
                    self.place(param),
                    self.blended(param, source, plan.divergence.gathers(edge.to)),
                )
            })
            .collect();
        for &(ty, ..) in moves.iter().filter(|_| varying) {
            self.open.count_move(ty);
        }
        parallel_copy(&moves)
    }

    /// Writes a block's exit. Returns the next block, if its code continues in the open loop.
    pub fn leave(&mut self, block: BlockId) -> Result<Option<BlockId>> {
        let (exit, divergence) = (&self.function.blocks[block].exit, &self.plan.divergence);
        match exit {
            _ if divergence.starts_divergent_region(block) => {
                return self.divergent_region(block, None);
            }
            Exit::Jump(edge) if divergence.is_divergent(edge.to) => {
                return self.divergent_region(block, None);
            }
            Exit::Jump(edge)
                if edge.args.is_empty()
                    && self.plan.predecessors[edge.to].len() == 1
                    && divergence.is_masked(edge.to) == self.is_masked =>
            {
                return Ok(Some(edge.to));
            }
            Exit::Jump(edge) => self.jump(block, edge, false)?,
            Exit::Branch(condition, edges) if divergence.splits(exit) => {
                self.masked_branch(block, *condition, edges)?;
            }
            Exit::Branch(condition, edges) => {
                let passed = self.pass_early(block, edges);
                self.close_loop();
                put!(self.text, "  if ({}) {{", self.name(*condition));
                self.jump(block, &edges[0], passed[0])?;
                put!(self.text, "  }} else {{");
                self.jump(block, &edges[1], passed[1])?;
                put!(self.text, "  }}");
            }
            Exit::Return => {
                self.close_loop();
                put!(self.text, "  frame->resume = 0; continue;");
            }
            Exit::Trap => {
                self.close_loop();
                put!(self.text, "  return 1;");
            }
        }
        Ok(None)
    }

    /// Passes the varying arguments of a loop's next iteration in the open loop, which saves storing
    /// them twice. Returns whether it did, for each edge.
    pub fn pass_early(&mut self, from: BlockId, [a, b]: &[Edge; 2]) -> [bool; 2] {
        [[a, b], [b, a]].map(|edges| {
            let is_early = self.plan.may_pass_early(self.function, from, edges);
            if is_early {
                self.pass_varying(edges[0]);
            }
            is_early
        })
    }

    fn pass_varying(&mut self, edge: &Edge) {
        let moves = self.pass_arguments(edge, true);
        if !moves.is_empty() {
            put!(self.open.text, "    {moves}");
        }
    }

    /// Writes an edge that all active lanes take, whose varying arguments may have been `passed`.
    pub fn jump(&mut self, from: BlockId, edge: &Edge, passed: bool) -> Result<()> {
        if self.plan.divergence.is_divergent(edge.to) {
            return self.divergent_region(from, Some(edge)).map(drop);
        }
        self.budget.spend(32 * edge.args.len())?;
        if !passed {
            self.pass_varying(edge);
        }
        self.close_loop();
        put!(self.text, "  {}", self.pass_arguments(edge, false));
        self.go_to(edge.to);
        Ok(())
    }
}
