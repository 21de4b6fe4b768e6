//! The lanes for which a branch's condition holds, as a mask.

use super::indices::Indices;
use super::lane_group::LaneGroup;
use crate::emit::put;
use crate::ir::{Binary, BlockId, Compare, Function, Op, Ty, Value};

/// How deep to look into a condition, which may use each of its parts twice.
const DEPTH: usize = 5;

/// A condition that can be worked out for a run of lanes from its first.
enum Test {
    Uniform(Value),
    /// The side with this number counts up with the lanes, and the other is the same for all.
    Compare(Compare, [Value; 2], usize),
    Both(Binary, Box<[Test; 2]>),
}

pub fn is_about_indices(
    function: &Function,
    indices: &Indices,
    at: BlockId,
    condition: Value,
) -> bool {
    test(function, indices, at, condition, DEPTH).is_some()
}

fn test(
    function: &Function,
    indices: &Indices,
    at: BlockId,
    value: Value,
    depth: usize,
) -> Option<Test> {
    if indices.step(value) == Some(0) {
        return Some(Test::Uniform(value));
    }
    // The operands of any other value need not be live here.
    if !indices.is_cheap(value) && !function.blocks[at].body.contains(&value) {
        return None;
    }
    let part = |value| test(function, indices, at, value, depth.checked_sub(1)?);
    match (function[value].op, &function[value].args[..]) {
        (Op::Binary(op @ (Binary::And | Binary::Or | Binary::Xor)), &[a, b]) => {
            Some(Test::Both(op, Box::new([part(a)?, part(b)?])))
        }
        (Op::Compare(op), &[a, b]) if matches!(function[a].ty, Ty::U32 | Ty::U64) => {
            match (indices.step(a)?, indices.step(b)?) {
                (1, 0) => Some(Test::Compare(op, [a, b], 0)),
                (0, 1) => Some(Test::Compare(op, [a, b], 1)),
                _ => None,
            }
        }
        _ => None,
    }
}

impl LaneGroup<'_> {
    /// Sets `taken` to the active lanes for which the condition holds, and closes the open loop.
    /// `last` may add to that loop, after the condition has been read.
    pub fn find_taken(&mut self, block: BlockId, condition: Value, last: impl FnOnce(&mut Self)) {
        let active = self.active();
        if let Some(test) = test(self.function, &self.plan.indices, block, condition, DEPTH) {
            last(self);
            self.close_loop();
            let holds = self.mask_of(&test);
            put!(self.text, "  taken = 0;");
            self.text += &self.open.close_with_mask(self.is_masked, &holds);
        } else {
            let (holds, name) = (self.frame.array("holds", Ty::U32), self.name(condition));
            put!(self.open.text, "    {holds}[lane] = {name} ? -1 : 0;");
            last(self);
            self.close_loop();
            put!(self.text, "  taken = fr_true_lanes({holds}, {active});");
        }
    }

    /// An expression for lane 0.
    fn mask_of(&mut self, test: &Test) -> String {
        match *test {
            Test::Uniform(value) => format!("-(u64){}", self.name(value)),
            Test::Both(op, ref parts) => {
                let sign = match op {
                    Binary::And => '&',
                    Binary::Or => '|',
                    _ => '^',
                };
                format!(
                    "({} {sign} {})",
                    self.mask_of(&parts[0]),
                    self.mask_of(&parts[1])
                )
            }
            Test::Compare(op, sides, counting) => {
                let ty = self.function[sides[0]].ty;
                let is_signed = matches!(op, Compare::SignedLt | Compare::SignedLe);
                let bias = if is_signed { ty.sign_bit() } else { 0 };
                let [first, limit] = [counting, 1 - counting].map(|side| self.name(sides[side]));
                let operands = format!("{ty}({first} + {bias}ull, {limit} + {bias}ull)");
                let (below, at) = (format!("fr_below_{operands}"), format!("fr_at_{operands}"));
                match (op, counting) {
                    (Compare::Eq, _) => at,
                    (Compare::Ne, _) => format!("~{at}"),
                    (Compare::Lt | Compare::SignedLt, 0) => below,
                    (Compare::Lt | Compare::SignedLt, _) => format!("~({below} | {at})"),
                    (_, 0) => format!("({below} | {at})"),
                    _ => format!("~{below}"),
                }
            }
        }
    }
}
