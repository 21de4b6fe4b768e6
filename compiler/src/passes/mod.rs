//! Analyses and rewrites of a kernel's IR.

mod bounds;
mod contract;
mod divergence;
mod flatten;
mod graph;
mod idioms;
mod inline;
mod loop_values;
mod loops;
mod nest;
mod outline;
mod padding;
mod points_to;
mod privates;
mod promote;
mod rewrite;
mod selects;
mod signs;
mod simplify;
mod sink;
mod specialise;
mod structure;
mod unroll;

pub use contract::contract;
pub use divergence::{Divergence, Masks};
pub use flatten::flatten;
pub use graph::{Dominators, predecessors, reachable};
pub use idioms::undo_idioms;
pub use inline::inline;
pub use loop_values::{pass_results, separate_loops, split_counters};
pub use nest::Nest;
pub use outline::outline;
pub use padding::return_past_the_end;
pub use points_to::{AddressTargets, Targets, memory_use};
pub use privates::interleave;
pub use rewrite::{Rewritten, rewrite};
pub use selects::form_selects;
pub use signs::fold_signs;
pub use simplify::{check_dominance, remove_dead_values};
pub use sink::sink_arguments;
pub use specialise::specialise;
pub use structure::{Condition, Statement, Structure, structure};
pub use unroll::unroll;

use crate::error::ensure;
use crate::ir::{Code, Function};
use crate::limits::Budget;
use crate::{Param, Result};

/// Checks freshly lowered code, and makes the improvements that every target wants.
pub fn prepare(code: &mut Code, params: &[Param], budget: &Budget) -> Result<()> {
    for function in code.functions_mut() {
        simplify::check(function, budget)?;
        improve(function, params, budget)?;
    }
    let mut called = code.subroutines.iter().flat_map(|function| function.ops());
    ensure!(
        !called.any(|op| op.synchronises()),
        Unsupported,
        "a function that is not inlined holds a barrier or a collective"
    );
    Ok(())
}

/// Simplifies a function, and turns its private variables into values where it can.
pub fn improve(function: &mut Function, params: &[Param], budget: &Budget) -> Result<()> {
    loop {
        simplify::simplify(function, budget)?;
        privates::forward_arguments(function, params);
        // Promoting a variable that held an address may free the variable at that address.
        if !promote::promote(function, budget)? {
            return Ok(());
        }
    }
}
