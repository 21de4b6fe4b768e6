//! Arithmetic, bit and relational instructions.

use spirv::Op;

use super::Class::{self, Bool, Float, Int};
use super::types::Type;
use super::{Lowerer, Parts, one};
use crate::Result;
use crate::error::ensure;
use crate::ir::{Binary, Builder, Compare, Value};
use crate::module::{Id, Inst};

pub fn binary(op: Op) -> Option<(Class, Binary)> {
    Some(match op {
        Op::IAdd => (Int, Binary::Add),
        Op::ISub => (Int, Binary::Sub),
        Op::IMul => (Int, Binary::Mul),
        Op::UDiv => (Int, Binary::Div),
        Op::UMod => (Int, Binary::Rem),
        Op::SDiv => (Int, Binary::SignedDiv),
        Op::SRem => (Int, Binary::SignedRem),
        Op::FAdd => (Float, Binary::Add),
        Op::FSub => (Float, Binary::Sub),
        Op::FMul | Op::VectorTimesScalar => (Float, Binary::Mul),
        Op::FDiv => (Float, Binary::Div),
        Op::BitwiseAnd => (Int, Binary::And),
        Op::BitwiseOr => (Int, Binary::Or),
        Op::BitwiseXor => (Int, Binary::Xor),
        Op::LogicalAnd => (Bool, Binary::And),
        Op::LogicalOr => (Bool, Binary::Or),
        _ => return None,
    })
}

