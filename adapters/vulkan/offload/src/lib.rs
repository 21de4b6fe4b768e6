//! Leads Intel's loader to the Vulkan adapter, if the user has asked for that.
//!
//! That loader looks for a fixed set of file names. None is Vulkan's, but Intel ships no file of
//! the name `offload`. Each table getter here passes its call on, or refuses, which makes the loader
//! drop this library without a word.

use std::env;
use std::error::Error;
use std::ffi::c_void;
use std::sync::LazyLock;

use ferrule_config::Config;
use ferrule_trace::log;
use libloading::Library;
use ur_api::ur::{ApiVersion, Status};

const LIBRARY: &str = "libur_adapter_vulkan.so.0";

/// Tells Ferrule's loader, which finds Vulkan by its own name, to pass this library over.
#[unsafe(no_mangle)]
pub static FERRULE_VULKAN_ALIAS: u8 = 1;

static ADAPTER: LazyLock<Option<Library>> = LazyLock::new(|| is_wanted().then(open)?);

fn is_wanted() -> bool {
    // A forced list names Vulkan's own library if it wants it.
    let is_forced = env::var_os("UR_ADAPTERS_FORCE_LOAD").is_some_and(|list| !list.is_empty());
    // The other adapters report a broken configuration.
    let asks = |config: Config| config.is_selected("vulkan") && config.shows_vulkan_to_sycl();
    !is_forced && Config::load().is_ok_and(asks)
}

fn open() -> Option<Library> {
    let path = ferrule_config::own_folder()?.join(LIBRARY);
    // SAFETY: it is our own adapter, which has no initialisers and is never unloaded.
    let opened = unsafe { Library::new(path) };
    let report = |error: &libloading::Error| {
        let reason = error.source().unwrap_or(error);
        log::error_once(format_args!("cannot show Vulkan's devices: {reason}"));
    };
    opened.inspect_err(report).ok()
}

/// # Safety
/// As for the adapter's getter of this name.
unsafe fn pass_on(getter: &str, version: ApiVersion, table: *mut c_void) -> Status {
    type Getter = unsafe extern "C" fn(ApiVersion, *mut c_void) -> Status;
    // SAFETY: every getter has this signature, and our caller keeps its contract.
    unsafe {
        match ADAPTER
            .as_ref()
            .map(|adapter| adapter.get::<Getter>(getter))
        {
            Some(Ok(getter)) => getter(version, table),
            _ => Status::UNSUPPORTED_FEATURE,
        }
    }
}

macro_rules! getters {
    ($($getter:ident $field:ident: $table:ty;)*) => {$(
        /// # Safety
        /// `table` is null, or points to this table as a supported oneAPI release lays it out.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $getter(version: ApiVersion, table: *mut c_void) -> Status {
            // SAFETY: the same contract.
            unsafe { pass_on(stringify!($getter), version, table) }
        }
    )*};
}

ur_api::for_each_table!(getters);
