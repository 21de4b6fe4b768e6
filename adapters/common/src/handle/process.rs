//! The states of the process in which handles stop working: after a fork, and during exit.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Once};

static IS_FORKED_CHILD: AtomicBool = AtomicBool::new(false);
static DRIVERS_CLOSED: AtomicBool = AtomicBool::new(false);

/// From now on a forked child is refused: it has none of our threads, and no working driver.
pub fn refuse_after_fork() {
    extern "C" fn in_child() {
        IS_FORKED_CHILD.store(true, Relaxed);
    }
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        // SAFETY: the handler only stores to an atomic, which is safe after a fork.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    });
}

pub fn is_forked_child() -> bool {
    IS_FORKED_CHILD.load(Relaxed)
}

/// Notes that the process is exiting, and that the drivers' own exit handlers run next.
pub fn close_drivers() {
    DRIVERS_CLOSED.store(true, Relaxed);
}

pub fn are_drivers_closed() -> bool {
    DRIVERS_CLOSED.load(Relaxed)
}

/// Leaves an object to the end of the process, if dropping it could call a driver too late.
pub fn keep_if_closed<T>(object: &Arc<T>) {
    if are_drivers_closed() {
        mem::forget(object.clone());
    }
}
