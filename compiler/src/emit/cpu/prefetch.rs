//! Prefetching in masked loops. One that strides through an array reads a few cache lines here and a
//! few there, which the processor does not foresee. So each load notes its address, to learn the stride.

use super::lane_group::LaneGroup;
use crate::emit::put;
use crate::ir::{BlockId, Op, Ty, Value};

impl LaneGroup<'_> {
    /// For an operation that is about to join the open loop.
    pub fn prefetch_adjacent(&mut self, block: BlockId, value: Value) {
        let def = &self.function[value];
        if self.may_stride(block, value)
            && self.plan.indices.step(def.args[0]) == Some(def.ty.size())
        {
            let last = self.frame.scalar(&format!("{value}_last"), Ty::Ptr);
            let bytes = def.ty.size() * u64::from(self.lane_group_size);
            put!(
                self.open.setup,
                "    fr_prefetch(&{last}, {}, {bytes});",
                self.name(def.args[0])
            );
        }
    }

    /// For an operation that has just become a wide call.
    pub fn prefetch_gather(&mut self, block: BlockId, value: Value) {
        if self.may_stride(block, value) {
            let [last, addresses] =
                ["last", "0"].map(|name| self.frame.array(&format!("{value}_{name}"), Ty::Ptr));
            put!(
                self.calls.text,
                "  fr_prefetch_vectors({last}, {addresses}, lanes);"
            );
        }
    }

    /// Whether it is a load in a masked loop, and is not known to be from local memory.
    fn may_stride(&self, block: BlockId, value: Value) -> bool {
        let (function, def) = (self.function, &self.function[value]);
        let base = |&address: &Value| {
            (function[address].op == Op::Offset).then(|| function[address].args[0])
        };
        let is_local =
            |base: Value| matches!(function[base].op, Op::DynamicLocal | Op::StaticLocal(_));
        let header = (self.plan.nest.as_ref()).and_then(|nest| nest.around(block).next());
        matches!(def.op, Op::Load(_))
            && header.is_some_and(|header| self.plan.divergence.is_masked(header))
            && !std::iter::successors(Some(def.args[0]), base).any(is_local)
    }
}
