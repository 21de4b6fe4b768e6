//! Finds the object behind a driver's handle that comes back, so that no handle has two owners.

use std::collections::HashMap;
use std::ptr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;
use ur_api::ur::NativeHandle;

use crate::handle::Object;
use crate::object::event::Event;
use crate::object::mem::Mem;
use crate::object::queue::Queue;

#[derive(Default)]
pub struct Exposed {
    pub queues: Register<Queue>,
    pub events: Register<Event>,
    pub memory: Register<Mem>,
    /// By their own handles, which a barrier must tell from whatever else is in its result.
    pub reusable: Register<Event>,
}

/// A buffer and its sub-buffer may have one handle.
pub struct Register<T>(Mutex<HashMap<NativeHandle, SmallVec<[Weak<T>; 1]>>>);

impl<T> Default for Register<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Object> Register<T> {
    pub fn note(&self, handle: NativeHandle, object: &Arc<T>) {
        let is_live = |weak: &Weak<T>| weak.strong_count() != 0;
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|_, objects| objects.iter().any(is_live));
            // Room for as many again keeps sweeps rare.
            let live = all.len();
            all.reserve(live);
        }
        let objects = all.entry(handle).or_default();
        objects.retain(|weak| is_live(weak) && !ptr::eq(weak.as_ptr(), &**object));
        objects.push(Arc::downgrade(object));
    }

    /// The latest object with this handle that the program still holds.
    pub fn find(&self, handle: NativeHandle) -> Option<Arc<T>> {
        // A copy, as dropping an object may run the program's context deleters.
        let objects = self.0.lock().get(&handle)?.clone();
        let mut live = objects.iter().rev().filter_map(Weak::upgrade);
        live.find(|object| object.references() != 0)
    }
}
