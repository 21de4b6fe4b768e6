//! Starts the driver, and says what to do if that fails.

use std::ffi::c_int;

use cudarc::driver::sys::CUresult::*;
use ferrule_gpu::ffi::cause;
use libloading::Library;
use ur_api::{Error, Result, ensure, error};

use crate::api::{self, Api};

/// Never the unversioned name, which may be a toolkit's stub.
const LIBRARY: &str = "libcuda.so.1";
const OLDEST_VERSION: c_int = 12_000;
const INSTALL: &str = "install NVIDIA's driver, release 525 or later";

/// The table lasts as long as the process, since the driver cannot be unloaded safely.
pub fn driver() -> Result<&'static Api> {
    // SAFETY: NVIDIA's library is made to be loaded at run time.
    let library = unsafe { Library::new(LIBRARY) }.map_err(not_loaded)?;
    let version = version(&library).map_err(too_old)?;
    ensure!(
        version >= OLDEST_VERSION,
        DEVICE_NOT_FOUND,
        "the NVIDIA driver is too old (CUDA {}.{}); {INSTALL}",
        version / 1000,
        version % 1000 / 10
    );
    let api = Box::leak(Box::new(Api::resolve(library).map_err(too_old)?));
    // SAFETY: the call takes only a number.
    unsafe { api.cuInit(0) }.map_err(not_started)?;
    Ok(api)
}

fn version(library: &Library) -> Result<c_int, libloading::Error> {
    let mut version = 0;
    // SAFETY: this is the documented type, and the call writes one integer or nothing.
    unsafe {
        library.get::<unsafe extern "C" fn(*mut c_int) -> u32>("cuDriverGetVersion")?(&mut version)
    };
    Ok(version)
}

fn not_loaded(failure: libloading::Error) -> Error {
    let cause = cause(&failure);
    if cause.starts_with(&format!("{LIBRARY}: cannot open")) {
        error!(
            DEVICE_NOT_FOUND,
            "no NVIDIA driver is installed (no {LIBRARY}); for an NVIDIA GPU, {INSTALL}"
        )
    } else {
        error!(
            DEVICE_NOT_FOUND,
            "the NVIDIA driver is damaged ({cause}); install it again"
        )
    }
}

fn too_old(failure: libloading::Error) -> Error {
    let cause = cause(&failure);
    error!(
        DEVICE_NOT_FOUND,
        "the NVIDIA driver is too old ({cause}); {INSTALL}"
    )
}

fn not_started(failure: Error) -> Error {
    let cures = [
        (
            CUDA_ERROR_NO_DEVICE,
            "check that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it",
        ),
        (
            CUDA_ERROR_STUB_LIBRARY,
            "take the toolkit's stubs off the library path",
        ),
        (
            CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
            "the library and the kernel module are of different releases; reboot after an upgrade",
        ),
    ];
    match cures.into_iter().find(|(code, _)| api::is(&failure, *code)) {
        Some((_, cure)) => error!(DEVICE_NOT_FOUND, "{failure}; {cure}"),
        None => failure,
    }
}
