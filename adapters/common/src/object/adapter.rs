//! The adapter and its platforms, which last as long as the process.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use core_mem::PointerMap;
use ferrule_trace::log;
use ur_api::backend::{self, Backend};
use ur_api::{Result, ur};

use super::device::Device;
use super::exposed::Exposed;
use super::usm::Allocation;
use super::{device_images, exit, icd_loader};
use crate::driver::{libsycl, settings};
use crate::handle::{Header, ledger, object, process};
use crate::memory::{PhysicalDevice, Pins};

type Open = fn() -> Vec<Result<Arc<dyn backend::Device>>>;

type Interposer = fn(&str, Arc<dyn backend::Device>) -> Arc<dyn backend::Device>;

/// Lets a test that links the adapters in put a layer over their devices. No library exports it.
pub static INTERPOSER: OnceLock<Interposer> = OnceLock::new();

/// A [`Backend`], as a value.
#[derive(Clone, Copy)]
pub struct BackendInfo {
    name: &'static str,
    native_platform: Option<ur::Backend>,
    open: Open,
}

#[repr(C)]
pub struct Adapter {
    header: Header,
    backend: BackendInfo,
    opened: OnceLock<Opened>,
    /// Every live USM allocation, of all contexts.
    pub allocations: PointerMap<Arc<Allocation>>,
    pub exposed: Exposed,
}
object!(Adapter, AdapterHandle, b"FRadaptr", INVALID_ARGUMENT);

#[derive(Default)]
pub struct Opened {
    pub platforms: Vec<Arc<Platform>>,
    physical_devices: Vec<&'static PhysicalDevice>,
    /// Why there is no device, or why one was left out.
    pub diagnosis: String,
    /// Decided once, since a caller asks first for the count and then for the list.
    portable_is_first: OnceLock<bool>,
}

#[repr(C)]
pub struct Platform {
    header: Header,
    pub adapter: Arc<Adapter>,
    pub backend: ur::Backend,
    devices: OnceLock<Vec<Arc<Device>>>,
}
object!(Platform, PlatformHandle, b"FRplatfm", INVALID_PLATFORM);

impl BackendInfo {
    pub const fn of<B: Backend>() -> Self {
        Self {
            name: B::NAME,
            native_platform: B::NATIVE_PLATFORM,
            open: B::open,
        }
    }
}

impl Adapter {
    pub fn new(header: Header, backend: BackendInfo) -> Arc<Self> {
        if settings::asks_for_full_validation() {
            ledger::switch_on();
        }
        Arc::new(Self {
            header,
            backend,
            opened: OnceLock::new(),
            allocations: PointerMap::default(),
            exposed: Exposed::default(),
        })
    }

    pub fn name(&self) -> &'static str {
        self.backend.name
    }

    pub fn backend(&self) -> ur::Backend {
        self.backend.native_platform.unwrap_or(ur::Backend::OPENCL)
    }

    /// Loads the driver on first use.
    pub fn opened(self: &Arc<Self>) -> &Opened {
        self.opened.get_or_init(|| {
            let opened = self.open().unwrap_or_else(|diagnosis| Opened {
                diagnosis,
                ..Opened::default()
            });
            if !opened.diagnosis.is_empty() {
                log::info!("{}: {}", self.name(), opened.diagnosis);
            }
            opened
        })
    }

    /// All that the driver has, once it is loaded.
    pub fn physical_devices(&self) -> &[&'static PhysicalDevice] {
        (self.opened.get()).map_or(&[], |opened| &opened.physical_devices)
    }

    fn open(self: &Arc<Self>) -> Result<Opened, String> {
        let config = settings::of(self.name())?;
        process::refuse_after_fork();
        ferrule_trace::start();
        let mut teams = settings::CopyTeams::new(self.name());
        let pins = Arc::<Pins>::default();
        let (mut physical, mut problems) = (Vec::new(), Vec::new());
        for found in (self.backend.open)() {
            match found {
                Ok(driver) => {
                    let team = teams.near(driver.description());
                    let driver = match INTERPOSER.get() {
                        Some(interpose) => interpose(self.name(), driver),
                        None => driver,
                    };
                    physical.push(PhysicalDevice::new(driver, team, pins.clone(), &config));
                }
                Err(problem) => problems.push(problem.to_string()),
            }
        }
        let diagnosis = problems.join("; ");
        if physical.is_empty() {
            return Err(if problems.is_empty() {
                "the driver has no device".into()
            } else {
                diagnosis
            });
        }
        exit::close_at_exit(&physical);
        if let Some(libsycl) = icd_loader::find_libsycl() {
            icd_loader::load(&libsycl);
            // libsycl would only say that there is no device.
            if let Some(diagnosis) = ferrule_config::allow_list_diagnosis(&libsycl.folder) {
                log::error_once(diagnosis);
            }
        }
        // libsycl gives SPIR-V only to an OpenCL platform, and native binaries only to another.
        let backends = self
            .backend
            .native_platform
            .into_iter()
            .chain([ur::Backend::OPENCL]);
        let platforms = backends
            .map(|backend| Platform::new(self, backend, &physical))
            .collect();
        Ok(Opened {
            platforms,
            physical_devices: physical,
            diagnosis,
            ..Opened::default()
        })
    }
}

impl Opened {
    /// The platforms, for the caller. Many a SYCL program takes the first device that it sees, so
    /// there a native platform comes first only if the process has images for it.
    pub fn listing(&self) -> Vec<&Arc<Platform>> {
        let mut platforms: Vec<_> = self.platforms.iter().collect();
        if let [native, _] = platforms[..]
            && libsycl::is_caller()
            && *(self.portable_is_first)
                .get_or_init(|| !device_images::are_loaded_for(native.binary_target()))
        {
            platforms.reverse();
        }
        platforms
    }
}

impl Platform {
    fn new(
        adapter: &Arc<Adapter>,
        backend: ur::Backend,
        physical: &[&'static PhysicalDevice],
    ) -> Arc<Self> {
        let platform = Arc::new(Self {
            header: adapter.header.child::<Self>(),
            adapter: adapter.clone(),
            backend,
            devices: OnceLock::new(),
        });
        let devices = physical
            .iter()
            .map(|physical| Device::root(&platform, physical));
        platform.devices.get_or_init(|| devices.collect());
        platform
    }

    /// What libsycl calls the binaries that this platform runs.
    pub fn binary_target(&self) -> &'static CStr {
        match self.backend {
            ur::Backend::CUDA => c"nvptx64",
            ur::Backend::HIP => c"amdgcn",
            _ => c"spir64",
        }
    }

    pub fn devices(&self) -> &[Arc<Device>] {
        self.devices.get().map_or(&[], Vec::as_slice)
    }
}
