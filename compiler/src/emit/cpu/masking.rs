//! Which branches are worth masking.
//!
//! Masks pay where the code under them becomes vector code. Where it mostly gathers and scatters, a
//! lane is quicker by itself, with its values in registers.

use super::condition::is_about_indices;
use super::cost::{Cost, cost};
use super::indices::Indices;
use crate::Result;
use crate::ir::{BlockId, Function, Op};
use crate::limits::Budget;
use crate::passes::{Divergence, Nest};

/// The vector work that makes up for one operation which stays scalar.
const WORK_PER_SCALAR: u64 = 6;
/// With less work than this, the C compiler's own blends do as well as a mask from data.
const LONG: u64 = 48;
/// How often a loop is taken to run.
const ITERATIONS: u64 = 8;

/// For each block, whether its branch is better not masked. `hoped` masks all that can be.
pub fn declined(
    function: &Function,
    nest: &Nest,
    hoped: &Divergence,
    budget: &Budget,
) -> Result<Vec<bool>> {
    let indices = Indices::new(function, hoped);
    let judge = |branch: BlockId| {
        let exit = &function.blocks[branch].exit;
        let Some(condition) = exit.condition().filter(|_| hoped.splits(exit)) else {
            return Ok(false);
        };
        let (mut vector, mut scalar, mut has_loop, mut has_maths) = (0, 0, false, false);
        let region = hoped.region(function, branch, budget)?;
        if (region.iter()).any(|&block| function.synchroniser(block).is_some()) {
            return Ok(false);
        }
        for &block in region.iter().filter(|&&block| hoped.join(block).is_some()) {
            let is_inside = |header: &BlockId| region.binary_search(header).is_ok();
            let depth = nest.around(block).take_while(is_inside).count();
            let weight = ITERATIONS.pow(depth.min(4) as u32);
            budget.spend(function.blocks[block].body.len())?;
            has_loop |= depth > 0;
            for &value in &function.blocks[block].body {
                let def = &function[value];
                if depth > 0 && may_wait_for_a_lane(def.op) {
                    return Ok(true);
                }
                match cost(function, &indices, def) {
                    _ if !hoped.varies(value) || indices.is_cheap(value) => {}
                    Cost::Arithmetic => vector += weight,
                    Cost::Adjacent => vector += 2 * weight,
                    Cost::Maths => (vector, has_maths) = (vector + LONG * weight, true),
                    Cost::Scatter | Cost::Scalar => scalar += weight,
                }
            }
        }
        let is_dense = is_about_indices(function, &indices, branch, condition);
        let gains = has_loop || has_maths || is_dense || vector >= LONG;
        Ok(!gains || vector <= scalar * WORK_PER_SCALAR)
    };
    (0..function.blocks.len()).map(judge).collect()
}

/// A loop that polls for an earlier lane's result ends only if that lane has run on ahead.
fn may_wait_for_a_lane(op: Op) -> bool {
    match op {
        Op::Load(access) => access.volatile,
        op => matches!(op, Op::Atomic("load" | "exchange" | "compare_exchange", _)),
    }
}
