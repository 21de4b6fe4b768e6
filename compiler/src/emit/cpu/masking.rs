//! Which branches are worth masking.
//!
//! Masks pay where the code under them becomes vector code. Where it mostly gathers and scatters, a
//! lane is quicker by itself, with its values in registers.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::condition::is_about_indices;
use super::cost::{Cost, cost, is_flop};
use super::indices::Indices;
use crate::Result;
use crate::ir::{BlockId, Function};
use crate::limits::Budget;
use crate::passes::{Divergence, Nest};

/// The vector work that makes up for the time that a masked block takes to compile.
const BLOCK: u64 = 6;
/// The vector work that makes up for one operation which stays scalar.
const SCALAR: u64 = 20;
/// With less work than this, the C compiler's own blends do as well as a mask from data.
const LONG: u64 = 96;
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
        let region = hoped.region(function, branch, budget)?;
        if (region.iter()).any(|&block| function.synchroniser(block).is_some()) {
            return Ok(false);
        }
        let (mut gain, mut loss, mut has_loop) = (0, 0, false);
        for &block in region.iter().filter(|&&block| hoped.join(block).is_some()) {
            let is_inside = |header: &BlockId| region.binary_search(header).is_ok();
            let depth = nest.around(block).take_while(is_inside).count();
            let (weight, body) = (
                ITERATIONS.pow(depth.min(4) as u32),
                &function.blocks[block].body,
            );
            budget.spend(body.len())?;
            // A loop that polls for an earlier lane's result ends only if that lane has run on ahead.
            if depth > 0 && body.iter().any(|&value| function[value].op.may_poll()) {
                return Ok(true);
            }
            has_loop |= depth > 0;
            loss += BLOCK * u64::from(body.iter().any(|&value| hoped.varies(value)));
            for &value in body
                .iter()
                .filter(|&&value| hoped.varies(value) && !indices.is_cheap(value))
            {
                let def = &function[value];
                match cost(function, &indices, def) {
                    Cost::Arithmetic if is_flop(function, def) => gain += 4 * weight,
                    Cost::Adjacent => gain += 8 * weight,
                    Cost::Strided => {}
                    Cost::Maths(_) if def.ty.is_float() => gain += LONG * weight,
                    // An inner loop of integers is most often a short one, over an array's axes.
                    Cost::Arithmetic | Cost::Maths(_) => gain += weight.min(ITERATIONS),
                    Cost::Scatter | Cost::Scalar => loss += SCALAR * weight,
                }
            }
        }
        let is_dense = is_about_indices(function, &indices, branch, condition);
        Ok(gain < loss || !(has_loop || is_dense || gain >= LONG))
    };
    (0..function.blocks.len()).map(judge).collect()
}

/// Declines about one branch in four, whatever it would gain.
pub fn declined_at_random(function: &Function, seed: u64) -> Vec<bool> {
    let draw = |block| FxBuildHasher.hash_one((seed, block)) % 101 < 25;
    (0..function.blocks.len()).map(draw).collect()
}
