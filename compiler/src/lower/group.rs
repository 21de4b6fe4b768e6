//! Barriers, and collectives that may span a work-group.
//!
//! The IR has collectives for sub-groups alone. A work-group's are built from those, with each
//! sub-group's result passed through local memory.

use spirv::{GroupOperation, Op};

use super::Class::{self, Bool, Float, Int};
use super::builtin::{group_items, group_size, linear, local_index};
use super::types::{Kind, Type};
use super::{Lowerer, Parts, one};
use crate::error::{bail, ensure};
use crate::ir::{self, Access, Binary, Builtin, Collective, Compare, Scope, Ty, Value};
use crate::module::{Id, Inst};
use crate::{Result, Target};

/// The library function that an instruction combines with, and whether it is convergent.
fn combiner(op: Op) -> Option<(Class, &'static str, bool)> {
    let (class, name) = match op {
        Op::GroupIAdd | Op::GroupNonUniformIAdd => (Int, "add"),
        Op::GroupFAdd | Op::GroupNonUniformFAdd => (Float, "add"),
        Op::GroupIMulKHR | Op::GroupNonUniformIMul => (Int, "mul"),
        Op::GroupFMulKHR | Op::GroupNonUniformFMul => (Float, "mul"),
        Op::GroupSMin | Op::GroupNonUniformSMin => (Int, "s_min"),
        Op::GroupUMin | Op::GroupNonUniformUMin => (Int, "u_min"),
        Op::GroupFMin | Op::GroupNonUniformFMin => (Float, "fmin"),
        Op::GroupSMax | Op::GroupNonUniformSMax => (Int, "s_max"),
        Op::GroupUMax | Op::GroupNonUniformUMax => (Int, "u_max"),
        Op::GroupFMax | Op::GroupNonUniformFMax => (Float, "fmax"),
        Op::GroupBitwiseAndKHR | Op::GroupNonUniformBitwiseAnd => (Int, "and"),
        Op::GroupBitwiseOrKHR | Op::GroupNonUniformBitwiseOr => (Int, "or"),
        Op::GroupBitwiseXorKHR | Op::GroupNonUniformBitwiseXor => (Int, "xor"),
        Op::GroupLogicalAndKHR | Op::GroupNonUniformLogicalAnd => (Bool, "and"),
        Op::GroupLogicalOrKHR | Op::GroupNonUniformLogicalOr => (Bool, "or"),
        Op::GroupLogicalXorKHR | Op::GroupNonUniformLogicalXor => (Bool, "xor"),
        _ => return None,
    };
    let non_uniform = Op::GroupNonUniformIAdd as u32..=Op::GroupNonUniformLogicalXor as u32;
    Some((class, name, !non_uniform.contains(&(op as u32))))
}

/// The work-items that take part in a collective.
#[derive(Clone, Copy, PartialEq)]
enum Party {
    WorkGroup,
    SubGroup { convergent: bool },
}

