//! Whether the caller is libsycl, which does not always keep to the specification.
//!
//! `docs/reference/libsycl.md` lists what it gets that a direct caller does not.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{process, ptr};

use ferrule_trace::log;
use ur_api::Error;

use super::libraries::loaded_files;

/// Enough for an unoptimised build, and for a loader with all its layers.
const FRAMES: usize = 64;

static IS_CALLER: AtomicBool = AtomicBool::new(false);

/// True once libsycl has asked for this library's platforms, which it does before all else.
#[inline]
pub fn is_caller() -> bool {
    IS_CALLER.load(Relaxed)
}

/// Looks for libsycl on this thread's stack. That it is loaded would not be enough: the same
/// process may call Ferrule's own loader directly, and so reach another copy of this code.
pub fn detect() {
    if is_caller() {
        return;
    }
    let mut frames = [ptr::null_mut(); FRAMES];
    // SAFETY: there is room for as many addresses as it is allowed to write.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), FRAMES as _) };
    if frames.into_iter().take(count as usize).any(is_in_libsycl) {
        log::debug!("the caller is libsycl");
        IS_CALLER.store(true, Relaxed);
    }
}

fn is_in_libsycl(code: *mut c_void) -> bool {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: a call that succeeds fills `info`. Code on our stack stays loaded, with its name.
    let path = unsafe {
        if libc::dladdr(code, info.as_mut_ptr()) == 0 {
            return false;
        }
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    let file = path.to_bytes().rsplit(|byte| *byte == b'/').next();
    // The second is also how a wheel renames a library that it bundles.
    file.is_some_and(|file| file.starts_with(b"libsycl.so") || file.starts_with(b"libsycl-"))
}

/// Whether the caller is dpctl's libsycl, and has loaded no adapter that calls itself OpenCL.
///
/// libsycl looks for one when dpctl makes a program for an OpenCL platform, and else aborts.
/// dpctl has no such use for CUDA's or HIP's, so those may take the name.
pub fn lacks_opencl_adapter() -> bool {
    detect();
    let files = loaded_files();
    let is_loaded = |prefix: &str| {
        let mut names = files.iter().filter_map(|file| file.file_name()?.to_str());
        names.any(|name| name.starts_with(prefix))
    };
    let is_adapter_loaded = |name| is_loaded(&format!("libur_adapter_{name}."));
    let of_opencl = ["opencl", "native_cpu", "vulkan", "offload"];
    is_caller()
        && is_loaded("libDPCTLSyclInterface")
        && !of_opencl.into_iter().any(is_adapter_loaded)
}

/// A failed `assert` aborts a SYCL program. libsycl leaves that to a device that has its own
/// assertions, and the kernel or its driver has printed the message.
#[cold]
pub fn abort_on_assertion(error: &Error) {
    if error.is_failed_assertion() && is_caller() {
        log::error!("aborting: {error}");
        process::abort();
    }
}
