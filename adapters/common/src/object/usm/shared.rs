//! Device memory that is in no pool, because another process or API has it too.

use std::mem;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Weak};

use core_mem::host::Descriptor;
use ur_api::backend::{Shareable, SharedBlock};
use ur_api::ur::ExpExternalMemType;
use ur_api::{Result, ensure, error};

use super::{Allocation, Origin};
use crate::handle::process;
use crate::memory::{Fenced, Passed, Reach, Resource};
use crate::object::context::Context;
use crate::object::device::Device;

pub struct Shared {
    pub purpose: Purpose,
    pub block: Arc<dyn SharedBlock>,
    /// What the block was made from, and the connection to its exporter. They must outlast it.
    #[expect(dead_code, reason = "they are only kept open")]
    pub descriptors: Vec<Arc<Descriptor>>,
}

/// Each has its own call to free it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Another process's allocation.
    Opened,
    /// A part of another API's memory.
    Mapped,
    Exportable(ExpExternalMemType),
}

impl Resource for Shared {
    fn release(self, _: &Passed) {
        if process::are_drivers_closed() {
            mem::forget(self);
        }
    }
}

impl Shared {
    /// The addresses that `part` of the block has.
    pub fn addresses(&self, part: &Range<usize>) -> Range<usize> {
        let start = self.block.start().address;
        start + part.start..start + part.end
    }

    /// Makes an allocation of `part` of the block, and returns its address.
    pub fn enter(self, context: &Context, device: &Arc<Device>, part: Range<usize>) -> usize {
        let allocation = Allocation {
            physical: device.physical,
            start: self.block.start().advance(part.start),
            size: part.len(),
            context: context.id(),
            device: Some(device.clone()),
            pool: Weak::new(),
            origin: Origin::Shared(Box::new(Fenced::new(
                self,
                Reach::Addressable,
                &context.releases,
            ))),
        };
        super::enter(context, Arc::new(allocation))
    }
}

pub fn allocate_exportable(
    context: &Context,
    device: &Arc<Device>,
    size: usize,
    alignment: usize,
    kind: ExpExternalMemType,
) -> Result<usize> {
    context.releases.sweep();
    let driver = &device.physical.driver;
    let block = driver.sharing(Shareable::Export(kind), |driver| {
        driver.allocate(size, kind)
    })?;
    // The importer finds it at the start of the block, so it cannot be moved along.
    ensure!(
        block.start().address.is_multiple_of(alignment.max(1)),
        INVALID_VALUE,
        "the driver does not align its memory to {alignment}"
    );
    let shared = Shared {
        purpose: Purpose::Exportable(kind),
        block: block.into(),
        descriptors: Vec::new(),
    };
    Ok(shared.enter(context, device, 0..size))
}

pub fn export(context: &Context, address: usize, kind: ExpExternalMemType) -> Result<OwnedFd> {
    let allocation = super::find(context, address).filter(|found| found.start.address == address);
    let shared = allocation
        .as_deref()
        .and_then(|found| Some((found.physical, found.shared()?)));
    let (physical, shared) = shared
        .filter(|(_, shared)| shared.purpose == Purpose::Exportable(kind))
        .ok_or_else(|| {
            error!(
                INVALID_VALUE,
                "{address:#x} was not allocated for export as {kind:?}"
            )
        })?;
    physical.driver.call(|_| shared.block.export())
}

/// As [`super::free`]. False if no such allocation of this context starts at `address`.
pub fn free(context: &Context, address: usize, is_wanted: impl FnOnce(Purpose) -> bool) -> bool {
    let is_wanted = |found: &Allocation| {
        found
            .shared()
            .is_some_and(|shared| is_wanted(shared.purpose))
    };
    let allocation = super::withdraw(context, address, is_wanted);
    allocation
        .inspect(|allocation| super::finish_free(context, allocation))
        .is_some()
}
