//! A context's reserved addresses, and what is mapped at them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use ur_api::backend::Protection;
use ur_api::{Result, ensure, error};

use super::mapping::Mapping;
use super::physical::PhysicalMem;
use super::{Allocation, Origin};
use crate::driver::warn_on_failure;
use crate::memory::PhysicalDevice;
use crate::object::context::Context;
use crate::schedule::Usage;

#[derive(Default)]
pub struct AddressSpace {
    ranges: RwLock<Ranges>,
    /// The start of the first reservation and the end of the last, which spare other pointers the
    /// lock.
    hull: [AtomicUsize; 2],
    /// Every command that names a mapping. One may run across several.
    usage: Arc<Usage>,
}

/// Both by their start. Mappings come first, so that they are dropped first.
#[derive(Default)]
struct Ranges {
    mappings: BTreeMap<usize, Mapping>,
    reservations: BTreeMap<usize, Reservation>,
}

struct Reservation {
    physical: &'static PhysicalDevice,
    range: Range<usize>,
}

impl AddressSpace {
    pub fn reserve(
        &self,
        physical: &'static PhysicalDevice,
        hint: usize,
        size: usize,
    ) -> Result<usize> {
        let start = (physical.driver).virtual_memory(|driver| driver.reserve(hint, size))?;
        let range = start..start + size;
        let mut ranges = self.ranges.write();
        (ranges.reservations).insert(start, Reservation { physical, range });
        self.update_hull(&ranges);
        Ok(start)
    }

    pub fn free(&self, range: Range<usize>) -> Result<()> {
        let mut ranges = self.ranges.write();
        let reservation = ranges.reservations.get(&range.start);
        ensure!(
            reservation.is_some_and(|found| found.range == range),
            INVALID_VALUE,
            "{range:x?} is not one whole reservation"
        );
        ranges.check_unmapped(&range)?;
        ranges.reservations.remove(&range.start);
        self.update_hull(&ranges);
        Ok(())
    }

    /// The memory covers the range from `offset` on.
    pub fn map(
        &self,
        range: Range<usize>,
        memory: &PhysicalMem,
        offset: usize,
        protection: Protection,
    ) -> Result<()> {
        let mut ranges = self.ranges.write();
        ensure!(
            (ranges.reservation(range.start))
                .is_some_and(|reserved| range.end <= reserved.range.end),
            INVALID_VALUE,
            "{range:x?} is not within one reservation"
        );
        ranges.check_unmapped(&range)?;
        let (backing, devices) = (memory.backing.clone(), &memory.context.physical_devices);
        // SAFETY: the range has just been checked.
        let mut mapping = unsafe { Mapping::new(range, backing, offset, devices) }?;
        mapping.protect(protection)?;
        ranges.mappings.insert(mapping.range.start, mapping);
        Ok(())
    }

    pub fn unmap(&self, context: &Context, range: Range<usize>) -> Result<()> {
        self.change(context, &range, |mappings| {
            mappings
                .extract_if(range.clone(), |_, _| true)
                .for_each(drop);
            Ok(())
        })
    }

    pub fn protect(&self, context: &Context, range: Range<usize>, to: Protection) -> Result<()> {
        self.change(context, &range, |mappings| {
            (mappings.range_mut(range.clone())).try_for_each(|(_, mapping)| mapping.protect(to))
        })
    }

    /// The least that any part of the range allows.
    pub fn protection(&self, range: &Range<usize>) -> Result<Protection> {
        Ok(weakest(&self.ranges.read().covering(range)?))
    }

    pub fn is_reserved(&self, address: usize) -> bool {
        let [first, end] = self.hull.each_ref().map(|bound| bound.load(Relaxed));
        (first..end).contains(&address) && self.ranges.read().reservation(address).is_some()
    }

