//! A device's memory: its pools, its staging, and the routes that bytes take.
//!
//! Nothing goes back to a pool or a driver but behind a [fence](crate::schedule::Fence). See
//! [`Fenced`].

mod fenced;
mod located;
mod physical_device;
mod pins;
mod pooled;
mod releases;
pub mod transfer;
mod weak_list;
mod when_idle;

pub use fenced::{Fenced, Passed, Reach, Resource};
pub use located::Located;
pub use physical_device::PhysicalDevice;
pub use pins::Pins;
pub use pooled::Memory;
pub use releases::Releases;
