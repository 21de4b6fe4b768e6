//! Shares out among devices the addresses that the host cannot map.
//!
//! Elsewhere the host's own mappings keep two devices from using one address. But RADV gives every
//! GPU the same addresses in the upper half, where a process can reserve nothing.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::heaps::SLAB;

/// Zones are large, so that a device steps over another's addresses seldom and in few strides.
const ZONE: usize = 1 << 30;

/// The device that used each zone first. It keeps the zone, as the others keep their spacers.
static OWNERS: Mutex<BTreeMap<usize, Tenant>> = Mutex::new(BTreeMap::new());

/// One device's name in the table of zones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tenant(u64);

impl Tenant {
    pub fn unique() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Relaxed))
    }

    /// Takes the zones of the driver's allocation at `start`, unless another device has any.
    pub fn claim(self, start: usize, size: usize) -> bool {
        let mut owners = OWNERS.lock();
        let is_free = !self.has_rival(&owners, start, size);
        if is_free {
            owners.extend(zones(start, size).map(|zone| (zone, self)));
        }
        is_free
    }

    /// Whether such a claim would fail.
    pub fn would_clash(self, start: usize, size: usize) -> bool {
        self.has_rival(&OWNERS.lock(), start, size)
    }

    fn has_rival(self, owners: &BTreeMap<usize, Self>, start: usize, size: usize) -> bool {
        (owners.range(zones(start, size))).any(|(_, owner)| *owner != self)
    }
}

/// A slab is taken or refused whole. The refused part of one would be offered again and again.
fn zones(start: usize, size: usize) -> RangeInclusive<usize> {
    start / ZONE..=start.saturating_add(size.max(SLAB) - 1) / ZONE
}
