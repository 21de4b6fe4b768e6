//! One range of memory that the program names by pointer.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Acquire};
use std::sync::{Arc, Weak};

use core_mem::pool::Pool;
use ur_api::backend::{MemoryKind, Place, Protection};
use ur_api::{Result, ensure};

use super::UsmPool;
use super::registered::{Purpose, Registration};
use super::shared::Shared;
use crate::memory::{Fenced, Memory, PhysicalDevice, Reach, Resource};
use crate::object::device::Device;
use crate::schedule::{Access, Usage};

pub struct Allocation {
    pub physical: &'static PhysicalDevice,
    pub start: Place,
    /// As the program asked for it.
    pub size: usize,
    /// The id of its context, which frees it if the program does not.
    pub context: usize,
    /// None for host memory.
    pub device: Option<Arc<Device>>,
    pub pool: Weak<UsmPool>,
    pub(super) origin: Origin,
}

pub(super) enum Origin {
    /// With whether another process may have been given it.
    Pooled(Fenced<Memory>, AtomicBool),
    Shared(Box<Fenced<Shared>>),
    Registered(Fenced<Registration>),
    /// A passing view of mappings, and the usage of their address space.
    Mapped(Protection, Arc<Usage>),
}

impl Allocation {
    /// The pointers by which the program knows it.
    pub fn range(&self) -> Range<usize> {
        match self.registration() {
            Some(registration) => registration.range.clone(),
            None => self.start.address..self.start.address + self.size,
        }
    }

    pub fn usage(&self) -> &Usage {
        match &self.origin {
            Origin::Pooled(memory, _) => memory.usage(),
            Origin::Shared(shared) => shared.usage(),
            Origin::Registered(registration) => registration.usage(),
            Origin::Mapped(_, usage) => usage,
        }
    }

    /// A command's use of these addresses of it.
    pub fn access(&self, range: Range<usize>, writes: bool) -> Access {
        match &self.origin {
            // Two mappings may show the same physical memory.
            Origin::Mapped(..) => Access::to_object(Access::VIRTUAL_MEMORY, 0..1, writes),
            _ => Access::to_addresses(range, writes),
        }
    }

    pub fn is_pooled(&self) -> bool {
        matches!(self.origin, Origin::Pooled(..))
    }

    pub(super) fn is_exported(&self) -> bool {
        matches!(&self.origin, Origin::Pooled(_, is_exported) if is_exported.load(Acquire))
    }

    /// Whether it is only a hint to copy faster, which says nothing of where the memory ends.
    pub fn is_import(&self) -> bool {
        (self.registration()).is_some_and(|registration| registration.purpose == Purpose::Import)
    }

    pub fn check_writable(&self) -> Result<()> {
        let writable = match &self.origin {
            Origin::Pooled(..) | Origin::Shared(_) => true,
            Origin::Registered(registration) => {
                registration.purpose != Purpose::Register { read_only: true }
            }
            Origin::Mapped(protection, _) => *protection == Protection::ReadWrite,
        };
        ensure!(writable, INVALID_OPERATION, "the destination is read-only");
        Ok(())
    }

    pub(super) fn is_usm(&self) -> bool {
        self.start.kind != MemoryKind::Pageable && !self.is_import()
    }

    pub(super) fn is_from(&self, pool: &Arc<Pool>) -> bool {
        matches!(&self.origin, Origin::Pooled(memory, _) if memory.is_from(pool))
    }

    pub(super) fn set_reach(&self, reach: Reach) {
        if let Origin::Pooled(memory, _) = &self.origin {
            memory.set_reach(reach);
        }
    }

    pub(super) fn shared(&self) -> Option<&Shared> {
        match &self.origin {
            Origin::Shared(shared) => Some(shared),
            _ => None,
        }
    }

    pub(super) fn registration(&self) -> Option<&Fenced<Registration>> {
        match &self.origin {
            Origin::Registered(registration) => Some(registration),
            _ => None,
        }
    }
}
