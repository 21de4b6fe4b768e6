//! Allocations that were freed in a queue's order, until the queue gets that far.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use ur_api::backend::MemoryKind;
use ur_api::ur;

use super::{Allocation, Request};
use crate::context::Context;
use crate::queue::Queue;

/// How many of the latest frees an allocation looks through.
const LOOK_BACK: usize = 64;

#[derive(Default)]
pub struct Retiring(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// Each with the queue that freed it, numbered from the oldest.
    freed: BTreeMap<u64, (Weak<Queue>, Arc<Allocation>)>,
    latest: u64,
}

/// Gives one entry back to its pool when dropped, unless it has been reclaimed.
struct Retirement(Arc<Context>, u64);

impl Retiring {
    /// The allocation's uses include the command that frees it.
    pub fn add(queue: &Arc<Queue>, allocation: Arc<Allocation>) {
        let context = &queue.context;
        if allocation.uses.have_ended() {
            return;
        }
        let uses = allocation.uses.snapshot();
        let mut entries = context.usm.retiring.0.lock();
        entries.latest += 1;
        let number = entries.latest;
        (entries.freed).insert(number, (Arc::downgrade(queue), allocation));
        drop(entries);
        context.drop_after(&uses, Retirement(context.clone(), number));
    }

    /// Takes back an allocation just like the one requested. Queues run in order, so whatever
    /// this one does with it comes after the free, but not after what others still do.
    pub fn reclaim(queue: &Queue, request: &Request) -> Option<Arc<Allocation>> {
        let pool = request.pool.as_ref()?;
        // The host does not wait for a queue before it touches the other kinds.
        if request.kind != MemoryKind::Device
            || pool.flags.contains(ur::UsmPoolFlags::ZERO_INITIALIZE_BLOCK)
        {
            return None;
        }
        let suits = |(freed_on, it): &(Weak<Queue>, Arc<Allocation>)| {
            ptr::eq(freed_on.as_ptr(), queue)
                && ptr::eq(it.pool.as_ptr(), &**pool)
                && (it.memory.start.kind, it.size) == (request.kind, request.size)
                && (it.device.as_ref()).is_some_and(|device| Arc::ptr_eq(device, &queue.device))
                && it.uses.have_ended_but_on(queue)
        };
        let freed = &mut queue.context.usm.retiring.0.lock().freed;
        let mut latest = freed.iter().rev().take(LOOK_BACK);
        let (&number, _) = latest.find(|(_, entry)| suits(entry))?;
        freed.remove(&number).map(|(_, allocation)| allocation)
    }

    pub fn holds(&self, address: usize) -> bool {
        let freed = &self.0.lock().freed;
        freed.values().any(|(_, it)| it.range().contains(&address))
    }

    /// Gives back to its pool whatever is no longer used.
    pub fn sweep(&self) {
        // With the lock, so that whoever sweeps next finds the pools' figures settled.
        self.0
            .lock()
            .freed
            .retain(|_, (_, it)| !it.uses.have_ended());
    }
}

impl Drop for Retirement {
    fn drop(&mut self) {
        let mut entries = self.0.usm.retiring.0.lock();
        drop(entries.freed.remove(&self.1));
    }
}
