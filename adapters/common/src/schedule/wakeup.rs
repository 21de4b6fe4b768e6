//! How waiting is done without a thread.

use std::sync::Arc;

use parking_lot::Mutex;

use super::threads::Task;

/// Runs a closure when its last clone is dropped, so its reference count is the count of unmet
/// dependencies. Each dependency keeps a clone, and drops it when it is met.
///
/// That may happen under any lock of the scheduler. The closure must only pass work on to a
/// [thread pool](super::threads), and take no lock under which the scheduler is called.
#[derive(Clone)]
pub struct Wakeup(#[expect(dead_code, reason = "it acts when dropped")] Arc<OnDrop>);

struct OnDrop(Mutex<Option<Task>>);

/// How soon a waiter must learn that the device has got somewhere.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Only memory is waiting, so the driver is seldom asked.
    Lazy,
    Prompt,
}

impl Wakeup {
    pub fn new(wake: impl FnOnce() + Send + 'static) -> Self {
        Self(Arc::new(OnDrop(Mutex::new(Some(Box::new(wake))))))
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(wake) = self.0.get_mut().take() {
            wake();
        }
    }
}
