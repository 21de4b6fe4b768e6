//! Memory logic with no driver in it: regions and pitches, flag rules, pools, the pointer map,
//! residency, and the engines that move bytes on the host and through pinned memory.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! It reaches devices only through `ur_api::backend`, and knows nothing of handles or queues.

// Its locks are `parking_lot`'s own, until a test asks for them to be scheduled.
#[cfg(test)]
extern crate ferrule_interleave as parking_lot;

mod doubling;
pub mod flags;
mod free_list;
mod hazards;
pub mod host;
pub mod image;
mod pointer_map;
pub mod pool;
pub mod region;
mod residency;
pub mod staging;
#[cfg(test)]
mod testing;

pub use doubling::doubling_copies;
pub use free_list::FreeList;
pub use hazards::{CommandEnd, Hazards};
pub use pointer_map::PointerMap;
pub use residency::{Residency, Side, Stale, Transfer};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
