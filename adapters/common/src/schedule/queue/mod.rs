//! A queue: its state, the waits for its commands, and its failures.

mod sharing;
mod submit;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};
use ur_api::Result;
use ur_api::backend::{Mark, Priority};

pub use submit::Request;
pub(super) use submit::admit;

use super::command::{Command, Milestone, Progress};
use super::conflicts::Conflicts;
use super::deferred::{self, Deferred};
use super::failures::Failures;
use super::fence::{Fence, Member};
use super::operation::Runner;
use super::point::{Marker, Point};
use super::profile::Moment;
use super::registry::QueueRegistry;
use super::serial::Serial;
use super::stream::Stream;
use super::stream_pool::StreamPool;
use super::submission::Ending;
use super::threads::PROGRAM;
use super::wakeup::{Urgency, Wakeup};
use crate::driver::Driver;

pub struct CommandQueue {
    pub streams: StreamPool,
    pub(super) state: Mutex<State>,
    pub(super) has_room: Condvar,
    /// What `State::failures` says, for those who may not take the lock.
    has_unheard_failure: AtomicBool,
    callbacks: Arc<Serial>,
    registry: Arc<QueueRegistry>,
}

#[derive(Default)]
pub(super) struct State {
    last_ticket: u64,
    /// Passes when every command so far has ended.
    all: Fence,
    /// None if the queue runs in order.
    reordering: Option<Box<Reordering>>,
    /// How many commands have not reached the driver.
    pub deferred: usize,
    /// How many of those are blocking a worker, and those that wait for one of them to end.
    pub blocking: usize,
    pub parked: VecDeque<Deferred>,
    /// The commands up to this ticket are flushed as soon as they reach the driver.
    pub flushed: u64,
    pub failures: Failures,
    is_registered: bool,
}

#[derive(Default)]
struct Reordering {
    /// The latest command that precedes all later ones.
    barrier: Fence,
    conflicts: Conflicts,
}

impl CommandQueue {
    pub fn new(
        driver: Driver,
        priority: Priority,
        is_in_order: bool,
        registry: Arc<QueueRegistry>,
    ) -> Arc<Self> {
        Arc::new(Self {
            streams: StreamPool::new(driver, priority),
            state: Mutex::new(State {
                reordering: (!is_in_order).then(Box::default),
                ..State::default()
            }),
            has_room: Condvar::new(),
            has_unheard_failure: AtomicBool::new(false),
            callbacks: Arc::default(),
            registry,
        })
    }

    pub fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub fn driver(&self) -> &Driver {
        self.streams.driver()
    }

    /// Passes when every command so far has ended, and all else on a stream that is shared.
    pub fn fence(&self) -> Fence {
        let mut fence = self.state.lock().all.clone();
        self.add_shared_stream(&mut fence);
        fence
    }

    #[inline]
    fn add_shared_stream(&self, fence: &mut Fence) {
        if self.streams.primary().is_shared() {
            fence.add_stream(self.streams.primary());
        }
    }

    /// Whether every command of `fence` that has not ended is this queue's.
    pub fn owns_all_pending(&self, fence: &Fence) -> bool {
        fence.is_pending_only(|member| match member {
            Member::Point(point) => self.streams.holds(&point.stream),
            Member::Command(command) => command.queue.id() == self.id(),
        })
    }

    /// Starts every command so far, those that are waiting as soon as they reach the driver.
    pub fn flush(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.flushed = state.last_ticket;
        drop(state);
        self.streams.flush()
    }

    /// Waits for every command so far, and reports one that failed unseen.
    pub fn finish(&self) -> Result<()> {
        let fence = self.fence();
        fence.check_can_pass()?;
        let waited = fence.wait();
        let finished = self.change_failures(|failures, last_ticket| failures.finish(last_ticket));
        finished.and(waited)
    }

