//! The vocabulary that every part of Ferrule shares: the C ABI of the Unified Runtime ([`ur`]),
//! our additions to it ([`ext`], [`routines`]), errors, and the traits that a driver implements ([`backend`]).
//!
//! It depends on no other Ferrule crate and holds no policy.

pub mod backend;
pub mod clock;
mod error;
pub mod ext;
mod generated;
mod info;
#[doc(hidden)]
pub mod layouts;
mod macros;
mod policy;
pub mod query;
pub mod routines;

pub use error::{Error, Result};
pub use info::{InfoOut, ListOut};
pub use policy::{HostPtrPolicy, Owner};

/// The types of oneAPI 2026.2's `ur_api.h` and `ur_ddi.h`.
///
/// `ur_mem_flags_t` is `MemFlags`, `UR_MEM_FLAG_READ_ONLY` is `MemFlags::READ_ONLY`, and
/// `ur_result_t` is `Status`. A structure's `Default` is zeroes with the right `stype`.
pub mod ur {
    pub use crate::generated::{structs::*, tables::*, values::*};
    pub use crate::macros::{Enumerated, Structure};
}
