//! Makes a kernel's arguments, built-ins and globals out of what a shader is given.

use std::collections::BTreeSet;

use super::Context;
use crate::ir::{Access, Binary, Builder, Builtin, Function, Op, Ty, Value};
use crate::passes::{Rewritten, return_past_the_end, rewrite};
use crate::vulkan::{Globals, Input, Profile};
use crate::{Grid, Result};

/// The work-item's linear id in its group.
pub const ITEM: &str = "native_item";
/// The group's id along an axis, in this part of the launch.
pub const GROUP_ID: &str = "native_group_id";

pub fn input(b: &mut Builder, input: Input) -> Value {
    b.push(Op::Input(input), Ty::U64, &[])
}

pub fn address(b: &mut Builder, of: Input) -> Value {
    let bits = input(b, of);
    b.bitcast(bits, Ty::Ptr)
}

/// The group's id along an axis, counted from the first group of this part of the launch.
pub fn group_in_part(b: &mut Builder, axis: u8) -> Value {
    let axis = b.constant(Ty::U32, axis.into());
    b.call(GROUP_ID, &[axis])
}

pub fn group_items(b: &mut Builder) -> Value {
    let [x, y, z] = [0, 1, 2].map(|axis| group_size(b, axis));
    let plane = b.binary(Binary::Mul, x, y);
    b.binary(Binary::Mul, plane, z)
}

fn group_size(b: &mut Builder, axis: u8) -> Value {
    b.push(Op::Builtin(Builtin::GroupSize(axis)), Ty::U32, &[])
}

/// Copies each argument to a variable. Most of those are then promoted, and the unused words go.
pub fn pass_arguments(function: &mut Function, context: &Context) -> Result<()> {
    rewrite(function, context.budget, |b, _, def| {
        let Op::Argument(index) = def.op else {
            return Ok(Rewritten::Kept);
        };
        let param = context.kernel.params[index as usize];
        let words = param.size.div_ceil(8).max(1);
        let variable = b.variable(8 * words, param.align.max(8));
        for word in 0..words {
            let (index, place) = (index as u16, b.offset_by(variable, 8 * word));
            let value = input(
                b,
                Input::Argument {
                    index,
                    word: word as u16,
                },
            );
            b.store(place, value, Access::aligned(8));
        }
        Ok(Rewritten::Into(variable))
    })
}

/// Leaves no built-in but the group's size, which is a specialisation constant, and no global.
pub fn derive(function: &mut Function, context: &Context, globals: &Globals) -> Result<()> {
    if !context.kernel.needs_whole_groups {
        return_past_the_end(function, &[0, 1, 2]);
        crate::passes::improve(function, &[], context.budget)?;
    }
    let ids = Ids {
        grid: context.kernel.params.len() as u16,
        width: context.kernel.sub_group_size.into(),
    };
    rewrite(function, context.budget, |b, _, def| {
        Ok(Rewritten::Into(match def.op {
            Op::Builtin(builtin) => {
                let value = ids.builtin(b, builtin);
                b.resize(value, def.ty)
            }
            Op::Global(index, offset) => {
                let (start, variable) = (
                    address(b, Input::Globals),
                    &globals.variables[index as usize],
                );
                b.offset_by(start, variable.offset.wrapping_add(offset))
            }
            _ => return Ok(Rewritten::Kept),
        }))
    })
}

/// The inputs that a shader uses: those that fit the push constants, and the rest.
pub fn distribute(function: &Function, profile: Profile) -> (Vec<Input>, Vec<Input>) {
    let used = function.ops().filter_map(|op| match op {
        Op::Input(input) => Some(input),
        _ => None,
    });
    // The grid and the addresses come last in that order, and every work-item needs those.
    let mut pushed = Vec::from_iter(BTreeSet::from_iter(used).into_iter().rev());
    let room = profile.push_constant_bytes as usize / 8;
    let kept = if pushed.len() > room {
        room - 1
    } else {
        pushed.len()
    };
    let spilled = pushed.split_off(kept);
    (pushed, spilled)
}

struct Ids {
    /// The index of the grid among the arguments.
    grid: u16,
    /// The size of the kernel's sub-groups.
    width: u64,
}

impl Ids {
    /// A field of the grid, by its offset.
    fn field(&self, b: &mut Builder, offset: usize, axis: u8, ty: Ty) -> Value {
        let offset = offset as u64 + u64::from(axis) * ty.size();
        let (index, word) = (self.grid, (offset / 8) as u16);
        let word = input(b, Input::Argument { index, word });
        let shifted = b.binary_with(Binary::Shr, word, offset % 8 * 8);
        b.resize(shifted, ty)
    }

    /// In 32 bits, where that is enough.
    fn builtin(&self, b: &mut Builder, builtin: Builtin) -> Value {
        let item = b.call_as(ITEM, Ty::U32, &[]);
        match builtin {
            Builtin::GroupSize(axis) => group_size(b, axis),
            Builtin::LocalId(axis) => {
                let outer = (0..axis).fold(item, |rest, inner| {
                    let size = group_size(b, inner);
                    b.binary(Binary::Div, rest, size)
                });
                let size = group_size(b, axis);
                b.binary(Binary::Rem, outer, size)
            }
            Builtin::GroupId(axis) => {
                let first = self.field(b, Grid::FIRST_GROUP, axis, Ty::U32);
                let id = group_in_part(b, axis);
                b.binary(Binary::Add, first, id)
            }
            Builtin::GroupStart(axis) => {
                let factors = [self.builtin(b, Builtin::GroupId(axis)), group_size(b, axis)];
                let [group, size] = factors.map(|factor| b.resize(factor, Ty::U64));
                b.binary(Binary::Mul, group, size)
            }
            Builtin::Offset(axis) => self.field(b, Grid::OFFSET, axis, Ty::U64),
            Builtin::GlobalSize(axis) => self.field(b, Grid::SIZE, axis, Ty::U64),
            Builtin::Groups(axis) => self.field(b, Grid::GROUPS, axis, Ty::U32),
            Builtin::Dimensions => self.field(b, Grid::DIMENSIONS, 0, Ty::U32),
            Builtin::Lane => b.binary_with(Binary::And, item, self.width - 1),
            Builtin::SubGroupId => b.binary_with(Binary::Div, item, self.width),
            Builtin::SubGroups => {
                let items = group_items(b);
                let rounded = b.binary_with(Binary::Add, items, self.width - 1);
                b.binary_with(Binary::Div, rounded, self.width)
            }
            Builtin::SubGroupSize => {
                let (items, first) = (
                    group_items(b),
                    b.binary_with(Binary::And, item, !(self.width - 1)),
                );
                let (left, full) = (
                    b.binary(Binary::Sub, items, first),
                    b.constant(Ty::U32, self.width),
                );
                b.call("u_min", &[left, full])
            }
        }
    }
}
