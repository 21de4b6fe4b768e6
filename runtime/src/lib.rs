//! A safe API for accelerators, over the Unified Runtime.
//!
//! Commands name the memory that they read and write. The runtime orders them, and moves the
//! bytes between the host and any devices. It speaks only through the loader, and knows an adapter
//! by the policy that it declares, never by its name.
//!
//! ```
//! use ferrule::{Device, Queue};
//!
//! let queue = Queue::on(Device::best()?)?;
//! let mut numbers = [1_u32, 2, 3, 4];
//! ferrule::scope(|scope| {
//!     let buffer = scope.buffer(&mut numbers);
//!     queue.copy(&buffer.slice(2..)?, &buffer.slice(..2)?)?;
//!     queue.fill(&buffer.slice(..1)?, 9)?;
//!     Ok(())
//! })?;
//! assert_eq!(numbers, [9, 2, 1, 2]);
//! # Ok::<(), ferrule::Error>(())
//! ```
//!
//! To run a kernel on any device, compile its OpenCL C with the crate `ferrule-build`, load it with
//! [`Program::from_spirv`], and call [`Queue::dispatch`].
//!
//! # Dropping memory
//!
//! Dropping the runtime's own memory does not wait. One thread releases it once its commands have
//! ended, and then runs its [`on_close`](Buffer::on_close) callbacks.
//!
//! - Each context's memory is released in the order of the drops. A busy context holds up no other,
//!   but a slow callback does.
//! - An allocation that runs out of memory waits for what has been dropped so far, and tries again.
//! - A drop waits while more than 32,768 allocations of its context await their release.
//! - If no thread can be started, the drop waits, releases the memory and runs the callbacks itself.
//!
//! # Shadows and write-backs
//!
//! The [policy](HostPtrPolicy) of a context's devices says whether the runtime or the adapter does
//! each of these.
//!
//! - The runtime makes a shadow at the first use that needs one: a command where it owns staging and
//!   the pointer misses the context's strictest alignment, a write to memory that must not be
//!   written, or a map whose element type the pointer misses.
//! - A stricter device has it remade, data intact. There is one at a time.
//! - The adapter sees only the shadow, and the runtime alone carries its changed ranges to the user,
//!   once, at the close. Where they go is chosen when the buffer is made.
//! - Where the runtime owns the write-back, it reads the changed ranges from the device before it
//!   releases the buffer. Scattered ones are read as one span, of which only the changed bytes are
//!   kept. After a write-back is lost, every use of that buffer fails.
//! - Making a shadow, and moving to another context, give [`Error::Mapped`] while any part of the
//!   allocation is mapped. So does its first command, under a writing map.
//! - Reading maps of the same range share their bytes. One that only partly overlaps a live map gets
//!   a copy, because an adapter's map may store to all of its range. A writing map counts its gaps
//!   as changed.
//!
//! # What it asks of an adapter
//!
//! The API runs over any adapter, so it relies on little beyond the specification.
//!
//! - Each command lists the unfinished commands that it conflicts with. Finding them takes
//!   logarithmic time for each.
//! - It flushes a queue before another queue waits for one of its events, and before an event is
//!   polled or awaited.
//! - A call that fails may already have started its command. So the runtime finishes that queue
//!   before it returns the error, and nothing is left writing the memory.
//! - A command may fail while commands that it waited for still run. So a release waits for each of
//!   the allocation's commands, not only the last.
//! - A wait may fail while its command goes on, so the runtime then polls until the command ends.
//! - It does assume that a device which can neither finish a queue nor tell an event's status has
//!   stopped using memory.

#![deny(missing_docs)]

mod access;
mod arena;
mod arg;
mod argument;
mod buffer;
mod build_options;
mod command;
mod command_buffer;
mod completion;
mod context;
mod device;
mod element;
mod encoder;
mod error;
mod event;
mod grid;
mod image;
mod interface;
mod launch;
mod map;
mod matrix;
mod memory;
mod native;
mod native_command;
mod pointer;
mod pool;
mod program;
mod properties;
mod queue;
mod raw_queue;
mod region;
mod routines;
mod sampler;
mod scope;
mod sharing;
mod tail;
mod transfer;
mod usm;

pub use access::Access;
pub use arena::Arena;
pub use arg::Arg;
pub use argument::{Argument, Local};
pub use buffer::Buffer;
pub use build_options::BuildOptions;
pub use bytemuck::Pod;
pub use command_buffer::CommandBuffer;
pub use completion::Completion;
pub use context::Context;
pub use device::{Counters, Device};
pub use element::{Element, Half};
pub use error::{Error, Result};
pub use event::Event;
pub use grid::Grid;
pub use image::{ChannelOrder, ChannelType, Format, Image, Shape};
pub use map::{Map, MapMut};
pub use matrix::Matrix;
pub use native::Ownership;
pub use pointer::Pointer;
pub use pool::Pool;
pub use program::{Kernel, Program};
pub use properties::{DeviceKind, Properties};
pub use queue::{Queue, QueueOptions};
pub use region::{AsRegion, Region};
pub use sampler::{Addressing, Filter, Sampler};
pub use scope::{Scope, scope};
pub use transfer::Transfer;
pub use ur_api::{HostPtrPolicy, Owner};
pub use usm::Usm;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
