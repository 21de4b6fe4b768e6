//! Allocations that were freed in a queue's order, until the queue gets that far.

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

/// Each with the queue that freed it, oldest first.
#[derive(Default)]
pub struct Retiring(Mutex<Vec<(Weak<Queue>, Arc<Allocation>)>>);

struct SweepOnDrop(Arc<Context>);

impl Retiring {
    /// The allocation's uses include the command that frees it.
    pub fn add(queue: &Arc<Queue>, allocation: Arc<Allocation>) {
        let context = &queue.context;
        if allocation.uses.have_ended() {
            return;
        }
        let uses = allocation.uses.snapshot();
        let entry = (Arc::downgrade(queue), allocation);
        context.usm.retiring.0.lock().push(entry);
        context.drop_after(&uses, SweepOnDrop(context.clone()));
    }

    /// Takes back an allocation just like the one requested. Queues run in order, so whatever
    /// this one does with it comes after the free.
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
        };
        let mut entries = queue.context.usm.retiring.0.lock();
        let first = entries.len().saturating_sub(LOOK_BACK);
        let index = first + entries[first..].iter().rposition(suits)?;
        Some(entries.remove(index).1)
    }

    pub fn holds(&self, address: usize) -> bool {
        let entries = self.0.lock();
        entries.iter().any(|(_, it)| it.range().contains(&address))
    }

    /// Gives back to its pool whatever is no longer used.
    pub fn sweep(&self) {
        let mut entries = self.0.lock();
        let ended: Vec<_> = (entries.extract_if(.., |(_, it)| it.uses.have_ended())).collect();
        // With the lock, so that whoever sweeps next finds the pools' figures settled.
        drop(ended);
    }
}

impl Drop for SweepOnDrop {
    fn drop(&mut self) {
        self.0.usm.retiring.sweep();
    }
}
