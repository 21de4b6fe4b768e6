//! A `libamdhip64` for machines with no AMD GPU. It is for tests, and is never shipped.
//!
//! It behaves as HIP's documents and source say, and is stricter than hardware:
//!
//! - Device memory faults when the host touches it, and new memory holds rubbish.
//! - A stream runs on a thread of its own, and dawdles unless someone waits for it.
//! - Misuse prints its cause and aborts, since a caller could drop an error code.
//!
//! It has two GPUs of 8 GiB, and plays the major release in `HIP_STAND_IN_ROCM`, 6 by default. Its
//! kernels are Rust functions inside a [`CodeObject`]. It does not model caches, page migration or
//! timing. As ROCm 5 it has that release's bug in 2D copies of the default kind.
//!
//! [`api`] is what the library exports. A test steers it through [`StandIn`].
//! It knows nothing of Ferrule and shares no declaration with the adapter, so a wrong number in
//! one is not excused by the other.

pub mod api;
mod call;
mod code_object;
mod control;
mod device;
mod event;
mod faults;
mod group;
mod handles;
mod mapping;
mod memory;
mod module;
mod stream;
mod transfer;

pub use call::{Code, catch_misuse};
pub use code_object::{CodeObject, Kernel, bundle};
pub use control::{Census, Hold, StandIn, loaded, path};
pub use faults::Fault;
pub use group::Group;

/// The variable that picks the major version of ROCm to play. It is read once; the default is 6.
pub const ROCM_VARIABLE: &str = "HIP_STAND_IN_ROCM";
