//! The loader's objects, as the commands use them. Benchmarks time these calls, so nothing is
//! added to them: the `ferrule` crate, which orders and tracks commands, would be measured too.

mod adapter;
mod buffer;
mod device;
mod kernel;
mod loader;
mod queue;
mod shared;

pub use adapter::Adapter;
pub use buffer::Buffer;
pub use device::Device;
pub use kernel::{Argument, Code, CommandBuffer, Kernel};
pub use loader::Loader;
pub use queue::{Order, Queue};
pub use shared::SharedMemory;
