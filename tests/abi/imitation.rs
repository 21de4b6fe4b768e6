//! Imitates the loader of any oneAPI release, in a process of its own.

use std::env;
use std::ffi::c_void;

use ferrule_system_tests::{Scratch, dist, isolated, run};
use libloading::Library;
use ur_api::layouts::{LAYOUTS, Layout};
use ur_api::ur::{AdapterHandle, ApiVersion, Status};

const ADAPTER: &str = "IMITATION_ADAPTER";
/// An adapter looks for a library of a loader's name, so ours lends its own.
const LOADER: &str = "IMITATION_LOADER";
const CASE: &str = "IMITATION_CASE";

/// Runs `body` on each case in a new process, since an adapter serves one release in each. `test`
/// names the caller. Gives the standard error of each process, or nothing inside one.
pub fn apart(test: &str, cases: &[&str], body: impl Fn(&str)) -> Vec<String> {
    if let Ok(case) = env::var(CASE) {
        body(&case);
        return Vec::new();
    }
    let cache = Scratch::default();
    let errors = |case: &&str| {
        let output = run(isolated(env::current_exe().unwrap())
            .args(["--exact", "--nocapture", test])
            .env(CASE, case)
            .env(ADAPTER, dist("lib/libur_adapter_native_cpu.so.0"))
            .env(LOADER, dist("lib/libur_loader.so.0"))
            .env("FERRULE_CACHE_DIR", cache.path("kernels")));
        assert!(output.stdout.contains(" 1 passed"), "{}", output.stdout);
        output.stderr
    };
    cases.iter().map(errors).collect()
}

pub fn layout(release: &str) -> &'static Layout {
    let found = LAYOUTS.iter().find(|layout| layout.release == release);
    found.unwrap()
}

/// Each getter with its table's first slot, in the order of Intel's loaders.
pub fn getters(layout: &Layout) -> Vec<(&'static str, usize)> {
    let start = |getter| layout.slots_of(getter).unwrap().start;
    let tables = layout.tables.iter();
    let mut getters: Vec<_> = tables.map(|(name, _)| (*name, start(name))).collect();
    getters.sort_by_key(|(name, _)| (name.starts_with("urGetDevice"), *name));
    getters
}

pub struct Loader {
    library: Library,
    pub version: ApiVersion,
    /// Far more than any release has.
    pub slots: Vec<usize>,
}

impl Loader {
    pub fn new() -> Self {
        // SAFETY: it is our own loader, which has no initialisers.
        std::mem::forget(unsafe { Library::new(env::var_os(LOADER).unwrap()) }.unwrap());
        Self::by_hand()
    }

    /// A program that calls the getters itself, with no loader in its process.
    pub fn by_hand() -> Self {
        Self {
            // SAFETY: it is our own adapter, which has no initialisers.
            library: unsafe { Library::new(env::var_os(ADAPTER).unwrap()) }.unwrap(),
            version: ApiVersion::CURRENT,
            slots: vec![0; 4096],
        }
    }

    /// With every table filled.
    pub fn of(layout: &Layout) -> Self {
        let mut loader = Self::new();
        for (getter, start) in getters(layout) {
            assert_eq!(loader.ask(getter, start), Status::SUCCESS, "{getter}");
        }
        loader
    }

    /// Asks for the table that begins at a slot.
    pub fn ask(&mut self, getter: &str, start: usize) -> Status {
        type Getter = unsafe extern "C" fn(ApiVersion, *mut c_void) -> Status;
        let table = self.slots[start..].as_mut_ptr().cast();
        // SAFETY: every getter has this signature, and any table fits in the slots that follow.
        unsafe { self.library.get::<Getter>(getter).unwrap()(self.version, table) }
    }

    /// The slots from the first up to one that is null.
    pub fn filled(&self) -> &[usize] {
        self.slots.split(|slot| *slot == 0).next().unwrap()
    }

    /// What `urAdapterGet`, which has the first slot in every release, gives.
    pub fn adapter(&self) -> Option<AdapterHandle> {
        let (mut adapter, mut count) = (AdapterHandle::NULL, 9u32);
        let status = call!(self.slots[0], 1u32, &raw mut adapter, &raw mut count);
        assert_eq!(
            (status, count),
            (Status::SUCCESS, (!adapter.is_null()).into())
        );
        (count == 1).then_some(adapter)
    }

    /// The first slots of the tables that the adapter's handles point at.
    pub fn dispatched(&self, count: usize) -> Vec<usize> {
        let handle = self.adapter().unwrap().0.cast::<*const usize>();
        // SAFETY: a handle begins with the address of its tables, which have spare slots at the end.
        unsafe { std::slice::from_raw_parts(*handle, count) }.to_vec()
    }
}

/// Calls the function in a slot. The arguments' types give its signature.
macro_rules! call {
    ($slot:expr, $($argument:expr),*) => {{
        let slot = $slot as *const ();
        // SAFETY: the test passes what the release's header declares, and its process may crash.
        unsafe {
            let function: unsafe extern "C" fn($($crate::imitation::call!(@type $argument)),*) -> ur_api::ur::Status =
                std::mem::transmute(slot);
            function($($argument),*)
        }
    }};
    (@type $argument:expr) => { _ };
}
pub(crate) use call;
