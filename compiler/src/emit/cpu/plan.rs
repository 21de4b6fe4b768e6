//! What must be known of a kernel before its loops are written.

use rustc_hash::{FxHashMap, FxHashSet};

use super::indices::Indices;
use super::masking;
use crate::Result;
use crate::ir::{BlockId, Edge, Function, Op, Value};
use crate::limits::Budget;
use crate::passes::{self, Divergence, Dominators, Masks, Nest, predecessors};

pub struct Plan {
    pub by_rows: bool,
    pub divergence: Divergence,
    pub dominators: Dominators,
    pub predecessors: Vec<Vec<BlockId>>,
    pub indices: Indices,
    /// Without it, no block is masked.
    pub nest: Option<Nest>,
    /// The values that are used after their loops.
    used_late: FxHashSet<Value>,
    /// The blocks before which a lane may have to wait for others, each with the values that it
    /// holds while it waits.
    stops: FxHashMap<BlockId, Vec<Value>>,
}

impl Plan {
    /// A plan in which every branch that varies starts a divergent region.
    pub fn new(function: &Function, by_rows: bool, budget: &Budget) -> Result<Self> {
        let divergence = Divergence::new(function, by_rows, budget)?;
        Self::around(function, by_rows, divergence, None, budget)
    }

    /// It may rewrite the function's loops. A `seed` picks the masks at random.
    pub fn with_masks(
        function: &mut Function,
        by_rows: bool,
        seed: Option<u64>,
        budget: &Budget,
    ) -> Result<Self> {
        if let Some(nest) = Nest::find(function, budget) {
            passes::separate_loops(function, nest);
        }
        let Some(nest) = Nest::find(function, budget) else {
            return Self::new(function, by_rows, budget);
        };
        let dominators = Dominators::from_entry(function, budget)?;
        let analyse = |function: &Function, declined: &[bool]| {
            let masks = Masks::new(function, &nest, &dominators, declined);
            Divergence::with_masks(function, by_rows, Some(masks), budget)
        };
        let (unmasked, none) = (
            Divergence::new(function, by_rows, budget)?,
            vec![false; function.blocks.len()],
        );
        passes::pass_results(function, &nest, &dominators, &unmasked);
        passes::split_counters(function, &nest, &analyse(function, &none)?);
        passes::remove_dead_values(function);
        // Which branches to mask is judged by how the kernel would look if all were.
        let declined = match seed {
            None => masking::declined(function, &nest, &analyse(function, &none)?, budget)?,
            Some(seed) => masking::declined_at_random(function, seed),
        };
        let divergence = analyse(function, &declined)?;
        Self::around(function, by_rows, divergence, Some(nest), budget)
    }

    fn around(
        function: &Function,
        by_rows: bool,
        divergence: Divergence,
        nest: Option<Nest>,
        budget: &Budget,
    ) -> Result<Self> {
        let late_uses = nest.iter().flat_map(|nest| nest.late_uses(function));
        let mut plan = Self {
            by_rows,
            indices: Indices::new(function, &divergence),
            divergence,
            dominators: Dominators::from_entry(function, budget)?,
            predecessors: predecessors(function),
            used_late: late_uses.map(|(value, ..)| value).collect(),
            nest,
            stops: FxHashMap::default(),
        };
        plan.find_stops(function, budget)?;
        if !plan.stops.is_empty() {
            plan.find_held_values(function, budget)?;
        }
        Ok(plan)
    }

    /// Whether more of the operations in its loops are in divergent loops than in others.
    pub fn mostly_loops_apart(&self, function: &Function) -> bool {
        let Some(nest) = &self.nest else {
            return true;
        };
        let (mut apart, mut in_step) = (0, 0);
        for (id, block) in function.blocks.iter().enumerate() {
            match nest.around(id).next() {
                Some(header) if self.divergence.is_divergent(header) => apart += block.body.len(),
                Some(_) => in_step += block.body.len(),
                None => {}
            }
        }
        apart > in_step
    }

    pub fn has_masks(&self, function: &Function) -> bool {
        let lanes = &self.divergence;
        (function.blocks.iter().enumerate()).any(|(id, block)| {
            lanes.splits(&block.exit)
                && !lanes.is_divergent(id)
                && !lanes.starts_divergent_region(id)
        })
    }

    /// Whether `edge` goes round a loop that `other` leaves.
    pub fn goes_round(&self, from: BlockId, [edge, other]: [&Edge; 2]) -> bool {
        (self.nest.as_ref()).is_some_and(|nest| nest.left(from, other.to).any(|it| it == edge.to))
    }

    /// Whether `edge` goes round, and its arguments may be passed before the branch, since a lane
    /// that leaves needs none of the parameters.
    pub fn may_pass_early(
        &self,
        function: &Function,
        from: BlockId,
        [edge, other]: [&Edge; 2],
    ) -> bool {
        let is_needed = |param| self.used_late.contains(param) || other.args.contains(param);
        self.goes_round(from, [edge, other])
            && !self.divergence.is_divergent(edge.to)
            && !function.blocks[edge.to].params.iter().any(is_needed)
    }

    /// The values that are live at the start of a block, if it is a stop.
    pub fn held_at(&self, block: BlockId) -> Option<&[Value]> {
        self.stops.get(&block).map(Vec::as_slice)
    }

    fn find_stops(&mut self, function: &Function, budget: &Budget) -> Result<()> {
        let (divergence, blocks) = (&self.divergence, 0..function.blocks.len());
        let op = |block| function.synchroniser(block).map(|value| function[value].op);
        let waits = |&block: &BlockId| {
            op(block).is_some_and(|op| op == Op::Barrier || divergence.is_divergent(block))
        };
        self.stops.extend(
            blocks
                .clone()
                .filter(waits)
                .map(|block| (block, Vec::new())),
        );

        // A non-uniform collective must include every lane that reaches it. So lanes that diverge
        // around one wait for each other at the join.
        let is_non_uniform = |&block: &BlockId| {
            matches!(
                op(block),
                Some(Op::Collective {
                    convergent: false,
                    ..
                })
            )
        };
        if self.stops.keys().any(is_non_uniform) {
            for branch in blocks.filter(|&block| divergence.splits(&function.blocks[block].exit)) {
                if let Some(join) = divergence
                    .join(branch)
                    .filter(|&join| divergence.is_divergent(join))
                    && divergence
                        .region(function, branch, budget)?
                        .iter()
                        .any(is_non_uniform)
                {
                    self.stops.insert(join, Vec::new());
                }
            }
        }
        Ok(())
    }

    /// Walks back from each value's uses to its definition.
    fn find_held_values(&mut self, function: &Function, budget: &Budget) -> Result<()> {
        let mut users = vec![Vec::new(); function.defs.len()];
        for block in 0..function.blocks.len() {
            let mut used: Vec<Value> = function.uses(block).collect();
            while let Some(value) = used.pop() {
                budget.spend(1)?;
                if self.indices.is_cheap(value) {
                    used.extend(&function[value].args);
                } else {
                    users[value.index()].push(block);
                }
            }
        }
        let mut visitor = vec![None; function.blocks.len()];
        for (home, block) in function.blocks.iter().enumerate() {
            for value in block.values() {
                let mut pending = std::mem::take(&mut users[value.index()]);
                while let Some(block) = pending.pop() {
                    budget.spend(1)?;
                    if block != home && visitor[block].replace(value) != Some(value) {
                        pending.extend(&self.predecessors[block]);
                        self.stops.entry(block).and_modify(|held| held.push(value));
                    }
                }
            }
        }
        Ok(())
    }
}
