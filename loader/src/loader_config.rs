//! `ur_loader_config_handle_t`: what a program asks of `urLoaderInit`.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use parking_lot::Mutex;
use ur_api::ur::{self, LoaderConfigHandle, LoaderConfigInfo, Status};
use ur_api::{InfoOut, Result, bail, ensure};

use crate::{guard, layers};

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub validation: bool,
    pub full_validation: bool,
    pub mocking: bool,
}

#[repr(C)]
#[derive(Default)]
struct LoaderConfig {
    /// Always zero. An adapter's handle has a pointer here, so the two can be told apart.
    tables: usize,
    options: Mutex<Options>,
}

/// A reference of our own to the object behind a handle.
///
/// # Safety
/// `handle` is null or a live handle of any kind.
unsafe fn borrow(handle: LoaderConfigHandle) -> Result<Arc<LoaderConfig>> {
    // SAFETY: every live handle has a first word.
    let first_word = unsafe { handle.0.cast::<usize>().as_ref() };
    ensure!(
        first_word == Some(&0),
        INVALID_NULL_HANDLE,
        "hLoaderConfig is not a loader config"
    );
    let config = handle.0.cast_const().cast();
    // SAFETY: it came from `Arc::into_raw` in `urLoaderConfigCreate`, and is live.
    unsafe {
        Arc::increment_strong_count(config);
        Ok(Arc::from_raw(config))
    }
}

/// # Safety
/// As for [`borrow`].
pub(crate) unsafe fn options_of(handle: LoaderConfigHandle) -> Result<Options> {
    if handle.is_null() {
        return Ok(Options::default());
    }
    // SAFETY: the caller's promise.
    Ok(*unsafe { borrow(handle) }?.options.lock())
}

/// Runs the body of a function whose first parameter is a config.
///
/// # Safety
/// As for [`borrow`].
unsafe fn with_config(
    function: &str,
    handle: LoaderConfigHandle,
    body: impl FnOnce(Arc<LoaderConfig>) -> Result<()>,
) -> Status {
    // SAFETY: the caller's promise.
    guard(function, || body(unsafe { borrow(handle) }?))
}

pub unsafe extern "C" fn urLoaderConfigCreate(created: *mut LoaderConfigHandle) -> Status {
    guard("urLoaderConfigCreate", || {
        ensure!(
            !created.is_null(),
            INVALID_NULL_POINTER,
            "phLoaderConfig is null"
        );
        let config = Arc::into_raw(Arc::new(LoaderConfig::default()));
        // SAFETY: the caller promises that it is writable.
        unsafe { created.write(LoaderConfigHandle(config.cast_mut().cast())) };
        Ok(())
    })
}

pub unsafe extern "C" fn urLoaderConfigRetain(handle: LoaderConfigHandle) -> Status {
    let retain = |config| {
        std::mem::forget(config);
        Ok(())
    };
    // SAFETY: the caller promises a live handle.
    unsafe { with_config("urLoaderConfigRetain", handle, retain) }
}

pub unsafe extern "C" fn urLoaderConfigRelease(handle: LoaderConfigHandle) -> Status {
    // SAFETY: the caller promises a live handle, and gives up its reference.
    unsafe {
        with_config("urLoaderConfigRelease", handle, |config| {
            Arc::decrement_strong_count(Arc::as_ptr(&config));
            Ok(())
        })
    }
}

pub unsafe extern "C" fn urLoaderConfigGetInfo(
    handle: LoaderConfigHandle,
    name: LoaderConfigInfo,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Status {
    // SAFETY: the caller promises a live handle, and room for the answer.
    unsafe {
        with_config("urLoaderConfigGetInfo", handle, |config| {
            let out = InfoOut::new(room, value, size)?;
            match name {
                LoaderConfigInfo::AVAILABLE_LAYERS => out.text(&layers::AVAILABLE.join(";")),
                LoaderConfigInfo::REFERENCE_COUNT => {
                    out.value(Arc::strong_count(&config) as u32 - 1)
                }
                _ => bail!(INVALID_ENUMERATION, "propName is {name:?}"),
            }
        })
    }
}

pub unsafe extern "C" fn urLoaderConfigEnableLayer(
    handle: LoaderConfigHandle,
    name: *const c_char,
) -> Status {
    // SAFETY: the caller promises a live handle, and a terminated string.
    unsafe {
        with_config("urLoaderConfigEnableLayer", handle, |config| {
            ensure!(!name.is_null(), INVALID_NULL_POINTER, "pLayerName is null");
            let name = CStr::from_ptr(name).to_string_lossy();
            ensure!(
                layers::AVAILABLE.contains(&&*name),
                LAYER_NOT_PRESENT,
                "there is no {name}"
            );
            let mut options = config.options.lock();
            options.validation = true;
            options.full_validation |= name == layers::FULL;
            Ok(())
        })
    }
}

/// The callback is never called: it serves only `UR_LAYER_TRACING`, which we lack.
pub unsafe extern "C" fn urLoaderConfigSetCodeLocationCallback(
    handle: LoaderConfigHandle,
    callback: ur::CodeLocationCallback,
    _data: *mut c_void,
) -> Status {
    let accept = |_| {
        ensure!(
            callback.is_some(),
            INVALID_NULL_POINTER,
            "pfnCodeloc is null"
        );
        Ok(())
    };
    // SAFETY: the caller promises a live handle.
    unsafe { with_config("urLoaderConfigSetCodeLocationCallback", handle, accept) }
}

pub unsafe extern "C" fn urLoaderConfigSetMockingEnabled(
    handle: LoaderConfigHandle,
    enable: ur::Bool,
) -> Status {
    // SAFETY: the caller promises a live handle.
    unsafe {
        with_config("urLoaderConfigSetMockingEnabled", handle, |config| {
            config.options.lock().mocking = enable != 0;
            Ok(())
        })
    }
}
