//! The exported functions, as `hip_runtime_api.h` declares them. Addresses are integers here.

#![allow(non_snake_case)]

mod commands;
mod devices;
pub(crate) mod events;
pub(crate) mod graphs;
mod memory;
pub(crate) mod modules;
pub(crate) mod sharing;
pub(crate) mod streams;
pub(crate) mod virtual_memory;

pub use commands::*;
pub use devices::*;
pub use events::*;
pub use graphs::*;
pub use memory::*;
pub use modules::*;
pub use sharing::*;
pub use streams::*;
pub use virtual_memory::*;
