//! A kernel for the CPU, as loops over work-items.
//!
//! A work-group is cut into *lane groups*: its sub-groups, or stretches of its rows if the kernel
//! never asks about sub-groups. The lanes of a lane group run in step. What is the same for all of
//! them, control flow included, is plain scalar code. What varies is in loops over the lanes, which
//! the C compiler vectorises. At a barrier a lane group notes in its *frame* where it stopped, and
//! the next one runs. Where lanes take different paths, they stay in step under masks if that pays,
//! and otherwise run one by one.

mod condition;
mod cost;
mod divergent_region;
mod edges;
mod frame;
mod indices;
mod lane_group;
mod lane_loop;
mod masked_region;
mod masking;
mod plan;
mod prefetch;
mod rows;
mod subroutine;
mod wide;

use super::expression::declarations;
use super::put;
use crate::cpu::{MAX_GROUP_SIZE, SCRATCH_ALIGN, Scratch};
use crate::ir::{Builtin, Code, Function, Op};
use crate::limits::Budget;
use crate::{Kernel, Param, Result, passes};
pub use cost::WIDE;
use lane_group::LaneGroup;
use plan::Plan;
use rows::Rows;

/// The most lanes in a lane group that is a stretch of a row.
const ROW_LANES: u32 = 128;
/// The same in a kernel with masks, which have this many bits.
const MASK_LANES: u32 = 64;
/// A kernel that takes more steps than this to tune is left as it is.
const TUNING_STEPS: usize = 1 << 22;
/// The cost at which a function is cut into pieces, which are not vectorised.
const HUGE: usize = 6000;
/// The most operations that a lane does in vain for a branch that becomes a select.
const LONGEST_ARM: usize = 24;
/// A variant is hot and nothing waits for it, so its functions and its loops may be this many times as long.
const HOT_PATIENCE: usize = 4;

pub fn kernel(
    kernel: &mut Kernel,
    mut code: Code,
    mask_seed: Option<u64>,
    budget: &Budget,
) -> Result<String> {
    let patience = if kernel.assumed.is_variant() {
        HOT_PATIENCE
    } else {
        1
    };
    passes::outline(&mut code, patience * HUGE, budget)?;
    let (subroutines, stack) = subroutine::write(kernel, &code.subroutines, budget)?;
    let mut function = passes::interleave(code.main, budget)?;
    passes::remove_dead_values(&mut function);
    let rows = Rows::plan(kernel, &mut function, budget)?;
    let used: rustc_hash::FxHashSet<Op> = function.ops().collect();
    let by_rows = rows.by_rows;
    let has_barriers = used.contains(&Op::Barrier);

    let (function, plan) = tune(function, by_rows, mask_seed, patience, budget)?;
    let lane_group_size = match (rows.are_sub_groups, plan.has_masks(&function)) {
        (false, false) => ROW_LANES,
        (false, true) => MASK_LANES,
        (true, _) => kernel.sub_group_size,
    };
    let (body, frame) = LaneGroup::write(&function, &plan, lane_group_size, patience, budget)?;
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
        fixed: static_local + stack + shared,
        per_lane_group,
        lane_group_size,
        by_rows,
    };

    let symbol = &kernel.symbol;
    let frame_type = frame.definition(symbol);
    let sizes = match rows.size {
        Some([x, y, z]) => format!("SIZES({x}, {y}, {z})"),
        None => "SIZES(launch->size[0], launch->size[1], launch->size[2])".into(),
    };
    let (arguments, position) = (arguments(&kernel.params), position(kernel));
    let local_ids = local_ids(by_rows, |d| {
        used.contains(&Op::Builtin(Builtin::LocalId(d)))
    });
    let mut lane_group_loop = lane_group_loop(rows, lane_group_size, has_barriers);
    if !code.subroutines.is_empty() {
        lane_group_loop += "  CALLER(first_item)\n";
    }
    let values = function.blocks.iter().flat_map(|block| block.values());
    let values = declarations(
        &function,
        values.filter(|&value| !plan.indices.is_cheap(value)),
    );
    // For each work-group, the lane groups take turns until none is waiting at a barrier.
    Ok(format!(
        "{subroutines}{frame_type}\
u32 {symbol}(void *const *args, const struct launch *launch, u64 first, u64 end, ptr static_local) {{
  if (first >= end) return 0;
  {sizes}
  const u64 groups0 = launch->groups[0], groups1 = launch->groups[1];
  const u32 sub_groups = (items + {lane_group_size} - 1) / {lane_group_size};
  const ptr dynamic_local = static_local + {static_local};
  const ptr stack = dynamic_local + (launch->local_bytes + {SCRATCH_ALIGN} - 1 & -{SCRATCH_ALIGN}), private_start = stack;
  struct {symbol} *const frames = (void *)(stack + {stack});
{arguments}{local_ids}  u64 at0 = first % groups0, at1 = first / groups0 % groups1, at2 = first / groups0 / groups1;
  for (; first < end; first++) {{
{position}  for (bool fresh = 1, waiting = 1; waiting; fresh = 0) {{
  struct {symbol} *frame = frames;
  waiting = 0;
{lane_group_loop}{values}{body}  }}
  }}
  if (++at0 == groups0 && (at0 = 0, ++at1 == groups1)) at1 = 0, at2++;
  }}
  return 0;
}}
"
    ))
}

