//! A GPU negates an operand, or takes its absolute value, for nothing, but may lose the sign of a NaN.
//! That is no loss where the operation that follows would lose it too.

use super::rewrite::{Rewritten, rewrite};
use crate::Result;
use crate::ir::{Builder, Function, Op, Value};
use crate::limits::Budget;

pub fn fold_signs(function: &mut Function, budget: &Budget) -> Result<()> {
    rewrite(function, budget, |b, _, def| {
        if !matches!(
            def.op,
            Op::Binary(_) | Op::Compare(_) | Op::Call("mad" | "fma")
        ) {
            return Ok(Rewritten::Kept);
        }
        let args = Vec::from_iter(def.args.iter().map(|&arg| loosened(b, arg)));
        Ok(Rewritten::Into(b.copy(def, &args)))
    })
}

fn loosened(b: &mut Builder, value: Value) -> Value {
    let name = match b.function[value].op {
        Op::Call("negate") => "native_negate",
        Op::Call("fabs") => "native_fabs",
        _ => return value,
    };
    let operand = b.function[value].args[0];
    b.call(name, &[operand])
}
