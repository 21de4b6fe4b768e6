//! Which commands may still be using a piece of memory.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;
use ur_api::Result;

use super::Queue;

type Tickets<Q> = SmallVec<[(Q, u64); 2]>;

/// The latest ticket on each queue. A queue that is gone has finished.
#[derive(Default)]
pub struct Uses {
    tickets: Mutex<Tickets<Weak<Queue>>>,
    /// Spares the lock for what was never used, which is much of what is allocated and freed.
    any: AtomicBool,
}

impl Uses {
    pub fn note(&self, queue: &Arc<Queue>, ticket: u64) {
        let mut uses = self.tickets.lock();
        if let Some((_, latest)) = uses
            .iter_mut()
            .find(|(it, _)| ptr::eq(it.as_ptr(), &**queue))
        {
            *latest = ticket;
            return;
        }
        uses.retain(|(queue, _)| queue.strong_count() != 0);
        uses.push((Arc::downgrade(queue), ticket));
        self.any.store(true, Relaxed);
    }

    /// The uses so far, without those that come later.
    pub fn snapshot(&self) -> Self {
        Self {
            tickets: Mutex::new(self.tickets.lock().clone()),
            any: AtomicBool::new(true),
        }
    }

    pub fn have_ended(&self) -> bool {
        self.unfinished().is_empty()
    }

    /// Waits for all of them, even if one has failed.
    pub fn wait(&self) -> Result<()> {
        self.for_each(|queue, ticket| queue.wait_until(ticket))
    }

    /// A failure that the program has not heard of, which may have spoilt the memory.
    pub fn unheard_failure(&self) -> Result<()> {
        let unheard = |(queue, ticket): (Arc<Queue>, _)| queue.lane.lock().failures.unheard(ticket);
        self.alive().into_iter().try_for_each(unheard)
    }

    /// Waits for those that have reached a driver, and never for a host lane.
    pub fn wait_for_issued(&self) -> Result<()> {
        self.for_each(|queue, _| queue.timeline.drain())
    }

    fn for_each(&self, wait: impl Fn(&Queue, u64) -> Result<()>) -> Result<()> {
        let outcomes = self
            .unfinished()
            .into_iter()
            .map(|(queue, ticket)| wait(&queue, ticket));
        outcomes.reduce(Result::and).unwrap_or(Ok(()))
    }

    fn unfinished(&self) -> Tickets<Arc<Queue>> {
        let mut uses = self.alive();
        uses.retain(|(queue, ticket)| !queue.timeline.has_completed(*ticket));
        uses
    }

    fn alive(&self) -> Tickets<Arc<Queue>> {
        if !self.any.load(Relaxed) {
            return Tickets::new();
        }
        let alive = |(queue, ticket): &(Weak<Queue>, u64)| Some((queue.upgrade()?, *ticket));
        self.tickets.lock().iter().filter_map(alive).collect()
    }
}
