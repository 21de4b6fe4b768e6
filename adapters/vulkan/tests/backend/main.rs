//! What is particular to Vulkan, tested against the backend traits. The matrix covers the rest.
//!
//! With `--ignored` the tests run on the first device, under the validation layer. Where that is
//! not installed, set `FERRULE_VULKAN_TESTING` to nothing.

mod devices;
mod large;
mod memory;
mod pointers;
mod portable;
mod rig;
mod shaders;
mod streams;
mod transfers;
mod virtual_memory;
mod window;
