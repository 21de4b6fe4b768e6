//! Variables, loads, stores and addresses.

use spirv::{MemoryAccess, Op};

use super::global::Declaration;
use super::types::{Kind, Type, space};
use super::{Lowerer, Operand, Parts, one};
use crate::error::ensure;
use crate::ir::{self, Access, Binary, Compare, Space, Ty, Value};
use crate::module::{Id, Inst};
use crate::{Result, limits};

/// How far back through address arithmetic a pointer's origin is looked for.
const ORIGIN_STEPS: usize = 16;

impl Lowerer<'_> {
    pub(super) fn memory(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        Ok(Some(match op {
            Op::Variable | Op::UntypedVariableKHR => one(self.variable(inst)?),
            Op::Load => match self.builtin_of(self.symbol(inst.word(2)?))? {
                Some(builtin) => self.builtin(builtin, ty)?,
                None => {
                    let address = self.scalar(inst.word(2)?)?;
                    self.load_value(ty, address, access(inst.rest(3), ty.align)?.0)?
                }
            },
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain => {
                let base = self.operand(inst.word(2)?)?;
                let pointee = self.pointee(&base.ty)?;
                let steps = matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
                one(self.access_chain(base.parts[0], &pointee, steps, inst.rest(3))?)
            }
            Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR => {
                let (pointee, base) = (self.ty(inst.word(2)?)?, self.scalar(inst.word(3)?)?);
                let steps = matches!(
                    op,
                    Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR
                );
                one(self.access_chain(base, &pointee, steps, inst.rest(4))?)
            }
            Op::PtrCastToGeneric => {
                let Operand { ty, parts } = self.operand(inst.word(2)?)?;
                if let Kind::Pointer(Some(space), _) = ty.kind {
                    self.function.spaces.entry(parts[0]).or_insert(Some(space));
                }
                parts
            }
            Op::GenericCastToPtr => {
                // The cast is valid only in this branch, and its result is the same IR value as its
                // operand. So a later cast back to generic must not record a space for that value.
                let pointer = self.scalar(inst.word(2)?)?;
                self.function.spaces.entry(pointer).or_insert(None);
                one(pointer)
            }
            Op::PtrCastToCrossWorkgroupALTERA | Op::CrossWorkgroupCastToPtrALTERA => {
                self.operand(inst.word(2)?)?.parts
            }
            Op::GenericCastToPtrExplicit => {
                let (pointer, wanted) = (self.scalar(inst.word(2)?)?, space(inst.word(3)?)?);
                let inside = self.points_into(pointer, wanted.unwrap_or(Space::Global));
                let null = self.b.constant(Ty::Ptr, 0);
                one(self.b.select(inside, pointer, null))
            }
            Op::GenericPtrMemSemantics => {
                let pointer = self.scalar(inst.word(2)?)?;
                let local = self.points_into(pointer, Space::Local);
                let [a, b] = [
                    spirv::MemorySemantics::WORKGROUP_MEMORY,
                    spirv::MemorySemantics::CROSS_WORKGROUP_MEMORY,
                ]
                .map(|semantics| self.b.constant(Ty::U32, semantics.bits().into()));
                one(self.b.select(local, a, b))
            }
            Op::PtrEqual | Op::PtrNotEqual => {
                let (a, b) = (self.address(inst.word(2)?)?, self.address(inst.word(3)?)?);
                one(self.b.compare(
                    if op == Op::PtrEqual {
                        Compare::Eq
                    } else {
                        Compare::Ne
                    },
                    a,
                    b,
                ))
            }
            Op::PtrDiff => {
                let (a, b) = (self.address(inst.word(2)?)?, self.address(inst.word(3)?)?);
                let bytes = self.b.binary(Binary::Sub, a, b);
                let size = self.pointee_size(inst.word(2)?)?;
                let elements = self.b.binary_with(Binary::SignedDiv, bytes, size);
                one(self.b.resize(elements, ty.components()?.0))
            }
            Op::SizeOf => {
                let size = self.pointee_size(inst.word(2)?)?;
                one(self.b.constant(ty.components()?.0, size))
            }
            _ => return Ok(None),
        }))
    }

    /// A pointer operand, as an integer.
    fn address(&mut self, id: Id) -> Result<Value> {
        let pointer = self.scalar(id)?;
        Ok(self.b.bitcast(pointer, Ty::U64))
    }

    pub(super) fn pointee_size(&mut self, id: Id) -> Result<u64> {
        let pointer = self.operand(id)?.ty;
        Ok(self.pointee(&pointer)?.size)
    }

    /// Where a generic pointer points, if the cast that made it can be seen.
    pub(super) fn known_space(&self, pointer: Value) -> Option<Space> {
        let base = |&value: &Value| {
            let def = &self.b.function[value];
            (def.op == ir::Op::Offset).then(|| def.args[0])
        };
        let mut origins = std::iter::successors(Some(pointer), base).take(ORIGIN_STEPS);
        origins.find_map(|origin| *self.function.spaces.get(&origin)?)
    }

    fn points_into(&mut self, pointer: Value, space: Space) -> Value {
        self.b.require(self.b.ty(pointer) == Ty::Ptr);
        match self.known_space(pointer) {
            Some(known) => self.b.constant(Ty::Bool, (known == space).into()),
            None => self.b.push(ir::Op::PointsInto(space), Ty::Bool, &[pointer]),
        }
    }

    /// A new private variable.
    pub(super) fn private(&mut self, size: u64, align: u64) -> Result<Value> {
        let (size, limit) = (size.max(1).next_multiple_of(align), limits::OBJECT_BYTES);
        self.kernel.private_bytes += size;
        ensure!(
            self.kernel.private_bytes <= limit,
            TooLarge,
            "private variables take over {limit} bytes"
        );
        Ok(self.b.variable(size, align))
    }

    fn variable(&mut self, inst: Inst) -> Result<Value> {
        let Declaration {
            ty,
            align,
            initializer,
        } = self.declaration(inst)?;
        let (address, access) = (self.private(ty.size, align)?, Access::aligned(align));
        let Some(initializer) = initializer else {
            return Ok(address);
        };
        if self.module().definition(initializer)?.op() == Some(Op::ConstantNull) {
            let args = [
                address,
                self.b.constant(Ty::U8, 0),
                self.b.constant(Ty::U64, ty.size),
            ];
            self.b.push(ir::Op::Fill(access), Ty::Void, &args);
        } else {
            let parts = self.operand(initializer)?.parts;
            let value = self.typed(ty, parts)?;
            self.store_value(&value, address, access)?;
        }
        Ok(address)
    }

    /// The address that `indices` lead to. With `steps`, the first index counts whole pointees.
    fn access_chain(
        &mut self,
        mut address: Value,
        pointee: &Type,
        steps: bool,
        mut indices: &[Id],
    ) -> Result<Value> {
        if steps && let Some(&element) = indices.split_off_first() {
            let element = self.machine_integer(element, true)?;
            address = self.b.element(address, element, pointee.size);
        }
        let mut inner = None;
        for &index in indices {
            let ty: &Type = inner.as_deref().unwrap_or(pointee);
            inner = Some(
                if let Kind::Array(element, _) | Kind::Vector(element, _) = &ty.kind {
                    let index = self.machine_integer(index, true)?;
                    address = self.b.element(address, index, element.size);
                    element.clone()
                } else {
                    let member = ty.member(self.literal(index)?)?;
                    address = self.b.offset_by(address, member.offset);
                    member.ty
                },
            );
        }
        Ok(address)
    }

    pub(super) fn load_value(
        &mut self,
        ty: &Type,
        address: Value,
        access: Access,
    ) -> Result<Parts> {
        let scalars = self.layout(ty)?.into_iter();
        let load = |(offset, ty)| {
            let address = self.b.offset_by(address, offset);
            self.b.load(ty, address, access.at(offset))
        };
        Ok(scalars.map(load).collect())
    }

    pub(super) fn store_value(
        &mut self,
        value: &Operand,
        address: Value,
        access: Access,
    ) -> Result<()> {
        for ((offset, _), &part) in self.layout(&value.ty)?.into_iter().zip(&value.parts) {
            let address = self.b.offset_by(address, offset);
            self.b.store(address, part, access.at(offset));
        }
        Ok(())
    }

    pub(super) fn store(&mut self, inst: Inst) -> Result<()> {
        let (address, value) = (self.scalar(inst.word(0)?)?, self.operand(inst.word(1)?)?);
        self.store_value(&value, address, access(inst.rest(2), value.ty.align)?.0)
    }

    pub(super) fn copy_memory(&mut self, op: Op, inst: Inst) -> Result<()> {
        let (target, source) = (self.operand(inst.word(0)?)?, self.scalar(inst.word(1)?)?);
        let (size, natural, operands) = if op == Op::CopyMemory {
            let ty = self.pointee(&target.ty)?;
            (self.b.constant(Ty::U64, ty.size), ty.align, inst.rest(2))
        } else {
            (self.integer(inst.word(2)?, Ty::U64)?, 1, inst.rest(3))
        };
        let (first, rest) = access(operands, natural)?;
        let second = if rest.is_empty() {
            first
        } else {
            access(rest, natural)?.0
        };
        let target = self.scalar(inst.word(0)?)?;
        self.b
            .require(self.b.ty(target) == Ty::Ptr && self.b.ty(source) == Ty::Ptr);
        self.b.push(
            ir::Op::Copy(first.at(second.align.into())),
            Ty::Void,
            &[target, source, size],
        );
        Ok(())
    }
}

/// Reads one set of memory operands, and gives the words that follow it.
fn access(operands: &[u32], natural_align: u64) -> Result<(Access, &[u32])> {
    let Some((&mask, rest)) = operands.split_first() else {
        return Ok((Access::aligned(natural_align), operands));
    };
    let mask = MemoryAccess::from_bits_retain(mask);
    let without_operand =
        MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
    let count = mask.difference(without_operand).bits().count_ones() as usize;
    ensure!(
        count <= rest.len(),
        Malformed,
        "its memory operands are cut short"
    );
    let align = if mask.contains(MemoryAccess::ALIGNED) {
        rest[0].into()
    } else {
        natural_align
    };
    ensure!(
        align.is_power_of_two(),
        Malformed,
        "an alignment of {align} is no power of two"
    );
    let volatile = mask.contains(MemoryAccess::VOLATILE);
    Ok((
        Access {
            align: align.min(limits::ALIGNMENT) as u32,
            volatile,
            unchanging: false,
        },
        &rest[count..],
    ))
}
