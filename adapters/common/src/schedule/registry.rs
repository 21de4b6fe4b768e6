//! The queues of one device that have had commands, for the calls that wait for them all.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use ur_api::Result;

use super::fence::Fence;
use super::queue::CommandQueue;

/// A queue enters with a command, and leaves when a wait finds it idle. So idle ones cost nothing.
#[derive(Default)]
pub struct QueueRegistry(Mutex<FxHashMap<usize, Weak<CommandQueue>>>);

impl QueueRegistry {
    pub(super) fn insert(&self, queue: &Arc<CommandQueue>) {
        self.0.lock().insert(queue.id(), Arc::downgrade(queue));
    }

    pub(super) fn remove(&self, queue: &CommandQueue) {
        self.0.lock().remove(&queue.id());
    }

    /// Waits for every command so far on the chosen queues, even if one has failed.
    pub fn wait(&self, is_chosen: impl Fn(&CommandQueue) -> bool) -> Result<()> {
        self.wait_and(is_chosen, |_| Ok(()))
    }

    /// Whether every command is known to have ended, without asking the driver.
    pub fn are_idle(&self) -> bool {
        self.queues().iter().all(|queue| queue.fence().has_passed())
    }

    fn queues(&self) -> Vec<Arc<CommandQueue>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// Also tells the program of the failures that it has not heard of.
    pub fn wait_for_success(&self, is_chosen: impl Fn(&CommandQueue) -> bool) -> Result<()> {
        self.wait_and(is_chosen, |queue| {
            let unheard = queue.unheard_failure(u64::MAX);
            unheard.inspect_err(|_| queue.note_heard())
        })
    }

    fn wait_and(
        &self,
        is_chosen: impl Fn(&CommandQueue) -> bool,
        then: impl Fn(&CommandQueue) -> Result<()>,
    ) -> Result<()> {
        let mut queues = self.queues();
        queues.retain(|queue| is_chosen(queue));
        let fences: Vec<_> = queues.iter().map(|queue| queue.fence()).collect();
        fences.iter().try_for_each(Fence::check_can_pass)?;
        let outcomes = queues.iter().zip(fences).map(|(queue, fence)| {
            let outcome = fence.wait().and(then(queue));
            queue.unregister_if_idle();
            outcome
        });
        outcomes.fold(Ok(()), Result::and)
    }
}
