//! One thread that releases dropped memory once its commands have ended.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::mpsc::{self, SendError, Sender};
use std::time::Duration;
use std::{mem, thread};

use parking_lot::Mutex;

use super::State;

/// Held during a release, and for good once the process exits, as drivers then shut down.
static RELEASING: Mutex<()> = Mutex::new(());

pub fn retire(state: State) {
    static REAPER: LazyLock<Sender<State>> = LazyLock::new(|| {
        let (sender, dropped) = mpsc::channel();
        // A thread that cannot start drops the receiver, and then each drop waits for itself.
        let _ = thread::Builder::new()
            .name("ferrule-reaper".into())
            .spawn(|| {
                for state in dropped {
                    // One user's callback must not end the releases of all.
                    let _ = catch_unwind(AssertUnwindSafe(|| release(state)));
                }
            });
        // SAFETY: the handler only takes a lock, and gives up after a while.
        unsafe { libc::atexit(stop) };
        sender
    });
    if let Err(SendError(state)) = REAPER.send(state) {
        release(state);
    }
}

/// Failures have nobody to go to.
fn release(mut state: State) {
    let _ = state.uses.wait_for_all();
    if let Some(_releasing) = RELEASING.try_lock_for(Duration::from_secs(60)) {
        let _ = state.close();
    } else {
        return mem::forget(state);
    }
    super::run(state.callbacks);
}

extern "C" fn stop() {
    mem::forget(RELEASING.try_lock_for(Duration::from_secs(2)));
}
