//! Which commands may still be using a piece of memory.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use ur_api::Result;

use super::Queue;

/// The latest ticket on each queue. A queue that is gone has finished.
#[derive(Default)]
pub struct Uses {
    tickets: Mutex<Tickets>,
    /// Spares the lock for what was never used, which is much of what is allocated and freed.
    any: AtomicBool,
}

type Use = (Weak<Queue>, u64);
type Alive = SmallVec<[(Arc<Queue>, u64); 2]>;

/// Most memory has one queue, but some has thousands.
#[derive(Clone, Default)]
struct Tickets {
    first: Option<Use>,
    /// By the queue's address.
    others: FxHashMap<usize, Use>,
}

impl Uses {
    pub fn note(&self, queue: &Arc<Queue>, ticket: u64) {
        let Tickets { first, others } = &mut *self.tickets.lock();
        let new = || (Arc::downgrade(queue), ticket);
        match first {
            Some((it, latest)) if ptr::eq(it.as_ptr(), &**queue) => *latest = ticket,
            Some((it, _)) if it.strong_count() != 0 => {
                if others.len() == others.capacity() {
                    others.retain(|_, (queue, _)| queue.strong_count() != 0);
                    // Room for as many again keeps sweeps rare.
                    others.reserve(others.len());
                }
                others.entry(key(queue)).or_insert_with(new).1 = ticket;
            }
            _ => {
                *first = Some(new());
                self.any.store(true, Relaxed);
            }
        }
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

    pub fn have_ended_but_on(&self, queue: &Queue) -> bool {
        let unfinished = self.unfinished();
        unfinished.iter().all(|(it, _)| ptr::eq(&**it, queue))
    }

    /// Waits for all of them, even if one has failed.
    pub fn wait(&self) -> Result<()> {
        self.for_each(|queue, ticket| queue.wait_until(ticket))
    }

    /// Also reports a failure that the program has not heard of, which may have spoilt the memory.
    pub fn wait_for_success(&self) -> Result<()> {
        let unheard = |(queue, ticket): (Arc<Queue>, _)| queue.lane.lock().failures.unheard(ticket);
        let waited = self.wait();
        waited.and(self.alive().into_iter().try_for_each(unheard))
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

    fn unfinished(&self) -> Alive {
        let mut uses = self.alive();
        uses.retain(|(queue, ticket)| !queue.timeline.has_completed(*ticket));
        uses
    }

    /// It forgets those that have ended well, so that the next call need not look at them.
    fn alive(&self) -> Alive {
        // Ours may become the last reference to a queue, so none is dropped under the lock.
        let mut uses = Alive::new();
        if !self.any.load(Relaxed) {
            return uses;
        }
        let Tickets { first, others } = &mut *self.tickets.lock();
        uses.extend(first.as_ref().and_then(upgrade));
        if !others.is_empty() {
            others.retain(|_, it| {
                upgrade(it).is_some_and(|(queue, ticket)| {
                    let has_ended = queue.timeline.has_completed(ticket);
                    let matters = !has_ended || queue.has_ever_failed.load(Relaxed);
                    uses.push((queue, ticket));
                    matters
                })
            });
            others.shrink_to(2 * others.len() + 4);
        }
        uses
    }
}

fn upgrade((queue, ticket): &Use) -> Option<(Arc<Queue>, u64)> {
    Some((queue.upgrade()?, *ticket))
}

fn key(queue: &Arc<Queue>) -> usize {
    Arc::as_ptr(queue).addr()
}
