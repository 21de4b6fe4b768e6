//! Operations that the library does for all lanes at once, on arrays: maths functions, divisions,
//! gathers and scatters. With them out of the way, the loops in between can be vectorised.
//!
//! A call is put off until something needs it, so that one loop prepares the operands of several.

use super::cost::{Cost, cost, is_flop};
use super::lane_group::LaneGroup;
use super::lane_loop::Accesses;
use crate::emit::put;
use crate::ir::{BlockId, Def, Op, Ty, Value};

/// A smaller lane group would waste most of each vector.
const LEAST_LANES: u32 = 8;
/// With less arithmetic on floats than this for each, scatters are left in a scalar loop.
const FLOPS_PER_SCATTER: usize = 2;
const FLOPS_IN_MATHS: usize = 16;

#[derive(Default)]
pub struct WideCalls {
    pub text: String,
    results: Vec<Value>,
    accesses: Accesses,
}

impl WideCalls {
    /// Whether they must be made before an operation. One that `is_wide` keeps its place among them.
    pub fn must_precede(&self, def: &Def, is_wide: bool) -> bool {
        let conflicts = self.accesses.must_precede(def.op);
        conflicts && !is_wide || def.args.iter().any(|arg| self.results.contains(arg))
    }
}

/// What a block's varying operations are like, which decides whether wide calls pay there.
#[derive(Default)]
pub struct Mix {
    flops: usize,
    scatters: usize,
    is_scalar: bool,
    is_in_loop: bool,
}

impl LaneGroup<'_> {
    pub fn mix(&self, block: BlockId) -> Mix {
        let nest = self.plan.nest.as_ref();
        let mut mix = Mix {
            is_in_loop: nest.is_some_and(|nest| nest.around(block).next().is_some()),
            ..Mix::default()
        };
        let body = self.function.blocks[block].body.iter();
        for &value in body.filter(|&&value| self.plan.divergence.varies(value)) {
            let def = &self.function[value];
            match cost(self.function, &self.plan.indices, def) {
                Cost::Arithmetic => mix.flops += usize::from(is_flop(self.function, def)),
                Cost::Scatter => mix.scatters += 1,
                Cost::Scalar => mix.is_scalar |= !def.op.synchronises(),
                Cost::Maths(_) => mix.flops += FLOPS_IN_MATHS * usize::from(def.ty.is_float()),
                Cost::Adjacent | Cost::Strided => {}
            }
        }
        mix
    }

    /// The wide function for a value, if one is to be used.
    pub fn wide_function(&self, value: Value, mix: &Mix) -> Option<String> {
        let (def, plan) = (&self.function[value], self.plan);
        if !plan.divergence.varies(value) || self.lane_group_size < LEAST_LANES {
            return None;
        }
        match cost(self.function, &plan.indices, def) {
            // One division among bookkeeping does not repay compiling the function.
            Cost::Maths(_)
                if def.ty.is_integer() && !mix.is_in_loop && mix.flops < FLOPS_IN_MATHS =>
            {
                None
            }
            // It writes inactive lanes too.
            Cost::Maths(name) if !plan.divergence.outlasts(value) => {
                Some(format!("{name}_{}", def.ty))
            }
            Cost::Scatter => {
                let gains = mix.flops >= FLOPS_PER_SCATTER * mix.scatters;
                let name = if def.op.reads() { "gather" } else { "scatter" };
                let ty = self.function.accessed_type(def);
                (gains && !mix.is_scalar && ty != Ty::Bool).then(|| format!("{name}_{ty}"))
            }
            _ => None,
        }
    }

    pub fn call_wide(&mut self, value: Value, function: &str) {
        let def = &self.function[value];
        let mut args = self.stage(value);
        if def.ty != Ty::Void {
            args.insert(0, self.array(value));
            self.calls.results.push(value);
        }
        self.calls.accesses.reads |= def.op.reads();
        self.calls.accesses.writes |= matches!(def.op, Op::Store(_));
        let active = if self.is_masked { "active" } else { "-1ull" };
        put!(
            self.calls.text,
            "  fr_wide_{function}({}, {active}, lanes);",
            args.join(", ")
        );
    }
}
