//! Values that are a little arithmetic on the lane's number, and so tell where the lanes' addresses lie.

use crate::ir::{Binary, Builtin, Def, Function, Op, Value};
use crate::passes::Divergence;

/// The most operations in a value that is written out afresh at each use.
const CHEAP_OPERATIONS: u32 = 16;
/// The longest step that is followed through a change of width.
const LONGEST_STEP: u64 = 16;
/// Vector code can load whole vectors, and pick out one element in up to this many.
const LONGEST_STRIDE: u64 = 4;

pub struct Indices {
    /// The operations in each value that is cheap, and 0 for the rest.
    cost: Vec<u32>,
    steps: Vec<Option<u64>>,
}

impl Indices {
    pub fn new(function: &Function, divergence: &Divergence) -> Self {
        let step = |(index, def): (usize, &Def)| match def.op {
            Op::Builtin(Builtin::LocalId(0) | Builtin::Lane) => Some(1),
            Op::Builtin(Builtin::LocalId(_)) => Some(0),
            _ => (!divergence.varies(Value(index as u32))).then_some(0),
        };
        let mut this = Self {
            cost: vec![0; function.defs.len()],
            steps: function.defs.iter().enumerate().map(step).collect(),
        };
        for value in function.operations() {
            let def = &function[value];
            if !divergence.varies(value) || divergence.outlasts(value) || !is_simple(function, def)
            {
                continue;
            }
            let cost = |&arg: &Value| match this.cost[arg.index()] {
                0 if divergence.varies(arg) && !function[arg].op.is_invariant() => CHEAP_OPERATIONS,
                cost => cost,
            };
            let total = 1 + def.args.iter().map(cost).sum::<u32>();
            if total <= CHEAP_OPERATIONS {
                this.cost[value.index()] = total;
                this.steps[value.index()] = this.step_of(function, def);
            }
        }
        this
    }

    /// A cheap value is written out at each use, so that the C compiler can see that the lanes'
    /// addresses are adjacent.
    pub fn is_cheap(&self, value: Value) -> bool {
        self.cost[value.index()] > 0
    }

    /// By how much a value goes up from lane to lane, if that is known. It holds within a *run*
    /// of lanes, which ends with a row of the work-group, and where a widened index wraps.
    pub fn step(&self, value: Value) -> Option<u64> {
        self.steps[value.index()]
    }

    /// Whether a value is a 32-bit index that counts up with the lanes, made 64 bits wide.
    pub fn widens(&self, function: &Function, value: Value) -> bool {
        let def = &function[value];
        self.step(value).is_some_and(|step| step > 0)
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

    /// Whether a load takes one field from each of some small, adjacent structures.
    pub fn strides(&self, def: &Def) -> bool {
        let is_short = |step| (2..=LONGEST_STRIDE).any(|stride| step == stride * def.ty.size());
        matches!(def.op, Op::Load(_)) && self.step(def.args[0]).is_some_and(is_short)
    }

    fn step_of(&self, function: &Function, def: &Def) -> Option<u64> {
        let step = match (def.op, &def.args[..]) {
            (_, args) if args.iter().all(|&arg| self.step(arg) == Some(0)) => 0,
            (Op::Binary(Binary::Add) | Op::Offset, &[a, b]) => {
                self.step(a)?.checked_add(self.step(b)?)?
            }
            (Op::Binary(Binary::Sub), &[a, b]) => self.step(a)?.checked_sub(self.step(b)?)?,
            (Op::Binary(Binary::Mul), &[a, b]) => {
                self.step(a)?.checked_mul(function.constant(b)?)?
            }
            (Op::Binary(Binary::Shl), &[a, b]) => self
                .step(a)?
                .checked_mul(1 << (function.constant(b)? % def.ty.bits()))?,
            (Op::Convert { .. }, &[a]) if def.ty.size() >= 4 => {
                self.step(a).filter(|&step| step <= LONGEST_STEP)?
            }
            (Op::Bitcast, &[a]) => self.step(a)?,
            _ => return None,
        };
        Some(step)
    }
}

fn is_simple(function: &Function, def: &Def) -> bool {
    use Binary::*;
    match def.op {
        _ if def.ty.is_float() => false,
        Op::Bitcast => !function[def.args[0]].ty.is_float(),
        Op::Binary(op) => matches!(op, Add | Sub | Mul | Shl | And | Or | Xor),
        op => matches!(op, Op::Convert { .. } | Op::Offset | Op::Compare(_)),
    }
}
