//! The habits that both drivers' C interfaces have.

use std::error::Error;
use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;

use ur_api::Result;

/// A driver handle. The driver lets any thread use any of them.
#[derive(Clone, Copy)]
pub struct Handle<T>(pub T);

// SAFETY: as above.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<*mut T> {}

impl<T> From<usize> for Handle<*mut T> {
    fn from(native: usize) -> Self {
        Self(native as *mut T)
    }
}

impl<T> From<Handle<*mut T>> for usize {
    fn from(handle: Handle<*mut T>) -> Self {
        handle.0 as usize
    }
}

/// The value that a call writes through its pointer.
///
/// # Safety
/// `call` writes the value if it succeeds.
pub unsafe fn output<T>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = MaybeUninit::uninit();
    call(value.as_mut_ptr())?;
    // SAFETY: it succeeded.
    Ok(unsafe { value.assume_init() })
}

/// The string that a call writes, given a buffer and its size.
pub fn text(call: impl FnOnce(*mut c_char, c_int) -> Result<()>) -> Result<String> {
    let mut bytes = [0u8; 256];
    call(bytes.as_mut_ptr().cast(), bytes.len() as c_int - 1)?;
    Ok(text_in(&bytes))
}

/// The C string at the start of `bytes`.
pub fn text_in(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

/// The dynamic linker's own words on a failure to load a library or find a symbol.
pub fn cause(failure: &dyn Error) -> String {
    failure.source().unwrap_or(failure).to_string()
}
