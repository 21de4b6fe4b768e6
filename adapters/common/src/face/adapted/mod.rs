//! The calls that other oneAPI releases make otherwise, each put in the terms of 2026.2. The rules
//! in `tools/xtask/src/codegen/releases.rs` say which release uses which.

#![allow(
    clippy::too_many_arguments,
    reason = "the specification sets the signatures"
)]

mod launch;
mod signatures;

pub use launch::*;
pub use signatures::*;
