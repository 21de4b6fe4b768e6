//! Calling the loader, and checking what it says.

use std::ffi::CStr;
use std::ptr::null;
use std::time::{Duration, Instant};

use ur_api::ur::Status;

/// Calls a function of the C ABI, and gives its status.
macro_rules! ur {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: a test passes memory that outlasts the call's use of it, and live handles, or
        // else arguments that the ABI promises to refuse. It runs in a process that may crash.
        unsafe { ferrule_loader::$function($($argument),*) }
    };
}

/// Makes a call that must succeed.
macro_rules! ok {
    ($function:ident $arguments:tt) => {
        gives!(SUCCESS, $function $arguments)
    };
}

/// Makes a call that must give this status.
macro_rules! gives {
    ($status:ident, $function:ident $arguments:tt) => {
        $crate::client::check(stringify!($function), ur!($function $arguments), ur_api::ur::Status::$status)
    };
}

/// Makes a call that must succeed, and gives what it wrote through one more argument.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = Default::default();
        ok!($function($($argument,)* &raw mut result));
        result
    }};
}

/// Gives all that a call such as `urDeviceGet` lists through its last three arguments.
macro_rules! list {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let count: u32 = get!($function($($argument,)* 0, std::ptr::null_mut()));
        let mut items = vec![Default::default(); count as usize];
        if count > 0 {
            ok!($function($($argument,)* count, items.as_mut_ptr(), std::ptr::null_mut()));
        }
        items
    }};
}

#[track_caller]
pub fn check(call: &str, status: Status, expected: Status) {
    if status != expected {
        let detail = (status != Status::SUCCESS)
            .then(last_error)
            .unwrap_or_default();
        panic!("{call} gave {status:?}, not {expected:?}. {detail}");
    }
}

/// The adapter's message on the last failure of this thread.
pub fn last_error() -> String {
    let (mut message, mut code) = (null(), 0);
    if let Some(adapter) = super::fixture::loaded_adapter() {
        let _ = ur!(urAdapterGetLastError(
            adapter,
            &raw mut message,
            &raw mut code
        ));
    }
    if message.is_null() {
        return String::new();
    }
    // SAFETY: it is a C string that lasts until this thread's next call.
    unsafe { CStr::from_ptr(message) }
        .to_string_lossy()
        .into_owned()
}

/// Waits for something that another thread is bound to do. The limit only turns a hang into a message.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A list as the ABI wants it, which is null if it is empty.
pub fn first_or_null<T>(list: &[T]) -> *const T {
    if list.is_empty() {
        null()
    } else {
        list.as_ptr()
    }
}
