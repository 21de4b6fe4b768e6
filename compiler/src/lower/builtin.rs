//! Built-in variables, from the few that the IR has.

use spirv::{BuiltIn, Decoration};

use super::types::Type;
use super::{Lowerer, Parts, one};
use crate::Result;
use crate::error::bail;
use crate::ir::{Access, Binary, Builder, Builtin, Ty, Value};
use crate::module::Inst;
use crate::program::Symbol;

impl Lowerer<'_> {
    pub(super) fn builtin_of(&self, Symbol { module, id }: Symbol) -> Result<Option<BuiltIn>> {
        let Some(number) = self
            .program
            .module(module)
            .decoration_value(id, Decoration::BuiltIn)?
        else {
            return Ok(None);
        };
        match BuiltIn::from_u32(number) {
            None => bail!(Unsupported, "built-in {number} is not supported"),
            known => Ok(known),
        }
    }

    /// A copy of a built-in, for code that does more with its address than load from it.
    pub(super) fn builtin_in_memory(&mut self, builtin: BuiltIn, variable: Inst) -> Result<Value> {
        let ty = self.declaration(variable)?.ty;
        let parts = self.builtin(builtin, &ty)?;
        let (address, access) = (self.private(ty.size, ty.align)?, Access::aligned(ty.align));
        let value = self.typed(ty, parts)?;
        self.store_value(&value, address, access)?;
        Ok(address)
    }

    pub(super) fn builtin(&mut self, builtin: BuiltIn, ty: &Type) -> Result<Parts> {
        let (width, b) = (self.kernel.sub_group_size.into(), &mut self.b);
        let each =
            |b: &mut Builder, get: fn(u8) -> Builtin| (0..3).map(|d| b.builtin(get(d))).collect();
        let parts: Parts = match builtin {
            BuiltIn::NumWorkgroups => each(b, Builtin::Groups),
            BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize => each(b, Builtin::GroupSize),
            BuiltIn::WorkgroupId => each(b, Builtin::GroupId),
            BuiltIn::LocalInvocationId => each(b, Builtin::LocalId),
            BuiltIn::GlobalOffset => each(b, Builtin::Offset),
            BuiltIn::GlobalSize => each(b, Builtin::GlobalSize),
            BuiltIn::GlobalInvocationId => {
                let ids = global_id(b);
                let add_offset = |(id, d)| {
                    let offset = b.builtin(Builtin::Offset(d));
                    b.binary(Binary::Add, id, offset)
                };
                ids.into_iter().zip(0..).map(add_offset).collect()
            }
            BuiltIn::GlobalLinearId => {
                let sizes = [0, 1, 2].map(|d| b.builtin(Builtin::GlobalSize(d)));
                let ids = global_id(b);
                one(linear(b, ids, sizes))
            }
            BuiltIn::LocalInvocationIndex => one(local_index(b)),
            BuiltIn::WorkDim => one(b.builtin(Builtin::Dimensions)),
            BuiltIn::SubgroupSize => one(b.builtin(Builtin::SubGroupSize)),
            BuiltIn::SubgroupMaxSize => one(b.constant(Ty::U32, width)),
            BuiltIn::NumSubgroups | BuiltIn::NumEnqueuedSubgroups => {
                one(b.builtin(Builtin::SubGroups))
            }
            BuiltIn::SubgroupId => one(b.builtin(Builtin::SubGroupId)),
            BuiltIn::SubgroupLocalInvocationId => one(b.builtin(Builtin::Lane)),
            BuiltIn::SubgroupEqMask
            | BuiltIn::SubgroupGeMask
            | BuiltIn::SubgroupGtMask
            | BuiltIn::SubgroupLeMask
            | BuiltIn::SubgroupLtMask => {
                let mask = lane_mask(b, builtin);
                mask_to_vector(b, mask)
            }
            _ => bail!(Unsupported, "the built-in {builtin:?} is not supported"),
        };
        let (scalar, _) = ty.components()?;
        Ok(parts
            .into_iter()
            .map(|part| b.resize(part, scalar))
            .collect())
    }
}

/// A work-item's global id, without the launch's offset.
fn global_id(b: &mut Builder) -> [Value; 3] {
    [0, 1, 2].map(|d| {
        let [first, local] = [Builtin::GroupStart(d), Builtin::LocalId(d)].map(|id| b.builtin(id));
        b.binary(Binary::Add, first, local)
    })
}

/// The number of work-items in a group.
pub fn group_items(b: &mut Builder) -> Value {
    let [x, y, z] = group_size(b);
    let plane = b.binary(Binary::Mul, x, y);
    b.binary(Binary::Mul, plane, z)
}

pub fn group_size(b: &mut Builder) -> [Value; 3] {
    [0, 1, 2].map(|d| b.builtin(Builtin::GroupSize(d)))
}

pub fn linear(b: &mut Builder, ids: [Value; 3], sizes: [Value; 3]) -> Value {
    [1, 0].into_iter().fold(ids[2], |outer, d| {
        let first = b.binary(Binary::Mul, outer, sizes[d]);
        b.binary(Binary::Add, first, ids[d])
    })
}

pub fn local_index(b: &mut Builder) -> Value {
    let (ids, sizes) = (
        [0, 1, 2].map(|d| b.builtin(Builtin::LocalId(d))),
        group_size(b),
    );
    linear(b, ids, sizes)
}

/// A bit for each lane of this sub-group.
pub fn all_lanes(b: &mut Builder) -> Value {
    let (size, ones) = (
        b.builtin(Builtin::SubGroupSize),
        b.constant(Ty::U64, u64::MAX),
    );
    let (size, bits) = (b.resize(size, Ty::U64), b.constant(Ty::U64, 64));
    let spare = b.binary(Binary::Sub, bits, size);
    b.binary(Binary::Shr, ones, spare)
}

/// One of the `Subgroup*Mask` built-ins, as a `U64`.
pub fn lane_mask(b: &mut Builder, which: BuiltIn) -> Value {
    let lane = b.builtin(Builtin::Lane);
    let lane = b.resize(lane, Ty::U64);
    let pattern = match which {
        BuiltIn::SubgroupEqMask => 1,
        BuiltIn::SubgroupGeMask | BuiltIn::SubgroupLtMask => u64::MAX,
        _ => u64::MAX << 1,
    };
    let pattern = b.constant(Ty::U64, pattern);
    let mask = b.binary(Binary::Shl, pattern, lane);
    if matches!(which, BuiltIn::SubgroupLtMask | BuiltIn::SubgroupLeMask) {
        return b.not(mask);
    }
    let all = all_lanes(b);
    b.binary(Binary::And, mask, all)
}

/// SPIR-V holds a mask in four words.
pub fn mask_to_vector(b: &mut Builder, mask: Value) -> Parts {
    let zero = b.constant(Ty::U32, 0);
    b.split(mask, Ty::U32)
        .into_iter()
        .chain([zero; 2])
        .collect()
}
