//! The functions that a program gives us, and the pointer that goes back to them.

use std::ffi::{c_char, c_void};

use ur_api::ur;

pub type UserFunction = unsafe extern "C" fn(*mut c_void);
pub type EventCallback = unsafe extern "C" fn(ur::EventHandle, ur::ExecutionInfo, *mut c_void);
pub type NativeFunction = unsafe extern "C" fn(ur::QueueHandle, *mut c_void);
pub type LoggerCallback = unsafe extern "C" fn(ur::LoggerLevel, *const c_char, *mut c_void);

/// A pointer that only goes back to the program's own callback.
#[derive(Clone, Copy)]
pub struct UserData(*mut c_void);

// SAFETY: the specification lets callbacks run on any thread, and we never follow the pointer.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

impl UserData {
    pub fn new(pointer: *mut c_void) -> Self {
        Self(pointer)
    }

    pub fn pointer(self) -> *mut c_void {
        self.0
    }
}
