//! Turns some of LLVM's idioms back into the operations that they stand for, which tell more about the lanes.

use super::rewrite::{Rewritten, rewrite};
use crate::Result;
use crate::ir::{Binary, Builder, Function, Op, Ty, Value};
use crate::limits::Budget;

pub fn undo_idioms(function: &mut Function, budget: &Budget) -> Result<()> {
    rewrite(function, budget, |b, _, def| {
        let plain = match (def.op, def.ty, &def.args[..]) {
            (Op::Binary(op), Ty::U64, &[wide, by]) => extension(b, op, wide, by),
            (Op::Select, Ty::Bool, &[condition, then, otherwise]) => {
                Some(logic(b, condition, then, otherwise))
            }
            _ => None,
        };
        Ok(plain.map_or(Rewritten::Kept, Rewritten::Into))
    })
}

fn logic(b: &mut Builder, condition: Value, then: Value, otherwise: Value) -> Value {
    match [then, otherwise].map(|side| b.function.constant(side)) {
        [_, Some(0)] => b.binary(Binary::And, condition, then),
        [Some(1), _] => b.binary(Binary::Or, condition, otherwise),
        _ => {
            let fails = b.not(condition);
            let [first, second] = [(condition, then), (fails, otherwise)]
                .map(|(when, what)| b.binary(Binary::And, when, what));
            b.binary(Binary::Or, first, second)
        }
    }
}

/// A mask or a pair of shifts, as a conversion from 32 bits.
fn extension(b: &mut Builder, op: Binary, wide: Value, by: Value) -> Option<Value> {
    let (narrow, signed, scale) = match (op, b.function.constant(by)?) {
        (Binary::And, 0xFFFF_FFFF) => (b.resize(wide, Ty::U32), false, 0),
        (Binary::SignedShr, count @ 24..=32) => (high_half(b, wide)?, true, 32 - count),
        _ => return None,
    };
    let wide = b.convert(narrow, Ty::U64, signed);
    Some(b.binary_with(Binary::Shl, wide, scale))
}

/// The high half of a value whose low half is plainly zero.
fn high_half(b: &mut Builder, value: Value) -> Option<Value> {
    let with_constant = |value: Value| match (b.function[value].op, &b.function[value].args[..]) {
        (Op::Binary(op), &[first, second]) => Some((op, first, b.function.constant(second)?)),
        _ => None,
    };
    let (shifted, added) = match with_constant(value)? {
        (Binary::Add, shifted, added) if added as u32 == 0 => (shifted, added >> 32),
        _ => (value, 0),
    };
    let (Binary::Shl, whole, 32) = with_constant(shifted)? else {
        return None;
    };
    let narrow = b.resize(whole, Ty::U32);
    Some(b.binary_with(Binary::Add, narrow, added))
}
