//! Atomics and fences. An order becomes fences around a relaxed operation.

use spirv::{MemorySemantics, Op};

use super::types::{Kind, Type};
use super::{Class, Lowerer, Parts, one};
use crate::Result;
use crate::error::ensure;
use crate::ir::{self, Access, Binary, Compare, Scope, Space, Ty, Value};
use crate::module::{Id, Inst};

const BOTH_WAYS: MemorySemantics =
    MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::SEQUENTIALLY_CONSISTENT);
const RELEASES: MemorySemantics = MemorySemantics::RELEASE.union(BOTH_WAYS);
const ACQUIRES: MemorySemantics = MemorySemantics::ACQUIRE.union(BOTH_WAYS);

/// The library function that an update applies to an integer or float, and to a half.
fn update(op: Op, half: bool) -> Option<(Class, &'static str)> {
    Some(match op {
        Op::AtomicIAdd | Op::AtomicISub | Op::AtomicIIncrement | Op::AtomicIDecrement => {
            (Class::Int, "add")
        }
        Op::AtomicSMin => (Class::Int, "s_min"),
        Op::AtomicUMin => (Class::Int, "u_min"),
        Op::AtomicSMax => (Class::Int, "s_max"),
        Op::AtomicUMax => (Class::Int, "u_max"),
        Op::AtomicAnd => (Class::Int, "and"),
        Op::AtomicOr => (Class::Int, "or"),
        Op::AtomicXor => (Class::Int, "xor"),
        Op::AtomicFAddEXT => (Class::Float, if half { "half_add" } else { "add" }),
        Op::AtomicFMinEXT => (Class::Float, if half { "half_min" } else { "fmin" }),
        Op::AtomicFMaxEXT => (Class::Float, if half { "half_max" } else { "fmax" }),
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn atomic(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        let (name, operands) = match op {
            Op::AtomicLoad => ("load", [].as_slice()),
            Op::AtomicExchange => ("exchange", [5].as_slice()),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                ("compare_exchange", [7, 6].as_slice())
            }
            Op::AtomicFlagTestAndSet => {
                let set = self.b.constant(Ty::U32, 1);
                let old = self.ordered("exchange", Ty::U32, inst.rest(2), &[set])?;
                return Ok(Some(one(self.b.compare_with(Compare::Ne, old, 0))));
            }
            _ if let Some((class, name)) = update(op, ty.is_half()) => {
                ensure!(
                    ty.class() == Some(class),
                    Malformed,
                    "its result has the wrong type"
                );
                return self
                    .atomic_update(op, name, ty.components()?.0, inst)
                    .map(|old| Some(one(old)));
            }
            _ => return Ok(None),
        };
        // These only move bits, so an integer serves for every type.
        let (scalar, _) = ty.components()?;
        let mut args = Vec::new();
        for &index in operands {
            let value = self.scalar(inst.word(index)?)?;
            args.push(self.b.encode(value));
        }
        let old = self.ordered(name, scalar.as_integer(), inst.rest(2), &args)?;
        Ok(Some(one(self.b.decode(old, scalar))))
    }

    fn atomic_update(&mut self, op: Op, name: &'static str, ty: Ty, inst: Inst) -> Result<Value> {
        let operand = match op {
            Op::AtomicIIncrement => self.b.constant(ty, 1),
            Op::AtomicIDecrement => self.b.constant(ty, u64::MAX),
            Op::AtomicISub => {
                let (zero, subtrahend) = (self.b.constant(ty, 0), self.scalar(inst.word(5)?)?);
                self.b.binary(Binary::Sub, zero, subtrahend)
            }
            _ => self.scalar(inst.word(5)?)?,
        };
        self.ordered(name, ty, inst.rest(2), &[operand])
    }

    pub(super) fn atomic_store(&mut self, op: Op, inst: Inst) -> Result<()> {
        let value = if op == Op::AtomicStore {
            self.scalar(inst.word(3)?)?
        } else {
            self.b.constant(Ty::U32, 0)
        };
        let bits = self.b.encode(value);
        self.ordered("store", self.b.ty(bits), inst.operands, &[bits])
            .map(drop)
    }

    /// `ids` begins with the pointer, the scope and the semantics.
    fn ordered(
        &mut self,
        name: &'static str,
        ty: Ty,
        ids: &[Id],
        values: &[Value],
    ) -> Result<Value> {
        ensure!(ids.len() >= 3, Malformed, "it has too few operands");
        let (address, scope, semantics) = (
            self.scalar(ids[0])?,
            self.scope(ids[1])?,
            self.semantics(ids[2])?,
        );
        self.b.require(
            self.b.ty(address) == Ty::Ptr && values.iter().all(|&value| self.b.ty(value) == ty),
        );
        let space = match self.operand(ids[0])?.ty.kind {
            Kind::Pointer(None, _) => self.known_space(address),
            Kind::Pointer(space, _) => space,
            _ => None,
        };
        self.fence_if(semantics.intersects(RELEASES), scope);
        let old = match space {
            Some(Space::Private) => self.unshared(name, ty, address, values),
            _ => (self.b).push(
                ir::Op::Atomic(name, scope),
                ty,
                &[&[address], values].concat(),
            ),
        };
        self.fence_if(semantics.intersects(ACQUIRES), scope);
        Ok(old)
    }

    /// The same operation on memory that no other work-item sees, where a GPU has no atomics.
    fn unshared(&mut self, name: &'static str, ty: Ty, address: Value, values: &[Value]) -> Value {
        let (b, access) = (&mut self.b, Access::aligned(ty.size()));
        let old = b.load(ty, address, access);
        let new = b.updated(name, old, values);
        if new != old {
            b.store(address, new, access);
        }
        old
    }

    pub(super) fn memory_barrier(&mut self, inst: Inst) -> Result<()> {
        let scope = self.scope(inst.word(0)?)?;
        // OpenCL 1.2's `mem_fence` names memory, and no order.
        let orders = !self.semantics(inst.word(1)?)?.is_empty();
        self.fence_if(orders, scope);
        Ok(())
    }

    pub(super) fn fence_if(&mut self, needed: bool, scope: Scope) {
        if needed {
            self.b.push(ir::Op::Fence(scope), Ty::Void, &[]);
        }
    }

    /// A memory scope. One that is not constant is taken to be the widest.
    pub(super) fn scope(&mut self, id: Id) -> Result<Scope> {
        Ok(
            match self
                .known(id)?
                .and_then(|number| spirv::Scope::from_u32(number as u32))
            {
                Some(
                    spirv::Scope::Invocation | spirv::Scope::Subgroup | spirv::Scope::Workgroup,
                ) => Scope::Group,
                Some(spirv::Scope::Device) => Scope::Device,
                _ => Scope::System,
            },
        )
    }

    /// Semantics that are not constant are taken to be the strongest.
    fn semantics(&mut self, id: Id) -> Result<MemorySemantics> {
        Ok(self.known(id)?.map_or(BOTH_WAYS, |bits| {
            MemorySemantics::from_bits_retain(bits as u32)
        }))
    }
}
