//! The one way to a backend. It refuses calls after exit, and retries when memory runs out.

pub mod float_env;
pub mod libraries;
pub mod libsycl;
pub mod settings;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use ferrule_trace::log;
use ur_api::backend::{
    Atomics, Compiler, Description, Device, Interop, Kernel, Libraries, Link, MemoryKind,
    Shareable, Sharing, VirtualMemory,
};
use ur_api::{Error, Result, ensure, error};

use crate::handle::process;

type Reclaim = Box<dyn Fn() + Send + Sync>;

/// A backend's device, or a partition of one. Objects that it has made, such as streams and
/// pools, are used only inside [`Self::call`] or [`Self::call_once`] as well.
#[derive(Clone)]
pub struct Driver {
    device: Arc<dyn Device>,
    /// What a partition was cut from.
    parent: Option<Arc<Self>>,
    /// Shared by a device and its partitions.
    reclaim: Arc<OnceLock<Reclaim>>,
}

impl Driver {
    pub fn new(device: Arc<dyn Device>) -> Self {
        Self {
            device,
            parent: None,
            reclaim: Arc::default(),
        }
    }

    /// Says how to free memory when a call has run out of it.
    pub fn set_reclaim(&self, reclaim: impl Fn() + Send + Sync + 'static) {
        self.reclaim.get_or_init(|| Box::new(reclaim));
    }

    /// Makes a call, and makes it again after reclaiming memory if that has run out.
    #[inline]
    pub fn call<T>(&self, mut call: impl FnMut(&Arc<dyn Device>) -> Result<T>) -> Result<T> {
        match self.call_once(&mut call) {
            Err(error) if error.is_out_of_memory() => {
                self.reclaim.get().inspect(|reclaim| reclaim());
                self.call_once(call)
            }
            outcome => outcome,
        }
    }

    /// Makes a call that more memory would not help, or that must not be repeated.
    #[inline]
    pub fn call_once<T>(&self, call: impl FnOnce(&Arc<dyn Device>) -> Result<T>) -> Result<T> {
        ensure!(
            !process::are_drivers_closed() || self.is_the_host(),
            DEVICE_NOT_AVAILABLE,
            "the process is exiting, and the driver may have shut down"
        );
        call(&self.device).inspect_err(libsycl::abort_on_assertion)
    }

    pub fn interop<T>(&self, call: impl FnOnce(&dyn Interop) -> Result<T>) -> Result<T> {
        let missing = || error!(UNSUPPORTED_FEATURE, "the driver has no native handles");
        self.call_once(|device| call(device.interop().ok_or_else(missing)?))
    }

    pub fn virtual_memory<T>(&self, call: impl Fn(&dyn VirtualMemory) -> Result<T>) -> Result<T> {
        let missing = || error!(UNSUPPORTED_FEATURE, "the device has no virtual memory");
        self.call(|device| call(device.virtual_memory().ok_or_else(missing)?))
    }

    /// Makes a call that needs the device to share `what`.
    pub fn sharing<T>(
        &self,
        what: Shareable,
        call: impl Fn(&dyn Sharing) -> Result<T>,
    ) -> Result<T> {
        let missing = || error!(UNSUPPORTED_FEATURE, "the device does not offer {what:?}");
        self.call(|device| {
            let sharing = device.sharing().filter(|sharing| sharing.offers(what));
            call(sharing.ok_or_else(missing)?)
        })
    }

    pub fn libraries<T>(&self, call: impl Fn(&dyn Libraries) -> Result<T>) -> Result<T> {
        let missing = || {
            error!(
                UNSUPPORTED_FEATURE,
                "this adapter has no library of products, transforms or factorisations; \
                 on an NVIDIA GPU, the cuda adapter has"
            )
        };
        self.call(|device| call(device.libraries().ok_or_else(missing)?))
    }

    /// How many groups of `kernel` a cooperative launch may have.
    pub fn resident_groups(
        &self,
        kernel: &dyn Kernel,
        items: usize,
        local: usize,
    ) -> Result<usize> {
        let missing = || {
            error!(
                UNSUPPORTED_FEATURE,
                "the device has no cooperative launches"
            )
        };
        self.call_once(|device| {
            let cooperative = device.cooperative().ok_or_else(missing)?;
            cooperative.resident_groups(kernel, items, local)
        })
    }

    pub fn launches_cooperatively(&self) -> bool {
        self.device.cooperative().is_some()
    }

    pub fn partition(&self, units: Range<u32>) -> Result<Self> {
        Ok(Self {
            device: self.call(|device| device.partition(units.clone()))?,
            parent: Some(Arc::new(self.clone())),
            reclaim: self.reclaim.clone(),
        })
    }

    /// What this device could do to the device memory of `owner`.
    pub fn link(&self, owner: &Self) -> Result<Link> {
        match self.device.peers() {
            _ if self.is_same_device(owner) => Ok(Link {
                access: true,
                atomics: true,
            }),
            Some(peers) => self.call_once(|_| peers.link(&*owner.device)),
            None => Ok(Link::default()),
        }
    }

    /// For a peer whose [`Self::link`] has access.
    pub fn set_peer_access(&self, peer: &Self, on: bool) -> Result<()> {
        let peers = self.device.peers();
        self.call(|_| peers.map_or(Ok(()), |peers| peers.set_access(&*peer.device, on)))
    }
}

/// What a backend knows without calling its driver.
impl Driver {
    pub fn description(&self) -> &Description {
        self.device.description()
    }

    /// Whether any host pointer is as good to the device as its own memory.
    pub fn is_the_host(&self) -> bool {
        self.description().transfers.runs_on_host && self.description().memory.unified
    }

    /// Whether both are one physical device, or parts of one.
    pub fn is_same_device(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.reclaim, &other.reclaim)
    }

    /// Whether this is `other`, or a part of it.
    pub fn is_within(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.device, &other.device)
            || (self.parent.as_ref()).is_some_and(|parent| parent.is_within(other))
    }

    /// Whether commands here may name `kind` memory of `owner`.
    pub fn reaches(&self, owner: &Self, kind: MemoryKind) -> bool {
        self.is_same_device(owner) || self.device.reaches(&*owner.device, kind)
    }

    pub fn compiler(&self) -> Option<Box<dyn Compiler>> {
        self.device.compiler()
    }

    pub fn atomics(&self) -> Atomics {
        self.device.atomics()
    }

    pub fn has_interop(&self) -> bool {
        self.device.interop().is_some()
    }

    pub fn has_graphs(&self) -> bool {
        self.device.interop().is_some_and(Interop::has_graphs)
    }

    pub fn offers(&self, what: Shareable) -> bool {
        (self.device.sharing()).is_some_and(|sharing| sharing.offers(what))
    }

    pub fn has_peers(&self) -> bool {
        self.device.peers().is_some()
    }

    pub fn has_virtual_memory(&self) -> bool {
        self.device.virtual_memory().is_some()
    }
}

/// Turns a panic into an error.
#[inline]
pub fn contain<T, E: From<Error>>(body: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(error!(UNKNOWN, "Ferrule panicked; this is a bug").into()))
}

/// For a clean-up whose failure no call is left to report.
pub fn warn_on_failure(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn!("{error}");
    }
}
