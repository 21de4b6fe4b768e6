//! Device memory that has no address until it is mapped.

use std::os::fd::AsFd;
use std::sync::Arc;

use core_mem::host::Descriptor;
use ur_api::backend::{Physical, Shareable, Sharing};
use ur_api::{Result, ensure, error, ur};

use crate::driver::warn_on_failure;
use crate::handle::{Header, Object, object};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::ipc::{Answer, IpcHandle, Kind, Reply, Subject};

#[repr(C)]
pub struct PhysicalMem {
    header: Header,
    pub backing: Arc<Backing>,
    pub context: Arc<Context>,
    pub flags: ur::PhysicalMemFlags,
}
object!(
    PhysicalMem,
    PhysicalMemHandle,
    b"FRphysic",
    INVALID_MEM_OBJECT
);

/// The memory itself, which its mappings keep alive too.
pub struct Backing {
    pub device: Arc<Device>,
    pub memory: Physical,
    /// What it was imported from, if it is another process's.
    source: Option<Descriptor>,
}

impl PhysicalMem {
    pub fn new(
        context: Arc<Context>,
        device: Arc<Device>,
        size: usize,
        flags: ur::PhysicalMemFlags,
    ) -> Result<Arc<Self>> {
        let driver = &device.physical.driver;
        let memory = match flags.contains(ur::PhysicalMemFlags::ENABLE_IPC) {
            true => driver.sharing(Shareable::Physical, |driver| driver.create_physical(size)),
            false => driver.virtual_memory(|driver| driver.create(size)),
        }?;
        Ok(Self::over(context, device, memory, None, flags))
    }

    pub fn open(
        context: Arc<Context>,
        device: Arc<Device>,
        handle: &IpcHandle,
    ) -> Result<Arc<Self>> {
        let (reply, _) = handle.open()?;
        let (size, source) = (reply.size, reply.into_descriptor()?);
        let import = |driver: &dyn Sharing| driver.import_physical(source.as_fd(), size);
        let memory = device
            .physical
            .driver
            .sharing(Shareable::Physical, import)?;
        let flags = ur::PhysicalMemFlags::empty();
        Ok(Self::over(context, device, memory, Some(source), flags))
    }

    fn over(
        context: Arc<Context>,
        device: Arc<Device>,
        memory: Physical,
        source: Option<Descriptor>,
        flags: ur::PhysicalMemFlags,
    ) -> Arc<Self> {
        Arc::new(Self {
            header: context.header().child::<Self>(),
            backing: Arc::new(Backing {
                device,
                memory,
                source,
            }),
            context,
            flags,
        })
    }

    pub fn is_opened(&self) -> bool {
        self.backing.source.is_some()
    }

    /// An importer's descriptor keeps the memory alive, so the exporter holds nothing for it.
    pub fn export(&self) -> Result<*const IpcHandle> {
        ensure!(
            self.flags.contains(ur::PhysicalMemFlags::ENABLE_IPC),
            INVALID_ARGUMENT,
            "hPhysMem was not created with ENABLE_IPC"
        );
        let subject = Subject::new(Kind::PhysicalMemory, &self.backing.device);
        let backing = Arc::downgrade(&self.backing);
        self.context.exports.add(subject, move || {
            let released = || error!(INVALID_VALUE, "the physical memory has been released");
            let backing = backing.upgrade().ok_or_else(released)?;
            // SAFETY: the backing is live, and was created for export.
            let export = |driver: &dyn Sharing| unsafe { driver.export_physical(backing.memory) };
            let descriptor =
                (backing.device.physical.driver).sharing(Shareable::Physical, export)?;
            let reply = Reply::whole(descriptor, backing.memory.size);
            Ok(Answer { reply, lease: None })
        })
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        let driver = &self.device.physical.driver;
        // SAFETY: every mapping holds a reference, so none is left.
        warn_on_failure(driver.virtual_memory(|driver| unsafe { driver.destroy(self.memory) }));
    }
}
