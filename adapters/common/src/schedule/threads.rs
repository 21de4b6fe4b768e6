//! Ferrule's own threads. They start on demand, and only work that is ready is given to one.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::ptr;
#[cfg(not(test))]
use std::thread;
use std::time::Duration;

#[cfg(test)]
use parking_lot::thread;
use parking_lot::{Condvar, Mutex, MutexGuard};
use ur_api::{Result, error};

use crate::driver::float_env::DefaultFloatEnv;
use crate::driver::{contain, warn_on_failure};

pub type Task = Box<dyn FnOnce() + Send>;

/// Submits commands that had to wait, and does the host's part of them.
pub static WORKERS: ThreadPool = ThreadPool::new("ferrule-work", || {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (2 * cores).max(16)
});

/// Runs the program's own code, which may block for ever, so no task here waits for another.
pub static PROGRAM: ThreadPool = ThreadPool::new("ferrule-task", || usize::MAX);

/// Compiles variants of kernels, and leaves most cores to the program.
pub static COMPILERS: ThreadPool = ThreadPool::new("ferrule-jit", || {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (cores / 4).clamp(1, 4)
});

/// Runs the [monitor](super::monitor).
pub static MONITOR: ThreadPool = ThreadPool::new("ferrule-poll", || 1);

/// How long an idle thread sleeps in case it is needed again.
const LINGER: Duration = Duration::from_secs(5);
/// A pool's last thread stays, so that work which was accepted can always run. A unit test's
/// schedule must see all its threads end.
const THREADS_KEPT: usize = if cfg!(test) { 0 } else { 1 };

pub struct ThreadPool {
    name: &'static str,
    find_limit: fn() -> usize,
    state: Mutex<State>,
    has_task: Condvar,
}

struct State {
    tasks: VecDeque<Task>,
    limit: Option<usize>,
    threads: usize,
    /// Those that are asleep or starting.
    idle: usize,
}

local! {
    static OWN_POOL: Cell<Option<&'static ThreadPool>> = Cell::new(None);
    static IS_FINISHING: Cell<bool> = Cell::new(false);
}

/// Whether this is one of Ferrule's threads.
pub fn is_ours() -> bool {
    OWN_POOL.with(Cell::get).is_some()
}

/// Runs the last step of a task. This thread will take one task that the step gives to its own
/// pool, so a chain of commands needs no other thread to be woken.
pub fn finish_with(step: impl FnOnce()) {
    IS_FINISHING.with(|flag| flag.set(true));
    step();
    IS_FINISHING.with(|flag| flag.set(false));
}

impl ThreadPool {
    const fn new(name: &'static str, find_limit: fn() -> usize) -> Self {
        Self {
            name,
            find_limit,
            state: Mutex::new(State {
                tasks: VecDeque::new(),
                limit: None,
                threads: 0,
                idle: 0,
            }),
            has_task: Condvar::new(),
        }
    }

    /// Makes sure that tasks which are pushed later will run, even if no more threads can be had.
    pub fn ensure_thread(&'static self) -> Result<()> {
        let mut state = self.state.lock();
        match state.threads {
            0 => self.start_thread(&mut state),
            _ => Ok(()),
        }
    }

    /// Makes sure that the next task to be pushed waits for no other.
    pub fn ensure_idle_thread(&'static self) -> Result<()> {
        let mut state = self.state.lock();
        match state.idle > state.tasks.len() {
            true => Ok(()),
            false => self.start_thread(&mut state),
        }
    }

    /// Never runs the task here, and takes no lock but the pool's.
    pub fn push(&'static self, task: impl FnOnce() + Send + 'static) {
        let is_own = OWN_POOL
            .with(Cell::get)
            .is_some_and(|own| ptr::eq(own, self));
        let will_return = is_own && IS_FINISHING.with(Cell::take);
        let mut state = self.state.lock();
        state.tasks.push_back(Box::new(task));
        if !will_return {
            self.wake_one(&mut state);
        }
    }

    /// Whether no task is waiting, and none is running on another thread.
    pub fn is_idle(&self) -> bool {
        let own = OWN_POOL.with(Cell::get).filter(|&own| ptr::eq(own, self));
        let state = self.state.lock();
        state.tasks.is_empty() && state.threads == state.idle + usize::from(own.is_some())
    }

    /// Each thread wakes the next, so a burst of short tasks starts few of them.
    fn wake_one(&'static self, state: &mut State) {
        if state.idle != 0 {
            self.has_task.notify_one();
        } else if state.threads < *state.limit.get_or_insert_with(self.find_limit) {
            // If the system refuses, the task waits for one of the threads that there are.
            let _ = self.start_thread(state);
        }
    }

    fn start_thread(&'static self, state: &mut State) -> Result<()> {
        thread::Builder::new()
            .name(self.name.into())
            .stack_size(default_stack_size())
            .spawn(|| self.serve())
            .map_err(|cause| error!(OUT_OF_RESOURCES, "no thread can be started: {cause}"))?;
        state.threads += 1;
        state.idle += 1;
        Ok(())
    }

    fn serve(&'static self) {
        OWN_POOL.with(|own| own.set(Some(self)));
        let mut state = self.state.lock();
        loop {
            let is_empty = |state: &mut State| state.tasks.is_empty();
            self.has_task.wait_while_for(&mut state, is_empty, LINGER);
            if state.threads == THREADS_KEPT {
                self.has_task.wait_while(&mut state, is_empty);
            }
            state.idle -= 1;
            let Some(task) = state.tasks.pop_front() else {
                state.threads -= 1;
                return;
            };
            if !state.tasks.is_empty() {
                self.wake_one(&mut state);
            }
            MutexGuard::unlocked(&mut state, || run(task));
            state.idle += 1;
        }
    }
}

/// Neither a panic nor a change to the floating-point environment may reach later tasks.
pub fn run(task: impl FnOnce()) {
    let _float_env = DefaultFloatEnv::enter();
    warn_on_failure(contain(|| {
        task();
        Ok(())
    }));
}

/// What `pthread_create` would give, which follows `ulimit -s`. Rust's own default is 2 MiB.
fn default_stack_size() -> usize {
    let (mut attributes, mut size) = (MaybeUninit::uninit(), 0);
    // SAFETY: the first call initialises the attributes, and on Linux none of the three can fail.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    size
}
