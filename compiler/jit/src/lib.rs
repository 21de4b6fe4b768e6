//! Builds SPIR-V for a device, with the compilers that the machine has, and caches the result.
//!
//! Modules go in and an [`Executable`] comes out. This crate knows no handle and no driver, so it
//! works with no GPU. `docs/kernels.md` describes what users see of it.

mod build;
pub mod bundle;
mod cache;
mod compilers;
mod executable;
mod sealed;
pub mod spirv;

pub use build::{build, check, compile, translate};
pub use cache::Cache;
pub use compilers::{Cc, HipRtc, Nvrtc};
pub use executable::{Access, Executable, Global, Kernel, Parameter, PointerUse, SCRATCH_SUFFIX};
pub use ferrule_compiler::{MODULE_BYTES, cpu};
