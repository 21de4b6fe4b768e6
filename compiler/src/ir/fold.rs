//! Integer operations on constants.

use super::{Binary, Compare, Ty};

pub fn binary(op: Binary, ty: Ty, a: u64, b: u64) -> u64 {
    let (signed_a, signed_b) = (ty.sign_extend(a), ty.sign_extend(b));
    let count = b % ty.bits();
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a.checked_div(b).unwrap_or(0),
        Binary::Rem => a.checked_rem(b).unwrap_or(0),
        Binary::SignedDiv => signed_a.checked_div(signed_b).unwrap_or(signed_a) as u64,
        Binary::SignedRem => signed_a.checked_rem(signed_b).unwrap_or(0) as u64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
        Binary::SignedShr => (signed_a >> count) as u64,
    }
}

/// Whether `b`, as the second operand, leaves the first as it is.
pub fn is_identity(op: Binary, ty: Ty, b: u64) -> bool {
    match op {
        Binary::Mul | Binary::Div | Binary::SignedDiv => b == 1,
        Binary::And => b == ty.mask(),
        Binary::Rem | Binary::SignedRem => false,
        _ => b == 0,
    }
}

pub fn compare(op: Compare, ty: Ty, a: u64, b: u64) -> bool {
    match op {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::Lt => a < b,
        Compare::Le => a <= b,
        Compare::SignedLt => ty.sign_extend(a) < ty.sign_extend(b),
        Compare::SignedLe => ty.sign_extend(a) <= ty.sign_extend(b),
    }
}
