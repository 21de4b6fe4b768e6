//! Finds an adapter's shared library, and reads its tables without trusting their layout.

use std::error::Error;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};

use ferrule_trace::log;
use libloading::os::unix::Library;
use ur_api::ur::{ApiVersion, Status, Tables};

use crate::variable;

/// Far more slots than any release has in one table.
const SCRATCH_SLOTS: usize = 1024;
/// Marks the slots past a table's end, so that even a null written there shows. Ferrule's adapters
/// know this loader by it.
const UNTOUCHED: usize = usize::MAX;

type Getter = unsafe extern "C" fn(ApiVersion, *mut c_void) -> Status;

/// Why a library that is there cannot be used.
pub enum Refusal {
    /// They are not those of our release.
    OtherTables(String),
    Broken(String),
}

/// Where `library` is. A bare name that none of our folders holds is left to the system.
pub fn locate(library: &Path) -> PathBuf {
    folders()
        .map(|folder| folder.join(library))
        .find(|path| path.exists())
        .unwrap_or_else(|| library.to_owned())
}

/// The folders that [`locate`] tries, for a message.
pub fn searched_folders() -> String {
    Vec::from_iter(folders().map(|folder| folder.display().to_string())).join(", ")
}

fn folders() -> impl Iterator<Item = PathBuf> {
    let named = variable::paths("UR_ADAPTERS_SEARCH_PATH").into_iter();
    let own = ferrule_config::own_folder();
    let installed = own.as_ref().map(|folder| folder.with_file_name("lib"));
    named.inspect(report_if_absent).chain(own).chain(installed)
}

fn report_if_absent(folder: &PathBuf) {
    if !folder.is_dir() {
        log::error_once(format_args!(
            "UR_ADAPTERS_SEARCH_PATH names {folder:?}, which is no folder; commas separate its items"
        ));
    }
}

/// The library's tables, or `None` if there is no such adapter. It stays loaded for good, as threads
/// and exit handlers of its own may outlive the loader.
pub fn open(path: &Path) -> Result<Option<Tables>, Refusal> {
    // Binding now turns an unresolved symbol into a message, where it would be a crash later.
    let mut flags = libc::RTLD_NOW | libc::RTLD_LOCAL | libc::RTLD_NODELETE;
    if variable::is_on("UR_ADAPTERS_DEEP_BIND") {
        flags |= libc::RTLD_DEEPBIND;
    }
    // SAFETY: whoever installs or configures an adapter answers for its initialisers being safe to
    // run.
    match unsafe { Library::open(Some(path), flags) } {
        Ok(library) if is_vulkans_alias(&library) => Ok(None),
        Ok(library) => {
            let tables = read_tables(&library).map_err(Refusal::OtherTables)?;
            refuse_our_own(tables).map(Some).map_err(Refusal::Broken)
        }
        Err(error) => {
            let reason = error.source().unwrap_or(&error).to_string();
            // The error starts with the file at fault: a dependency, the full path that the
            // search found, or the name that we gave if it found nothing.
            let is_absent = if path.is_absolute() {
                !path.exists()
            } else {
                reason.starts_with(&format!("{}:", path.display()))
            };
            if is_absent {
                Ok(None)
            } else {
                Err(Refusal::Broken(reason))
            }
        }
    }
}

/// Our own `libur_adapter_offload.so.0` is no adapter. It only leads Intel's loader to Vulkan's.
fn is_vulkans_alias(library: &Library) -> bool {
    // SAFETY: the symbol's address is not used.
    unsafe { library.get::<*const u8>("FERRULE_VULKAN_ALIAS") }.is_ok()
}

fn read_tables(library: &Library) -> Result<Tables, String> {
    macro_rules! read {
        ($($getter:ident $field:ident: $ty:ty;)*) => {{
            // The set of getters is what tells the releases apart, so none runs until all are found.
            $(let $field = getter(library, stringify!($getter))?;)*
            // SAFETY: each getter fills the table of its own name, which holds nullable pointers.
            Ok(unsafe { Tables { $($field: fill::<$ty>($field, stringify!($getter))?,)* } })
        }};
    }
    ur_api::for_each_table!(read)
}

fn getter(library: &Library, name: &str) -> Result<Getter, String> {
    // SAFETY: every release gives its getters this signature.
    let found = unsafe { library.get::<Getter>(name) };
    found.map(|symbol| *symbol).map_err(|_| {
        let verdict = match name {
            "urGetAdapterProcAddrTable" => "it is no adapter, or one older than oneAPI 2026.2",
            "urGetEventExpProcAddrTable" => "it is from a release before oneAPI 2026.2",
            _ => "it is incomplete, or not from oneAPI 2026.2",
        };
        format!("it does not export {name}: {verdict}")
    })
}

/// Runs a getter on scratch memory, where a longer table than ours does no harm.
///
/// # Safety
/// `T` is a table of nullable function pointers, and `getter` is the one for it.
unsafe fn fill<T>(getter: Getter, name: &str) -> Result<T, String> {
    let slots = size_of::<T>() / size_of::<usize>();
    let mut scratch = [UNTOUCHED; SCRATCH_SLOTS];
    scratch[..slots].fill(0);
    // SAFETY: the scratch is larger than any table.
    let status = unsafe { getter(ApiVersion::CURRENT, scratch.as_mut_ptr().cast()) };
    if status != Status::SUCCESS {
        return Err(format!("{name} refused API version 0.12 with {status:?}"));
    }
    if scratch[slots..].iter().any(|&slot| slot != UNTOUCHED) {
        return Err(format!(
            "{name} fills more than the {slots} slots of oneAPI 2026.2: it is from another release"
        ));
    }
    // SAFETY: the first `slots` words are null or the getter's function pointers.
    Ok(unsafe { scratch.as_ptr().cast::<T>().read() })
}

/// If an adapter exports its `ur*` functions, the dynamic linker may bind them to those of
/// `libur_loader.so.0`. Each call would then come back to us, for ever.
fn refuse_our_own(tables: Tables) -> Result<Tables, String> {
    let theirs = tables.adapter.get.and_then(|get| module_of(get as _));
    if theirs.is_some() && theirs == module_of(module_of as _) {
        let cure = "link it with -Bsymbolic, or set UR_ADAPTERS_DEEP_BIND=1";
        return Err(format!("its functions resolve to the loader's own: {cure}"));
    }
    Ok(tables)
}

fn module_of(code: *const c_void) -> Option<*mut c_void> {
    let mut found = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills `found` when it succeeds.
    unsafe { (libc::dladdr(code, found.as_mut_ptr()) != 0).then(|| found.assume_init().dli_fbase) }
}
