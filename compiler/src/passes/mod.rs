//! Analyses and rewrites of a kernel's IR.

mod divergence;
mod graph;
mod privates;
mod simplify;

pub use divergence::Divergence;
pub use graph::{Dominators, predecessors, reachable};
pub use privates::{forward_arguments, interleave};
pub use simplify::{remove_dead_values, simplify};
