//! What becomes of an operation in vector code.

use super::indices::Indices;
use crate::ir::{Binary, Def, Function, Op, Ty};

/// The maths functions that a lane group calls once for all its lanes.
pub const WIDE: &[&str] = &[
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
    /// A few loads and shuffles serve all lanes.
    Strided,
    /// The library has it as a wide function of this name.
    Maths(&'static str),
    /// A load or a store whose addresses may lie anywhere.
    Scatter,
    /// It has no vector form.
    Scalar,
}

pub fn cost(function: &Function, indices: &Indices, def: &Def) -> Cost {
    let scatters = indices.scatters(function, def);
    match def.op {
        Op::Call(name) if WIDE.contains(&name) => Cost::Maths(name),
        Op::Binary(op) if def.ty.is_integer() => {
            division(op, def.ty, function.constant(def.args[1]))
        }
        Op::Load(access) | Op::Store(access) if access.volatile => Cost::Scalar,
        Op::Load(_) if indices.strides(def) => Cost::Strided,
        Op::Load(_) | Op::Store(_) if scatters => Cost::Scatter,
        Op::Load(_) | Op::Store(_) | Op::LoadInterleaved(_) | Op::StoreInterleaved(_)
            if !scatters =>
        {
            Cost::Adjacent
        }
        op if op.has_effect() || op.reads() => Cost::Scalar,
        _ => Cost::Arithmetic,
    }
}

fn division(op: Binary, ty: Ty, divisor: Option<u64>) -> Cost {
    let name = match op {
        Binary::Div => "u_div",
        Binary::Rem => "u_rem",
        Binary::SignedDiv => "s_div",
        Binary::SignedRem => "s_rem",
        _ => return Cost::Arithmetic,
    };
    // A constant becomes the high half of a product, which vectors lack for 64 bits.
    match divisor {
        Some(divisor) if ty != Ty::U64 || divisor.is_power_of_two() => Cost::Arithmetic,
        _ if ty.size() >= 4 => Cost::Maths(name),
        _ => Cost::Scalar,
    }
}

pub fn is_flop(function: &Function, def: &Def) -> bool {
    def.args.iter().any(|&arg| function[arg].ty.is_float())
}
