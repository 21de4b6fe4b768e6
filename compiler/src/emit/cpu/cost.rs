//! What becomes of an operation in vector code.

use super::indices::Indices;
use crate::ir::{Binary, Def, Function, Op, Ty};

/// The maths functions that a lane group calls once for all its lanes.
const WIDE: &[&str] = &[
    "acos", "acosh", "acospi", "asin", "asinh", "asinpi", "atan", "atan2", "atan2pi", "atanh",
    "atanpi", "cbrt", "cos", "cosh", "cospi", "erf", "erfc", "exp", "exp10", "exp2", "expm1",
    "hypot", "log", "log10", "log1p", "log2", "pow", "pown", "powr", "rootn", "sin", "sinh",
    "sinpi", "tan", "tanh", "tanpi",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    Arithmetic,
    /// One access serves all lanes.
    Adjacent,
    /// A function that has a vector form.
    Maths,
    Scatter,
    /// It has no vector form.
    Scalar,
}

pub fn cost(function: &Function, indices: &Indices, def: &Def) -> Cost {
    use Binary::{Div, Rem, SignedDiv, SignedRem};
    match def.op {
        Op::Call(name) if WIDE.contains(&name) => Cost::Maths,
        Op::Binary(Div | Rem | SignedDiv | SignedRem)
            if def.ty == Ty::U64
                || def.ty.is_integer() && function.constant(def.args[1]).is_none() =>
        {
            Cost::Scalar
        }
        Op::Load(access) | Op::Store(access) if access.volatile => Cost::Scalar,
        _ if indices.scatters(function, def) => Cost::Scatter,
        Op::Load(_) | Op::Store(_) | Op::LoadInterleaved(_) | Op::StoreInterleaved(_) => {
            Cost::Adjacent
        }
        op if op.has_effect() || op.reads() => Cost::Scalar,
        _ => Cost::Arithmetic,
    }
}
