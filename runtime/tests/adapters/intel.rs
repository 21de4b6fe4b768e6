//! Someone else's adapter: Intel's for OpenCL, on Intel's CPU device, from the wheels.

use std::env;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;

pub const ADAPTER: &str = "opencl";

/// oneAPI 2026.2 has no file for this adapter alone. It is part of Intel's loader, which has the
/// table getters of an adapter.
pub fn library() -> Option<PathBuf> {
    let venv = env::var_os("FERRULE_TEST_VENV").filter(|venv| !venv.is_empty())?;
    Some(Path::new(&venv).join("lib/libur_loader.so.0"))
}

/// Readies a child for it, and gives its section of `adapters.toml`.
pub fn configure(child: &mut Command) -> Option<String> {
    let library = library()?;
    child.env("LD_LIBRARY_PATH", library.parent()?).env(
        "OCL_ICD_FILENAMES",
        library.with_file_name("libintelocl.so"),
    );
    Some(format!("[adapters.{ADAPTER}]\nlibrary = {library:?}\n"))
}

/// Intel's loader offers no adapter until it has been initialised.
pub fn start() {
    // SAFETY: the function has this signature, its arguments are optional, and the library stays.
    let status = unsafe {
        let library = Box::leak(Box::new(Library::new(library().unwrap()).unwrap()));
        let init = library.get::<unsafe extern "C" fn(u32, *mut c_void) -> u32>("urLoaderInit");
        init.unwrap()(0, std::ptr::null_mut())
    };
    assert_eq!(status, 0);
}
