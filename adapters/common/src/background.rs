//! Threads for work that waits: host lanes, event callbacks and late frees.

use std::collections::VecDeque;
use std::sync::Arc;
#[cfg(not(test))]
use std::thread;
use std::time::Duration;

#[cfg(test)]
use parking_lot::thread;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::abi::guard::contain;
use crate::native::Callback;

type Task = Box<dyn FnOnce() + Send>;

/// A caller that gets this far ahead of a lane, or of its callbacks or late frees, waits for them.
pub const LONGEST_BACKLOG: usize = 1 << 15;

const THREAD_NAME: &str = "ferrule-lane";
/// How long an idle thread sleeps in case it is needed again.
const LINGER: Duration = Duration::from_secs(5);

static IDLE: Mutex<Idle> = Mutex::new(Idle {
    threads: 0,
    tasks: VecDeque::new(),
});
static WAKE: Condvar = Condvar::new();

struct Idle {
    threads: usize,
    tasks: VecDeque<Task>,
}

/// Runs `task` on a thread that has nothing else to do, so no task ever waits for another.
/// If the system has no thread to give, it runs here.
pub fn spawn(task: impl FnOnce() + Send + 'static) {
    let mut idle = IDLE.lock();
    idle.tasks.push_back(Box::new(task));
    if idle.tasks.len() <= idle.threads {
        WAKE.notify_one();
    } else if thread::Builder::new()
        .name(THREAD_NAME.into())
        .spawn(serve)
        .is_ok()
    {
        idle.threads += 1;
    } else if let Some(task) = idle.tasks.pop_back() {
        drop(idle);
        task();
    }
}

fn serve() {
    let mut idle = IDLE.lock();
    loop {
        WAKE.wait_while_for(&mut idle, |idle| idle.tasks.is_empty(), LINGER);
        idle.threads -= 1;
        let Some(task) = idle.tasks.pop_front() else {
            return;
        };
        MutexGuard::unlocked(&mut idle, task);
        idle.threads += 1;
    }
}

/// Runs tasks in the background, one at a time and in order.
#[derive(Clone, Default)]
pub struct Serial(Arc<(Mutex<Backlog>, Condvar)>);

#[derive(Default)]
struct Backlog {
    tasks: VecDeque<Task>,
    running: bool,
}

impl Serial {
    pub fn push(&self, task: impl FnOnce() + Send + 'static) {
        let mut backlog = self.0.0.lock();
        backlog.tasks.push_back(Box::new(task));
        if !std::mem::replace(&mut backlog.running, true) {
            drop(backlog);
            let serial = self.clone();
            spawn(move || serial.drain());
        }
    }

    pub fn wait(&self) {
        let (backlog, drained) = &*self.0;
        drained.wait_while(&mut backlog.lock(), |backlog| backlog.running);
    }

    /// Holds back a thread of the program's. One of ours may be what the backlog is waiting for.
    pub fn wait_for_room(&self) {
        let (backlog, drained) = &*self.0;
        let mut backlog = backlog.lock();
        if backlog.tasks.len() >= LONGEST_BACKLOG
            && thread::current().name() != Some(THREAD_NAME)
            && !Callback::is_running()
        {
            drained.wait_while(&mut backlog, |it| it.tasks.len() > LONGEST_BACKLOG / 2);
        }
    }

    fn drain(&self) {
        let (backlog, drained) = &*self.0;
        let mut backlog = backlog.lock();
        while let Some(task) = backlog.tasks.pop_front() {
            if backlog.tasks.len() == LONGEST_BACKLOG / 2 {
                drained.notify_all();
            }
            // The panic hook has reported a panic; the tasks behind it must still run.
            let _: ur_api::Result<()> = MutexGuard::unlocked(&mut backlog, || {
                contain(|| {
                    task();
                    Ok(())
                })
            });
        }
        backlog.running = false;
        drained.notify_all();
    }
}
