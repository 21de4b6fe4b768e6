//! The cases. Each panics with the instruction and the operands that went wrong.

mod conversions;
mod floats;
mod flow;
mod groups;
mod integers;
mod memory;
mod programs;
mod vectors;

pub use conversions::*;
pub use floats::*;
pub use flow::*;
pub use groups::*;
pub use integers::*;
pub use memory::*;
pub use programs::*;
pub use vectors::*;