impl Lowerer<'_> {
    fn party(&mut self, scope: Id, convergent: bool) -> Result<Party> {
        match spirv::Scope::from_u32(self.literal(scope)? as u32) {
            Some(spirv::Scope::Workgroup) if convergent => Ok(Party::WorkGroup),
            Some(spirv::Scope::Subgroup) => Ok(Party::SubGroup { convergent }),
            _ => bail!(Unsupported, "its execution scope is not supported"),
        }
    }

    pub(super) fn require_sub_group(&mut self, scope: Id) -> Result<()> {
        self.party(scope, false).map(drop)
    }

    pub(super) fn collective(
        &mut self,
        kind: Collective,
        convergent: bool,
        ty: Ty,
        args: &[Value],
    ) -> Value {
        self.b
            .push(ir::Op::Collective { kind, convergent }, ty, args)
    }

    fn wait_for_group(&mut self) {
        self.b.push(ir::Op::Barrier, Ty::Void, &[]);
    }

    /// One work-item of each group waits for the other groups, and the rest wait for it.
    fn wait_for_root_group(&mut self) {
        self.kernel.has_root_barrier = true;
        self.wait_for_group();
        let index = local_index(&mut self.b);
        let leads = self.b.compare_with(Compare::Eq, index, 0);
        self.b
            .push(ir::Op::Effect("root_barrier"), Ty::Void, &[leads]);
        self.wait_for_group();
    }

    pub(super) fn barrier(&mut self, op: Op, inst: Inst) -> Result<()> {
        // A barrier orders memory among those who wait, so only a wider scope needs a fence.
        let scope = if op == Op::ControlBarrier {
            self.scope(inst.word(1)?)?
        } else {
            Scope::Group
        };
        self.fence_if(scope != Scope::Group, scope);
        if self.literal(inst.word(0)?)? == spirv::Scope::Device as u64 {
            ensure!(
                !matches!(self.target, Target::Vulkan(_)),
                Unsupported,
                "Vulkan cannot promise a barrier across groups"
            );
            self.wait_for_root_group();
        } else if self.party(inst.word(0)?, true)? == Party::WorkGroup {
            self.wait_for_group();
        } else {
            self.collective(Collective::Barrier, true, Ty::Void, &[]);
        }
        self.fence_if(scope != Scope::Group, scope);
        Ok(())
    }

    pub(super) fn group(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        Ok(Some(match op {
            _ if let Some((class, name, convergent)) = combiner(op) => {
                let [_, _, scope, operation, value] = inst.words()?;
                let party = self.party(scope, convergent)?;
                let operation = match GroupOperation::from_u32(operation) {
                    Some(GroupOperation::Reduce) => Collective::Reduce(name),
                    Some(GroupOperation::InclusiveScan) => Collective::InclusiveScan(name),
                    Some(GroupOperation::ExclusiveScan) => Collective::ExclusiveScan(name),
                    Some(GroupOperation::ClusteredReduce) if !convergent => {
                        Collective::ReduceClusters(name)
                    }
                    _ => bail!(Unsupported, "group operation {operation} is not supported"),
                };
                let cluster = match operation {
                    Collective::ReduceClusters(_) => Some(self.cluster_size(inst.word(5)?)?),
                    _ => None,
                };
                let parts = self.components(value, Some(class))?.into_iter();
                let parts = parts.map(|x| self.combine(party, operation, name, x, cluster));
                let parts = parts.collect::<Result<_>>()?;
                self.narrow(ty, parts)
            }
            Op::GroupAll | Op::GroupAny => {
                let (party, x) = (
                    self.party(inst.word(2)?, true)?,
                    self.scalar(inst.word(3)?)?,
                );
                let name = if op == Op::GroupAll { "and" } else { "or" };
                self.b.require(self.b.ty(x) == Ty::Bool);
                one(self.combine(party, Collective::Reduce(name), name, x, None)?)
            }
            Op::GroupBroadcast => self.broadcast(inst)?,
            Op::GroupAsyncCopy => {
                self.group_copy(inst)?;
                self.zero(ty)?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn cluster_size(&mut self, id: Id) -> Result<Value> {
        let size = self.literal(id)?;
        ensure!(
            size.is_power_of_two(),
            Malformed,
            "a cluster of {size} is no power of two"
        );
        Ok(self
            .b
            .constant(Ty::U32, size.min(self.kernel.sub_group_size.into())))
    }

    fn identity(&mut self, name: &str, ty: Ty, visible: bool) -> Value {
        match name {
            // Only -0 leaves every sum as it is, but an exclusive scan must begin with +0.
            "add" if ty.is_float() => self.b.float(ty, if visible { 0.0 } else { -0.0 }),
            "mul" if ty.is_float() => self.b.float(ty, 1.0),
            "fmin" => self.b.float(ty, f64::INFINITY),
            "fmax" => self.b.float(ty, f64::NEG_INFINITY),
            "mul" => self.b.constant(ty, 1),
            "and" | "u_min" => self.b.constant(ty, u64::MAX),
            "s_min" => self.b.constant(ty, ty.sign_bit() - 1),
            "s_max" => self.b.constant(ty, ty.sign_bit()),
            _ => self.b.constant(ty, 0),
        }
    }

    fn combine(
        &mut self,
        party: Party,
        kind: Collective,
        name: &'static str,
        x: Value,
        cluster: Option<Value>,
    ) -> Result<Value> {
        if self.b.ty(x) == Ty::Bool {
            let wide = self.b.resize(x, Ty::U32);
            let combined = self.combine(party, kind, name, wide, cluster)?;
            return Ok(self.b.decode(combined, Ty::Bool));
        }
        let ty = self.b.ty(x);
        let identity = self.identity(name, ty, matches!(kind, Collective::ExclusiveScan(_)));
        let args: Vec<_> = [x, identity].into_iter().chain(cluster).collect();
        let mine = self.collective(
            kind,
            party != Party::SubGroup { convergent: false },
            ty,
            &args,
        );
        if party != Party::WorkGroup {
            return Ok(mine);
        }
        if kind == Collective::Reduce(name) {
            let all = self.b.builtin(Builtin::SubGroups);
            return self.exchange(mine, |b, slots| {
                b.push(ir::Op::Total(name), ty, &[slots, all, identity])
            });
        }
        let total = self.collective(Collective::Reduce(name), true, ty, &args);
        let earlier = self.b.builtin(Builtin::SubGroupId);
        let before = self.exchange(total, |b, slots| {
            b.push(ir::Op::Total(name), ty, &[slots, earlier, identity])
        })?;
        Ok(self.b.call(name, &[before, mine]))
    }

    /// Publishes a value for each sub-group, and lets `read` see the array of them.
    fn exchange(
        &mut self,
        mine: Value,
        read: impl FnOnce(&mut ir::Builder, Value) -> Value,
    ) -> Result<Value> {
        let sub_groups = self.target.max_group_size() / self.kernel.sub_group_size;
        let offset = match self.kernel.exchange {
            Some(offset) => offset,
            None => self.reserve_local(8 * u64::from(sub_groups), 8)?,
        };
        self.kernel.exchange = Some(offset);
        let slots = self.b.push(ir::Op::StaticLocal(offset), Ty::Ptr, &[]);
        let (size, index) = (self.b.ty(mine).size(), self.b.builtin(Builtin::SubGroupId));
        let slot = self.b.element(slots, index, size);
        self.b.store(slot, mine, Access::aligned(size));
        self.wait_for_group();
        let result = read(&mut self.b, slots);
        self.wait_for_group();
        Ok(result)
    }

    fn broadcast(&mut self, inst: Inst) -> Result<Parts> {
        let [_, _, scope, value, source] = inst.words()?;
        let (party, parts) = (self.party(scope, true)?, self.vector(value)?);
        let source = self.components(source, Some(Int))?;
        let zero = self.b.constant(Ty::U64, 0);
        let ids = [0, 1, 2].map(|d| source.get(d).map_or(zero, |&id| self.b.resize(id, Ty::U64)));
        let sizes = group_size(&mut self.b);
        let index = if source.len() == 1 {
            ids[0]
        } else {
            linear(&mut self.b, ids, sizes)
        };
        let index = self.b.resize(index, Ty::U32);

        let width = u64::from(self.kernel.sub_group_size);
        let sub_group = self.b.binary_with(Binary::Div, index, width);
        let mut parts = self.shuffle(&parts, index, true);
        for part in parts.iter_mut().filter(|_| party == Party::WorkGroup) {
            let ty = self.b.ty(*part);
            *part = self.exchange(*part, |b, slots| {
                let slot = b.element(slots, sub_group, ty.size());
                b.load(ty, slot, Access::aligned(ty.size()))
            })?;
        }
        Ok(parts)
    }

    /// Each work-item copies its share at once, so waiting for the event is a barrier.
    fn group_copy(&mut self, inst: Inst) -> Result<()> {
        let [_, _, scope, target, source, count, stride] = inst.words()?;
        let (first, step) = if self.party(scope, true)? == Party::WorkGroup {
            (local_index(&mut self.b), group_items(&mut self.b))
        } else {
            (
                self.b.builtin(Builtin::Lane),
                self.b.builtin(Builtin::SubGroupSize),
            )
        };
        let size = self.pointee_size(target)?;
        let size = self.b.constant(Ty::U64, size);
        let stride = self.integer(stride, Ty::U64)?;
        let stride = self.b.binary(Binary::Mul, stride, size);
        let gathers = matches!(
            self.operand(target)?.ty.kind,
            Kind::Pointer(Some(ir::Space::Local), _)
        );
        let (to_stride, from_stride) = if gathers {
            (size, stride)
        } else {
            (stride, size)
        };
        let (to, from, count) = (
            self.scalar(target)?,
            self.scalar(source)?,
            self.integer(count, Ty::U64)?,
        );
        self.b.require(self.b.ty(from) == Ty::Ptr);
        self.b.push(
            ir::Op::Effect("copy_strided"),
            Ty::Void,
            &[to, to_stride, from, from_stride, size, first, count, step],
        );
        Ok(())
    }
}