/// Rewrites a function to suit lanes that run in step, and plans it.
fn tune(
    function: Function,
    by_rows: bool,
    mask_seed: Option<u64>,
    patience: usize,
    budget: &Budget,
) -> Result<(Function, Plan)> {
    let planned = |forms_selects: bool, budget: &Budget| -> Result<_> {
        let mut function = function.clone();
        passes::sink_arguments(&mut function);
        if forms_selects {
            passes::form_selects(&mut function, LONGEST_ARM * patience.min(2), budget)?;
        }
        passes::unroll(&mut function);
        passes::undo_idioms(&mut function, budget)?;
        let plan = Plan::with_masks(&mut function, by_rows, mask_seed, budget)?;
        debug_assert!(passes::check_dominance(&function, &Budget::new()).is_ok());
        Ok((function, plan))
    };
    let tuned = budget.share_up_to(TUNING_STEPS, |budget| match planned(true, budget)? {
        // A lane that loops by itself does better with branches, which the processor predicts.
        (function, plan) if plan.mostly_loops_apart(&function) => planned(false, budget),
        tuned => Ok(tuned),
    });
    tuned.or_else(|_| Plan::new(&function, by_rows, budget).map(|plan| (function, plan)))
}

/// Defines the current group's id, and its extent: how much of it lies within the range.
fn position(kernel: &Kernel) -> String {
    let mut text = String::new();
    for d in 0..3 {
        let extent = match kernel.needs_whole_groups {
            true => format!("size{d}"),
            false => format!("fr_u_min_u64(size{d}, grid.size[{d}] - group{d} * size{d})"),
        };
        put!(
            text,
            "  const u64 group{d} = grid.first_group[{d}] + at{d}, extent{d} = {extent};"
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
    put!(
        text,
        "  const void *const grid_bytes = args[{}];",
        params.len()
    );
    put!(text, "  const Grid grid = fr_load_grid(grid_bytes);");
    text
}

/// Opens the loop over a work-group's lane groups.
fn lane_group_loop(rows: Rows, lane_group_size: u32, has_barriers: bool) -> String {
    let mut text = String::new();
    let by_rows = rows.by_rows;
    let row = if by_rows { "extent0" } else { "items" };
    if by_rows {
        put!(
            text,
            "  for (u64 local2 = 0; local2 < extent2; local2++) for (u64 local1 = 0; local1 < extent1; local1++)"
        );
    }
    put!(
        text,
        "  for (u64 start = 0; start < {row}; start += {lane_group_size}, frame += {}) {{",
        u8::from(has_barriers)
    );
    put!(
        text,
        "  const int lanes = LANES({row}, start, {lane_group_size});"
    );
    let first_item = if by_rows {
        "(local2 * size1 + local1) * size0 + start"
    } else {
        "start"
    };
    put!(
        text,
        "  const u32 first_item = {first_item}, sub_group = first_item / {lane_group_size};"
    );
    if lane_group_size <= MASK_LANES {
        // The library's code for lanes past 32 falls away when the mask is narrow.
        let mask = if lane_group_size > 32 { "u64" } else { "u32" };
        put!(text, "  const {mask} all_lanes = ~0ull >> (64 - lanes);");
        put!(text, "  {mask} active, taken, others; // Needs fr_masks.");
    }
    put!(text, "  const ptr private_end = (ptr)(frame + 1);");
    text
}

/// Defines the `LOCAL_ID` macros, or tables of the ids where a sub-group may span rows.
fn local_ids(by_rows: bool, used: impl Fn(u8) -> bool) -> String {
    let mut text = String::new();
    // The first table also tells where the rows end.
    for d in (0..3).filter(|&d| used(d) || d == 0 && (1..3).any(&used)) {
        match (by_rows, d) {
            (true, 0) => put!(text, "#undef LOCAL_ID0\n#define LOCAL_ID0 (start + lane)"),
            (true, _) => put!(text, "#undef LOCAL_ID{d}\n#define LOCAL_ID{d} local{d}"),
            (false, _) => {
                put!(text, "  u32 local{d}[{MAX_GROUP_SIZE}];");
                put!(text, "  fr_list_local_ids(local{d}, launch, {d});");
            }
        }
    }
    text
}
