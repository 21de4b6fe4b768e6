//! Turns LLVM's masks and pairs of shifts back into the conversions from 32 bits that they stand for.
//! Only those show that an index counts up with the lanes.

use super::rewrite::{Rewritten, rewrite};
use crate::Result;
use crate::ir::{Binary, Builder, Function, Op, Ty, Value};
use crate::limits::Budget;

pub fn restore_extensions(function: &mut Function, budget: &Budget) -> Result<()> {
    rewrite(function, budget, |b, _, def| {
        let (Op::Binary(op), Ty::U64, &[wide, by]) = (def.op, def.ty, &def.args[..]) else {
            return Ok(Rewritten::Kept);
        };
        let (narrow, signed, scale) = match (op, b.function.constant(by)) {
            (Binary::And, Some(0xFFFF_FFFF)) => (Some(b.resize(wide, Ty::U32)), false, 0),
            (Binary::SignedShr, Some(count @ 24..=32)) => (high_half(b, wide), true, 32 - count),
            _ => return Ok(Rewritten::Kept),
        };
        Ok(narrow.map_or(Rewritten::Kept, |narrow| {
            let wide = b.convert(narrow, Ty::U64, signed);
            Rewritten::Into(b.binary_with(Binary::Shl, wide, scale))
        }))
    })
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
