//! libsycl and dpctl call OpenCL only if the ICD loader is in the process already. They leave
//! loading it to whichever adapter has an OpenCL platform.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ferrule_trace::log;

const NAME: &str = "libOpenCL.so.1";
/// What the one in Intel's wheel needs, each after its own needs. It has no run path to find them by.
const NEEDED: [&str; 4] = ["libintlc.so.5", "libimf.so", "libirng.so", "libsvml.so"];
/// Before oneAPI 2026.2, libsycl looks for OpenCL's functions among this library's dependencies.
const INTELS_ADAPTER: &str = "libur_adapter_opencl.so.0";

/// The libsycl that this process has loaded.
pub struct Libsycl {
    pub folder: PathBuf,
    /// It does until 2026.2, which has the loader built in.
    links_loader: bool,
}

/// Loads it for good. It opens no OpenCL driver until it is called.
pub fn load(libsycl: &Libsycl) {
    // Intel's packages put one beside libsycl, where no search of ours would find it.
    let beside = libsycl.folder.join(NAME);
    let with_needs = || {
        for name in NEEDED {
            open(&libsycl.folder.join(name));
        }
        open(&beside)
    };
    let is_loaded = beside.exists() && (open(&beside) || with_needs());
    if !is_loaded && !open(NAME.as_ref()) {
        log::info!("{NAME} is not installed, and SYCL's OpenCL interop needs it");
    } else if libsycl.links_loader && !open(&libsycl.folder.join(INTELS_ADAPTER)) {
        log::info!("{INTELS_ADAPTER} cannot be loaded, and SYCL's OpenCL interop needs it");
    }
}

fn open(library: &Path) -> bool {
    let path = CString::new(library.as_os_str().as_bytes());
    // SAFETY: these libraries are made to be loaded at run time.
    path.is_ok_and(|path| unsafe { !libc::dlopen(path.as_ptr(), libc::RTLD_LAZY).is_null() })
}

pub fn find_libsycl() -> Option<Libsycl> {
    let mut folder = [0u8; libc::PATH_MAX as usize];
    // SAFETY: `RTLD_NOLOAD` runs no code, any path fits, and the handle is closed after its use.
    let links_loader = unsafe {
        let find = |name: &CStr| libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        // Those of oneAPI 2026 and 2025.
        let mut handles = [c"libsycl.so.9", c"libsycl.so.8"].into_iter().map(find);
        let sycl = handles.find(|handle| !handle.is_null())?;
        libc::dlinfo(sycl, libc::RTLD_DI_ORIGIN, folder.as_mut_ptr().cast());
        let links_loader = !libc::dlsym(sycl, c"urAdapterGet".as_ptr()).is_null();
        libc::dlclose(sycl);
        links_loader
    };
    let folder = CStr::from_bytes_until_nul(&folder).ok()?;
    Some(Libsycl {
        folder: OsStr::from_bytes(folder.to_bytes()).into(),
        links_loader,
    })
}
