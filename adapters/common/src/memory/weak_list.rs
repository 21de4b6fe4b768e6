//! A list that does not keep its members alive.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub struct WeakList<T>(Mutex<Vec<Weak<T>>>);

impl<T> Default for WeakList<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> WeakList<T> {
    pub fn push(&self, member: &Arc<T>) {
        let mut members = self.0.lock();
        if members.len() == members.capacity() {
            members.retain(|member| member.strong_count() != 0);
            // Room for as many again keeps sweeps rare.
            let live = members.len();
            members.reserve(live);
        }
        members.push(Arc::downgrade(member));
    }

    pub fn live(&self) -> Vec<Arc<T>> {
        let mut members = self.0.lock();
        members.retain(|member| member.strong_count() != 0);
        members.iter().filter_map(Weak::upgrade).collect()
    }
}
