//! What the program holds by handle: devices, contexts, queues, events, memory and programs.

pub mod adapter;
pub mod context;
pub mod device;
mod device_images;
pub mod event;
mod exit;
mod exposed;
pub mod external;
mod icd_loader;
pub mod ipc;
pub mod leaks;
pub mod mem;
pub mod program;
pub mod queue;
pub mod usm;
