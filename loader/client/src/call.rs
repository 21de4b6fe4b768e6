use std::ffi::CStr;
use std::ptr::null;

use ur_api::ur::{self, Status};

/// A call that did not succeed.
#[derive(Debug, thiserror::Error)]
#[error("{message} ({status:?})")]
pub struct Failure {
    pub status: Status,
    /// The adapter's own account, or else the name of the function.
    pub message: String,
}

/// Calls the loader, and explains a failure with the message of that adapter, which may be null.
#[macro_export]
macro_rules! call {
    ($adapter:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::check($adapter, stringify!($function), $crate::loader::$function($($argument),*))
    };
}

/// Calls a function whose last parameter receives a new handle, and owns that handle.
#[macro_export]
macro_rules! create {
    ($adapter:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let mut handle = Default::default();
        $crate::call!($adapter, $function($($argument,)* &mut handle)).map(|()| $crate::Owned::new(handle))
    }};
}

/// # Safety
/// The adapter is live, or null.
#[inline]
pub unsafe fn check(
    adapter: ur::AdapterHandle,
    function: &str,
    status: Status,
) -> Result<(), Failure> {
    if status == Status::SUCCESS {
        return Ok(());
    }
    let (mut message, mut code) = (null(), 0);
    // SAFETY: the adapter has just been called, and a message lasts until this thread's next call.
    let message = unsafe {
        ferrule_loader::urAdapterGetLastError(adapter, &mut message, &mut code);
        (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned())
    };
    let message = message.filter(|message| !message.is_empty());
    Err(Failure {
        status,
        message: message.unwrap_or_else(|| format!("{function} failed")),
    })
}