    pub fn is_empty(&self) -> Result<bool> {
        let (mut state, primary) = (self.state.lock(), self.streams.primary());
        let fence = (!state.all.has_passed()).then(|| state.all.clone());
        drop(state);
        if !fence.map_or(Ok(true), |fence| fence.poll())? {
            return Ok(false);
        }
        if !primary.is_shared() {
            return Ok(true);
        }
        let raw = primary.raw()?;
        self.driver().interop(|interop| interop.is_idle(&*raw))
    }

    /// Gives the driver its streams back. Every command has ended.
    pub fn close(&self) {
        self.stop_sharing();
        self.streams.close();
        let mut state = self.state.lock();
        // These hold commands, which hold the queue.
        (state.all, state.reordering) = Default::default();
        self.registry.remove(self);
    }
}

/// Events.
impl CommandQueue {
    /// A command that ends at the program's own mark, or has ended.
    pub fn import(self: &Arc<Self>, mark: Option<Arc<dyn Mark>>) -> Arc<Command> {
        let end = mark.map(|mark| {
            // It stands for whichever stream the program recorded the mark on.
            let stream = Stream::new(self.driver().clone(), Priority::Normal);
            let (count, mark) = (stream.count_submission(), Some(mark));
            Point {
                stream,
                count,
                mark: mark.map(Marker::Made),
            }
        });
        Command::issued(
            self.clone(),
            0,
            Ending {
                end,
                ..Ending::default()
            },
        )
    }

    /// A command of another process, which ends when `wait` returns. That gets a thread of its own.
    pub fn import_remote(
        self: &Arc<Self>,
        wait: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Arc<Command> {
        let command = Command::deferred(self.clone(), 0, false, Runner::HostTask, Vec::new(), None);
        command.advance(Progress::Ready);
        let end = command.clone();
        match PROGRAM.ensure_idle_thread() {
            Ok(()) => PROGRAM.push(move || end.issue(wait().map(|()| Ending::default()))),
            Err(error) => end.issue(Err(error)),
        }
        command
    }

    /// Calls back when `command` has come to a moment or has failed, from a thread that holds no
    /// lock, so that the callback may call in again.
    pub fn call_back(
        &self,
        command: &Command,
        moment: Moment,
        callback: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        PROGRAM.ensure_thread()?;
        deferred::ensure_monitor(self.driver())?;
        self.callbacks.wait_for_room();
        let milestone = match moment {
            Moment::Queued | Moment::Submitted => Milestone::Submitted,
            Moment::Started => Milestone::Running,
            Moment::Ended => Milestone::Ended(Urgency::Prompt),
        };
        let callbacks = self.callbacks.clone();
        command.listen(milestone, Wakeup::new(move || callbacks.push(callback)));
        Ok(())
    }
}

/// Failures, and the registry that reports them for a whole device.
impl CommandQueue {
    /// The program has been told that a command of this queue failed.
    #[cold]
    pub(super) fn note_heard(&self) {
        self.change_failures(Failures::hear);
    }

    pub(super) fn has_unheard_failure(&self) -> bool {
        self.has_unheard_failure.load(Relaxed)
    }

    pub(super) fn unheard_failure(&self, ticket: u64) -> Result<()> {
        self.state.lock().failures.unheard(ticket)
    }

    /// `change` is also given the latest ticket.
    pub(super) fn change_failures<T>(&self, change: impl FnOnce(&mut Failures, u64) -> T) -> T {
        let state = &mut *self.state.lock();
        let outcome = change(&mut state.failures, state.last_ticket);
        if state.deferred == 0 {
            state.failures.forget_heard();
        }
        let has_unheard = state.failures.unheard(u64::MAX).is_err();
        self.has_unheard_failure.store(has_unheard, Relaxed);
        outcome
    }

    #[inline]
    fn register(self: &Arc<Self>, state: &mut State) {
        if !state.is_registered {
            state.is_registered = true;
            self.registry.insert(self);
        }
    }

    pub(super) fn unregister_if_idle(&self) {
        let mut state = self.state.lock();
        let is_shared = self.streams.primary().is_shared();
        if state.all.has_passed() && !is_shared && !self.has_unheard_failure() {
            state.is_registered = false;
            self.registry.remove(self);
        }
    }
}
