//! Device memory that has no address until it is mapped.

use std::sync::Arc;

use ur_api::backend::Physical;
use ur_api::{Result, ur};

use crate::driver::warn_on_failure;
use crate::handle::{Header, Object, object};
use crate::object::context::Context;
use crate::object::device::Device;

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
        let memory = (device.physical.driver).virtual_memory(|driver| driver.create(size))?;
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
        let driver = &self.device.physical.driver;
        // SAFETY: every mapping holds a reference, so none is left.
        warn_on_failure(driver.virtual_memory(|driver| unsafe { driver.destroy(self.memory) }));
    }
}
