//! Joins multiplications to the additions that use them. No target's compiler is left to do that,
//! since it would choose otherwise in each of a kernel's variants.

use super::rewrite::{Rewritten, rewrite};
use crate::Result;
use crate::ir::{Binary, Function, Op};
use crate::limits::Budget;

pub fn contract(function: &mut Function, budget: &Budget) -> Result<()> {
    if !std::mem::take(&mut function.may_contract) {
        return Ok(());
    }
    let mut uses = vec![0u32; function.defs.len()];
    for used in (0..function.blocks.len()).flat_map(|block| function.uses(block)) {
        uses[used.index()] += 1;
    }
    rewrite(function, budget, |b, value, def| {
        let (Op::Binary(op @ (Binary::Add | Binary::Sub)), true) = (def.op, def.ty.is_float())
        else {
            return Ok(Rewritten::Kept);
        };
        let is_lone_product = |&side: &usize| {
            let term = b.function[value].args[side];
            b.function[term].op == Op::Binary(Binary::Mul) && uses[term.index()] == 1
        };
        let Some(side) = (0..2).find(is_lone_product) else {
            return Ok(Rewritten::Kept);
        };
        let factors = &b.function[def.args[side]].args;
        let mut args = [factors[0], factors[1], def.args[1 - side]];
        if op == Binary::Sub {
            let subtracted = &mut args[if side == 0 { 2 } else { 0 }];
            *subtracted = b.call("native_negate", &[*subtracted]);
        }
        Ok(Rewritten::Into(b.call("mad", &args)))
    })
}
