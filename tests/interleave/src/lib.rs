//! `parking_lot`'s locks, as `shuttle` can schedule them.
//!
//! A crate's unit tests build with this under the name `parking_lot`, so what they explore is the
//! code that ships. Outside [`explore`] the locks are the real ones.

pub mod atomic;
mod locks;

use std::cell::Cell;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, FailurePersistence, Runner};

pub use locks::{Condvar, Mutex, MutexGuard};
pub use parking_lot::*;
pub use shuttle::{thread, thread_local};

const QUICK_SCHEDULES: usize = 300;

std::thread_local! {
    // All the threads of a schedule run on one real thread.
    static IS_EXPLORING: Cell<bool> = const { Cell::new(false) };
}

pub fn is_exploring() -> bool {
    IS_EXPLORING.get()
}

/// Runs `scenario` under seeded schedules, and fails if one panics or deadlocks. Half are random,
/// and half starve some threads. `FERRULE_SCHEDULES` asks for more.
pub fn explore(scenario: fn()) {
    // Schedules share the statics of the code under test.
    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let asked = std::env::var("FERRULE_SCHEDULES").map(|text| text.parse().expect("a number"));
    let half = asked.unwrap_or(QUICK_SCHEDULES) / 2;
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    config.failure_persistence = FailurePersistence::Print;
    config.silence_warnings = true;
    IS_EXPLORING.set(true);
    Runner::new(RandomScheduler::new_from_seed(1, half), config.clone()).run(scenario);
    Runner::new(PctScheduler::new_from_seed(1, 4, half), config).run(scenario);
    IS_EXPLORING.set(false);
}

/// Lets the schedule run another thread here.
pub fn switch() {
    if is_exploring() {
        thread::sleep(std::time::Duration::ZERO);
    }
}