pub fn shift(op: Op) -> Option<Binary> {
    match op {
        Op::ShiftLeftLogical => Some(Binary::Shl),
        Op::ShiftRightLogical => Some(Binary::Shr),
        Op::ShiftRightArithmetic => Some(Binary::SignedShr),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operands {
    InOrder,
    Swapped,
}

/// The comparison that an instruction makes, and whether its result is negated.
pub fn relation(op: Op) -> Option<(Class, Compare, Operands, bool)> {
    use Compare::*;
    use Operands::*;
    Some(match op {
        Op::LogicalEqual => (Bool, Eq, InOrder, false),
        Op::LogicalNotEqual => (Bool, Ne, InOrder, false),
        Op::IEqual => (Int, Eq, InOrder, false),
        Op::INotEqual => (Int, Ne, InOrder, false),
        Op::ULessThan => (Int, Lt, InOrder, false),
        Op::ULessThanEqual => (Int, Le, InOrder, false),
        Op::UGreaterThan => (Int, Lt, Swapped, false),
        Op::UGreaterThanEqual => (Int, Le, Swapped, false),
        Op::SLessThan => (Int, SignedLt, InOrder, false),
        Op::SLessThanEqual => (Int, SignedLe, InOrder, false),
        Op::SGreaterThan => (Int, SignedLt, Swapped, false),
        Op::SGreaterThanEqual => (Int, SignedLe, Swapped, false),
        Op::FOrdEqual => (Float, Eq, InOrder, false),
        Op::FUnordNotEqual => (Float, Ne, InOrder, false),
        Op::FOrdLessThan => (Float, Lt, InOrder, false),
        Op::FOrdLessThanEqual => (Float, Le, InOrder, false),
        Op::FOrdGreaterThan => (Float, Lt, Swapped, false),
        Op::FOrdGreaterThanEqual => (Float, Le, Swapped, false),
        Op::FUnordGreaterThanEqual => (Float, Lt, InOrder, true),
        Op::FUnordGreaterThan => (Float, Le, InOrder, true),
        Op::FUnordLessThanEqual => (Float, Lt, Swapped, true),
        Op::FUnordLessThan => (Float, Le, Swapped, true),
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn arithmetic(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        let ids = inst.rest(2);
        if op == Op::FDiv
            && let Some(parts) = self.fast_division(ty, inst)?
        {
            return Ok(Some(parts));
        }
        if op == Op::FDiv && self.program.own_maths {
            return self.library::<2>(ty, ids, Float, "divide").map(Some);
        }
        if let Some((class, op)) = binary(op) {
            return self
                .map(ty, ids, class, |b, [x, y]| b.binary(op, x, y))
                .map(Some);
        }
        match op {
            _ if let Some(op) = shift(op) => self.map(ty, ids, Int, |b, [x, count]| {
                let count = b.resize(count, b.ty(x));
                b.binary(op, x, count)
            }),
            Op::SNegate => self.map(ty, ids, Int, |b, [x]| {
                let zero = b.constant(b.ty(x), 0);
                b.binary(Binary::Sub, zero, x)
            }),
            Op::Not => self.map(ty, ids, Int, |b, [x]| b.not(x)),
            Op::LogicalNot => self.map(ty, ids, Bool, |b, [x]| b.not(x)),
            Op::SMod => self.map(ty, ids, Int, |b, [x, y]| signed_modulo(b, x, y)),
            Op::FNegate => self.library::<1>(ty, ids, Float, "negate"),
            Op::FRem => self.library::<2>(ty, ids, Float, "fmod"),
            Op::FMod => self.library::<2>(ty, ids, Float, "floored_mod"),
            Op::FmaKHR => self.fma(ty, ids),
            Op::BitReverse => self.library::<1>(ty, ids, Int, "reverse"),
            Op::BitCount => {
                let (to, _) = ty.components()?;
                self.map(ty, ids, Int, |b, [x]| {
                    let count = b.call("popcount", &[x]);
                    b.resize(count, to)
                })
            }
            Op::BitFieldInsert => self.map(ty, ids, Int, |b, [x, field, offset, count]| {
                let [offset, count] = [offset, count].map(|operand| b.resize(operand, b.ty(x)));
                b.call("insert_field", &[x, field, offset, count])
            }),
            Op::BitFieldSExtract | Op::BitFieldUExtract => {
                self.map(ty, ids, Int, |b, [x, offset, count]| {
                    let [offset, count] = [offset, count].map(|operand| b.resize(operand, b.ty(x)));
                    b.call(
                        if op == Op::BitFieldSExtract {
                            "s_field"
                        } else {
                            "u_field"
                        },
                        &[x, offset, count],
                    )
                })
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.with_high_part(op, ty, ids)
            }
            Op::Dot => {
                let x = self.components(inst.word(2)?, Some(Float))?;
                let y = self.components(inst.word(3)?, Some(Float))?;
                ensure!(
                    x.len() == y.len(),
                    Malformed,
                    "its vectors differ in length"
                );
                let sum = dot(&mut self.b, &x, &y);
                Ok(self.narrow(ty, one(sum)))
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// A library function of `N` operands that have the result's type.
    pub(super) fn library<const N: usize>(
        &mut self,
        ty: &Type,
        ids: &[Id],
        class: Class,
        name: &'static str,
    ) -> Result<Parts> {
        self.map(ty, ids, class, |b, args: [Value; N]| b.call(name, &args))
    }

    pub(super) fn fma(&mut self, ty: &Type, ids: &[Id]) -> Result<Parts> {
        // Rounding to a float on the way would round a half twice.
        let name = if ty.is_half() { "half_fma" } else { "fma" };
        self.library::<3>(ty, ids, Float, name)
    }

    fn with_high_part(&mut self, op: Op, ty: &Type, ids: &[Id]) -> Result<Parts> {
        let member = ty.member(0)?.ty;
        let low = match op {
            Op::IAddCarry => Binary::Add,
            Op::ISubBorrow => Binary::Sub,
            _ => Binary::Mul,
        };
        let mut parts = self.map(&member, ids, Int, |b, [x, y]| b.binary(low, x, y))?;
        parts.extend(self.map(&member, ids, Int, |b, [x, y]| {
            let limit = match op {
                Op::UMulExtended => return b.call("u_mul_hi", &[x, y]),
                Op::SMulExtended => return b.call("s_mul_hi", &[x, y]),
                Op::IAddCarry => b.not(x),
                _ => x,
            };
            let wrapped = b.compare(Compare::Lt, limit, y);
            b.resize(wrapped, b.ty(x))
        })?);
        Ok(parts)
    }

    pub(super) fn comparison(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        let ids = inst.rest(2);
        let negate_if =
            |b: &mut Builder, opposite, holds| if opposite { b.not(holds) } else { holds };
        match op {
            _ if let Some((class, compare, order, opposite)) = relation(op) => {
                self.map(ty, ids, class, |b, [x, y]| {
                    let (x, y) = if order == Operands::Swapped {
                        (y, x)
                    } else {
                        (x, y)
                    };
                    let holds = b.compare(compare, x, y);
                    negate_if(b, opposite, holds)
                })
            }
            Op::FOrdNotEqual | Op::LessOrGreater | Op::FUnordEqual => {
                self.map(ty, ids, Float, |b, [x, y]| {
                    let (less, greater) =
                        (b.compare(Compare::Lt, x, y), b.compare(Compare::Lt, y, x));
                    let differs = b.binary(Binary::Or, less, greater);
                    negate_if(b, op == Op::FUnordEqual, differs)
                })
            }
            Op::Ordered | Op::Unordered => self.map(ty, ids, Float, |b, pair: [Value; 2]| {
                let [x, y] = pair.map(|operand| b.compare(Compare::Ne, operand, operand));
                let either = b.binary(Binary::Or, x, y);
                negate_if(b, op == Op::Ordered, either)
            }),
            Op::IsNan => self.map(ty, ids, Float, |b, [x]| b.compare(Compare::Ne, x, x)),
            Op::IsInf => self.map(ty, ids, Float, |b, [x]| {
                magnitude(b, Compare::Eq, x, f64::INFINITY)
            }),
            Op::IsFinite => self.map(ty, ids, Float, |b, [x]| {
                magnitude(b, Compare::Lt, x, f64::INFINITY)
            }),
            Op::IsNormal => {
                let least = match self.operand(inst.word(2)?)?.ty.element().size {
                    2 => 1.0 / 16384.0,
                    4 => f32::MIN_POSITIVE.into(),
                    _ => f64::MIN_POSITIVE,
                };
                self.map(ty, ids, Float, |b, [x]| {
                    let [finite, small] =
                        [f64::INFINITY, least].map(|bound| magnitude(b, Compare::Lt, x, bound));
                    b.binary(Binary::Xor, finite, small)
                })
            }
            Op::SignBitSet => self.map(ty, ids, Float, |b, [x]| sign_bit(b, x)),
            Op::Any | Op::All => {
                let parts = self.components(inst.word(2)?, Some(Bool))?;
                let op = if op == Op::Any {
                    Binary::Or
                } else {
                    Binary::And
                };
                Ok(parts
                    .into_iter()
                    .reduce(|x, y| self.b.binary(op, x, y))
                    .into_iter()
                    .collect())
            }
            _ => return Ok(None),
        }
        .map(Some)
    }
}

fn magnitude(b: &mut Builder, compare: Compare, x: Value, bound: f64) -> Value {
    let (magnitude, bound) = (b.call("fabs", &[x]), b.float(b.ty(x), bound));
    b.compare(compare, magnitude, bound)
}

pub fn sign_bit(b: &mut Builder, x: Value) -> Value {
    let bits = b.encode(x);
    b.compare_with(Compare::SignedLt, bits, 0)
}

/// The dot product of two vectors that are not empty.
pub fn dot(b: &mut Builder, x: &[Value], y: &[Value]) -> Value {
    let products: Parts = x
        .iter()
        .zip(y)
        .map(|(&x, &y)| b.binary(Binary::Mul, x, y))
        .collect();
    products[1..].iter().fold(products[0], |sum, &product| {
        b.binary(Binary::Add, sum, product)
    })
}

/// The remainder that has the divisor's sign.
fn signed_modulo(b: &mut Builder, x: Value, y: Value) -> Value {
    let remainder = b.binary(Binary::SignedRem, x, y);
    let signs = b.binary(Binary::Xor, remainder, y);
    let (differ, inexact) = (
        sign_bit(b, signs),
        b.compare_with(Compare::Ne, remainder, 0),
    );
    let (wrong, moved) = (
        b.binary(Binary::And, differ, inexact),
        b.binary(Binary::Add, remainder, y),
    );
    b.select(wrong, moved, remainder)
}
