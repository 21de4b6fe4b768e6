//! One place where a buffer's bytes can be.

use std::ptr::NonNull;

use core_mem::host::Pages;
use core_mem::region::Span;
use parking_lot::Mutex;
use ur_api::backend::{Block, MemoryKind, Place};
use ur_api::{Owner, Result};

use crate::hardware::{Hardware, Memory};
use crate::native::memory::Adopted;
use crate::work::Located;

pub enum Replica {
    /// The program's own memory.
    Borrowed(Place),
    /// The program's own memory, which a driver has taken in.
    Imported(Import),
    /// Host memory for maps to point into.
    Mirror(Pages),
    Pooled(Memory),
    /// The program's own allocation, from a native handle.
    Adopted(Adopted),
}

pub struct Import {
    hardware: &'static Hardware,
    start: Place,
    block: Mutex<Option<Block>>,
}

impl Replica {
    pub fn borrowed(host: NonNull<u8>) -> Self {
        Self::Borrowed(Place::new(MemoryKind::Pageable, host.as_ptr()))
    }

    /// The program's memory in a form that the device works on directly, if there is one.
    ///
    /// # Safety
    /// The range outlives the replica, or [`Self::end_import`].
    pub unsafe fn in_place(
        hardware: &'static Hardware,
        host: NonNull<u8>,
        size: usize,
        read_only: bool,
    ) -> Option<Self> {
        let policy = hardware.policy;
        let aligned = host.addr().get().is_multiple_of(policy.alignment);
        // Where staging is the runtime's work and it has not done it, in place is still best.
        if !hardware.description().memory.unified || (!aligned && policy.staging == Owner::Adapter)
        {
            return None;
        }
        if hardware.is_the_host() {
            return Some(Self::borrowed(host));
        }
        let driver = hardware.open_driver().ok()?;
        // SAFETY: the caller vouches for the range. A refusal only means staging.
        let block = unsafe { driver.import(host, size, read_only) }.ok()?;
        Some(Self::Imported(Import {
            hardware,
            start: block.start,
            block: Mutex::new(Some(block)),
        }))
    }

    pub fn mirror(size: usize) -> Result<Self> {
        Pages::new(size).map(Self::Mirror)
    }

    /// The program may unmap its memory next, though a command buffer still keeps the storage.
    pub fn end_import(&self) {
        if let Self::Imported(import) = self {
            import.end();
        }
    }

    pub fn locate(&self, span: &Span) -> Located {
        let (start, owner) = match self {
            Self::Borrowed(start) => (*start, None),
            Self::Imported(import) => (import.start, Some(import.hardware)),
            Self::Mirror(pages) => (
                Place::new(MemoryKind::Pageable, pages.start().as_ptr()),
                None,
            ),
            Self::Adopted(memory) => (memory.start, Some(memory.hardware)),
            Self::Pooled(memory) => (memory.start, Some(memory.hardware)),
        };
        Located {
            region: span.at(start.advance(span.start)),
            owner,
        }
    }
}

impl Import {
    fn end(&self) {
        if let Some(block) = self.block.lock().take() {
            // SAFETY: a storage closes, or drops its replicas, only after its commands have ended.
            unsafe { self.hardware.release(block) };
        }
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        self.end();
    }
}
