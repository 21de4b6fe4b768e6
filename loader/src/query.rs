//! The calls that the loader makes to adapters on its own account.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use ur_api::ur::Status;
use ur_api::{Error, Result};

pub fn check(status: Status) -> Result<()> {
    match status {
        Status::SUCCESS => Ok(()),
        _ => Err(Error::new(
            status,
            format!("the adapter answered {status:?}"),
        )),
    }
}

/// The answer to an info query, given the call's last three arguments.
pub fn value<T: Default>(ask: impl FnOnce(usize, *mut c_void, *mut usize) -> Status) -> Result<T> {
    let mut value = T::default();
    check(ask(size_of::<T>(), (&raw mut value).cast(), null_mut()))?;
    Ok(value)
}

pub fn text(ask: impl Fn(usize, *mut c_void, *mut usize) -> Status) -> Option<String> {
    let mut size = 0;
    check(ask(0, null_mut(), &mut size)).ok()?;
    let mut bytes = vec![0_u8; size];
    check(ask(size, bytes.as_mut_ptr().cast(), null_mut())).ok()?;
    let text = CStr::from_bytes_until_nul(&bytes).ok()?;
    Some(text.to_string_lossy().into_owned())
}

/// Every handle from a call such as `urDeviceGet`, given its last three arguments.
pub fn list<T: Default + Clone>(ask: impl Fn(u32, *mut T, *mut u32) -> Status) -> Result<Vec<T>> {
    let mut total = 0;
    check(ask(0, null_mut(), &mut total))?;
    let mut items = vec![T::default(); total as usize];
    if total > 0 {
        check(ask(total, items.as_mut_ptr(), null_mut()))?;
    }
    Ok(items)
}
