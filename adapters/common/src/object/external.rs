//! Another API's memory and semaphores, which the program has as file descriptors.

use std::mem;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use core_mem::host::{self, Descriptor};
use parking_lot::Mutex;
use ur_api::backend::{Semaphore, Shareable, SharedBlock, Sharing};
use ur_api::ur::{ExpExternalMemType, ExpExternalSemaphoreType, Status};
use ur_api::{Error, Result, error};

use super::context::Context;
use super::device::Device;
use super::usm::shared::{Purpose, Shared};
use crate::handle::{Header, Object, object, process};
use crate::memory::{Fenced, Passed, Reach, Resource};

#[repr(C)]
pub struct ExternalMem {
    header: Header,
    /// The latest import of it.
    block: Mutex<Arc<dyn SharedBlock>>,
    descriptor: Arc<Descriptor>,
    kind: ExpExternalMemType,
    pub size: usize,
    pub device: Arc<Device>,
    pub context: Arc<Context>,
}
object!(
    ExternalMem,
    ExpExternalMemHandle,
    b"FRextmem",
    INVALID_MEM_OBJECT
);

#[repr(C)]
pub struct ExternalSemaphore {
    header: Header,
    pub imported: Fenced<ImportedSemaphore>,
    pub kind: ExpExternalSemaphoreType,
    pub device: Arc<Device>,
    pub context: Arc<Context>,
}
object!(
    ExternalSemaphore,
    ExpExternalSemaphoreHandle,
    b"FRextsem",
    INVALID_VALUE
);

pub struct ImportedSemaphore {
    pub semaphore: Arc<dyn Semaphore>,
    _descriptor: Descriptor,
}

impl ExternalMem {
    pub fn import(
        context: Arc<Context>,
        device: Arc<Device>,
        descriptor: BorrowedFd<'_>,
        size: usize,
        kind: ExpExternalMemType,
    ) -> Result<Arc<Self>> {
        let descriptor = Arc::new(Descriptor::new(host::duplicate(descriptor)?));
        Ok(Arc::new(Self {
            header: context.header().child::<Self>(),
            block: Mutex::new(import_block(&device, &descriptor, size, kind)?),
            descriptor,
            kind,
            size,
            device,
            context,
        }))
    }

    /// Makes an allocation of a part of it, which may outlast this, and returns its address.
    pub fn map(&self, part: Range<usize>) -> Result<usize> {
        let mut block = self.block.lock();
        let mut shared = Shared {
            purpose: Purpose::Mapped,
            block: block.clone(),
            descriptors: vec![self.descriptor.clone()],
        };
        // Two allocations cannot have one address, so parts that overlap need an import each.
        if (self.context.adapter().allocations).meets(&shared.addresses(&part)) {
            *block = import_block(&self.device, &self.descriptor, self.size, self.kind)?;
            shared.block = block.clone();
        }
        Ok(shared.enter(&self.context, &self.device, part))
    }
}

fn import_block(
    device: &Device,
    descriptor: &Descriptor,
    size: usize,
    kind: ExpExternalMemType,
) -> Result<Arc<dyn SharedBlock>> {
    let import = |driver: &dyn Sharing| {
        let imported = driver.import(descriptor.as_fd(), size, kind);
        imported.map_err(|cause| refusal(&format!("{size} bytes of this device's memory"), cause))
    };
    Ok(device
        .physical
        .driver
        .sharing(Shareable::Import(kind), import)?
        .into())
}

impl ExternalSemaphore {
    pub fn import(
        context: Arc<Context>,
        device: Arc<Device>,
        descriptor: BorrowedFd<'_>,
        kind: ExpExternalSemaphoreType,
    ) -> Result<Arc<Self>> {
        let descriptor = Descriptor::new(host::duplicate(descriptor)?);
        let import = |driver: &dyn Sharing| {
            let imported = driver.import_semaphore(descriptor.as_fd(), kind);
            imported.map_err(|cause| refusal("a semaphore of this device", cause))
        };
        let imported = ImportedSemaphore {
            semaphore: device
                .physical
                .driver
                .sharing(Shareable::Semaphore(kind), import)?,
            _descriptor: descriptor,
        };
        Ok(Arc::new(Self {
            header: context.header().child::<Self>(),
            imported: Fenced::new(imported, Reach::Named, &context.releases),
            kind,
            device,
            context,
        }))
    }
}

impl Resource for ImportedSemaphore {
    fn release(self, _: &Passed) {
        if process::are_drivers_closed() {
            mem::forget(self);
        }
    }
}

/// Drivers answer a wrong descriptor with all sorts of errors, and even with a lack of memory.
fn refusal(what: &str, cause: Error) -> Error {
    match cause.status() {
        Status::DEVICE_LOST | Status::UNSUPPORTED_SIZE => cause,
        _ => error!(
            INVALID_VALUE,
            "the descriptor cannot be imported as {what}: {cause}"
        ),
    }
}
