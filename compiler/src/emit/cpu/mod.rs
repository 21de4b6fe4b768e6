//! A kernel for the CPU, as loops over work-items.
//!
//! A work-group is cut into *lane groups*: its sub-groups, or stretches of its rows if the kernel
//! never asks about sub-groups. The lanes of a lane group run in step. What is the same for all of
//! them, control flow included, is plain scalar code. What varies is in loops over the lanes, which
//! the C compiler vectorises. At a barrier a lane group notes in its *frame* where it stopped, and
//! the next one runs.

mod divergent_region;
mod frame;
mod lane_group;
mod lane_loop;
mod plan;

use super::expression::declarations;
use super::put;
use crate::cpu::{MAX_GROUP_SIZE, SCRATCH_ALIGN, Scratch};
use crate::ir::{Builtin, Function, Op};
use crate::limits::Budget;
use crate::{Kernel, Param, Result, passes};
use lane_group::LaneGroup;
use plan::Plan;

/// The most lanes in a lane group that is a stretch of a row.
const ROW_LANES: u32 = 128;

pub fn kernel(kernel: &mut Kernel, function: Function, budget: &Budget) -> Result<String> {
    let mut function = passes::interleave(function, budget)?;
    passes::remove_dead_values(&mut function);
    let used = (0..function.blocks.len())
        .flat_map(|block| function.uses(block))
        .chain(function.operations());
    let used: rustc_hash::FxHashSet<Op> = used.map(|value| function[value].op).collect();
    let by_rows = !used.iter().any(|&op| sees_sub_groups(op));
    let lane_group_size = if by_rows {
        ROW_LANES
    } else {
        kernel.sub_group_size
    };
    let has_barriers = used.contains(&Op::Barrier);

    let plan = Plan::new(&function, by_rows, budget)?;
    let (body, frame) = LaneGroup::write(&function, &plan, lane_group_size, budget)?;
    let static_local = kernel
        .static_local_bytes
        .next_multiple_of(SCRATCH_ALIGN as u64);
    // Without barriers each lane group ends before the next begins, so one frame serves all.
    let (shared, per_lane_group) = if has_barriers {
        (0, frame.size())
    } else {
        (frame.size(), 0)
    };
    kernel.scratch = Scratch {
        fixed: static_local + shared,
        per_lane_group,
        lane_group_size,
        by_rows,
    };

    let symbol = &kernel.symbol;
    let frame_type = frame.definition(symbol);
    let (sizes, arguments) = (launch_sizes(), arguments(&kernel.params));
    let local_ids = local_ids(by_rows, |d| {
        used.contains(&Op::Builtin(Builtin::LocalId(d)))
    });
    let lane_group_loop = lane_group_loop(by_rows, lane_group_size, has_barriers);
    let values = function.blocks.iter().flat_map(|block| block.values());
    let values = declarations(&function, values.filter(|&value| !plan.is_cheap(value)));
    // For each work-group, the lane groups take turns until none is waiting at a barrier.
    Ok(format!(
        "{frame_type}\
u32 {symbol}(void *const *args, const struct launch *launch, u64 first, u64 end, ptr static_local) {{
  if (first >= end) return 0;
{sizes}  const u32 dimensions = launch->dimensions, items = size0 * size1 * size2;
  const u32 sub_groups = (items + {lane_group_size} - 1) / {lane_group_size};
  const ptr dynamic_local = static_local + {static_local};
  struct {symbol} *const frames = (void *)(dynamic_local + (launch->local_bytes + {SCRATCH_ALIGN} - 1 & -{SCRATCH_ALIGN}));
{arguments}{local_ids}  u64 group0 = first % groups0, group1 = first / groups0 % groups1, group2 = first / groups0 / groups1;
  for (; first < end; first++) {{
  for (bool fresh = 1, waiting = 1; waiting; fresh = 0) {{
  struct {symbol} *frame = frames;
  waiting = 0;
{lane_group_loop}{values}{body}  }}
  }}
  if (++group0 == groups0 && (group0 = 0, ++group1 == groups1)) group1 = 0, group2++;
  }}
  return 0;
}}
"
    ))
}

fn launch_sizes() -> String {
    let mut text = String::new();
    for d in 0..3 {
        put!(
            text,
            "  const u64 groups{d} = launch->groups[{d}], size{d} = launch->size[{d}], offset{d} = launch->offset[{d}];"
        );
    }
    text
}

/// Copies each argument to an aligned variable, since the caller may pass it at any alignment.
fn arguments(params: &[Param]) -> String {
    let mut text = String::new();
    for (index, &Param { size, align, .. }) in params.iter().enumerate() {
        put!(
            text,
            "  _Alignas({align}) char arg{index}[{}];",
            size.max(1)
        );
        put!(text, "  COPY(arg{index}, args[{index}], {size});");
    }
    text
}

/// Opens the loop over a work-group's lane groups.
fn lane_group_loop(by_rows: bool, lane_group_size: u32, has_barriers: bool) -> String {
    let mut text = String::new();
    let row = if by_rows { "size0" } else { "items" };
    if by_rows {
        put!(
            text,
            "  for (u64 local2 = 0; local2 < size2; local2++) for (u64 local1 = 0; local1 < size1; local1++)"
        );
    }
    put!(
        text,
        "  for (u64 start = 0; start < {row}; start += {lane_group_size}, frame += {}) {{",
        u8::from(has_barriers)
    );
    put!(
        text,
        "  const int lanes = {row} - start < {lane_group_size} ? {row} - start : {lane_group_size};"
    );
    if !by_rows {
        put!(
            text,
            "  const u32 sub_group = start / {lane_group_size}, all_lanes = ~0u >> (32 - lanes);"
        );
    }
    text
}

fn sees_sub_groups(op: Op) -> bool {
    use Builtin::*;
    matches!(
        op,
        Op::Collective { .. } | Op::Builtin(Lane | SubGroupId | SubGroupSize | SubGroups)
    )
}

/// Defines the `LOCAL_ID` macros. A sub-group may span rows, so its local ids come from tables.
fn local_ids(by_rows: bool, used: impl Fn(u8) -> bool) -> String {
    let mut text = String::new();
    for d in (0..3).filter(|&d| used(d)) {
        put!(text, "#undef LOCAL_ID{d}");
        match (by_rows, d) {
            (true, 0) => put!(text, "#define LOCAL_ID0 (start + lane)"),
            (true, _) => put!(text, "#define LOCAL_ID{d} local{d}"),
            (false, _) => {
                put!(text, "#define LOCAL_ID{d} ((u64)local{d}[start + lane])");
                put!(text, "  u32 local{d}[{MAX_GROUP_SIZE}];");
                put!(text, "  fr_list_local_ids(local{d}, launch, {d});");
            }
        }
    }
    text
}
