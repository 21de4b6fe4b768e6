//! The C ABI's answers of unknown length: ask for the length, then for the answer.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use anyhow::Result;

pub fn handles<T: Clone + Default>(
    get: impl Fn(u32, *mut T, *mut u32) -> Result<()>,
) -> Result<Vec<T>> {
    let mut count = 0;
    get(0, null_mut(), &mut count)?;
    let mut handles = vec![T::default(); count as usize];
    if count > 0 {
        get(count, handles.as_mut_ptr(), null_mut())?;
    }
    Ok(handles)
}

pub fn bytes(get: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<Vec<u8>> {
    let mut size = 0;
    get(0, null_mut(), &mut size)?;
    let mut bytes = vec![0u8; size];
    get(size, bytes.as_mut_ptr().cast(), null_mut())?;
    Ok(bytes)
}

pub fn text(bytes: &[u8]) -> Result<String> {
    Ok(CStr::from_bytes_until_nul(bytes)?.to_string_lossy().into())
}
