//! Constants. A specialisation constant has its default, which the caller may have rewritten.

use spirv::Op;

use super::types::Type;
use super::{Lowerer, Operand, Parts, one};
use crate::error::bail;
use crate::module::Inst;
use crate::program::Symbol;
use crate::{Result, ir};

impl Lowerer<'_> {
    /// The value of something that is defined outside functions.
    pub(super) fn constant(&mut self, symbol: Symbol) -> Result<Operand> {
        if let Some(operand) = self.kernel.constants.get(&symbol) {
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
            self.kernel.constants.insert(symbol, operand.clone());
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
            Some(Op::Constant | Op::SpecConstant) => {
                let high = if ty.size == 8 { inst.word(3)? } else { 0 };
                self.scalar_constant(&ty, u64::from(high) << 32 | u64::from(inst.word(2)?))?
            }
            Some(Op::ConstantComposite | Op::SpecConstantComposite) => {
                self.concatenate(inst.rest(2))?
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

/// The specification allows conversions, arithmetic, logic, composites and access chains. Their
/// opcodes are contiguous, but for the image instructions, which are refused anyway.
fn is_constant_operation(op: Op) -> bool {
    (Op::AccessChain as u32..=Op::Not as u32).contains(&(op as u32))
}
