//! Device memory that has no address until it is mapped.

use std::sync::Arc;

use ur_api::backend::{Physical, VirtualMemory};
use ur_api::{Result, error, ur};

use crate::abi::handle::{Header, Object, object};
use crate::context::Context;
use crate::device::Device;
use crate::hardware::{Hardware, warn_on_failure};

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
}

impl PhysicalMem {
    pub fn new(
        context: Arc<Context>,
        device: Arc<Device>,
        size: usize,
        flags: ur::PhysicalMemFlags,
    ) -> Result<Arc<Self>> {
        let hardware = device.hardware;
        let memory = hardware.with_room(|| virtual_memory(hardware)?.create(size))?;
        Ok(Arc::new(Self {
            header: context.header().child::<Self>(),
            backing: Arc::new(Backing { device, memory }),
            context,
            flags,
        }))
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        let driver = virtual_memory(self.device.hardware);
        // SAFETY: every mapping holds a reference, so none is left.
        warn_on_failure(driver.and_then(|it| unsafe { it.destroy(self.memory) }));
    }
}

pub fn virtual_memory(hardware: &Hardware) -> Result<&dyn VirtualMemory> {
    let driver = hardware.open_driver()?.virtual_memory();
    driver.ok_or_else(|| error!(UNSUPPORTED_FEATURE, "the device has no virtual memory"))
}
