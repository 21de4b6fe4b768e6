//! Works out a module's integer constants and the sizes of its types, for one specialisation.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, Op, Word};

/// What could be worked out. Definitions precede their uses, so one pass does it.
#[derive(Default)]
pub struct Sizes {
    /// The components of each constant.
    values: HashMap<Word, Vec<u64>>,
    layouts: HashMap<Word, Layout>,
}

/// A type's size with its tail padding, as C gives it, and the alignment of its widest scalar.
#[derive(Clone, Copy)]
struct Layout {
    size: u64,
    alignment: u64,
}

/// The first literal or id after each decoration, by target and member.
pub struct Decorations<'a>(HashMap<(Word, Option<u32>, Decoration), &'a Operand>);

impl<'a> Decorations<'a> {
    pub fn of(module: &'a Module) -> Self {
        use Operand::{Decoration as Kind, IdRef, LiteralBit32};
        let entry = |annotation: &'a Instruction| match annotation.operands[..] {
            [IdRef(id), Kind(kind), ref value, ..] => Some(((id, None, kind), value)),
            [IdRef(id), LiteralBit32(member), Kind(kind), ref value, ..] => {
                Some(((id, Some(member), kind), value))
            }
            _ => None,
        };
        Self(module.annotations.iter().filter_map(entry).collect())
    }

    pub fn get(&self, id: Word, member: Option<u32>, kind: Decoration) -> Option<&'a Operand> {
        self.0.get(&(id, member, kind)).copied()
    }

    pub fn number(&self, id: Word, member: Option<u32>, kind: Decoration) -> Option<u32> {
        u32::try_from(literal(self.get(id, member, kind)?)?).ok()
    }
}

pub fn literal(operand: &Operand) -> Option<u64> {
    match *operand {
        Operand::LiteralBit32(value) => Some(value.into()),
        Operand::LiteralBit64(value) => Some(value),
        _ => None,
    }
}

impl Sizes {
    /// `constants` are the ids and values of the specialisation constants that are set.
    pub fn of(module: &Module, constants: &[(u32, u32)]) -> Self {
        let decorations = Decorations::of(module);
        let mut sizes = Self::default();
        for instruction in &module.types_global_values {
            let Some(id) = instruction.result_id else {
                // A pointer that is declared ahead of its definition.
                if let [Operand::IdRef(pointer), Operand::StorageClass(_)] =
                    instruction.operands[..]
                {
                    sizes.layouts.insert(pointer, Layout::scalar(8));
                }
                continue;
            };
            let spec_id = decorations.number(id, None, Decoration::SpecId);
            let set = constants.iter().find(|(id, _)| Some(*id) == spec_id);
            if let Some(value) = set
                .map(|&(_, value)| vec![value.into()])
                .or_else(|| sizes.evaluate(instruction))
            {
                sizes.values.insert(id, value);
            } else if let Some(layout) = sizes.lay_out(id, instruction, &decorations) {
                sizes.layouts.insert(id, layout);
            }
        }
        sizes
    }

    pub fn size(&self, type_id: Word) -> Option<u64> {
        Some(self.layouts.get(&type_id)?.size)
    }

    pub fn value(&self, constant: &Operand) -> Option<u64> {
        self.values.get(&constant.id_ref_any()?)?.first().copied()
    }

    fn evaluate(&self, instruction: &Instruction) -> Option<Vec<u64>> {
        let value = match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::Constant | Op::SpecConstant, [value]) => literal(value)?,
            (Op::ConstantComposite | Op::SpecConstantComposite, parts) => {
                return parts.iter().map(|part| self.value(part)).collect();
            }
            (Op::SpecConstantOp, [Operand::LiteralSpecConstantOpInteger(op), operands @ ..]) => {
                self.compute(*op, operands)?
            }
            _ => return None,
        };
        Some(vec![value])
    }

    fn compute(&self, op: Op, operands: &[Operand]) -> Option<u64> {
        if let (Op::CompositeExtract, [vector, index]) = (op, operands) {
            let vector = self.values.get(&vector.id_ref_any()?)?;
            return vector.get(literal(index)? as usize).copied();
        }
        let left = self.value(operands.first()?)?;
        let right = || self.value(operands.get(1)?);
        match op {
            Op::UConvert | Op::SConvert => Some(left),
            Op::IAdd => left.checked_add(right()?),
            Op::ISub => left.checked_sub(right()?),
            Op::IMul => left.checked_mul(right()?),
            Op::UDiv | Op::SDiv => left.checked_div(right()?),
            Op::ShiftLeftLogical => left.checked_shl(right()?.try_into().ok()?),
            Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
                left.checked_shr(right()?.try_into().ok()?)
            }
            _ => None,
        }
    }

    fn lay_out(
        &self,
        id: Word,
        instruction: &Instruction,
        decorations: &Decorations<'_>,
    ) -> Option<Layout> {
        let layout = |operand: &Operand| self.layouts.get(&operand.id_ref_any()?).copied();
        match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::TypeBool, _) => Some(Layout::scalar(4)),
            (Op::TypeInt | Op::TypeFloat, [bits, ..]) => {
                Some(Layout::scalar((literal(bits)? / 8).max(1)))
            }
            (Op::TypePointer, _) => Some(Layout::scalar(8)),
            (Op::TypeVector | Op::TypeMatrix, [part, count]) => {
                layout(part)?.repeated(literal(count)?)
            }
            (Op::TypeArray, [element, length]) => {
                let mut element = layout(element)?;
                if let Some(stride) = decorations.number(id, None, Decoration::ArrayStride) {
                    element.size = stride.into();
                }
                element.repeated(self.value(length)?)
            }
            (Op::TypeStruct, members) => {
                let (mut end, mut alignment) = (0u64, 1);
                for (index, member) in (0..).zip(members) {
                    let member = layout(member)?;
                    let offset = match decorations.number(id, Some(index), Decoration::Offset) {
                        Some(offset) => offset.into(),
                        None => end.checked_next_multiple_of(member.alignment)?,
                    };
                    end = end.max(offset.checked_add(member.size)?);
                    alignment = alignment.max(member.alignment);
                }
                let size = end.checked_next_multiple_of(alignment)?;
                Some(Layout { size, alignment })
            }
            _ => None,
        }
    }
}

impl Layout {
    fn scalar(size: u64) -> Self {
        Self {
            size,
            alignment: size,
        }
    }

    fn repeated(self, count: u64) -> Option<Self> {
        let size = self.size.checked_mul(count)?;
        Some(Self { size, ..self })
    }
}
