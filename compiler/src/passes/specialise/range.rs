//! The built-ins, for a range whose groups, offset or size are known.

use super::Knowledge;
use crate::facts::{GROUP_SIZE, GROUPS, OFFSET, PADDING, SIZE};
use crate::ir::{Binary, Builder, Builtin, Function, Op, Ty, Value};
use crate::limits::Budget;
use crate::passes::{Rewritten, return_past_the_end, rewrite};
use crate::{Kernel, Result, Target};

/// Along an axis that is shorter than this, an id is an `int` even in the padding.
const SHORT_AXIS: u64 = 1 << 30;

pub struct Range<'a, 'b> {
    knowledge: &'a mut Knowledge<'b>,
    group_size: Option<[u64; 3]>,
    sub_group_size: u64,
}

/// If the size of the groups is known, makes it the only one that the kernel has.
pub fn fix_groups(
    kernel: &mut Kernel,
    function: &mut Function,
    knowledge: &mut Knowledge,
    target: Target,
    budget: &Budget,
) -> Result<()> {
    let is_known = |axis| knowledge.known.get(GROUP_SIZE + axis, u64::MAX).is_some();
    let group_size = (0..3).all(is_known).then(|| {
        [0, 1, 2].map(|axis| {
            knowledge
                .take(GROUP_SIZE + axis, u64::MAX, |_| true)
                .unwrap_or(1)
        })
    });
    if let Some(size) = group_size {
        kernel.required_group_size = Some(size.map(|size| size as u32));
        let mut is_padded = |&axis: &u8| !knowledge.is_zero(PADDING + usize::from(axis), u64::MAX);
        let axes = (0..3).filter(|axis| !kernel.needs_whole_groups && is_padded(axis));
        match Vec::from_iter(axes)[..] {
            [] => kernel.needs_whole_groups = true,
            // The CPU shortens its loops instead.
            _ if target == Target::C => {}
            ref padded => {
                return_past_the_end(function, padded);
                crate::passes::improve(function, &kernel.params, budget)?;
                kernel.needs_whole_groups = true;
            }
        }
    }
    Ok(())
}

pub fn specialise(
    kernel: &Kernel,
    function: &mut Function,
    knowledge: &mut Knowledge,
    budget: &Budget,
) -> Result<()> {
    let mut range = Range::new(kernel, knowledge);
    rewrite(function, budget, |b, _, def| {
        Ok(match def.op {
            Op::Builtin(builtin) => Rewritten::Into(range.builtin(b, builtin)),
            _ => Rewritten::Kept,
        })
    })
}

impl<'a, 'b> Range<'a, 'b> {
    pub fn new(kernel: &Kernel, knowledge: &'a mut Knowledge<'b>) -> Self {
        Self {
            knowledge,
            group_size: kernel.required_group_size.map(|size| size.map(u64::from)),
            sub_group_size: kernel.sub_group_size.into(),
        }
    }

    /// The id of a group, in a form that shows how small it is.
    pub fn bounded_group(&mut self, b: &mut Builder, id: Value, axis: u8) -> Value {
        let size = self.group_size.map_or(1, |size| size[usize::from(axis)]);
        match self.is_short(axis) {
            true => b.binary_with(Binary::And, id, (SHORT_AXIS >> size.ilog2()) - 1),
            false => id,
        }
    }

    pub fn builtin(&mut self, b: &mut Builder, builtin: Builtin) -> Value {
        if let Some(bits) = self.constant(builtin) {
            return b.constant(builtin.ty(), bits);
        }
        let plain = b.builtin(builtin);
        match builtin {
            Builtin::GlobalSize(axis) | Builtin::Groups(axis) if self.is_short(axis) => {
                b.binary_with(Binary::And, plain, SHORT_AXIS - 1)
            }
            Builtin::GroupId(axis) => self.bounded_group(b, plain, axis),
            Builtin::GroupStart(axis) if self.is_short(axis) => {
                let factors = [
                    b.builtin(Builtin::GroupId(axis)),
                    self.builtin(b, Builtin::GroupSize(axis)),
                ];
                let [group, size] = factors.map(|factor| b.resize(factor, Ty::U32));
                let start = b.binary(Binary::Mul, group, size);
                let start = b.binary_with(Binary::And, start, SHORT_AXIS - 1);
                b.resize(start, Ty::U64)
            }
            _ => plain,
        }
    }

    fn constant(&mut self, builtin: Builtin) -> Option<u64> {
        let size = |axis: u8| Some(self.group_size?[usize::from(axis)]);
        let items = self.group_size.map(|size| size.iter().product::<u64>());
        let mut take = |field: usize, axis: u8, suit: fn(u64) -> bool| {
            (self.knowledge).take(field + usize::from(axis), u64::MAX, suit)
        };
        match builtin {
            Builtin::GroupSize(axis) => size(axis),
            Builtin::LocalId(axis) => (size(axis)? == 1).then_some(0),
            Builtin::Offset(axis) => take(OFFSET, axis, |offset| offset == 0),
            Builtin::GlobalSize(axis) => take(SIZE, axis, |_| true),
            Builtin::Groups(axis) => take(GROUPS, axis, |_| true),
            Builtin::GroupId(axis) | Builtin::GroupStart(axis) => {
                take(GROUPS, axis, |groups| groups == 1).and(Some(0))
            }
            Builtin::SubGroups => Some(items?.div_ceil(self.sub_group_size)),
            Builtin::SubGroupSize => {
                (items? % self.sub_group_size == 0).then_some(self.sub_group_size)
            }
            Builtin::Dimensions | Builtin::Lane | Builtin::SubGroupId => None,
        }
    }

    fn is_short(&mut self, axis: u8) -> bool {
        (self.knowledge).is_zero(SIZE + usize::from(axis), !(SHORT_AXIS - 1))
    }
}
