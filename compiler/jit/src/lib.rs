//! Builds SPIR-V for a device, with the compilers that the machine has, and caches the result.
//!
//! Only the three compilers are public API: [`Cc`], [`Nvrtc`] and [`HipRtc`]. An adapter offers one
//! of them to run SPIR-V kernels. Everything else is internal to Ferrule, is hidden from these
//! pages, and may change in any release.
//!
//! This crate knows no handle and no driver, so it works with no GPU. `docs/reference/kernels.md`
//! describes what users see of it.

mod build;
#[doc(hidden)]
pub mod bundle;
mod cache;
mod compilers;
mod executable;
mod recipe;
mod sealed;
mod settings;
#[doc(hidden)]
pub mod spirv;
#[doc(hidden)]
pub mod vulkan;

#[doc(hidden)]
pub use build::{check, compile, target, translate};
#[doc(hidden)]
pub use cache::{Cache, Key};
#[doc(hidden)]
pub use compilers::locate;
pub use compilers::{Cc, HipRtc, Nvrtc};
#[doc(hidden)]
pub use executable::{
    Access, Executable, Global, Kernel, Parameter, PointerUse, Refusal, SCRATCH_SUFFIX,
};
#[doc(hidden)]
pub use ferrule_compiler::{
    Facts, Grid, Image, LaunchWords, MODULE_BYTES, Pointees, Sampler, Target, cpu,
};
#[doc(hidden)]
pub use recipe::{CACHED_VARIANTS, Recipe, Variant};
