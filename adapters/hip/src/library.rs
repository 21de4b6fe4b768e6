//! Finds the HIP runtime.

use ferrule_gpu::ffi::cause;
use libloading::Library;
use libloading::os::unix;
use ur_api::{Result, bail};

/// Newest first. The last finds a release that is too new, so that the message can name it.
const NAMES: [&str; 4] = [
    "libamdhip64.so.7",
    "libamdhip64.so.6",
    "libamdhip64.so.5",
    "libamdhip64.so",
];

/// AMD's installer puts it here, and leaves the library path to the user.
const ROCM_FOLDER: &str = "/opt/rocm/lib";

pub fn open() -> Result<Library> {
    // A program that brought its own ROCm must not get a second, which would not know its memory.
    let loaded = |name| load(name, libc::RTLD_NOLOAD).ok();
    if let Some(library) = NAMES.into_iter().find_map(loaded) {
        return Ok(library);
    }

    let installed = NAMES.map(|name| format!("{ROCM_FOLDER}/{name}"));
    let mut broken = None;
    for name in NAMES.map(String::from).into_iter().chain(installed) {
        match load(&name, 0) {
            Ok(library) => return Ok(library),
            Err(cause) if cause.starts_with(&format!("{name}: cannot open")) => {}
            Err(cause) => broken = broken.or(Some(format!("{name} cannot be loaded: {cause}"))),
        }
    }
    match broken {
        Some(cause) => bail!(DEVICE_NOT_FOUND, "{cause}"),
        None => bail!(
            DEVICE_NOT_FOUND,
            "ROCm is not installed: libamdhip64.so is neither on the library path nor in {ROCM_FOLDER}; \
             for an AMD GPU, install hip-runtime-amd"
        ),
    }
}

fn load(name: &str, flags: i32) -> Result<Library, String> {
    // The runtime has threads and exit handlers, so it is never unloaded.
    let flags = flags | libc::RTLD_NOW | libc::RTLD_LOCAL | libc::RTLD_NODELETE;
    // SAFETY: AMD's library is made to be loaded at run time.
    let library = unsafe { unix::Library::open(Some(name), flags) };
    library.map(Library::from).map_err(|error| cause(&error))
}
