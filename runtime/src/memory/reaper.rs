//! One thread, which releases dropped memory once its commands have ended.
//!
//! An event's callback cannot do this: many adapters have none, and OpenCL allows no call there
//! that may block. The thread polls, so that one context's long kernel holds no memory of another.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, thread};

use ferrule_client::Failure;
use parking_lot::{Condvar, Mutex};
use ur_api::Error;

use super::{Callback, State};

/// A drop waits while more than this many allocations of its context await their release.
const LONGEST_BACKLOG: usize = 1 << 15;
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How long the exit of the process waits for a release that is under way.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

/// Held by whichever thread is releasing. It is taken before `BACKLOG`.
static RELEASING: Mutex<()> = Mutex::new(());
static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog {
    contexts: BTreeMap::new(),
    callbacks: VecDeque::new(),
    next_ticket: 0,
    has_thread: false,
});
static HAS_WORK: Condvar = Condvar::new();
/// Drivers shut down as the process exits, so nothing is released from then on.
static IS_EXITING: AtomicBool = AtomicBool::new(false);

struct Backlog {
    /// Each context's dropped memory with its tickets, oldest first. No list is empty.
    contexts: BTreeMap<usize, VecDeque<(u64, State)>>,
    /// Those of each allocation that has been released.
    callbacks: VecDeque<Vec<Callback>>,
    next_ticket: u64,
    has_thread: bool,
}

/// Takes the memory of the context whose handle has this address.
pub fn retire(context: usize, state: State) {
    static AT_EXIT: Once = Once::new();
    // SAFETY: the handler is a function of this program, and cannot unwind or wait for ever.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(stop) });

    let is_short = |backlog: &Backlog| {
        (backlog.contexts.get(&context)).is_none_or(|list| list.len() <= LONGEST_BACKLOG)
    };
    let mut backlog = BACKLOG.lock();
    let ticket = backlog.next_ticket;
    backlog.next_ticket += 1;
    (backlog.contexts.entry(context).or_default()).push_back((ticket, state));
    backlog.has_thread = backlog.has_thread || start_thread();
    let (has_thread, has_room) = (backlog.has_thread, is_short(&backlog));
    drop(backlog);
    HAS_WORK.notify_one();
    if !has_thread {
        empty_backlog();
    } else if !has_room {
        release_until(is_short);
    }
}

/// Allocates. If memory has run out, it releases what has been dropped so far and tries again.
pub fn retry_on_oom<T>(mut allocate: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    match allocate() {
        Err(failure) if Error::new(failure.status, "").is_out_of_memory() => {
            let now = BACKLOG.lock().next_ticket;
            release_until(|backlog| backlog.contexts.values().all(|list| list[0].0 >= now));
            allocate()
        }
        outcome => outcome,
    }
}

fn start_thread() -> bool {
    let serve = || {
        while !IS_EXITING.load(SeqCst) {
            empty_backlog();
            HAS_WORK.wait_while(&mut BACKLOG.lock(), |backlog| backlog.is_empty());
        }
    };
    let builder = thread::Builder::new().name("ferrule-reaper".into());
    builder.spawn(serve).is_ok()
}

/// Releases everything, and runs the callbacks with no lock held, since they may call back in.
fn empty_backlog() {
    loop {
        release_until(|backlog| backlog.contexts.is_empty() || !backlog.callbacks.is_empty());
        let ready = mem::take(&mut BACKLOG.lock().callbacks);
        for callbacks in ready {
            // One callback's panic must not end the work for all.
            drop(catch_unwind(AssertUnwindSafe(|| super::run(callbacks))));
        }
        if IS_EXITING.load(SeqCst) || BACKLOG.lock().is_empty() {
            return;
        }
    }
}

/// Releases memory as it becomes idle. It runs no callback, so its caller may hold any lock.
fn release_until(is_done: impl Fn(&Backlog) -> bool) {
    loop {
        let releasing = RELEASING.lock();
        if IS_EXITING.load(SeqCst) {
            return;
        }
        let idle = BACKLOG.lock().take_idle();
        idle.into_iter().for_each(release);
        if is_done(&BACKLOG.lock()) {
            return;
        }
        drop(releasing);
        thread::sleep(POLL_INTERVAL);
    }
}

fn release(mut state: State) {
    if IS_EXITING.load(SeqCst) {
        return mem::forget(state);
    }
    // The memory has no owner left to tell of a failure.
    let _ = state.close();
    if !state.callbacks.is_empty() {
        BACKLOG.lock().callbacks.push_back(state.callbacks);
        HAS_WORK.notify_one();
    }
}

extern "C" fn stop() {
    IS_EXITING.store(true, SeqCst);
    drop(RELEASING.try_lock_for(EXIT_PATIENCE));
}

impl Backlog {
    fn is_empty(&self) -> bool {
        self.contexts.is_empty() && self.callbacks.is_empty()
    }

    /// Takes each context's memory, up to the first that a command still uses.
    fn take_idle(&mut self) -> Vec<State> {
        let mut idle = Vec::new();
        self.contexts.retain(|_, list| {
            while let Some((_, state)) = list.pop_front_if(|(_, state)| state.poll_idle()) {
                idle.push(state);
            }
            !list.is_empty()
        });
        idle
    }
}