    /// The mappings that hold a range, as one allocation.
    pub fn view(&self, context: &Context, range: &Range<usize>) -> Result<Arc<Allocation>> {
        let ranges = self.ranges.read();
        let mappings = ranges.covering(range)?;
        let (first, last) = (mappings[0], mappings[mappings.len() - 1]);
        let device = &first.backing.device;
        let physical = device.physical;
        ensure!(
            mappings
                .iter()
                .all(|mapping| mapping.users.contains(&physical)),
            INVALID_VALUE,
            "{range:x?} is memory of devices that cannot reach each other"
        );
        let mut start = first.start;
        if physical.is_the_host() {
            start.host = std::ptr::NonNull::new(start.address as *mut u8);
        }
        Ok(Arc::new(Allocation {
            physical,
            start,
            size: last.range.end - first.range.start,
            context: context.id(),
            device: Some(device.clone()),
            pool: Weak::new(),
            origin: Origin::Mapped(weakest(&mappings), self.usage.clone()),
        }))
    }

    /// Changes whole mappings, when the commands that may use them have ended.
    fn change(
        &self,
        context: &Context,
        range: &Range<usize>,
        change: impl FnOnce(&mut BTreeMap<usize, Mapping>) -> Result<()>,
    ) -> Result<()> {
        self.ranges.read().check_whole(range)?;
        // Without the lock, which a host task among those commands may need.
        let mut fence = self.usage.fence();
        fence.extend(&context.releases.unrestricted_fence());
        fence.check_can_pass()?;
        warn_on_failure(fence.wait());
        let mut ranges = self.ranges.write();
        ranges.check_whole(range)?;
        change(&mut ranges.mappings)
    }

    fn update_hull(&self, ranges: &Ranges) {
        let mut all = ranges.reservations.values().map(|reserved| &reserved.range);
        let first = all.clone().next().map_or(0, |range| range.start);
        self.hull[0].store(first, Relaxed);
        self.hull[1].store(all.next_back().map_or(0, |range| range.end), Relaxed);
    }
}

impl Ranges {
    fn reservation(&self, address: usize) -> Option<&Reservation> {
        let (_, reservation) = self.reservations.range(..=address).next_back()?;
        reservation.range.contains(&address).then_some(reservation)
    }

    /// The mappings that between them hold the range: at least one.
    fn covering(&self, range: &Range<usize>) -> Result<Vec<&Mapping>> {
        let (mut mappings, mut next) = (Vec::new(), range.start);
        while next < range.end || mappings.is_empty() {
            let before = self.mappings.range(..=next).next_back();
            let (_, mapping) = before
                .filter(|(_, mapping)| next < mapping.range.end)
                .ok_or_else(|| match mappings.is_empty() {
                    true => error!(INVALID_VALUE, "nothing is mapped at {next:#x}"),
                    false => error!(INVALID_SIZE, "{range:x?} is mapped only up to {next:#x}"),
                })?;
            next = mapping.range.end;
            mappings.push(mapping);
        }
        Ok(mappings)
    }

    fn check_whole(&self, range: &Range<usize>) -> Result<()> {
        let mappings = self.covering(range)?;
        let hull = mappings[0].range.start..mappings[mappings.len() - 1].range.end;
        ensure!(
            hull == *range,
            INVALID_VALUE,
            "{range:x?} is only a part of what is mapped at {hull:x?}"
        );
        Ok(())
    }

    fn check_unmapped(&self, range: &Range<usize>) -> Result<()> {
        let last = self.mappings.range(..range.end).next_back();
        ensure!(
            last.is_none_or(|(_, mapping)| mapping.range.end <= range.start),
            INVALID_VALUE,
            "some of {range:x?} is mapped"
        );
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let driver = &self.physical.driver;
        // SAFETY: it is ours, and its mappings have gone before it.
        warn_on_failure(
            driver.virtual_memory(|driver| unsafe { driver.unreserve(self.range.clone()) }),
        );
    }
}

fn weakest(mappings: &[&Mapping]) -> Protection {
    let protections = mappings.iter().map(|mapping| mapping.protection);
    protections.min().unwrap_or(Protection::NoAccess)
}
