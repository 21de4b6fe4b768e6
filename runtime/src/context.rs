use std::ptr::null;
use std::sync::Arc;

use ferrule_client::{Owned, create};
use parking_lot::Mutex;
use ur_api::routines::Family;
use ur_api::ur::QueueFlags;
use ur_api::{Owner, ur};

use crate::program::RawKernel;
use crate::raw_queue::RawQueue;
use crate::{Device, Error, Result, Usm};

/// Devices of one adapter that share programs and USM. Clones are the same context.
#[derive(Clone, Debug)]
pub struct Context(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    devices: Vec<Device>,
    /// A queue on each device for the runtime's own transfers, which need not wait behind kernels.
    transfer_queues: Vec<Arc<RawQueue>>,
    /// The built-in kernels that have been used.
    routines: Routines,
    handle: Owned<ur::ContextHandle>,
}

type Routines = Mutex<Vec<(Family, Arc<RawKernel>)>>;

impl Context {
    /// A context over one or more devices of one adapter.
    pub fn new(devices: &[Device]) -> Result<Self> {
        let adapter = devices.first().map(|device| device.0.adapter);
        let adapter =
            adapter.filter(|&first| devices.iter().all(|device| device.0.adapter == first));
        let adapter = adapter.ok_or_else(|| {
            Error::Invalid(format!(
                "a context needs devices of one adapter, not {devices:?}"
            ))
        })?;
        let handles: Vec<_> = devices.iter().map(|device| device.handle()).collect();
        // SAFETY: the list holds that many devices of this adapter, which last as long as the process.
        let handle = unsafe {
            create!(
                adapter,
                urContextCreate(handles.len() as u32, handles.as_ptr(), null())
            )
        }?;
        // SAFETY: the context was just made from these devices.
        let queue_on = |&device| unsafe { RawQueue::new(&handle, device, QueueFlags::empty()) };
        Ok(Self(Arc::new(Inner {
            devices: devices.to_vec(),
            transfer_queues: devices.iter().map(queue_on).collect::<Result<_>>()?,
            routines: Mutex::default(),
            handle,
        })))
    }

    /// Its devices, in the order given.
    pub fn devices(&self) -> &[Device] {
        &self.0.devices
    }

    pub(crate) fn create_queue(&self, device: Device, flags: QueueFlags) -> Result<Arc<RawQueue>> {
        self.transfer_queue_on(device)?;
        // SAFETY: the line above refuses a device that is not the context's.
        unsafe { RawQueue::new(&self.0.handle, device, flags) }
    }

    pub(crate) fn routines(&self) -> &Routines {
        &self.0.routines
    }

    pub(crate) fn handle(&self) -> ur::ContextHandle {
        self.0.handle.get()
    }

    pub(crate) fn adapter(&self) -> ur::AdapterHandle {
        self.0.devices[0].0.adapter
    }

    pub(crate) fn transfer_queue(&self) -> &Arc<RawQueue> {
        &self.0.transfer_queues[0]
    }

    pub(crate) fn transfer_queue_on(&self, device: Device) -> Result<&Arc<RawQueue>> {
        let index = self.devices().iter().position(|own| *own == device);
        let index = index.ok_or(Error::ForeignContext { what: "device" })?;
        Ok(&self.0.transfer_queues[index])
    }

    pub(crate) fn transfer_queue_for(&self, usm: Usm) -> Result<&Arc<RawQueue>> {
        match usm {
            Usm::Host => Ok(self.transfer_queue()),
            Usm::Device(device) | Usm::Shared(device) => self.transfer_queue_on(device),
        }
    }

    /// For what is sound only by promises that Ferrule's adapters make beyond the specification.
    pub(crate) fn check_is_ferrules(&self, what: &'static str) -> Result<()> {
        match self.devices()[0].0.is_ferrules {
            true => Ok(()),
            false => Err(self.unsupported(what)),
        }
    }

    pub(crate) fn unsupported(&self, what: &'static str) -> Error {
        let device = format!("{:?}", self.devices()[0]);
        Error::Unsupported { what, device }
    }

    pub(crate) fn check_is(&self, other: &Self, what: &'static str) -> Result<()> {
        match self == other {
            true => Ok(()),
            false => Err(Error::ForeignContext { what }),
        }
    }

    /// The alignment that the runtime must give a host pointer. It is 1 if the adapter stages it.
    pub(crate) fn host_alignment(&self) -> usize {
        let policies = || self.devices().iter().map(|device| device.0.policy);
        let stages = policies().any(|policy| policy.staging == Owner::Runtime);
        let strictest = policies().map(|policy| policy.alignment).max();
        strictest.filter(|_| stages).unwrap_or(1)
    }

    pub(crate) fn runtime_writes_back(&self) -> bool {
        self.devices()
            .iter()
            .any(|device| device.0.policy.write_back == Owner::Runtime)
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}
