//! Has each of a GPU's threads run the same work-item of several groups.
//!
//! A GPU starts only about two groups in a nanosecond, which is slower than it runs short ones. A
//! thread with several items can also have all their loads in flight at once.

use super::range::Range;
use super::{Knowledge, listens};
use crate::facts::HAS_MANY_GROUPS;
use crate::ir::{Binary, Builder, Builtin, Code, Collective, Compare, Exit, Function, Op, Ty};
use crate::limits::Budget;
use crate::passes::{Rewritten, improve, inline, rewrite};
use crate::{Kernel, Result};

const MERGED_LOG2: u32 = 2;
const MERGED: u64 = 1 << MERGED_LOG2;
/// A longer kernel gains nothing.
const MOST_OPERATIONS: usize = 200;

/// Gives the logarithm of how many groups have become one.
pub fn merge_groups(
    kernel: &Kernel,
    code: &mut Code,
    knowledge: &mut Knowledge,
    budget: &Budget,
) -> Result<u32> {
    let Some([width, ..]) = kernel.required_group_size else {
        return Ok(0);
    };
    let may_gain = kernel.needs_whole_groups
        && code.main.operations().count() <= MOST_OPERATIONS
        && code.main.ops().all(runs_alone);
    // Either answer goes in the guard, so that a variant for few groups does not take many.
    if !may_gain || knowledge.take(HAS_MANY_GROUPS, 1, |_| true) != Some(1) {
        return Ok(0);
    }
    let group = of_any_group(std::mem::take(&mut code.main), width.into(), budget)?;
    let mut b = Builder::new(Function::default());
    // The grid counts the merged groups.
    let mut range = Range::new(kernel, knowledge);
    let size = range.builtin(&mut b, Builtin::GlobalSize(0));
    let last_item = b.binary_with(Binary::Sub, size, 1);
    let last = b.binary_with(Binary::Div, last_item, width.into());
    let count = b.binary_with(Binary::Add, last, 1);
    let id = b.builtin(Builtin::GroupId(0));
    let first = b.binary_with(Binary::Mul, id, MERGED);
    let (first, end) = (range.bounded_group(&mut b, first, 0), b.new_block());
    for index in 0..MERGED {
        let id = b.binary_with(Binary::Add, first, index);
        if index != 0
            && b.function
                .constant(count)
                .is_none_or(|count| index == count % MERGED)
        {
            let exists = b.compare(Compare::Lt, id, count);
            let otherwise = b.branch(exists);
            b.function.blocks[otherwise].exit = Exit::Jump(end.into());
        }
        inline(&mut b, &group, &[id, count], None);
    }
    b.jump(end);
    b.function.blocks[end].exit = Exit::Return;
    code.main = b.function;
    improve(&mut code.main, &kernel.params, budget)?;
    Ok(MERGED_LOG2)
}

/// Whether an operation needs nothing that a group has for itself, and waits for no other group.
fn runs_alone(op: Op) -> bool {
    match op {
        Op::Barrier | Op::StaticLocal(_) | Op::DynamicLocal | Op::Subroutine(_) | Op::Effect(_) => {
            false
        }
        Op::Collective { kind, convergent } => convergent && kind == Collective::Barrier,
        op => !listens(op),
    }
}

/// The same code, which takes the group's id along the first axis, and their number, as parameters.
fn of_any_group(mut function: Function, width: u64, budget: &Budget) -> Result<Function> {
    rewrite(&mut function, budget, |b, _, def| {
        let id = b.push(Op::Parameter(0), Ty::U64, &[]);
        Ok(match def.op {
            Op::Builtin(Builtin::GroupId(0)) => Rewritten::Into(id),
            Op::Builtin(Builtin::GroupStart(0)) => {
                Rewritten::Into(b.binary_with(Binary::Mul, id, width))
            }
            Op::Builtin(Builtin::Groups(0)) => {
                Rewritten::Into(b.push(Op::Parameter(1), Ty::U64, &[]))
            }
            _ => Rewritten::Kept,
        })
    })?;
    Ok(function)
}
