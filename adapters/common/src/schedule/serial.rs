//! Runs a queue's event callbacks, one at a time and in the order that they fell due.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::LONGEST_BACKLOG;
use super::command::Command;
use super::threads::{self, PROGRAM, Task};

#[derive(Default)]
pub struct Serial {
    backlog: Mutex<Backlog>,
    has_room: Condvar,
}

#[derive(Default)]
struct Backlog {
    tasks: VecDeque<Task>,
    is_running: bool,
}

impl Serial {
    pub fn push(self: Arc<Self>, task: impl FnOnce() + Send + 'static) {
        let mut backlog = self.backlog.lock();
        backlog.tasks.push_back(Box::new(task));
        if !mem::replace(&mut backlog.is_running, true) {
            drop(backlog);
            PROGRAM.push(move || self.drain());
        }
    }

    /// Holds back a thread of the program's. One of ours may be what the backlog is waiting for.
    pub fn wait_for_room(&self) {
        let mut backlog = self.backlog.lock();
        if backlog.tasks.len() >= LONGEST_BACKLOG && !threads::is_ours() && !Command::is_running() {
            let is_long = |backlog: &mut Backlog| backlog.tasks.len() > LONGEST_BACKLOG / 2;
            self.has_room.wait_while(&mut backlog, is_long);
        }
    }

    fn drain(&self) {
        let mut backlog = self.backlog.lock();
        while let Some(task) = backlog.tasks.pop_front() {
            if backlog.tasks.len() == LONGEST_BACKLOG / 2 {
                self.has_room.notify_all();
            }
            MutexGuard::unlocked(&mut backlog, || threads::run(task));
        }
        backlog.is_running = false;
    }
}
