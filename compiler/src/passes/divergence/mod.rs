//! Which values differ between the lanes that run together, and where those lanes may part ways.

mod masks;

use std::mem;

pub use masks::Masks;

use super::graph::{Dominators, predecessors, reachable, successors};
use crate::Result;
use crate::ir::{BlockId, Builtin, Collective, Def, Exit, Function, Op, Value};
use crate::limits::Budget;

pub struct Divergence {
    varying: Vec<bool>,
    divergent: Vec<bool>,
    masked: Vec<bool>,
    outlasting: Vec<bool>,
    /// For each block, whether lanes may come to it apart, by several edges or at several times.
    gathering: Vec<bool>,
    /// For each block, whether its branch starts a divergent region.
    parting: Vec<bool>,
    /// `None` if the kernel never returns.
    joins: Option<Dominators>,
}

impl Divergence {
    /// With `by_rows`, the lanes that run together differ only in dimension 0.
    pub fn new(function: &Function, by_rows: bool, budget: &Budget) -> Result<Self> {
        Self::with_masks(function, by_rows, None, budget)
    }

    /// A branch that `masks` admits makes its region masked, and not divergent.
    pub fn with_masks(
        function: &Function,
        by_rows: bool,
        mut masks: Option<Masks<'_>>,
        budget: &Budget,
    ) -> Result<Self> {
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
            masked: vec![false; function.blocks.len()],
            outlasting: vec![false; function.defs.len()],
            gathering: vec![false; function.blocks.len()],
            parting: vec![false; function.blocks.len()],
            joins: joins.transpose()?,
        };
        while this.spread(function, masks.as_mut(), budget)? {}
        Ok(this)
    }

    pub fn varies(&self, value: Value) -> bool {
        self.varying[value.index()]
    }

    /// Whether each lane runs the block by itself, if at all. All its values then vary.
    pub fn is_divergent(&self, block: BlockId) -> bool {
        self.divergent[block]
    }

    /// Whether the block runs in step, for only the lanes that come to it.
    pub fn is_masked(&self, block: BlockId) -> bool {
        self.masked[block] && !self.divergent[block]
    }

    /// Whether a lane that has left a masked loop needs the value while the others go on.
    pub fn outlasts(&self, value: Value) -> bool {
        self.outlasting[value.index()]
    }

    /// Whether some lanes may be waiting at the block when others are sent to it.
    pub fn gathers(&self, block: BlockId) -> bool {
        self.gathering[block]
    }

    /// Whether each lane goes its own way from the end of a block that is not divergent.
    pub fn starts_divergent_region(&self, block: BlockId) -> bool {
        self.parting[block]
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
    fn spread(
        &mut self,
        function: &Function,
        mut masks: Option<&mut Masks<'_>>,
        budget: &Budget,
    ) -> Result<bool> {
        let mut changed = false;
        for (id, block) in function.blocks.iter().enumerate() {
            budget.spend(1 + block.params.len() + block.body.len())?;
            for value in block.values() {
                let varies = self.divergent[id] || self.inherits(&function[value]);
                changed |= varies && !mem::replace(&mut self.varying[value.index()], true);
            }
            // The region of a branch that is itself divergent lies inside one that is marked.
            if self.splits(&block.exit) && !self.divergent[id] {
                let region = self.region(function, id, budget)?;
                let is_masked = match masks.as_deref_mut() {
                    Some(masks) => masks.admit(self, (id, &region), &mut changed, budget)?,
                    None => false,
                };
                self.parting[id] = !is_masked;
                for inside in region.into_iter().filter(|_| !is_masked) {
                    changed |= !mem::replace(&mut self.divergent[inside], true);
                }
            }
            for edge in block.exit.edges() {
                budget.spend(edge.args.len())?;
                let is_apart = self.parting[id]
                    || self.divergent[id]
                    || (masks.as_ref()).is_some_and(|masks| masks.leaves_raggedly(id, edge.to));
                changed |= is_apart && !mem::replace(&mut self.gathering[edge.to], true);
                for (param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
                    let varies = self.gathering[edge.to] || self.varies(arg);
                    changed |= varies && !mem::replace(&mut self.varying[param.index()], true);
                }
            }
        }
        Ok(masks.map_or(Ok(false), |masks| masks.spread(self, budget))? || changed)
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
