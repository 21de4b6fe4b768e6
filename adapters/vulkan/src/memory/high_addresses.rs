//! For the switch `high-addresses`: hands out addresses as RADV does, the lowest that fit from the
//! same place in the upper half on every device. No shader can follow them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use ash::vk;
use parking_lot::Mutex;

use super::addresses::Spacer;
use super::buffer::Buffer;
use super::heaps::SLAB;

const FIRST: usize = 0xffff_8001_0000_0000;

#[derive(Default)]
pub struct HighAddresses {
    /// The end of each range that is in use, by its start.
    taken: Arc<Mutex<BTreeMap<usize, usize>>>,
    allocations: Mutex<HashMap<vk::DeviceMemory, Weak<Lease>>>,
}

/// A range that is in use until this is dropped.
pub struct Lease {
    start: usize,
    taken: Arc<Mutex<BTreeMap<usize, usize>>>,
}

impl HighAddresses {
    /// Gives a buffer the address that its place in the driver's allocation would give it.
    pub fn relocate(&self, buffer: &mut Buffer, size: usize) {
        let (memory, offset) = buffer.place_in_allocation();
        let mut allocations = self.allocations.lock();
        let known = allocations.get(&memory).filter(|_| !buffer.is_sparse());
        let known = known.and_then(Weak::upgrade);
        let lease = known.unwrap_or_else(|| Arc::new(self.lease(size.max(SLAB))));
        allocations.insert(memory, Arc::downgrade(&lease));
        buffer.address = lease.start + offset;
        buffer.lease = Some(lease);
    }

    pub fn spacer(&self, span: usize) -> Spacer {
        let lease = self.lease(span);
        Spacer {
            address: lease.start,
            holder: Box::new(lease),
        }
    }

    fn lease(&self, size: usize) -> Lease {
        let (mut taken, mut start) = (self.taken.lock(), FIRST);
        for (&next, &end) in taken.iter() {
            if start + size <= next {
                break;
            }
            start = end;
        }
        taken.insert(start, start + size);
        Lease {
            start,
            taken: self.taken.clone(),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.taken.lock().remove(&self.start);
    }
}
