//! The Unified Runtime's object model, written once. [`adapter!`] turns a backend into an adapter.
//!
//! Only the macros and [`team`] are public. Nothing here knows a driver, or switches on a backend's
//! name. The modules are layers, listed below from the top down, and each imports only from those
//! beneath it. `docs/internals/architecture.md` describes them, and `tests/layers.rs` holds them to
//! that.

// Its locks are `parking_lot`'s own, until a test asks for them to be scheduled.
#[cfg(test)]
extern crate ferrule_interleave as parking_lot;

/// Declares thread-local variables. In a unit test, each thread of a schedule has its own.
macro_rules! local {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;)*) => {
        #[cfg(not(test))]
        std::thread_local!($($(#[$doc])* static $name: $type = const { $value };)*);
        #[cfg(test)]
        parking_lot::thread_local!($(static $name: $type = $value;)*);
    };
}

#[cfg(test)]
mod interleavings;

mod face;

mod api;

mod work;

mod object;

mod memory;

mod schedule;

mod driver;

mod handle;

pub use driver::settings::team;

/// What the macros below and the tests need. Not for use by name.
#[doc(hidden)]
pub mod internal {
    pub use ur_api::{for_each_table, ur};

    pub use crate::face::cell::AdapterCell;
    pub use crate::face::export::export_table;
    pub use crate::object::adapter::INTERPOSER;
}

/// Defines `pub fn tables()`, the dispatch tables of an adapter over a
/// [`Backend`](ur_api::backend::Backend).
#[macro_export]
macro_rules! adapter {
    ($backend:ty) => {
        /// This adapter's dispatch tables.
        pub fn tables() -> &'static $crate::internal::ur::Tables {
            use $crate::internal::{AdapterCell, ur};

            static ADAPTER: AdapterCell = AdapterCell::new::<$backend>(adapter_get);

            // The one entry point that has no handle to find its adapter by.
            unsafe extern "C" fn adapter_get(
                room: u32,
                adapters: *mut ur::AdapterHandle,
                total: *mut u32,
            ) -> ur::Status {
                // SAFETY: the caller keeps the contract of `urAdapterGet`.
                unsafe { ADAPTER.adapter_get(room, adapters, total) }
            }

            ADAPTER.tables()
        }
    };
}

/// Exports the 26 `urGet*ProcAddrTable` functions from a `cdylib`, given an adapter's `tables`.
#[macro_export]
macro_rules! export_tables {
    ([$tables:path] $($getter:ident $field:ident: $table:ty;)*) => {$(
        /// # Safety
        /// `table` is null, or points to this table as a supported oneAPI release lays it out.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $getter(
            version: $crate::internal::ur::ApiVersion,
            table: *mut $table,
        ) -> $crate::internal::ur::Status {
            let getter = stringify!($getter);
            // SAFETY: the loader passes null, or a writable table in its own release's layout.
            unsafe { $crate::internal::export_table(getter, version, table.cast(), || $tables()) }
        }
    )*};
    ($tables:path) => {
        $crate::internal::for_each_table!($crate::export_tables, [$tables]);
    };
}
