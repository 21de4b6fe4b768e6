//! What must be known of a kernel before its loops are written.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::ir::{Binary, BlockId, Builtin, Def, Function, Op, Value};
use crate::limits::Budget;
use crate::passes::{Divergence, Dominators, predecessors};

/// The most operations in a value that is written out afresh at each use.
const CHEAP_OPERATIONS: u32 = 12;

pub struct Plan {
    pub divergence: Divergence,
    pub dominators: Dominators,
    pub predecessors: Vec<Vec<BlockId>>,
    /// The operations in each value that is cheap, and 0 for the rest.
    cost: Vec<u32>,
    /// By how much each value goes up from lane to lane until it wraps, where that is known.
    steps: Vec<Option<u64>>,
    /// The blocks before which a lane may have to wait for others, each with the values that it
    /// holds while it waits.
    stops: FxHashMap<BlockId, Vec<Value>>,
}

impl Plan {
    pub fn new(function: &Function, by_rows: bool, budget: &Budget) -> Result<Self> {
        let lane = if by_rows {
            Builtin::LocalId(0)
        } else {
            Builtin::Lane
        };
        let mut plan = Self {
            divergence: Divergence::new(function, by_rows, budget)?,
            dominators: Dominators::from_entry(function, budget)?,
            predecessors: predecessors(function),
            cost: vec![0; function.defs.len()],
            steps: function
                .defs
                .iter()
                .map(|def| (def.op == Op::Builtin(lane)).then_some(1))
                .collect(),
            stops: FxHashMap::default(),
        };
        plan.find_cheap_values(function);
        plan.find_stops(function, budget)?;
        if !plan.stops.is_empty() {
            plan.find_held_values(function, budget)?;
        }
        Ok(plan)
    }

    /// Whether a value is a little arithmetic on the lane's number. Such a value is written out at
    /// each use, so that the C compiler can see that the lanes' addresses are adjacent.
    pub fn is_cheap(&self, value: Value) -> bool {
        self.cost[value.index()] > 0
    }

    /// Whether a value is a 32-bit index that counts up with the lanes, made 64 bits wide.
    pub fn widens_index(&self, function: &Function, value: Value) -> bool {
        let def = &function[value];
        self.step(value) == Some(1)
            && matches!(def.op, Op::Convert { .. })
            && def.ty.size() > function[def.args[0]].ty.size()
            && self.is_cheap(def.args[0])
    }

    /// Whether an operation touches memory at addresses that are not adjacent from lane to lane.
    pub fn scatters(&self, function: &Function, def: &Def) -> bool {
        let size = function.accessed_type(def).size();
        match def.op {
            Op::Load(_) | Op::Store(_) => self
                .step(def.args[0])
                .is_none_or(|step| step != 0 && step != size),
            Op::LoadInterleaved(_) | Op::StoreInterleaved(_) => self.step(def.args[0]) != Some(0),
            _ => false,
        }
    }

    /// The values that are live at the start of a block, if it is a stop.
    pub fn held_at(&self, block: BlockId) -> Option<&[Value]> {
        self.stops.get(&block).map(Vec::as_slice)
    }

    fn find_cheap_values(&mut self, function: &Function) {
        use Binary::*;
        for value in function
            .operations()
            .filter(|&value| self.divergence.varies(value))
        {
            let def = &function[value];
            let simple = matches!(
                def.op,
                Op::Binary(Add | Sub | Mul | Shl | And | Or)
                    | Op::Convert { .. }
                    | Op::Offset
                    | Op::Compare(_)
            );
            let cost = |&arg: &Value| match self.cost[arg.index()] {
                0 if self.divergence.varies(arg) && !function[arg].op.is_invariant() => {
                    CHEAP_OPERATIONS
                }
                cost => cost,
            };
            let total = 1 + def.args.iter().map(cost).sum::<u32>();
            if simple && !def.ty.is_float() && total <= CHEAP_OPERATIONS {
                self.cost[value.index()] = total;
                self.steps[value.index()] = self.step_of(function, def);
            }
        }
    }

    fn step(&self, value: Value) -> Option<u64> {
        if self.divergence.varies(value) {
            self.steps[value.index()]
        } else {
            Some(0)
        }
    }

    fn step_of(&self, function: &Function, def: &Def) -> Option<u64> {
        match (def.op, &def.args[..]) {
            (Op::Binary(Binary::Add) | Op::Offset, &[a, b]) => {
                self.step(a)?.checked_add(self.step(b)?)
            }
            (Op::Binary(Binary::Sub), &[a, b]) => self.step(a)?.checked_sub(self.step(b)?),
            (Op::Binary(Binary::Mul), &[a, b]) => self.step(a)?.checked_mul(function.constant(b)?),
            (Op::Binary(Binary::Shl), &[a, b]) => self
                .step(a)?
                .checked_mul(1 << (function.constant(b)? % def.ty.bits())),
            (Op::Convert { .. }, &[a]) if def.ty.size() >= 4 => {
                self.step(a).filter(|&step| step <= 1)
            }
            _ => None,
        }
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
                if self.is_cheap(value) {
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
