//! Which operand of a computed address is its base, and which is only an index.

use smallvec::{SmallVec, smallvec};

use crate::ir::{Binary, Def, Function, Op, Ty, Value};

/// No allocation lies this close to address zero.
const SMALL: u64 = 1 << 16;
/// How many terms of a sum are searched for a pointer.
const TERMS: usize = 8;

pub fn is_small(bits: u64) -> bool {
    (bits as i64).unsigned_abs() < SMALL
}

/// The operands in whose allocations the result may lie, each with the distance from it, if that is
/// known. There are none if the operation does not keep an address in its allocation.
pub fn bases(function: &Function, def: &Def) -> SmallVec<[(Value, Option<u64>); 2]> {
    let &[left, right] = &def.args[..] else {
        return smallvec![];
    };
    let constant = |value| function.constant(value);
    let plus = |base, index| smallvec![(base, constant(index))];
    match def.op {
        // An offset from null is an integer made into a pointer.
        Op::Offset if constant(left).is_some() => smallvec![(right, None), (left, None)],
        Op::Offset => plus(left, right),
        _ if def.ty != Ty::U64 => smallvec![],
        Op::Binary(Binary::Add) if is_index(function, right, left) => plus(left, right),
        Op::Binary(Binary::Add) if is_index(function, left, right) => plus(right, left),
        Op::Binary(Binary::Add) => smallvec![(left, None), (right, None)],
        // The distance between two pointers may move a third into another allocation.
        Op::Binary(Binary::Sub) if is_pointer(function, right) => smallvec![],
        Op::Binary(Binary::Sub) if is_index(function, right, left) => {
            smallvec![(left, constant(right).map(u64::wrapping_neg))]
        }
        // These align an address, or keep flags in its low bits.
        Op::Binary(Binary::And) if constant(right).is_some_and(|mask| !mask < SMALL) => {
            smallvec![(left, None)]
        }
        Op::Binary(Binary::Or) if constant(right).is_some_and(|flags| flags < SMALL) => {
            smallvec![(left, None)]
        }
        _ => smallvec![],
    }
}

/// Whether `term` is only an index when it is added to the integer `base`.
fn is_index(function: &Function, term: Value, base: Value) -> bool {
    let def = &function[term];
    let scales = |limit| {
        let factor = function.constant(def.args[1]);
        // Dividing and multiplying again rounds an address.
        let rounds = matches!(
            function[def.args[0]].op,
            Op::Binary(Binary::Div | Binary::SignedDiv | Binary::Shr | Binary::SignedShr)
        );
        factor.is_some_and(|factor| factor < limit) && !rounds
    };
    match def.op {
        Op::Const(bits) if is_small(bits) => true,
        _ if function.constant(base).is_some() => false,
        Op::Builtin(_) => true,
        Op::Convert { .. } if function[def.args[0]].ty.is_integer() => true,
        Op::Binary(Binary::Mul) if scales(SMALL) => true,
        Op::Binary(Binary::Shl) if scales(SMALL.ilog2().into()) => true,
        Op::Binary(Binary::Sub) => false,
        _ => is_pointer(function, base) && !is_pointer(function, term),
    }
}

/// Whether an integer is a pointer that was cast, or a sum that begins with one.
fn is_pointer(function: &Function, value: Value) -> bool {
    let first_term =
        |def: &&Def| (def.op == Op::Binary(Binary::Add)).then(|| &function[def.args[0]]);
    std::iter::successors(Some(&function[value]), first_term)
        .take(TERMS)
        .any(|def| def.op == Op::Bitcast && function[def.args[0]].ty == Ty::Ptr)
}
