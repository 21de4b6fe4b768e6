//! Handles that are never reused, so that a stale one is always noticed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;

use crate::call::{Out, Outcome, Refusal, misuse, put, require};

/// A `hipStream_t`, a `hipEvent_t` or their like. It points at nothing.
pub type Handle = usize;

pub struct Handles<T> {
    noun: &'static str,
    live: RwLock<BTreeMap<Handle, Arc<T>>>,
}

impl<T> Handles<T> {
    pub const fn new(noun: &'static str) -> Self {
        let live = RwLock::new(BTreeMap::new());
        Self { noun, live }
    }

    pub fn create(&self, out: Out<Handle>, object: T) -> Outcome {
        // One series for all kinds, outside the address space.
        static NEXT: AtomicUsize = AtomicUsize::new(0x5A << 56);
        let handle = NEXT.fetch_add(16, Ordering::Relaxed);
        put(out, handle)?;
        self.live.write().insert(handle, Arc::new(object));
        Ok(())
    }

    pub fn get(&self, handle: Handle) -> Outcome<Arc<T>> {
        let object = self.live.read().get(&handle).cloned();
        object.ok_or_else(|| self.stale(handle))
    }

    pub fn remove(&self, handle: Handle) -> Outcome<Arc<T>> {
        let object = self.live.write().remove(&handle);
        object.ok_or_else(|| self.stale(handle))
    }

    /// For an object that a command holds on to while it uses it.
    pub fn remove_unused(&self, handle: Handle) -> Outcome<Arc<T>> {
        let is_unused = Arc::strong_count(&self.get(handle)?) == 2;
        require!(
            is_unused,
            INVALID_HANDLE,
            "an unfinished command uses the {}",
            self.noun
        );
        self.remove(handle)
    }

    pub fn count(&self) -> usize {
        self.live.read().len()
    }

    fn stale(&self, handle: Handle) -> Refusal {
        misuse!(INVALID_HANDLE, "{handle:#x} is not a live {}", self.noun)
    }
}
