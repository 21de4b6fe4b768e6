//! How a work-group is cut into lane groups.

use crate::cpu::MAX_GROUP_SIZE;
use crate::ir::{Binary, Builtin, Function, Op, Ty};
use crate::limits::Budget;
use crate::passes::{Rewritten, rewrite};
use crate::{Kernel, Result};

/// A shorter row would leave most of each vector empty.
const LEAST_ROW: u32 = 8;

#[derive(Clone, Copy)]
pub struct Rows {
    /// The size that the loops take the group to have, if it is known.
    pub size: Option<[u32; 3]>,
    /// Whether each lane group is a sub-group.
    pub are_sub_groups: bool,
    /// Whether each lane group lies within one row.
    pub by_rows: bool,
}

impl Rows {
    /// It may rewrite the function, to make one long row of a group with short ones.
    pub fn plan(kernel: &Kernel, function: &mut Function, budget: &Budget) -> Result<Self> {
        let mut size = kernel.required_group_size;
        if let Some([x, y, z]) = size
            && x < LEAST_ROW
            && (x + 1..=MAX_GROUP_SIZE).contains(&x.saturating_mul(y).saturating_mul(z))
            && kernel.needs_whole_groups
        {
            join_rows(function, [x, y, z].map(u64::from), budget)?;
            size = Some([x * y * z, 1, 1]);
        }
        let are_sub_groups = function.ops().any(|op| match op {
            Op::Builtin(builtin) => builtin.is_of_sub_groups(),
            _ => matches!(op, Op::Collective { .. }),
        });
        let spans_no_rows =
            |[x, y, z]: [u32; 3]| x % kernel.sub_group_size == 0 || [y, z] == [1, 1];
        Ok(Self {
            size,
            are_sub_groups,
            by_rows: !are_sub_groups || size.is_some_and(spans_no_rows),
        })
    }
}

/// Leaves the local id along the first axis to count the whole group, and no use of the group's size.
fn join_rows(function: &mut Function, size: [u64; 3], budget: &Budget) -> Result<()> {
    rewrite(function, budget, |b, _, def| {
        Ok(Rewritten::Into(match def.op {
            Op::Builtin(Builtin::LocalId(axis)) => {
                let (axis, item) = (usize::from(axis), b.builtin(Builtin::LocalId(0)));
                let outer = b.binary_with(Binary::Div, item, size[..axis].iter().product());
                match size[axis + 1..].iter().all(|&later| later == 1) {
                    true => outer,
                    false => b.binary_with(Binary::Rem, outer, size[axis]),
                }
            }
            Op::Builtin(Builtin::GroupSize(axis)) => b.constant(Ty::U64, size[usize::from(axis)]),
            Op::Builtin(Builtin::GroupStart(axis)) => {
                let group = b.builtin(Builtin::GroupId(axis));
                b.binary_with(Binary::Mul, group, size[usize::from(axis)])
            }
            _ => return Ok(Rewritten::Kept),
        }))
    })
}
