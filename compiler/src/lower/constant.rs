//! Constants. A specialisation constant has its default, which the caller may have rewritten.

use spirv::Op;

use super::types::{Kind, Type};
use super::{Lowerer, Operand, Parts, one};
use crate::error::bail;
use crate::ir::Wide;
use crate::module::Inst;
use crate::program::Symbol;
use crate::{Result, Sampler, ir};

impl Lowerer<'_> {
    /// The value of something that is defined outside functions.
    pub(super) fn constant(&mut self, symbol: Symbol) -> Result<Operand> {
        if let Some(operand) = self.function.constants.get(&symbol) {
            return Ok(operand.clone());
        }
        let inst = self.program.module(symbol.module).definition(symbol.id)?;
        let operand = self.nested(symbol.module, |this| this.read_constant(inst));
        let operand = operand.map_err(|error| error.within(inst))?;
        // A value that did not fold is computed in the current block, as is a built-in's private
        // copy. That block may not dominate the next use, so neither is remembered.
        let lasts = |op: ir::Op| op.is_invariant() && !matches!(op, ir::Op::Variable(_));
        let mut ops = operand.parts.iter().map(|&part| self.b.function[part].op);
        if ops.all(lasts) {
            self.function.constants.insert(symbol, operand.clone());
        }
        Ok(operand)
    }

    pub(super) fn zero(&mut self, ty: &Type) -> Result<Parts> {
        let scalars = self.layout(ty)?.into_iter();
        Ok(scalars.map(|(_, ty)| self.b.constant(ty, 0)).collect())
    }

    fn read_constant(&mut self, inst: Inst) -> Result<Operand> {
        let ty = self.ty(inst.word(0)?)?;
        let parts = match inst.op() {
            Some(Op::ConstantNull | Op::Undef) => self.zero(&ty)?,
            Some(Op::ConstantTrue | Op::SpecConstantTrue) => self.scalar_constant(&ty, 1)?,
            Some(Op::ConstantFalse | Op::SpecConstantFalse) => self.scalar_constant(&ty, 0)?,
            Some(Op::Constant | Op::SpecConstant) if let Kind::OddInt(bits) = ty.kind => {
                let words = bits.div_ceil(32) as usize;
                inst.word(1 + words)?;
                let value = literal_bits(&inst.rest(2)[..words], bits);
                let value = Wide::constant(&mut self.b, value);
                self.truncate(value, &ty)?
            }
            Some(Op::ConstantSampler) => {
                let [_, _, addressing, normalised, linear] = inst.words()?;
                let sampler = Sampler::new(normalised != 0, linear != 0, [addressing; 3]);
                self.scalar_constant(&ty, sampler.0.into())?
            }
            Some(Op::ConstantFunctionPointerINTEL) => {
                one(self.function_address(self.symbol(inst.word(2)?))?)
            }
            Some(Op::Constant | Op::SpecConstant) => {
                let high = if ty.size == 8 { inst.word(3)? } else { 0 };
                self.scalar_constant(&ty, u64::from(high) << 32 | u64::from(inst.word(2)?))?
            }
            Some(Op::ConstantComposite | Op::SpecConstantComposite) => {
                self.concatenate(&self.module().constituents(inst, 2))?
            }
            Some(Op::Variable | Op::UntypedVariableKHR) => one(self.module_variable(inst)?),
            Some(Op::SpecConstantOp) => {
                let operands = [&inst.words::<2>()?, inst.rest(3)].concat();
                let inner = inst.with(inst.word(2)?, &operands);
                let Some(op) = inner.op().filter(|&op| is_constant_operation(op)) else {
                    bail!(Malformed, "{inner} cannot be a constant");
                };
                return self.evaluate(op, inner);
            }
            _ => bail!(Unsupported, "this is not a supported value"),
        };
        self.typed(ty, parts)
    }

    fn scalar_constant(&mut self, ty: &Type, bits: u64) -> Result<Parts> {
        let (scalar, _) = ty.components()?;
        let bits = self.b.constant(scalar.as_integer(), bits);
        Ok(one(self.b.decode(bits, scalar)))
    }
}

/// An integer of `bits`, from words that begin with the lowest.
pub fn literal_bits(words: &[u32], bits: u32) -> u128 {
    let join = |high, &word| high << 32 | u128::from(word);
    words.iter().rfold(0, join) & u128::MAX >> (128 - bits)
}

/// The specification allows conversions, arithmetic, logic, composites and access chains. Their
/// opcodes are contiguous, but for the image instructions.
fn is_constant_operation(op: Op) -> bool {
    let is_among = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    is_among(Op::AccessChain, Op::Not) && !is_among(Op::SampledImage, Op::ImageQuerySamples)
}
