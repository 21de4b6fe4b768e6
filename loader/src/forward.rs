//! One function for each table slot, which jumps to the adapter that made its first handle.
//!
//! They take no lock and read no state of the loader's. No handle exists before `urLoaderInit`,
//! and no adapter is ever unloaded, so a release from an exit handler still arrives.

use std::ffi::c_void;

use ur_api::ur::{Status, Tables};

/// The tables that a handle's first word points at.
///
/// # Safety
/// `handle` is null or live.
#[inline(always)]
pub(crate) unsafe fn tables_of(handle: *mut c_void) -> Result<&'static Tables, Status> {
    // SAFETY: a live handle begins with a pointer to tables that last as long as the process.
    let first_word = unsafe { handle.cast::<Option<&'static Tables>>().as_ref() };
    first_word
        .copied()
        .flatten()
        .ok_or(Status::INVALID_NULL_HANDLE)
}

/// # Safety
/// `list` is null or holds `length` handles, each null or live.
#[inline(always)]
unsafe fn tables_of_first(
    length: u32,
    list: *const *mut c_void,
    if_empty: Status,
) -> Result<&'static Tables, Status> {
    match (length, list.is_null()) {
        (_, true) => Err(Status::INVALID_NULL_POINTER),
        (0, _) => Err(if_empty),
        // SAFETY: the list has a first handle.
        _ => unsafe { tables_of(list.read()) },
    }
}

/// Finds the tables from a function's leading parameters.
macro_rules! route {
    ([$_native:ident: $_api:tt::ur::NativeHandle] $($rest:tt)*) => {
        route!($($rest)*)
    };
    ([$length:ident: u32, $list:ident: *const $_api:tt::ur::DeviceHandle] $($_rest:tt)*) => {
        tables_of_first($length, $list.cast(), Status::INVALID_SIZE)
    };
    ([$length:ident: u32, $list:ident: *const $_api:tt::ur::EventHandle]) => {
        tables_of_first($length, $list.cast(), Status::INVALID_VALUE)
    };
    ([$handle:ident: $_ty:ty] $($_rest:tt)*) => {
        tables_of($handle.0)
    };
}

macro_rules! forwarder {
    (urAdapterGet $($_takes_no_handle:tt)*) => {};
    ($name:ident $table:ident.$slot:ident $tables:block $([$($argument:ident: $ty:ty),*])*) => {
        #[inline]
        pub unsafe extern "C" fn $name($($($argument: $ty),*),*) -> Status {
            // SAFETY: the caller promises live handles, and whatever else the adapter needs.
            unsafe {
                match $tables.map(|tables| tables.$table.$slot) {
                    Ok(Some(slot)) => slot($($($argument),*),*),
                    Ok(None) => Status::UNSUPPORTED_FEATURE,
                    Err(status) => status,
                }
            }
        }
    };
}

macro_rules! forwarders {
    ($($name:ident $_snake:ident $table:ident.$slot:ident $([$($group:tt)*])*;)*) => {$(
        forwarder! { $name $table.$slot { route!($([$($group)*])*) } $([$($group)*])* }
    )*};
}

ur_api::for_each_slot!(forwarders);
