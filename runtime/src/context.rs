use std::ptr::{null, null_mut};
use std::sync::Arc;

use ferrule_client::{Owned, call, create};
use ur_api::{Owner, ur};

use crate::error::bytes_in;
use crate::memory::{Hold, Memory, Resident, UsmBlock, retry_on_oom};
use crate::raw_queue::RawQueue;
use crate::{Buffer, Device, Error, Pod, Result};

/// Devices of one adapter that share programs and USM. Clones are the same context.
#[derive(Clone, Debug)]
pub struct Context(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    devices: Vec<Device>,
    /// A queue on each device for the runtime's own transfers, which need not wait behind kernels.
    transfer_queues: Vec<Arc<RawQueue>>,
    handle: Owned<ur::ContextHandle>,
}

/// Where unified shared memory lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usm {
    /// In host memory that every device of the context reaches.
    Host,
    /// On the device alone.
    Device(Device),
    /// At one address for the host and the device: OpenCL's shared virtual memory.
    Shared(Device),
}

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
        // SAFETY: the list holds that many live devices.
        let handle = unsafe {
            create!(
                adapter,
                urContextCreate(handles.len() as u32, handles.as_ptr(), null())
            )
        }?;
        // SAFETY: the context was just made from these devices.
        let queue_on = |&device| unsafe { RawQueue::new(handle.get(), device) };
        Ok(Self(Arc::new(Inner {
            devices: devices.to_vec(),
            transfer_queues: devices.iter().map(queue_on).collect::<Result<_>>()?,
            handle,
        })))
    }

    /// Its devices, in the order given.
    pub fn devices(&self) -> &[Device] {
        &self.0.devices
    }

    /// Zeroed USM, aligned to 128 bytes. Unlike other buffers, it keeps one
    /// [address](Buffer::address), and only this context's kernels can take it.
    pub fn alloc<T: Pod>(&self, usm: Usm, len: usize) -> Result<Buffer<'static, T>> {
        self.alloc_aligned(usm, len, 128)
    }

    /// As [`alloc`](Self::alloc), at an alignment that is a power of two.
    pub fn alloc_aligned<T: Pod>(
        &self,
        usm: Usm,
        len: usize,
        alignment: usize,
    ) -> Result<Buffer<'static, T>> {
        let align = u32::try_from(alignment.max(align_of::<T>())).ok();
        let align = align
            .filter(|_| alignment.is_power_of_two())
            .ok_or_else(|| {
                Error::Invalid(format!(
                    "the alignment, {alignment}, is no 32-bit power of two"
                ))
            })?;
        let queue = match usm {
            Usm::Host => self.transfer_queue(),
            Usm::Device(device) | Usm::Shared(device) => self.transfer_queue_on(device)?,
        };
        let size = bytes_in::<T>(len)?;
        if size == 0 {
            return Buffer::zeroed(0);
        }
        let (adapter, context, pool) = (self.adapter(), self.handle(), ur::UsmPoolHandle::NULL);
        let (desc, mut start) = (
            ur::UsmDesc {
                align,
                ..Default::default()
            },
            null_mut(),
        );
        // SAFETY: the handles are live, and the device is the context's.
        retry_on_oom(|| unsafe {
            match usm {
                Usm::Host => call!(
                    adapter,
                    urUSMHostAlloc(context, &desc, pool, size, &mut start)
                ),
                Usm::Device(on) => call!(
                    adapter,
                    urUSMDeviceAlloc(context, on.handle(), &desc, pool, size, &mut start)
                ),
                Usm::Shared(on) => call!(
                    adapter,
                    urUSMSharedAlloc(context, on.handle(), &desc, pool, size, &mut start)
                ),
            }
        })?;
        let hold = Hold::Usm(UsmBlock {
            context: self.clone(),
            address: start as usize,
            on_host: !matches!(usm, Usm::Device(_)),
        });
        let resident = Resident::new(self, queue, hold);
        let zeroed = resident.zero(size)?;
        Ok(Buffer::whole(Memory::fixed(size, resident, Some(zeroed))))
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

    pub(crate) fn check_is(&self, other: &Self, what: &'static str) -> Result<()> {
        (self == other)
            .then_some(())
            .ok_or(Error::ForeignContext { what })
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
