//! The queues of one device, for the calls that wait for them all.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use ur_api::Result;

use super::Queue;

#[derive(Default)]
pub struct Roster(Mutex<Vec<Weak<Queue>>>);

impl Roster {
    pub(super) fn enrol(&self, queue: Arc<Queue>) -> Arc<Queue> {
        let mut queues = self.0.lock();
        if queues.len() == queues.capacity() {
            queues.retain(|queue| queue.strong_count() != 0);
            // Room for as many again keeps sweeps rare.
            let live = queues.len();
            queues.reserve(live);
        }
        queues.push(Arc::downgrade(&queue));
        queue
    }

    /// Waits for every command so far on the chosen queues, even if one has failed.
    pub fn wait(&self, chosen: impl Fn(&Queue) -> bool) -> Result<()> {
        self.wait_and(chosen, |_, _| Ok(()))
    }

    /// Also tells the program of the failures that it has not heard of.
    pub fn wait_for_success(&self, chosen: impl Fn(&Queue) -> bool) -> Result<()> {
        self.wait_and(chosen, |queue, ticket| {
            let unheard = queue.lane.lock().failures.unheard(ticket);
            unheard.inspect_err(|_| queue.note_heard())
        })
    }

    fn wait_and(
        &self,
        chosen: impl Fn(&Queue) -> bool,
        then: impl Fn(&Queue, u64) -> Result<()>,
    ) -> Result<()> {
        let queues: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        let outcomes = queues.iter().filter(|it| chosen(it)).map(|queue| {
            queue.check_can_move()?;
            let ticket = queue.lane.lock().last_ticket;
            queue.wait_until(ticket).and(then(queue, ticket))
        });
        outcomes.reduce(Result::and).unwrap_or(Ok(()))
    }
}
