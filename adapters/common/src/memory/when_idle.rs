//! Calls to a driver that must not be made while a kernel runs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::schedule::QueueRegistry;
use crate::schedule::threads::Task;

#[derive(Default)]
pub struct WhenIdle {
    tasks: Mutex<Vec<Task>>,
    has_tasks: AtomicBool,
}

impl WhenIdle {
    pub fn push(&self, task: impl FnOnce() + Send + 'static) {
        let mut tasks = self.tasks.lock();
        tasks.push(Box::new(task));
        self.has_tasks.store(true, Relaxed);
    }

    /// For a thread that is about to enqueue, and so is not racing with its own next command.
    #[inline]
    pub fn run_if_idle(&self, queues: &QueueRegistry) {
        if self.has_tasks.load(Relaxed) && queues.are_idle() {
            self.has_tasks.store(false, Relaxed);
            let tasks = std::mem::take(&mut *self.tasks.lock());
            tasks.into_iter().for_each(|task| task());
        }
    }
}
