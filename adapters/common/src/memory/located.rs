//! Memory whose place is known.

use ur_api::backend::{MemoryKind, Place, Region};

use super::PhysicalDevice;

/// A region, and the device whose memory it is.
#[derive(Clone, Copy)]
pub struct Located {
    pub region: Region,
    /// None for pageable memory.
    pub owner: Option<&'static PhysicalDevice>,
}

impl Located {
    pub fn on(owner: &'static PhysicalDevice, region: Region) -> Self {
        Self {
            region,
            owner: Some(owner),
        }
    }

    pub fn pageable(region: Region) -> Self {
        Self {
            region,
            owner: None,
        }
    }

    /// Its shape, at the address by which the program knows it.
    pub fn addresses(&self) -> Region<usize> {
        let Place {
            kind,
            address,
            host,
            ..
        } = self.region.start;
        // Only imported memory has an address that the program does not know.
        let known = host.filter(|_| kind == MemoryKind::Imported);
        (self.region).at(known.map_or(address, |host| host.addr().get()))
    }

    /// The region as commands on `physical` may name it. Another device's host memory is merely
    /// pageable there, and its own memory is out of reach.
    pub fn as_seen_by(self, physical: &PhysicalDevice) -> Option<Region> {
        let Self { region, owner } = self;
        let reached =
            |owner: &PhysicalDevice| physical.driver.reaches(&owner.driver, region.start.kind);
        if owner.is_none_or(reached) {
            return Some(region);
        }
        let host = region.start.host?;
        Some(region.at(Place::new(MemoryKind::Pageable, host.as_ptr())))
    }
}
