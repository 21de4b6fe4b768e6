//! Owners for the loader's handles, with its result codes turned into errors.

/// Calls a loader function, and explains a failure with the adapter's own message.
macro_rules! call {
    ($adapter:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match ferrule_loader::$function($($argument),*) {
            ur_api::ur::Status::SUCCESS => anyhow::Ok(()),
            status => Err($adapter.explain(stringify!($function), status)),
        }
    };
}

mod buffer;
mod device;
mod kernel;
mod loader;
mod query;
mod queue;

use std::ffi::CStr;
use std::ptr;

use anyhow::{Error, anyhow};
use ur_api::ext;
use ur_api::ur::{self, Status};

pub use buffer::Buffer;
pub use device::Device;
pub use kernel::{CommandBuffer, Kernel};
pub use loader::Loader;
pub use queue::Queue;

pub struct Adapter {
    handle: ur::AdapterHandle,
    pub name: String,
}

impl Adapter {
    /// Why the adapter has no device or left one out, if it says.
    pub fn diagnosis(&self) -> Option<String> {
        let name = ext::ADAPTER_INFO_DIAGNOSIS;
        // SAFETY: the handle is live, and `bytes` passes room for as many as it says.
        let bytes = query::bytes(|room, value, size| unsafe {
            call!(self, urAdapterGetInfo(self.handle, name, room, value, size))
        });
        query::text(&bytes.ok()?)
            .ok()
            .filter(|text| !text.is_empty())
    }

    #[cold]
    fn explain(&self, function: &str, status: Status) -> Error {
        let (mut message, mut code) = (ptr::null(), 0);
        // SAFETY: the handle is live, and a message lasts until this thread's next call.
        let message = unsafe {
            ferrule_loader::urAdapterGetLastError(self.handle, &mut message, &mut code);
            (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy())
        };
        match message.filter(|message| !message.is_empty()) {
            Some(message) => anyhow!("{message} ({status:?})"),
            None => anyhow!("{function} failed with {status:?}"),
        }
    }
}

impl Drop for Adapter {
    fn drop(&mut self) {
        // SAFETY: this is the reference that `urAdapterGet` gave.
        unsafe { ferrule_loader::urAdapterRelease(self.handle) };
    }
}
