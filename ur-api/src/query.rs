//! The asking side of [`InfoOut`](crate::InfoOut) and [`ListOut`](crate::ListOut).
//!
//! Each function takes a call's last three arguments, and passes as much room as it says.

use std::ffi::c_void;
use std::ptr::null_mut;

pub fn value<T: Default, E>(
    ask: impl FnOnce(usize, *mut c_void, *mut usize) -> Result<(), E>,
) -> Result<T, E> {
    let mut value = T::default();
    ask(size_of::<T>(), (&raw mut value).cast(), null_mut())?;
    Ok(value)
}

pub fn bytes<E>(
    ask: impl Fn(usize, *mut c_void, *mut usize) -> Result<(), E>,
) -> Result<Vec<u8>, E> {
    let mut size = 0;
    ask(0, null_mut(), &mut size)?;
    let mut bytes = vec![0_u8; size];
    ask(size, bytes.as_mut_ptr().cast(), null_mut())?;
    Ok(bytes)
}

/// The answer up to its first NUL, since some adapters pad it.
pub fn text<E>(ask: impl Fn(usize, *mut c_void, *mut usize) -> Result<(), E>) -> Result<String, E> {
    let bytes = bytes(ask)?;
    let text = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    Ok(String::from_utf8_lossy(text).into())
}

/// Every handle from a call such as `urDeviceGet`.
pub fn list<T: Clone + Default, E>(
    ask: impl Fn(u32, *mut T, *mut u32) -> Result<(), E>,
) -> Result<Vec<T>, E> {
    let mut count = 0;
    ask(0, null_mut(), &mut count)?;
    let mut handles = vec![T::default(); count as usize];
    if count > 0 {
        ask(count, handles.as_mut_ptr(), null_mut())?;
    }
    Ok(handles)
}
