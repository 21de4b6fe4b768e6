//! The C ABI's ways of answering. Each function passes as much room as it says.

use std::ffi::c_void;
use std::ptr::null_mut;

use crate::Failure;

/// The last three parameters of an info query: the room, the answer and its size.
pub trait Query: Fn(usize, *mut c_void, *mut usize) -> Result<(), Failure> {}

impl<F: Fn(usize, *mut c_void, *mut usize) -> Result<(), Failure>> Query for F {}

pub fn value<T: bytemuck::Pod>(get: impl Query) -> Result<T, Failure> {
    let mut value = T::zeroed();
    get(size_of::<T>(), (&raw mut value).cast(), null_mut())?;
    Ok(value)
}

pub fn bytes(get: impl Query) -> Result<Vec<u8>, Failure> {
    let mut size = 0;
    get(0, null_mut(), &mut size)?;
    let mut bytes = vec![0_u8; size];
    get(size, bytes.as_mut_ptr().cast(), null_mut())?;
    Ok(bytes)
}

/// The answer up to its first NUL, since some adapters pad it.
pub fn text(get: impl Query) -> Result<String, Failure> {
    let bytes = bytes(get)?;
    let text = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    Ok(String::from_utf8_lossy(text).into())
}

/// Asks how many handles there are, and then for them.
pub fn list<T: Clone + Default>(
    get: impl Fn(u32, *mut T, *mut u32) -> Result<(), Failure>,
) -> Result<Vec<T>, Failure> {
    let mut count = 0;
    get(0, null_mut(), &mut count)?;
    let mut handles = vec![T::default(); count as usize];
    if count > 0 {
        get(count, handles.as_mut_ptr(), null_mut())?;
    }
    Ok(handles)
}
