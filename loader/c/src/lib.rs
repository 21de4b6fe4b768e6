//! Gives each of the loader's functions its C symbol.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! `ferrule-loader` itself defines none: in a Rust program, an adapter's own `urMemRetain` could
//! bind to ours, which would then call itself for ever.

#![allow(non_snake_case, reason = "the names are the specification's")]

use std::ffi::{c_char, c_void};

use ur_api::ur::{self, LoaderConfigHandle as Config, Status};

macro_rules! export {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> Status {
            // SAFETY: the caller makes the same promises.
            unsafe { ferrule_loader::$name($($argument),*) }
        }
    )*};
}

macro_rules! export_slots {
    ($($name:ident $_snake:ident $_table:ident.$_slot:ident $([$($argument:ident: $ty:ty),*])*;)*) => {
        export! { $($name($($($argument: $ty),*),*);)* }
    };
}

ur_api::for_each_slot!(export_slots);

export! {
    urLoaderInit(flags: ur::DeviceInitFlags, config: Config);
    urLoaderTearDown();
    urLoaderConfigCreate(config: *mut Config);
    urLoaderConfigRetain(config: Config);
    urLoaderConfigRelease(config: Config);
    urLoaderConfigGetInfo(
        config: Config, name: ur::LoaderConfigInfo, room: usize, value: *mut c_void, size: *mut usize
    );
    urLoaderConfigEnableLayer(config: Config, name: *const c_char);
    urLoaderConfigSetCodeLocationCallback(
        config: Config, callback: ur::CodeLocationCallback, data: *mut c_void
    );
    urLoaderConfigSetMockingEnabled(config: Config, enable: ur::Bool);
    urDeviceGetSelected(
        platform: ur::PlatformHandle, kind: ur::DeviceType,
        room: u32, devices: *mut ur::DeviceHandle, total: *mut u32
    );
}
