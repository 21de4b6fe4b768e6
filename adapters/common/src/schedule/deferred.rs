//! A command that could not go straight to the driver. It holds no thread while it waits.
//!
//! When the host has done its part of all that the command follows, a worker tries it without
//! blocking. If it needs those commands to have ended, it waits again, and then runs where it may
//! block.

use std::sync::Arc;

use ur_api::Result;

use super::LONGEST_BACKLOG;
use super::command::{Command, Progress, WaitList};
use super::fence::Fence;
use super::operation::{Operation, Runner};
use super::point::Point;
use super::queue::admit;
use super::stream_pool::STREAMS;
use super::submission::{Ending, Options, Step, Stop, Submission};
use super::threads::{self, MONITOR, PROGRAM, ThreadPool, WORKERS};
use super::wakeup::{Urgency, Wakeup};
use crate::driver::{Driver, warn_on_failure};

/// The caller of `CommandQueue::submit` keeps the operation's pointers valid until it ends.
pub struct Deferred {
    pub command: Arc<Command>,
    pub operation: Box<dyn Operation>,
    pub after: WaitList,
    /// Those of `after`, and those that its queue adds.
    pub dependencies: Fence,
    pub picks_stream: bool,
    pub has_event: bool,
    pub is_profiled: bool,
}

/// Refuses a command for which there would be no thread.
pub fn ensure_threads(driver: &Driver, runner: Runner, dependencies: &mut Fence) -> Result<()> {
    match runner {
        Runner::HostTask if dependencies.has_passed() => return PROGRAM.ensure_idle_thread(),
        Runner::HostTask => PROGRAM.ensure_thread()?,
        _ => WORKERS.ensure_thread()?,
    }
    ensure_monitor(driver)
}

pub fn ensure_monitor(driver: &Driver) -> Result<()> {
    match driver.description().transfers.runs_on_host {
        true => Ok(()),
        false => MONITOR.ensure_thread(),
    }
}

impl Deferred {
    /// For a caller that waits, and so hears of a failure itself.
    pub fn run_here(self) {
        let outcome = self.attempt(true).map_err(Stop::into_error);
        self.retire(outcome, false)();
    }

    /// `stop` is why the command stopped, if it has been tried.
    pub fn run_later(self, stop: Option<Stop>) {
        if stop.is_some() {
            self.command.advance(Progress::Ready);
        }
        match stop {
            _ if self.operation.runner() == Runner::HostTask => {
                self.when_dependencies_end(&PROGRAM, Self::run_host_task);
            }
            Some(Stop::NotReady) => self.when_dependencies_end(&WORKERS, Self::run_blocking),
            Some(_) => WORKERS.push(|| self.run_blocking()),
            None => {
                let dependencies = self.dependencies.clone();
                dependencies.on_issued(&Wakeup::new(|| WORKERS.push(|| self.run_ready())));
            }
        }
    }

    fn when_dependencies_end(self, pool: &'static ThreadPool, run: fn(Self)) {
        let dependencies = self.dependencies.clone();
        let wakeup = Wakeup::new(move || pool.push(move || run(self)));
        dependencies.on_passed(Urgency::Prompt, &wakeup);
    }

    fn run_ready(self) {
        match self.attempt(false) {
            Ok(ending) => threads::finish_with(self.retire(Ok(ending), true)),
            Err(Stop::Failed(error)) => threads::finish_with(self.retire(Err(error), true)),
            Err(Stop::WouldBlock) => self.run_blocking(),
            Err(Stop::NotReady) => self.when_dependencies_end(&WORKERS, Self::run_blocking),
        }
    }

    /// A queue blocks no more workers than it has streams, so that it cannot starve the others.
    fn run_blocking(self) {
        let queue = self.command.queue.clone();
        let mut state = queue.state.lock();
        if state.blocking == STREAMS {
            return state.parked.push_back(self);
        }
        state.blocking += 1;
        drop(state);
        self.run_counted();
    }

    fn run_counted(self) {
        let queue = self.command.queue.clone();
        let outcome = self.attempt(true).map_err(Stop::into_error);
        let publish = self.retire(outcome, true);
        let mut state = queue.state.lock();
        let next = state.parked.pop_front();
        state.blocking -= usize::from(next.is_none());
        drop(state);
        threads::finish_with(|| {
            publish();
            next.into_iter()
                .for_each(|next| WORKERS.push(|| next.run_counted()));
        });
    }

    fn run_host_task(self) {
        let outcome = self.attempt(true).map_err(Stop::into_error);
        threads::finish_with(self.retire(outcome, true));
    }

    fn attempt(&self, may_block: bool) -> Step<Ending> {
        let Self {
            command, operation, ..
        } = self;
        let (queue, mut points) = (&command.queue, self.dependencies.wait_until_issued());
        let admission = admit(&queue.state.lock().failures, command.ticket, &self.after);
        match admission {
            // It may end only after all that it waited for.
            Err(_) if !may_block && !points.is_empty() => return Err(Stop::NotReady),
            _ => admission?,
        }
        command.advance(Progress::Ready);
        if queue.streams.primary().is_shared() {
            points.push(Point::end_of(queue.streams.primary()));
        }
        let options = Options {
            may_block,
            picks_stream: self.picks_stream,
            command: Some(command),
            ..Options::default()
        };
        let profile = self.is_profiled.then(Box::default);
        let mut submission = Submission::new(&queue.streams, options, points, profile);
        // SAFETY: the caller of `CommandQueue::submit` keeps the pointers valid.
        let run = |submission: &mut Submission<'_>| unsafe { operation.run(submission) };
        let outcome = command.run_as_current(|| submission.attempt(self.has_event, run));
        if matches!(outcome, Err(Stop::Failed(_))) {
            submission.abandon();
        }
        outcome
    }

    /// Takes the command off its queue, and gives the step that tells everyone of its outcome.
    /// That comes last, so that whoever sees the command end finds its memory let go.
    fn retire(self, outcome: Result<Ending>, is_unattended: bool) -> impl FnOnce() {
        let Self {
            command,
            operation,
            after,
            dependencies,
            ..
        } = self;
        let queue = &command.queue;
        if let Err(error) = &outcome {
            warn_on_failure(dependencies.wait());
            if is_unattended {
                queue.change_failures(|failures, _| failures.note(error, command.ticket));
            }
        }
        drop((operation, after, dependencies));

        let mut state = queue.state.lock();
        state.deferred -= 1;
        if state.deferred == LONGEST_BACKLOG - 1 {
            queue.has_room.notify_all();
        }
        let was_flushed = command.ticket <= state.flushed;
        drop(state);
        if was_flushed && let Ok(Ending { end: Some(end), .. }) = &outcome {
            warn_on_failure(end.stream.flush());
        }
        move || command.issue(outcome)
    }
}
