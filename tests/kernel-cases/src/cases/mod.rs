//! The cases. Each panics with the instruction and the operands that went wrong.

mod accuracy;
mod calls;
mod conversions;
mod floats;
mod flow;
mod groups;
mod integers;
mod memory;
mod odd_integers;
mod programs;
mod variables;
mod vectors;

pub use accuracy::*;
pub use calls::*;
pub use conversions::*;
pub use floats::*;
pub use flow::*;
pub use groups::*;
pub use integers::*;
pub use memory::*;
pub use odd_integers::*;
pub use programs::*;
pub use variables::*;
pub use vectors::*;
