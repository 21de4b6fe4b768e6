//! A thin client of the C ABI. It owns handles and checks results, and hides no argument that a
//! test might want to get wrong: like C, it trusts the test to keep memory alive.

#[macro_use]
mod calls;
mod buffer;
mod bytes;
#[macro_use]
mod command_buffer;
#[macro_use]
pub mod command;
#[macro_use]
pub mod program;
mod fixture;
mod gate;
mod handle;
mod host;
mod log;
mod memory;
pub mod pool;
mod queue;
pub mod rect;

pub use std::ptr::{null, null_mut};

pub use ur_api::ext;
pub use ur_api::ur::*;

pub use buffer::Buffer;
pub use bytes::{KIB, MIB, PAGE, assert_bytes, assert_repeats, noise};
pub use calls::{check, eventually, first_or_null, last_error};
pub use command::{Call, Command};
pub use command_buffer::{Append, CommandBuffer, Order};
pub use fixture::{Fixture, all_devices, assert_no_leak, column_adapter};
pub use gate::{Gate, Holder, Spinner};
pub use handle::{Counted, Owned, Queried};
pub use host::{
    HostMemory, Ptr, assert_flat_memory, available_bytes, procfs_number, resident_bytes,
    thread_count,
};
pub use log::{captured, logged};
pub use memory::{Kind, Memory};
pub use queue::{Event, IN_ORDER, OUT_OF_ORDER, Queue};
pub use rect::Rect;
