//! The exported functions, as `hip_runtime_api.h` declares them. Addresses are integers here.

#![allow(non_snake_case)]

mod commands;
mod devices;
pub(crate) mod events;
mod memory;
pub(crate) mod streams;

pub use commands::*;
pub use devices::*;
pub use events::*;
pub use memory::*;
pub use streams::*;
