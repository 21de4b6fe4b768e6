//! An index of the allocations that were freed in a queue's order, until their fences pass.
//!
//! It lets that queue reuse one early. The memory then keeps its fence, and its new commands
//! follow the free: on an in-order queue as all do, and otherwise because they share its addresses.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use core_mem::pool::Pool;
use parking_lot::Mutex;
use ur_api::backend::MemoryKind;
use ur_api::ur;

use super::{Allocation, Request};
use crate::memory::{Passed, Reach, Resource};
use crate::object::device::Device;
use crate::object::queue::Queue;

/// How many of the latest frees of its shape an allocation looks through.
const LOOK_BACK: usize = 64;

#[derive(Default)]
pub struct Retiring(Arc<Mutex<Index>>);

#[derive(Default)]
struct Index {
    latest_id: u64,
    /// The end and the id of each, by its start.
    by_address: BTreeMap<usize, (usize, u64)>,
    by_shape: BTreeMap<(Shape, u64), Weak<Allocation>>,
}

/// What an ordered allocation must share with a free to take its place. All but the size are
/// addresses, which only identify.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    queue: usize,
    pool: usize,
    device: usize,
    size: usize,
}

/// Holds an allocation until its free has ended.
struct Retirement {
    index: Arc<Mutex<Index>>,
    key: (Shape, u64),
    allocation: Arc<Allocation>,
}

impl Retiring {
    /// The allocation's usage includes the command that frees it.
    pub fn add(queue: &Queue, allocation: Arc<Allocation>) {
        // The program puts other queues' kernels in the wait list.
        allocation.set_reach(Reach::Named);
        let mut fence = allocation.usage().fence();
        if fence.has_passed() {
            return;
        }
        let shared = &queue.context.usm.retiring.0;
        let mut index = shared.lock();
        index.latest_id += 1;
        let (range, id) = (allocation.range(), index.latest_id);
        let pool = allocation.pool.as_ptr().addr();
        let key = (
            Shape::new(queue, pool, allocation.device.as_ref(), allocation.size),
            id,
        );
        index.by_address.insert(range.start, (range.end, id));
        // Another process may still be looking at one that was exported.
        if allocation.start.kind == MemoryKind::Device && !allocation.is_exported() {
            index.by_shape.insert(key, Arc::downgrade(&allocation));
        }
        drop(index);
        let index = shared.clone();
        let retirement = Retirement {
            index,
            key,
            allocation,
        };
        (queue.context.releases).release_after(fence, Reach::Named, retirement);
    }

    /// Takes back an allocation just like the one requested, unless another queue still uses it.
    pub fn reclaim(queue: &Queue, request: &Request) -> Option<Arc<Allocation>> {
        let pool = request.pool.as_ref()?;
        // The host does not wait for a queue before it touches the other kinds.
        if request.kind != MemoryKind::Device
            || pool.flags.contains(ur::UsmPoolFlags::ZERO_INITIALIZE_BLOCK)
        {
            return None;
        }
        let shape = Shape::new(
            queue,
            Arc::as_ptr(pool).addr(),
            request.device.as_ref(),
            request.size,
        );
        let mut index = queue.context.usm.retiring.0.lock();
        let latest = index.by_shape.range((shape, 0)..=(shape, u64::MAX)).rev();
        let (key, allocation) = latest.take(LOOK_BACK).find_map(|(key, freed)| {
            let allocation = freed.upgrade()?;
            let is_only_ours = queue.commands.owns_all_pending(&allocation.usage().fence());
            is_only_ours.then_some((*key, allocation))
        })?;
        index.remove(key, &allocation);
        allocation.set_reach(Reach::Addressable);
        Some(allocation)
    }

    pub fn holds(&self, address: usize) -> bool {
        let index = self.0.lock();
        let last = index.by_address.range(..=address).next_back();
        last.is_some_and(|(_, (end, _))| address < *end)
    }
}

impl Shape {
    fn new(queue: &Queue, pool: usize, device: Option<&Arc<Device>>, size: usize) -> Self {
        Self {
            queue: queue.commands.id(),
            pool,
            device: device.map_or(0, |device| Arc::as_ptr(device).addr()),
            size,
        }
    }
}

impl Index {
    /// An allocation that was reclaimed may since have been freed again, under another key.
    fn remove(&mut self, key: (Shape, u64), allocation: &Allocation) {
        self.by_shape.remove(&key);
        let start = allocation.range().start;
        if self
            .by_address
            .get(&start)
            .is_some_and(|(_, id)| *id == key.1)
        {
            self.by_address.remove(&start);
        }
    }
}

impl Resource for Retirement {
    fn release(self, _: &Passed) {
        self.index.lock().remove(self.key, &self.allocation);
    }

    fn is_from(&self, pool: &Arc<Pool>) -> bool {
        self.allocation.is_from(pool)
    }
}
