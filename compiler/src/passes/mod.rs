//! Analyses and rewrites of a kernel's IR.

mod divergence;
mod graph;
mod points_to;
mod privates;
mod simplify;

pub use divergence::Divergence;
pub use graph::{Dominators, predecessors, reachable};
pub use points_to::memory_use;
pub use privates::{forward_arguments, interleave};
pub use simplify::{remove_dead_values, simplify};
