use std::ops::Range;

use super::{MemoryKind, Place};
use crate::Result;

/// Addresses and device memory, obtained apart and joined by mapping.
///
/// All of a backend's devices share one address space. Addresses, sizes and offsets are multiples
/// of the least granularity. A method is `unsafe` if it takes addresses or memory: they must be
/// live, in the state that it names, and used by no unfinished command.
#[allow(clippy::missing_safety_doc, reason = "one contract, stated above")]
pub trait VirtualMemory {
    fn granularity(&self) -> Result<Granularity>;

    /// Reserves addresses, at `hint` if that is not zero and they are free.
    fn reserve(&self, hint: usize, size: usize) -> Result<usize>;
    /// Gives back one whole reservation, in which nothing is mapped.
    unsafe fn unreserve(&self, range: Range<usize>) -> Result<()>;

    fn create(&self, size: usize) -> Result<Physical>;
    /// The memory is mapped nowhere.
    unsafe fn destroy(&self, memory: Physical) -> Result<()>;

    /// Maps `memory` from `offset` on, with no access, to an unmapped part of one reservation.
    unsafe fn map(&self, range: Range<usize>, memory: Physical, offset: usize) -> Result<()>;
    /// Undoes one whole mapping. Its addresses stay reserved.
    unsafe fn unmap(&self, range: Range<usize>) -> Result<()>;
    /// Sets this device's access to one whole mapping, of its own memory or of a linked peer's.
    unsafe fn protect(&self, range: Range<usize>, protection: Protection) -> Result<()>;

    /// What commands call a reserved address, for a backend that needs more than the address.
    /// Such a backend leaves a gap between reservations, since a command may run across mappings.
    fn place(&self, address: usize) -> Result<Place> {
        Ok(Place::new(MemoryKind::Device, address as *mut u8))
    }
}

/// Both are powers of two.
#[derive(Clone, Copy, Debug)]
pub struct Granularity {
    pub least: usize,
    pub recommended: usize,
}

/// Device memory that has no address.
#[derive(Clone, Copy, Debug)]
pub struct Physical {
    /// Whatever the backend wants to find it by.
    pub handle: u64,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    NoAccess,
    ReadOnly,
    ReadWrite,
}
