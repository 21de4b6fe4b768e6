//! Translates the OpenCL flavour of SPIR-V to C, CUDA or HIP source, or to Vulkan's flavour.
//!
//! This crate is internal to Ferrule, and its API may change in any release.
//!
//! Bytes go in and code comes out: this crate knows of no driver, process or file.
//! `docs/internals/compiler.md` describes the pipeline.
//!
//! ```no_run
//! use ferrule_compiler::{Module, Program, Target};
//!
//! # let bytes = [];
//! let program = Program::link([Module::parse(&bytes)?])?;
//! let translation = program.translate(Target::Cuda)?;
//! println!("{}", translation.source);
//! # Ok::<(), ferrule_compiler::Error>(())
//! ```

pub mod cpu;
mod emit;
mod error;
mod facts;
mod grid;
mod image;
mod ir;
mod limits;
mod lower;
mod maths;
mod module;
mod passes;
mod program;
mod target;
mod translation;
pub mod vulkan;

pub use error::{Error, ErrorKind, Result};
pub use facts::{Facts, LaunchWords, Pointees};
pub use grid::Grid;
pub use image::{Image, Sampler};
pub use limits::MODULE_BYTES;
pub use maths::Maths;
pub use module::{Module, framing};
pub use program::Program;
pub use target::Target;
pub use translation::{
    Access, Assumed, Global, Kernel, MemoryUse, Param, ParamKind, ParamUse, PointerUse, Refusal,
    Translation,
};

/// Changes whenever the output for some input may: a part of any cache's key.
pub const OUTPUT_VERSION: &str = env!("SOURCE_HASH");
