//! Instructions that only move scalars about.

use std::ops::Range;

use spirv::Op;

use super::types::Type;
use super::{Lowerer, Operand, Parts, one};
use crate::error::ensure;
use crate::ir::{Builder, Compare, Ty, Value};
use crate::module::{Id, Inst};
use crate::{Result, limits};

/// In `OpVectorShuffle`, a component that may be anything.
const UNDEFINED: u32 = u32::MAX;

impl Lowerer<'_> {
    pub(super) fn composite(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        Ok(Some(match op {
            Op::Undef => self.zero(ty)?,
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR | Op::ArithmeticFenceEXT => {
                self.operand(inst.word(2)?)?.parts
            }
            Op::CompositeConstruct => self.concatenate(&self.module().constituents(inst, 2))?,
            Op::CompositeExtract => {
                let whole = self.operand(inst.word(2)?)?;
                whole.parts[span(&whole, inst.rest(3))?].into()
            }
            Op::CompositeInsert => {
                let (part, mut whole) =
                    (self.operand(inst.word(2)?)?, self.operand(inst.word(3)?)?);
                let span = span(&whole, inst.rest(4))?;
                ensure!(
                    span.len() == part.parts.len(),
                    Malformed,
                    "the object does not fit the member"
                );
                whole.parts[span].copy_from_slice(&part.parts);
                whole.parts
            }
            Op::VectorExtractDynamic => {
                let (vector, index) = (
                    self.vector(inst.word(2)?)?,
                    self.integer(inst.word(3)?, Ty::U32)?,
                );
                one(pick(&mut self.b, &vector, index))
            }
            Op::VectorInsertDynamic => {
                let (vector, new) = (self.vector(inst.word(2)?)?, self.scalar(inst.word(3)?)?);
                let index = self.integer(inst.word(4)?, Ty::U32)?;
                let replace = |(old, at)| {
                    let here = self.b.compare_with(Compare::Eq, index, at);
                    self.b.select(here, new, old)
                };
                vector.into_iter().zip(0..).map(replace).collect()
            }
            Op::VectorShuffle => {
                let mut both = self.vector(inst.word(2)?)?;
                both.extend(self.vector(inst.word(3)?)?);
                let indices = inst.rest(4).iter().map(|&index| {
                    if index == UNDEFINED {
                        0
                    } else {
                        index as usize
                    }
                });
                ensure!(
                    indices.clone().all(|index| index < both.len()),
                    Malformed,
                    "a component is out of range"
                );
                indices.map(|index| both[index]).collect()
            }
            Op::Select => {
                let conditions = self.vector(inst.word(2)?)?;
                let (x, y) = (
                    self.operand(inst.word(3)?)?.parts,
                    self.operand(inst.word(4)?)?.parts,
                );
                self.b.require(
                    x.len() == y.len() && (conditions.len() == x.len() || conditions.len() == 1),
                );
                let pairs = x.into_iter().zip(y).zip(conditions.iter().cycle());
                pairs
                    .map(|((x, y), &condition)| self.b.select(condition, x, y))
                    .collect()
            }
            _ => return Ok(None),
        }))
    }

    /// The scalars of a scalar or a vector, with halves left as bits.
    pub(super) fn vector(&mut self, id: Id) -> Result<Parts> {
        let operand = self.operand(id)?;
        operand.ty.components().map(|_| operand.parts)
    }

    pub(super) fn concatenate(&mut self, ids: &[Id]) -> Result<Parts> {
        let (mut parts, limit) = (Parts::new(), limits::VALUE_SCALARS);
        for &id in ids {
            parts.extend(self.operand(id)?.parts);
            ensure!(
                parts.len() <= limit,
                TooLarge,
                "a value has over {limit} parts"
            );
        }
        Ok(parts)
    }
}

/// The scalars of the member that a path of indices leads to.
fn span(whole: &Operand, path: &[u32]) -> Result<Range<usize>> {
    let (mut ty, mut first) = (whole.ty.clone(), 0);
    for &index in path {
        let member = ty.member(index.into())?;
        (ty, first) = (member.ty, first + member.first_scalar as usize);
    }
    Ok(first..first + ty.scalars as usize)
}

/// The component that an index names, or else the first.
pub fn pick(b: &mut Builder, vector: &[Value], index: Value) -> Value {
    vector[1..]
        .iter()
        .zip(1..)
        .fold(vector[0], |otherwise, (&component, at)| {
            let here = b.compare_with(Compare::Eq, index, at);
            b.select(here, component, otherwise)
        })
}
