//! The program's own memory that is registered with an adapter's driver.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use core_mem::host::page_size;
use parking_lot::RwLock;

#[derive(Default)]
pub struct Pins {
    /// By their start. They do not overlap.
    ranges: RwLock<BTreeMap<usize, Pinned>>,
    /// Spares the lock for the many programs that register nothing.
    any: AtomicBool,
}

struct Pinned {
    end: usize,
    device_address: usize,
}

impl Pins {
    /// Whether `range` shares a page with a pin. A driver refuses to copy such memory as pageable.
    pub fn meet(&self, range: Range<usize>) -> bool {
        if !self.any.load(Relaxed) {
            return false;
        }
        let ranges = self.ranges.read();
        let last = ranges
            .range(..range.end.next_multiple_of(page_size()))
            .next_back();
        last.is_some_and(|(_, pinned)| range.start < pinned.end.next_multiple_of(page_size()))
    }

    /// The address by which a kernel knows the byte at `address`.
    pub fn device_address(&self, address: usize) -> usize {
        if !self.any.load(Relaxed) {
            return address;
        }
        match self.ranges.read().range(..=address).next_back() {
            Some((start, pinned)) if address < pinned.end => {
                pinned.device_address + (address - start)
            }
            _ => address,
        }
    }

    pub fn insert(&self, Range { start, end }: Range<usize>, device_address: usize) {
        let mut ranges = self.ranges.write();
        ranges.insert(
            start,
            Pinned {
                end,
                device_address,
            },
        );
        self.any.store(true, Relaxed);
    }

    pub fn remove(&self, start: usize) {
        let mut ranges = self.ranges.write();
        ranges.remove(&start);
        self.any.store(!ranges.is_empty(), Relaxed);
    }
}
