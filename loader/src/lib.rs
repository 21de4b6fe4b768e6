//! Finds adapters and dispatches the Unified Runtime's 251 functions to them.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! It sees an adapter only as dispatch tables, whether that is a shared library, ours or someone
//! else's, or a built-in that a cargo feature linked in. It defines no C symbol: `loader/c` does.
//!
//! # Safety
//! Each function asks of its arguments what `ur_api.h` asks.

#![allow(non_snake_case, reason = "the names are the specification's")]
#![allow(clippy::missing_safety_doc, reason = "it is the same for all")]

mod adapter;
mod discovery;
mod extension;
mod forward;
mod layers;
mod loader_config;
mod report;
mod selector;
mod session;
mod variable;

use std::panic::{AssertUnwindSafe, catch_unwind};

use ferrule_trace::log;
use ur_api::ur::Status;

pub use discovery::{locate, searched_folders};
// Where a name is in both, the explicit import hides the plain forwarder.
pub use extension::{urAdapterGetInfo, urDeviceGetInfo};
pub use forward::*;
pub use loader_config::*;
pub use report::{Candidate, Origin, Outcome, Report};
pub use selector::urDeviceGetSelected;
pub use session::{report, urAdapterGet, urLoaderInit, urLoaderTearDown};

/// Runs the body of a function that the loader answers itself. No panic gets past it.
fn guard(function: &str, body: impl FnOnce() -> ur_api::Result<()>) -> Status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => Status::SUCCESS,
        Ok(Err(error)) => {
            log::debug!("{function}: {error}");
            error.status()
        }
        Err(_) => Status::UNKNOWN,
    }
}
