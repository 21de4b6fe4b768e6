//! Keeps clear of the drivers once the process has begun to exit.
//!
//! A driver shuts down in an exit handler of its own, and may crash if it is at work then, or is
//! called afterwards. Handlers run in reverse, so ours, registered later, comes just before it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::program::background;
use crate::driver::{float_env, warn_on_failure};
use crate::handle::process;
use crate::memory::PhysicalDevice;
use crate::schedule::threads::{MONITOR, PROGRAM, WORKERS};

/// A kernel may never end, and a host task may wait for the thread that is exiting.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// The extra time given to commands that are still running when `EXIT_TIMEOUT` expires.
const GRACE: Duration = Duration::from_millis(500);

static OPEN: Mutex<Vec<&'static PhysicalDevice>> = Mutex::new(Vec::new());
static IS_STUCK: AtomicBool = AtomicBool::new(false);

/// A driver registers more handlers as it works, which come before ours. The exiting thread's own
/// variables are dropped before any handler, so this is what lets work end in a whole driver.
struct Watcher;

thread_local!(static WATCHER: Watcher = const { Watcher });

/// For the devices of a driver that has just started.
pub fn close_at_exit(devices: &[&'static PhysicalDevice]) {
    // The threads of a unit test's device exist only in its schedule.
    if cfg!(test) || devices.iter().all(|device| device.is_the_host()) {
        return;
    }
    OPEN.lock().extend(devices);
    // SAFETY: the library is never unloaded. Should the call fail, the exit is only less orderly.
    unsafe { libc::atexit(close) };
}

/// For a thread that may be about to leave work in flight.
pub fn watch_thread() {
    let _ = WATCHER.try_with(|_| ());
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // SAFETY: neither call takes anything.
        let is_main_thread = unsafe { libc::gettid() == libc::getpid() };
        if is_main_thread {
            background::stop();
            IS_STUCK.fetch_or(!settles_within(EXIT_TIMEOUT), Relaxed);
        }
    }
}

extern "C" fn close() {
    // The exit handler of NVIDIA's Vulkan driver would set off a trap that the program had enabled.
    float_env::disable_traps();
    if process::are_drivers_closed() {
        return;
    }
    background::stop();
    let has_settled = !IS_STUCK.load(Relaxed) && settles_within(EXIT_TIMEOUT);
    process::close_drivers();
    // Every command that has not started now fails at once.
    if !has_settled {
        settles_within(GRACE);
    }
}

/// Waits for every queue, and for the frees that follow them.
fn settles_within(limit: Duration) -> bool {
    if process::is_forked_child() || OPEN.lock().is_empty() {
        return true;
    }
    let (devices, (done, ended)) = (OPEN.lock().clone(), mpsc::channel());
    PROGRAM.push(move || {
        for device in devices {
            // The program may have destroyed a stream that it lent.
            warn_on_failure(
                device
                    .queues
                    .wait(|queue| !queue.streams.primary().is_shared()),
            );
            device.wait_for_releases(true);
        }
        let _ = done.send(());
    });
    let has_settled = ended.recv_timeout(limit).is_ok();
    if has_settled {
        wait_for_threads();
    }
    has_settled
}

/// A thread that has ended a command may still hold the last reference to a driver's object.
fn wait_for_threads() {
    let (pools, deadline) = ([&MONITOR, &WORKERS, &PROGRAM], Instant::now() + GRACE);
    while !pools.iter().all(|pool| pool.is_idle()) && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(100));
    }
}
