//! Analyses and rewrites of a kernel's IR.

mod divergence;
mod graph;
mod outline;
mod points_to;
mod privates;
mod promote;
mod simplify;

pub use divergence::Divergence;
pub use graph::{Dominators, predecessors, reachable};
pub use outline::outline;
pub use points_to::memory_use;
pub use privates::interleave;
pub use simplify::remove_dead_values;

use crate::error::ensure;
use crate::ir::Code;
use crate::limits::Budget;
use crate::{Param, Result};

/// Checks freshly lowered code, and makes the improvements that every target wants.
pub fn prepare(code: &mut Code, params: &[Param], budget: &Budget) -> Result<()> {
    for function in std::iter::once(&mut code.main).chain(&mut code.subroutines) {
        simplify::check(function, budget)?;
        simplify::simplify(function, budget)?;
        privates::forward_arguments(function, params);
        // Promoting a variable that held an address may free the variable at that address.
        while promote::promote(function, budget)? {
            simplify::simplify(function, budget)?;
            privates::forward_arguments(function, params);
        }
    }
    let mut called = code.subroutines.iter().flat_map(|function| function.ops());
    ensure!(
        !called.any(|op| op.synchronises()),
        Unsupported,
        "a function that is not inlined holds a barrier or a collective"
    );
    Ok(())
}
