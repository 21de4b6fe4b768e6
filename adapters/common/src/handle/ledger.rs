//! `UR_LAYER_FULL_VALIDATION`: a record of every handle that the program has been given.
//!
//! A released object loses its tag, so the check that each call makes anyway refuses it. The ledger
//! holds on to the object's memory, so that the tag can still be read and the address is not reused.

use std::collections::{BTreeMap, VecDeque};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Header, Object};

/// How many of the latest objects to be destroyed are still recognised.
const REMEMBERED: usize = 1 << 18;

static IS_ON: AtomicBool = AtomicBool::new(false);

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    living: BTreeMap::new(),
    destroyed: VecDeque::new(),
});

struct Ledger {
    /// By handle.
    living: BTreeMap<usize, Entry>,
    destroyed: VecDeque<Weak<dyn Send + Sync>>,
}

struct Entry {
    memory: Weak<dyn Send + Sync>,
    kind: &'static str,
    /// A query or a callback gave it with no reference, so it is good for as long as it lives.
    is_lent: bool,
    is_reported: bool,
}

/// A handle that the program has not released.
pub struct Leak {
    pub kind: &'static str,
    pub handle: usize,
}

#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// It stays on, for all the adapters of this library.
pub fn switch_on() {
    IS_ON.store(true, Relaxed);
}

#[cold]
pub(super) fn given<T: Object>(object: &Arc<T>, is_lent: bool) {
    let mut ledger = LEDGER.lock();
    ledger.entry(object).is_lent |= is_lent;
    object.header().set_tag(T::TAG);
}

#[cold]
pub(super) fn released<T: Object>(object: &Arc<T>) {
    let mut ledger = LEDGER.lock();
    if !ledger.entry(object).is_lent && object.references() == 0 {
        object.header().set_tag(Header::RELEASED);
    }
}

#[cold]
pub(super) fn destroyed(header: &Header) {
    header.set_tag(Header::RELEASED);
    let mut ledger = LEDGER.lock();
    if let Some(entry) = ledger.living.remove(&ptr::from_ref(header).addr()) {
        if ledger.destroyed.len() == REMEMBERED {
            ledger.destroyed.pop_front();
        }
        ledger.destroyed.push_back(entry.memory);
    }
}

/// What the program still holds in `adapter`, which is not among them. Each is given only once.
pub fn take_leaks(adapter: &Header) -> Vec<Leak> {
    let mut ledger = LEDGER.lock();
    let leak = |(&handle, entry): (&usize, &mut Entry)| {
        // SAFETY: an object begins with its header, whose drop waits for our lock.
        let header = unsafe { &*entry.memory.as_ptr().cast::<Header>() };
        let is_leak = header.is_held_child_of(adapter) && !entry.is_reported;
        entry.is_reported |= is_leak;
        let kind = entry.kind;
        is_leak.then_some(Leak { kind, handle })
    };
    ledger.living.iter_mut().filter_map(leak).collect()
}

impl Ledger {
    fn entry<T: Object>(&mut self, object: &Arc<T>) -> &mut Entry {
        let new = || Entry {
            memory: Arc::<T>::downgrade(object),
            kind: T::NAME,
            is_lent: false,
            is_reported: false,
        };
        let handle = Arc::as_ptr(object).addr();
        self.living.entry(handle).or_insert_with(new)
    }
}
