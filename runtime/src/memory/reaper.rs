//! A thread that releases dropped memory once its commands have ended.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::mpsc::{self, SendError, Sender};
use std::time::Duration;
use std::{mem, thread};

use ferrule_client::Failure;
use parking_lot::Mutex;
use ur_api::Error;

use super::{Callback, State};

/// Held during a release, and for good once the process exits, as drivers then shut down.
static RELEASING: Mutex<()> = Mutex::new(());

static RELEASES: LazyLock<Worker> = LazyLock::new(|| {
    // SAFETY: the handler only takes a lock, and gives up after a while.
    unsafe { libc::atexit(stop) };
    Worker::start()
});
/// Users' code runs apart, so that anyone can wait for the releases.
static CALLBACKS: LazyLock<Worker> = LazyLock::new(Worker::start);

struct Worker(Sender<Callback>);

pub fn retire(state: State) {
    RELEASES.push(move || release(state));
}

/// Allocates, and again after the releases so far if memory has run out.
pub fn with_room<T>(mut allocate: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    match allocate() {
        Err(failure) if Error::new(failure.status, "").is_out_of_memory() => {
            let (passed, turn) = mpsc::channel::<()>();
            RELEASES.push(move || drop(passed));
            let _ = turn.recv();
            allocate()
        }
        outcome => outcome,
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
    let callbacks = state.callbacks;
    if !callbacks.is_empty() {
        CALLBACKS.push(move || super::run(callbacks));
    }
}

extern "C" fn stop() {
    mem::forget(RELEASING.try_lock_for(Duration::from_secs(2)));
}

impl Worker {
    fn start() -> Self {
        let (sender, tasks) = mpsc::channel::<Callback>();
        // One user's callback must not end the work for all.
        let run = |task| drop(catch_unwind(AssertUnwindSafe(task)));
        // A thread that cannot start drops the receiver, and then each task runs where it is pushed.
        let _ = thread::Builder::new()
            .name("ferrule-reaper".into())
            .spawn(move || tasks.into_iter().for_each(run));
        Self(sender)
    }

    fn push(&self, task: impl FnOnce() + Send + 'static) {
        if let Err(SendError(task)) = self.0.send(Box::new(task)) {
            task();
        }
    }
}
