//! libsycl and dpctl call OpenCL only if the ICD loader is in the process already. They leave
//! loading it to whichever adapter has an OpenCL platform.

use std::ffi::{CStr, CString};

use ferrule_trace::log;

const NAME: &CStr = c"libOpenCL.so.1";

/// Loads it for good, in a SYCL program. It opens no OpenCL driver until it is called.
pub fn load_for_sycl() {
    let Some(folder) = libsycl_folder() else {
        return;
    };
    // Intel's packages put one beside libsycl, where no search of ours would find it.
    let beside = CString::new([folder.as_bytes(), b"/", NAME.to_bytes()].concat());
    // SAFETY: the library is made to be loaded at run time.
    let load = |path: &CStr| unsafe { !libc::dlopen(path.as_ptr(), libc::RTLD_LAZY).is_null() };
    if !beside.is_ok_and(|path| load(&path)) && !load(NAME) {
        log::info!("libOpenCL.so.1 is not installed, and SYCL's OpenCL interop needs it");
    }
}

fn libsycl_folder() -> Option<CString> {
    let mut folder = [0u8; libc::PATH_MAX as usize];
    // SAFETY: `RTLD_NOLOAD` runs no code, any path fits, and the handle is closed after its use.
    unsafe {
        let open = |name: &CStr| libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let mut handles = [c"libsycl.so.9", c"libsycl.so.8"].into_iter().map(open);
        let sycl = handles.find(|handle| !handle.is_null())?;
        libc::dlinfo(sycl, libc::RTLD_DI_ORIGIN, folder.as_mut_ptr().cast());
        libc::dlclose(sycl);
    }
    CStr::from_bytes_until_nul(&folder).ok().map(CString::from)
}
