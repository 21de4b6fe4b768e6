//! The loader's result codes as errors, and its handles as owners.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};

use ur_api::ur::{self, Status};

use crate::{Error, Result};

/// Calls the loader, and explains a failure with the adapter's own message.
macro_rules! call {
    ($adapter:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::raw::check($adapter, stringify!($function), ferrule_loader::$function($($argument),*))
    };
}

/// Calls a function whose last parameter receives a new handle, and owns that handle.
macro_rules! create {
    ($adapter:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let mut handle = Default::default();
        call!($adapter, $function($($argument,)* &mut handle)).map(|()| $crate::raw::Owned(handle))
    }};
}

pub fn check(adapter: ur::AdapterHandle, function: &str, status: Status) -> Result<()> {
    if status == Status::SUCCESS {
        return Ok(());
    }
    let (mut message, mut code) = (null(), 0);
    // SAFETY: adapters are never released, and a message lasts until this thread's next call.
    let message = unsafe {
        ferrule_loader::urAdapterGetLastError(adapter, &mut message, &mut code);
        (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned())
    };
    let message = message.filter(|message| !message.is_empty());
    Err(Error::Adapter {
        status: status.0,
        message: message.unwrap_or_else(|| format!("{function} failed")),
    })
}

pub trait Handle: Copy {
    const RELEASE: unsafe extern "C" fn(Self) -> Status;
}

macro_rules! handles {
    ($($handle:ident: $release:ident,)*) => {$(
        impl Handle for ur::$handle {
            const RELEASE: unsafe extern "C" fn(Self) -> Status = ferrule_loader::$release;
        }
    )*};
}

handles! {
    ContextHandle: urContextRelease,
    EventHandle: urEventRelease,
    ExpCommandBufferHandle: urCommandBufferReleaseExp,
    KernelHandle: urKernelRelease,
    MemHandle: urMemRelease,
    ProgramHandle: urProgramRelease,
    QueueHandle: urQueueRelease,
}

/// One reference to a live object.
#[derive(Debug)]
pub struct Owned<H: Handle>(pub H);

impl<H: Handle> Owned<H> {
    /// Unlike dropping it, this reports a failure.
    pub fn release(self, adapter: ur::AdapterHandle) -> Result<()> {
        // SAFETY: the reference is ours, and is not used again.
        let status = unsafe { H::RELEASE(ManuallyDrop::new(self).0) };
        check(adapter, "a release", status)
    }
}

impl<H: Handle> Drop for Owned<H> {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { H::RELEASE(self.0) };
    }
}

/// Asks how many handles there are, and then for them.
pub fn list<T: Clone + Default>(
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

/// The last three parameters of an info query: the room, the answer and its size.
pub trait Query: Fn(usize, *mut c_void, *mut usize) -> Result<()> {}

impl<F: Fn(usize, *mut c_void, *mut usize) -> Result<()>> Query for F {}

pub fn value<T: bytemuck::Pod>(get: impl Query) -> Result<T> {
    let mut value = T::zeroed();
    get(size_of::<T>(), (&raw mut value).cast(), null_mut())?;
    Ok(value)
}

pub fn text(get: impl Query) -> Result<String> {
    let mut size = 0;
    get(0, null_mut(), &mut size)?;
    let mut bytes = vec![0_u8; size];
    get(size, bytes.as_mut_ptr().cast(), null_mut())?;
    Ok(String::from_utf8_lossy(&bytes)
        .trim_end_matches('\0')
        .into())
}
