//! A safe API for accelerators, over the Unified Runtime.
//!
//! Commands name the memory that they read and write. The runtime orders them, and moves the
//! bytes between the host and any devices. It speaks only through the loader, and knows an adapter
//! by the policy that it declares, never by its name.
//!
//! ```
//! use ferrule::{Device, Queue};
//!
//! let queue = Queue::on(Device::all()?[0])?;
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

#![deny(missing_docs)]

mod access;
mod arena;
mod buffer;
mod command;
mod command_buffer;
mod context;
mod device;
mod encoder;
mod error;
mod event;
mod image;
mod launch;
mod map;
mod memory;
mod native;
mod pointer;
mod program;
mod queue;
mod raw_queue;
mod region;
mod scope;

pub use access::Access;
pub use arena::Arena;
pub use buffer::Buffer;
pub use bytemuck::Pod;
pub use command_buffer::CommandBuffer;
pub use context::{Context, Usm};
pub use device::{Counters, Device};
pub use error::{Error, Result};
pub use event::{Completion, Event};
pub use image::{ChannelOrder, ChannelType, Format, Image, Shape};
pub use launch::{Arg, Grid};
pub use map::{Map, MapMut};
pub use native::Ownership;
pub use pointer::Pointer;
pub use program::{Kernel, Program};
pub use queue::Queue;
pub use region::{AsRegion, Region};
pub use scope::{Scope, scope};
