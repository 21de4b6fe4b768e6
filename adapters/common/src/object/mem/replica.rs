//! One place where a buffer's bytes can be.

use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use core_mem::host::Pages;
use core_mem::region::Span;
use parking_lot::Mutex;
use ur_api::backend::{Block, Device, MemoryKind, Place};
use ur_api::{Owner, Result};

use super::Adopted;
use crate::memory::{Located, Memory, Passed, PhysicalDevice, Resource};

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

/// Each is made on first use.
pub struct Replicas(pub Box<[OnceLock<Replica>]>);

pub struct Import {
    physical: &'static PhysicalDevice,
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
        physical: &'static PhysicalDevice,
        host: NonNull<u8>,
        size: usize,
        read_only: bool,
    ) -> Option<Self> {
        let policy = physical.policy;
        let aligned = host.addr().get().is_multiple_of(policy.alignment);
        // Where staging is the runtime's work and it has not done it, in place is still best.
        if !physical.description().memory.unified || (!aligned && policy.staging == Owner::Adapter)
        {
            return None;
        }
        if physical.is_the_host() {
            return Some(Self::borrowed(host));
        }
        // SAFETY: our caller keeps the range mapped.
        let import = |device: &Arc<dyn Device>| unsafe { device.import(host, size, read_only) };
        // A refusal only means staging.
        let block = physical.driver.call_once(import).ok()?;
        Some(Self::Imported(Import {
            physical,
            start: block.start,
            block: Mutex::new(Some(block)),
        }))
    }

    pub fn mirror(size: usize) -> Result<Self> {
        Pages::new(size).map(Self::Mirror)
    }

    /// The program may unmap its memory next, though a command buffer still keeps the storage.
    pub fn end_import(&self, passed: &Passed) {
        if let Self::Imported(import) = self
            && let Some(block) = import.block.lock().take()
        {
            // SAFETY: this driver imported the block, and the fence was its storage's.
            unsafe { import.physical.free_block(block, passed) };
        }
    }

    pub fn locate(&self, span: &Span) -> Located {
        let (start, owner) = match self {
            Self::Borrowed(start) => (*start, None),
            Self::Imported(import) => (import.start, Some(import.physical)),
            Self::Mirror(pages) => (
                Place::new(MemoryKind::Pageable, pages.start().as_ptr()),
                None,
            ),
            Self::Adopted(memory) => (memory.start, Some(memory.physical)),
            Self::Pooled(memory) => (memory.start(), Some(memory.physical)),
        };
        Located {
            region: span.at(start.advance(span.start)),
            owner,
        }
    }
}

impl Resource for Replica {
    fn release(self, passed: &Passed) {
        self.end_import(passed);
        match self {
            Self::Pooled(memory) => memory.release(passed),
            Self::Adopted(memory) => memory.release(passed),
            Self::Borrowed(_) | Self::Imported(_) | Self::Mirror(_) => {}
        }
    }
}

impl Resource for Replicas {
    fn release(self, passed: &Passed) {
        let made = self.0.into_iter().filter_map(OnceLock::into_inner);
        made.for_each(|replica| replica.release(passed));
    }
}
