//! Memory that is shared with another process or API, from the drivers' three ways of doing so.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use ur_api::backend::{
    BlockHandle, MemoryKind, Physical, Place, Protection, Semaphore, Shareable, SharedBlock,
    Sharing,
};
use ur_api::ur::{ExpExternalMemType, ExpExternalSemaphoreType as SemaphoreType};
use ur_api::{Result, ensure, error};

use crate::semaphore::GpuSemaphore;
use crate::virtual_memory::calls;
use crate::{Driver, External, Gpu, Shared};

/// It is filled in step by step, so that a failure undoes the steps that were taken.
struct GpuBlock<D: Driver> {
    gpu: Arc<Shared<D>>,
    /// Of its first byte.
    address: usize,
    held: Vec<Held>,
}

enum Held {
    /// Another process's allocation.
    Opened(usize),
    Physical(Physical),
    Reservation(usize, usize),
    Mapping(usize, usize),
    External(External),
    ExternalMapping(usize),
}

impl<D: Driver> Sharing for Gpu<D> {
    fn offers(&self, what: Shareable) -> bool {
        let driver = &self.shared.driver;
        match what {
            Shareable::Semaphore(SemaphoreType::OPAQUE_FD | SemaphoreType::TIMELINE_FD) => {
                driver.semaphores().is_some()
            }
            _ => driver.exports().offers(what),
        }
    }

    unsafe fn export_block(&self, start: Place, size: usize) -> Result<BlockHandle> {
        let block = start.address - start.offset;
        // SAFETY: our caller passes a place in a live allocation, which starts there.
        let token = (self.shared).with(|driver| unsafe { driver.exports().ipc_handle(block) })?;
        Ok(BlockHandle {
            descriptor: None,
            token,
            size: start.offset + size,
            offset: start.offset,
        })
    }

    fn open_block(&self, handle: &BlockHandle) -> Result<Box<dyn SharedBlock>> {
        self.build(|driver, held| {
            let block = driver.exports().ipc_open(handle.token)?;
            held.push(Held::Opened(block));
            Ok(block + handle.offset)
        })
    }

    fn create_physical(&self, size: usize) -> Result<Physical> {
        (self.shared).with(|driver| driver.exports().create_physical(size))
    }

    unsafe fn export_physical(&self, memory: Physical) -> Result<OwnedFd> {
        // SAFETY: our caller passes live memory of this device.
        (self.shared).with(|driver| unsafe { driver.exports().export_physical(memory) })
    }

    fn import_physical(&self, descriptor: BorrowedFd<'_>, size: usize) -> Result<Physical> {
        (self.shared).with(|driver| driver.exports().import_physical(descriptor, size))
    }

    fn allocate(&self, size: usize, _: ExpExternalMemType) -> Result<Box<dyn SharedBlock>> {
        self.build(|driver, held| {
            map(driver, held, size, |size| {
                driver.exports().create_physical(size)
            })
        })
    }

    /// The drivers have one call for a graphics API's descriptors, and another for their own.
    fn import(
        &self,
        descriptor: BorrowedFd<'_>,
        size: usize,
        _: ExpExternalMemType,
    ) -> Result<Box<dyn SharedBlock>> {
        let as_external = self.build(|driver, held| {
            let memory = driver.exports().import_external(descriptor, size)?;
            held.push(Held::External(memory));
            // SAFETY: it has just been imported.
            let address = unsafe { driver.exports().map_external(memory, size) }?;
            held.push(Held::ExternalMapping(address));
            Ok(address)
        });
        as_external.or_else(|first| {
            ensure!(self.offers(Shareable::Physical), INVALID_VALUE, "{first}");
            let import = |size| {
                self.shared
                    .driver
                    .exports()
                    .import_physical(descriptor, size)
            };
            let as_physical = self.build(|driver, held| map(driver, held, size, import));
            as_physical.map_err(|second| error!(INVALID_VALUE, "{first}; {second}"))
        })
    }

    fn import_semaphore(
        &self,
        descriptor: BorrowedFd<'_>,
        kind: SemaphoreType,
    ) -> Result<Arc<dyn Semaphore>> {
        Ok(Arc::new(GpuSemaphore::import(
            &self.shared,
            descriptor,
            kind,
        )?))
    }
}

impl<D: Driver> Gpu<D> {
    /// `steps` notes what it obtains, and gives the address of the first byte.
    fn build(
        &self,
        steps: impl FnOnce(&D, &mut Vec<Held>) -> Result<usize>,
    ) -> Result<Box<dyn SharedBlock>> {
        let mut block = GpuBlock {
            gpu: self.shared.clone(),
            address: 0,
            held: Vec::new(),
        };
        block.address = self.shared.with(|driver| steps(driver, &mut block.held))?;
        Ok(Box::new(block))
    }
}

/// Obtains whole granules of physical memory, and gives them addresses of their own.
fn map(
    driver: &impl Driver,
    held: &mut Vec<Held>,
    size: usize,
    obtain: impl FnOnce(usize) -> Result<Physical>,
) -> Result<usize> {
    let calls = calls(driver)?;
    let size = size.next_multiple_of(calls.granularity()?.least);
    let memory = obtain(size)?;
    held.push(Held::Physical(memory));
    let start = calls.reserve(0, size)?;
    held.push(Held::Reservation(start, size));
    // SAFETY: the reservation and the memory are new, and have the same size.
    unsafe {
        calls.map(start..start + size, memory, 0)?;
        held.push(Held::Mapping(start, size));
        calls.protect(start..start + size, Protection::ReadWrite)?;
    }
    Ok(start)
}

fn device_memory(address: usize) -> Place {
    Place::new(MemoryKind::Device, address as *mut u8)
}

impl<D: Driver> SharedBlock for GpuBlock<D> {
    fn start(&self) -> Place {
        device_memory(self.address)
    }

    fn export(&self) -> Result<OwnedFd> {
        let [Held::Physical(memory), ..] = self.held[..] else {
            return Err(error!(
                UNSUPPORTED_FEATURE,
                "imported memory cannot be exported"
            ));
        };
        // SAFETY: the memory lives as long as the block.
        (self.gpu).with(|driver| unsafe { driver.exports().export_physical(memory) })
    }
}

impl<D: Driver> Drop for GpuBlock<D> {
    fn drop(&mut self) {
        while let Some(held) = self.held.pop() {
            // SAFETY: no command uses the block, and each step is undone once, the last first.
            self.gpu.clean_up(|driver| unsafe {
                match held {
                    Held::Opened(block) => driver.exports().ipc_close(block),
                    Held::Physical(memory) => calls(driver)?.destroy(memory),
                    Held::Reservation(start, size) => calls(driver)?.unreserve(start..start + size),
                    Held::Mapping(start, size) => calls(driver)?.unmap(start..start + size),
                    Held::External(memory) => driver.exports().destroy_external(memory),
                    Held::ExternalMapping(address) => driver.free(device_memory(address)),
                }
            });
        }
    }
}
