//! The adapter and its platforms, which last as long as the process.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use core_mem::PointerMap;
use ferrule_trace::log;
use ur_api::backend::{self, Backend};
use ur_api::{ListOut, Result, ur};

use crate::abi::guard::{guard, refuse_after_fork};
use crate::abi::handle::{Header, Object, object};
use crate::abi::{ledger, table};
use crate::background::Serial;
use crate::device::Device;
use crate::hardware::Hardware;
use crate::native::Exposed;
use crate::native::opencl::icd_loader;
use crate::usm::Allocation;
use crate::{exit, settings};

type AdapterGet = unsafe extern "C" fn(u32, *mut ur::AdapterHandle, *mut u32) -> ur::Status;
type Open = fn() -> Vec<Result<Arc<dyn backend::Device>>>;

type Interposer = fn(&str, Arc<dyn backend::Device>) -> Arc<dyn backend::Device>;

/// Lets a test that links the adapters in put a layer over their devices. No library exports it.
pub static INTERPOSER: OnceLock<Interposer> = OnceLock::new();

/// Where [`adapter!`](crate::adapter!) keeps one backend's tables and its adapter.
pub struct AdapterCell {
    name: &'static str,
    native_platform: Option<ur::Backend>,
    open: Open,
    adapter_get: AdapterGet,
    tables: OnceLock<ur::Tables>,
    adapter: OnceLock<Arc<Adapter>>,
}

#[repr(C)]
pub struct Adapter {
    header: Header,
    cell: &'static AdapterCell,
    opened: OnceLock<Opened>,
    /// Every live USM allocation, of all contexts.
    pub allocations: PointerMap<Arc<Allocation>>,
    pub exposed: Exposed,
}
object!(Adapter, AdapterHandle, b"FRadaptr", INVALID_ARGUMENT);

#[derive(Default)]
pub struct Opened {
    pub platforms: Vec<Arc<Platform>>,
    /// Why there is no device, or why one was left out.
    pub diagnosis: String,
}

#[repr(C)]
pub struct Platform {
    header: Header,
    pub adapter: Arc<Adapter>,
    pub backend: ur::Backend,
    devices: OnceLock<Vec<Arc<Device>>>,
}
object!(Platform, PlatformHandle, b"FRplatfm", INVALID_PLATFORM);

impl AdapterCell {
    pub const fn new<B: Backend>(adapter_get: AdapterGet) -> Self {
        Self {
            name: B::NAME,
            native_platform: B::NATIVE_PLATFORM,
            open: B::open,
            adapter_get,
            tables: OnceLock::new(),
            adapter: OnceLock::new(),
        }
    }

    pub fn tables(&'static self) -> &'static ur::Tables {
        self.tables.get_or_init(|| {
            let mut tables = table::tables();
            tables.adapter.get = Some(self.adapter_get);
            tables
        })
    }

    /// # Safety
    /// As for `urAdapterGet`.
    pub unsafe fn adapter_get(
        &'static self,
        room: u32,
        adapters: *mut ur::AdapterHandle,
        total: *mut u32,
    ) -> ur::Status {
        guard("urAdapterGet", || {
            // SAFETY: the caller vouches for both pointers.
            let out = unsafe { ListOut::new(room, adapters, total) }?;
            let adapter = self.adapter.get_or_init(|| Adapter::new(self));
            out.write([adapter.clone()].into_iter().map(Object::into_handle));
            Ok(())
        })
    }
}

impl Adapter {
    fn new(cell: &'static AdapterCell) -> Arc<Self> {
        if settings::asks_for_full_validation() {
            ledger::switch_on();
        }
        Arc::new(Self {
            header: Header::new::<Self>(cell.tables()),
            cell,
            opened: OnceLock::new(),
            allocations: PointerMap::default(),
            exposed: Exposed::default(),
        })
    }

    pub fn name(&self) -> &'static str {
        self.cell.name
    }

    pub fn backend(&self) -> ur::Backend {
        self.cell.native_platform.unwrap_or(ur::Backend::OPENCL)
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

    fn open(self: &Arc<Self>) -> Result<Opened, String> {
        let config = settings::of(self.name())?;
        refuse_after_fork();
        ferrule_trace::start();
        let team = Arc::new(settings::team(self.name(), Vec::new()));
        let pins = Box::leak(Box::default());
        let reaper = Serial::default();
        let (mut hardware, mut problems) = (Vec::new(), Vec::new());
        for found in (self.cell.open)() {
            match found {
                Ok(driver) => hardware.push(Hardware::new(
                    match INTERPOSER.get() {
                        Some(interpose) => interpose(self.name(), driver),
                        None => driver,
                    },
                    team.clone(),
                    pins,
                    reaper.clone(),
                    &config,
                )),
                Err(problem) => problems.push(problem.to_string()),
            }
        }
        let diagnosis = problems.join("; ");
        if hardware.is_empty() {
            return Err(if problems.is_empty() {
                "the driver has no device".into()
            } else {
                diagnosis
            });
        }
        exit::close_at_exit(&hardware);
        icd_loader::load_for_sycl();
        // libsycl gives SPIR-V only to an OpenCL platform, and native binaries only to another.
        let backends = self
            .cell
            .native_platform
            .into_iter()
            .chain([ur::Backend::OPENCL]);
        let platforms = backends
            .map(|backend| Platform::new(self, backend, &hardware))
            .collect();
        Ok(Opened {
            platforms,
            diagnosis,
        })
    }
}

impl Platform {
    fn new(
        adapter: &Arc<Adapter>,
        backend: ur::Backend,
        hardware: &[&'static Hardware],
    ) -> Arc<Self> {
        let platform = Arc::new(Self {
            header: adapter.header.child::<Self>(),
            adapter: adapter.clone(),
            backend,
            devices: OnceLock::new(),
        });
        let devices = hardware
            .iter()
            .map(|hardware| Device::root(&platform, hardware));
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
