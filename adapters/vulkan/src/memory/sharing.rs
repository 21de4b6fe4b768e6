//! Memory that is shared as file descriptors. Each piece is one whole allocation of the driver's.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use ash::vk::ExternalMemoryHandleTypeFlags as Kind;
use ur_api::backend::{
    BlockHandle, MemoryKind, Physical, Place, Semaphore, Shareable, SharedBlock, Sharing,
};
use ur_api::ur::{ExpExternalMemType, ExpExternalSemaphoreType};
use ur_api::{Result, ensure, error};

use super::Memory;
use super::buffer::{Binding, Buffer};
use super::heaps::Source;
use super::pieces::Pieces;
use crate::semaphore::VulkanSemaphore;

struct SharedBuffer {
    buffer: Arc<Buffer>,
    /// Of the first byte in the buffer.
    offset: usize,
}

impl Memory {
    /// A pool's block of device memory, which another process can open if the driver allows.
    pub fn exportable_block(&self, size: usize) -> Option<Buffer> {
        let is_possible = self.offers(Shareable::Blocks) && self.heaps.has_exports_to_spare();
        is_possible.then(|| self.external(size, Kind::OPAQUE_FD, Source::New).ok())?
    }

    fn external(&self, size: usize, kind: Kind, source: Source<'_>) -> Result<Buffer> {
        ensure!(
            !self.exceeds_one_allocation(size),
            UNSUPPORTED_SIZE,
            "{size} bytes are more than the driver can share in one allocation"
        );
        let back = |needs| self.heaps.allocate_external(needs, kind, source);
        self.at_unique_address(size, || self.whole(size, Binding::External(kind), back))
    }

    fn shared(&self, mut buffer: Buffer, offset: usize) -> Box<dyn SharedBlock> {
        buffer.is_shared = true;
        let buffer = Arc::new(buffer);
        Box::new(SharedBuffer { buffer, offset })
    }

    fn physical(&self, size: usize, source: Source<'_>) -> Result<Physical> {
        let needs = self.physical_requirements(size)?;
        let backing = (self.heaps).allocate_external(needs, Kind::OPAQUE_FD, source)?;
        Ok(Pieces::whole(backing, size).into_physical(size))
    }
}

impl Sharing for Memory {
    fn offers(&self, what: Shareable) -> bool {
        self.heaps.gpu.physical.externals.offer(what)
    }

    unsafe fn export_block(&self, start: Place, _: usize) -> Result<BlockHandle> {
        // SAFETY: our caller passes a place in a live block.
        let buffer = unsafe { Buffer::at(start) };
        Ok(BlockHandle {
            descriptor: Some(buffer.export()?),
            token: [0; 64],
            size: buffer.size(),
            offset: start.offset,
        })
    }

    fn open_block(&self, handle: &BlockHandle) -> Result<Box<dyn SharedBlock>> {
        let descriptor = handle.descriptor.as_ref();
        let descriptor =
            descriptor.ok_or_else(|| error!(INVALID_VALUE, "the handle has no descriptor"))?;
        let source = Source::Imported(descriptor.as_fd());
        Ok(self.shared(
            self.external(handle.size, Kind::OPAQUE_FD, source)?,
            handle.offset,
        ))
    }

    fn create_physical(&self, size: usize) -> Result<Physical> {
        self.physical(size, Source::New)
    }

    unsafe fn export_physical(&self, memory: Physical) -> Result<OwnedFd> {
        // SAFETY: our caller passes live memory of this device.
        unsafe { Pieces::of(&memory) }.export()
    }

    fn import_physical(&self, descriptor: BorrowedFd<'_>, size: usize) -> Result<Physical> {
        self.physical(size, Source::Imported(descriptor))
    }

    fn allocate(&self, size: usize, kind: ExpExternalMemType) -> Result<Box<dyn SharedBlock>> {
        Ok(self.shared(self.external(size, handle_type(kind), Source::New)?, 0))
    }

    fn import(
        &self,
        descriptor: BorrowedFd<'_>,
        size: usize,
        kind: ExpExternalMemType,
    ) -> Result<Box<dyn SharedBlock>> {
        let source = Source::Imported(descriptor);
        Ok(self.shared(self.external(size, handle_type(kind), source)?, 0))
    }

    fn import_semaphore(
        &self,
        descriptor: BorrowedFd<'_>,
        kind: ExpExternalSemaphoreType,
    ) -> Result<Arc<dyn Semaphore>> {
        Ok(Arc::new(VulkanSemaphore::import(
            &self.heaps.gpu,
            descriptor,
            kind,
        )?))
    }
}

fn handle_type(kind: ExpExternalMemType) -> Kind {
    match kind {
        ExpExternalMemType::DMA_BUF => Kind::DMA_BUF_EXT,
        _ => Kind::OPAQUE_FD,
    }
}

impl SharedBlock for SharedBuffer {
    fn start(&self) -> Place {
        self.buffer.start(MemoryKind::Device).advance(self.offset)
    }

    fn export(&self) -> Result<OwnedFd> {
        self.buffer.export()
    }
}
