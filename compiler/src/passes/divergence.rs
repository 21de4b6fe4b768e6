//! Which values differ between the lanes that run together, and where those lanes may part ways.

use super::graph::{Dominators, predecessors, reachable, successors};
use crate::Result;
use crate::ir::{BlockId, Builtin, Collective, Def, Exit, Function, Op, Value};
use crate::limits::Budget;

pub struct Divergence {
    varying: Vec<bool>,
    divergent: Vec<bool>,
    /// `None` if the kernel never returns.
    joins: Option<Dominators>,
}

impl Divergence {
    /// With `by_rows`, the lanes that run together differ only in dimension 0.
    pub fn new(function: &Function, by_rows: bool, budget: &Budget) -> Result<Self> {
        let end = function
            .blocks
            .iter()
            .position(|block| matches!(block.exit, Exit::Return));
        let joins = end.map(|end| {
            Dominators::new(end, &predecessors(function), &successors(function), budget)
        });
        let mut this = Self {
            varying: function
                .defs
                .iter()
                .map(|def| varies_by_itself(def.op, by_rows))
                .collect(),
            divergent: vec![false; function.blocks.len()],
            joins: joins.transpose()?,
        };
        while this.spread(function, budget)? {}
        Ok(this)
    }

    pub fn varies(&self, value: Value) -> bool {
        self.varying[value.index()]
    }

    /// Whether some lanes may run the block while others do not. All its values then vary.
    pub fn is_divergent(&self, block: BlockId) -> bool {
        self.divergent[block]
    }

    /// Whether lanes may leave by different edges.
    pub fn splits(&self, exit: &Exit) -> bool {
        exit.condition()
            .is_some_and(|condition| self.varies(condition))
    }

    /// The first block that every path from `block` reaches, unless it traps or never ends.
    pub fn join(&self, block: BlockId) -> Option<BlockId> {
        self.joins.as_ref()?.parent[block]
    }

    /// How many joins lie between a block and the kernel's end.
    pub fn depth(&self, block: BlockId) -> usize {
        self.joins.as_ref().map_or(0, |joins| joins.depth[block])
    }

    /// The blocks between a branch and its join.
    pub fn region(
        &self,
        function: &Function,
        branch: BlockId,
        budget: &Budget,
    ) -> Result<Vec<BlockId>> {
        let join = self.join(branch);
        reachable(
            function,
            function.blocks[branch].successors(),
            |block| Some(block) != join,
            budget,
        )
    }

    /// Makes one pass over the blocks, and returns whether it found anything new.
    fn spread(&mut self, function: &Function, budget: &Budget) -> Result<bool> {
        let mut changed = false;
        let mut mark =
            |flag: &mut bool, set: bool| changed |= set && !std::mem::replace(flag, true);
        for (id, block) in function.blocks.iter().enumerate() {
            budget.spend(1 + block.params.len() + block.body.len())?;
            for value in block.values() {
                let varies = self.divergent[id] || self.inherits(&function[value]);
                mark(&mut self.varying[value.index()], varies);
            }
            let splits = self.splits(&block.exit);
            // The region of a branch that is itself divergent lies inside one that is marked.
            if splits && !self.divergent[id] {
                for inside in self.region(function, id, budget)? {
                    mark(&mut self.divergent[inside], true);
                }
            }
            for edge in block.exit.edges() {
                budget.spend(edge.args.len())?;
                for (param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
                    let varies = splits || self.divergent[id] || self.varies(arg);
                    mark(&mut self.varying[param.index()], varies);
                }
            }
        }
        Ok(changed)
    }

    fn inherits(&self, def: &Def) -> bool {
        match def.op {
            Op::Collective {
                kind: Collective::Shuffle,
                ..
            } => self.varies(def.args[1]),
            Op::Collective { .. } => false,
            _ => def.args.iter().any(|&arg| self.varies(arg)),
        }
    }
}

fn varies_by_itself(op: Op, by_rows: bool) -> bool {
    use Collective::*;
    match op {
        Op::Builtin(Builtin::LocalId(dimension)) => dimension == 0 || !by_rows,
        Op::Builtin(Builtin::Lane)
        | Op::Variable(_)
        | Op::LoadInterleaved(_)
        | Op::StoreInterleaved(_) => true,
        Op::Atomic(..) | Op::Effect(_) | Op::Print(_) | Op::Subroutine(_) => true,
        Op::Load(access) | Op::Store(access) => access.volatile,
        Op::Collective { kind, .. } => matches!(
            kind,
            InclusiveScan(_) | ExclusiveScan(_) | ReduceClusters(_)
        ),
        _ => false,
    }
}
