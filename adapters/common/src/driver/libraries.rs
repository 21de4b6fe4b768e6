//! The files that the dynamic linker has loaded into this process.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The program, and each of its libraries.
pub fn loaded_files() -> Vec<PathBuf> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker passes an object with a name, and the list below.
        let (name, files) = unsafe {
            (
                CStr::from_ptr((*info).dlpi_name).to_bytes(),
                &mut *files.cast::<Vec<PathBuf>>(),
            )
        };
        files.push(match name {
            b"" => "/proc/self/exe".into(),
            name => OsStr::from_bytes(name).into(),
        });
        0
    }
    let mut files = Vec::<PathBuf>::new();
    // SAFETY: `add` takes the pointer for such a list, and is not called after this returns.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
}
