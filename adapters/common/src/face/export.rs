//! Hands a table to a loader, unless that loader lays its tables out otherwise.

use std::sync::LazyLock;

use ferrule_trace::log;
use ur_api::ensure;
use ur_api::ur::{ApiVersion, Status};

use crate::api::args::{FromRaw, Out};
use crate::api::guard::guard;

static OLDER_LOADER: LazyLock<bool> = LazyLock::new(|| {
    let found = older_loader_is_loaded();
    if found {
        log::error!(
            "this process uses a libur_loader.so.0 from before oneAPI 2026.2, whose dispatch \
             tables are laid out differently; Ferrule's adapters need 2026.2",
        );
    }
    found
});

/// # Safety
/// `out` is null, or writable if the loader is of oneAPI 2026.2.
pub unsafe fn export_table<T>(version: ApiVersion, out: *mut T, table: fn() -> T) -> Status {
    guard("urGetProcAddrTable", || {
        // SAFETY: it is written only once the loader's release is known.
        let out = unsafe { Out::from_raw(out, "pDdiTable") }?;
        ensure!(
            version == ApiVersion::CURRENT && !*OLDER_LOADER,
            UNSUPPORTED_VERSION,
            "the loader is not of oneAPI 2026.2"
        );
        out.write(table())
    })
}

/// Releases 2025.3 to 2026.1 claim the same API version, but lack `urEventCreateExp`.
fn older_loader_is_loaded() -> bool {
    // SAFETY: `RTLD_NOLOAD` runs no code, and the handle is closed once, after its last use.
    unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        let loader = libc::dlopen(c"libur_loader.so.0".as_ptr(), flags);
        if loader.is_null() {
            return false;
        }
        let is_older = libc::dlsym(loader, c"urEventCreateExp".as_ptr()).is_null();
        libc::dlclose(loader);
        is_older
    }
}
