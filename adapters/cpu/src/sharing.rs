//! Shared memory is a file that can be mapped, such as one from `memfd_create` or `shm_open`.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::Arc;

use core_mem::host::{self, Descriptor, Pages};
use rustix::fs::{FileType, fstat};
use ur_api::backend::{
    BlockHandle, MemoryKind, Physical, Place, Semaphore, Shareable, SharedBlock, Sharing,
};
use ur_api::ur::{ExpExternalMemType, ExpExternalSemaphoreType};
use ur_api::{Result, ensure, error};

use crate::exported;
use crate::semaphore::EventFd;
use crate::virtual_memory::{READ_WRITE, Stretch, map};

pub struct HostSharing;

struct MappedFile {
    pages: Pages,
    /// Of the first byte in the pages.
    offset: usize,
    /// The file, if it is ours to export.
    file: Option<Descriptor>,
}

impl Sharing for HostSharing {
    fn offers(&self, what: Shareable) -> bool {
        match what {
            Shareable::Blocks | Shareable::Physical => true,
            Shareable::Export(kind) | Shareable::Import(kind) => {
                kind == ExpExternalMemType::OPAQUE_FD
            }
            Shareable::Semaphore(kind) => kind == ExpExternalSemaphoreType::OPAQUE_FD,
            _ => false,
        }
    }

    unsafe fn export_block(&self, start: Place, size: usize) -> Result<BlockHandle> {
        Ok(BlockHandle {
            // SAFETY: the trait asks the same of our caller.
            descriptor: Some(unsafe { exported::export(start, size) }?),
            token: [0; 64],
            size: start.offset + size,
            offset: start.offset,
        })
    }

    fn open_block(&self, handle: &BlockHandle) -> Result<Box<dyn SharedBlock>> {
        let file = handle.descriptor.as_ref();
        let file = file.ok_or_else(|| error!(INVALID_VALUE, "the handle has no descriptor"))?;
        let mapped = MappedFile::new(file.as_fd(), handle.offset, handle.size)?;
        Ok(Box::new(mapped))
    }

    fn create_physical(&self, size: usize) -> Result<Physical> {
        let file = Descriptor::in_memory(c"ferrule-physical", size)?;
        Ok(Stretch::Own(file).into_physical(size))
    }

    unsafe fn export_physical(&self, memory: Physical) -> Result<OwnedFd> {
        // SAFETY: our caller passes live memory of this device.
        host::duplicate(unsafe { Stretch::of(&memory) }.location()?.0)
    }

    fn import_physical(&self, descriptor: BorrowedFd<'_>, size: usize) -> Result<Physical> {
        let file = Descriptor::new(host::duplicate(descriptor)?);
        Ok(Stretch::Own(file).into_physical(size))
    }

    fn allocate(&self, size: usize, _: ExpExternalMemType) -> Result<Box<dyn SharedBlock>> {
        let file = Descriptor::in_memory(c"ferrule-exportable", size)?;
        let mut mapped = MappedFile::new(file.as_fd(), 0, size)?;
        mapped.file = Some(file);
        Ok(Box::new(mapped))
    }

    fn import(
        &self,
        descriptor: BorrowedFd<'_>,
        size: usize,
        _: ExpExternalMemType,
    ) -> Result<Box<dyn SharedBlock>> {
        Ok(Box::new(MappedFile::new(descriptor, 0, size)?))
    }

    fn import_semaphore(
        &self,
        descriptor: BorrowedFd<'_>,
        _: ExpExternalSemaphoreType,
    ) -> Result<Arc<dyn Semaphore>> {
        Ok(Arc::new(EventFd::new(descriptor)?))
    }
}

impl MappedFile {
    /// Maps only the pages that hold `start..end` of the file.
    fn new(file: BorrowedFd<'_>, start: usize, end: usize) -> Result<Self> {
        let is_long_enough = fstat(file).is_ok_and(|file| {
            FileType::from_raw_mode(file.st_mode).is_file() && file.st_size as usize >= end
        });
        ensure!(
            is_long_enough,
            INVALID_VALUE,
            "it is no file of {end} bytes"
        );
        let first = host::page_start(start);
        let (file, size) = (file.as_raw_fd(), end - first);
        // SAFETY: without `MAP_FIXED` the kernel picks free addresses.
        let address = unsafe { map(0, size, READ_WRITE, libc::MAP_SHARED, file, first as u64) }?;
        let address = NonNull::new(address as *mut u8).expect("nothing is mapped at address 0");
        Ok(Self {
            // SAFETY: the mapping is new, and has this size.
            pages: unsafe { Pages::from_raw(address, size) },
            offset: start - first,
            file: None,
        })
    }
}

impl SharedBlock for MappedFile {
    fn start(&self) -> Place {
        let place = Place {
            host: Some(self.pages.start()),
            ..Place::new(MemoryKind::Device, self.pages.start().as_ptr())
        };
        place.advance(self.offset)
    }

    fn export(&self) -> Result<OwnedFd> {
        let imported = || error!(UNSUPPORTED_FEATURE, "imported memory cannot be exported");
        host::duplicate(self.file.as_ref().ok_or_else(imported)?)
    }
}
