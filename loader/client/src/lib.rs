//! What a Rust caller of the loader needs: result codes as errors, handles as owners, and the
//! devices. The `ferrule` crate and the `ferrule` command are built on it.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! It uses only the loader's C functions.

mod call;
pub mod discover;
mod owned;

pub use call::{Failure, check};
#[doc(hidden)]
pub use ferrule_loader as loader;
pub use owned::{Handle, Owned};
