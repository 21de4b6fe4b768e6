//! Works out what each command of a queue must follow, and sends it on its way.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex, MutexGuard};
use ur_api::Result;
use ur_api::backend::{self, Mark, Priority};

use super::LONGEST_BACKLOG;
use super::command::{Command, Milestone, WaitList};
use super::conflicts::{Accesses, Conflicts};
use super::deferred::{self, Deferred};
use super::failures::Failures;
use super::fence::{Fence, Member, Points};
use super::operation::{Operation, Order, Runner};
use super::point::Point;
use super::profile::{Moment, Profile};
use super::registry::QueueRegistry;
use super::serial::Serial;
use super::stream::Stream;
use super::stream_pool::StreamPool;
use super::submission::{Ending, Options, Stop, Submission, dependency_failed};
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

/// The conditions of a command.
#[derive(Default)]
pub struct Request {
    /// If one of these fails, so does the command.
    pub after: WaitList,
    pub order: Order,
    pub has_event: bool,
    pub is_profiled: bool,
    pub is_blocking: bool,
}

/// A command's place in its queue.
struct Plan {
    ticket: u64,
    order: Order,
    dependencies: Fence,
    accesses: Accesses,
    picks_stream: bool,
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

    /// Gives the command, if the request asks for an event. After an error there is no command,
    /// and no part of it is running.
    ///
    /// # Safety
    /// The program's pointers in the operation stay valid until the command ends.
    #[inline]
    pub unsafe fn submit(
        self: &Arc<Self>,
        operation: impl Operation,
        request: Request,
    ) -> Result<Option<Arc<Command>>> {
        let profile = (request.has_event && request.is_profiled).then(Profile::queued_now);
        let mut state = self.lock_with_room();
        let plan = self.plan(&mut state, &operation, &request);
        let points = (operation.runner() == Runner::Any).then(|| plan.dependencies.issued_points());
        let Some(points) = points.flatten() else {
            return self.defer(state, plan, Box::new(operation), request, profile, None);
        };

        let picks_stream = plan.picks_stream;
        let options = Options {
            picks_stream,
            ..Options::default()
        };
        let admission = admit(&state.failures, plan.ticket, &request.after);
        let mut submission = Submission::new(&self.streams, options, points, profile.clone());
        let attempt = admission.map_err(Stop::Failed).and_then(|()| {
            // SAFETY: our caller keeps the pointers valid.
            submission.attempt(request.has_event, |submission| unsafe {
                operation.run(submission)
            })
        });
        let mut ending = match attempt {
            Ok(ending) => ending,
            Err(Stop::Failed(error)) => {
                drop(state);
                submission.abandon();
                self.note_heard();
                return Err(error);
            }
            Err(stop) => {
                drop(submission);
                return self.defer(
                    state,
                    plan,
                    Box::new(operation),
                    request,
                    profile,
                    Some(stop),
                );
            }
        };
        drop(submission);

        // Fences get no mark, or each allocation would keep one of the driver's events.
        let mark = ending.end.as_mut().and_then(|end| end.mark.take());
        let member = ending.end.take().map(Member::Point);
        self.record(&mut state, &plan, &operation, member.as_ref());
        drop(state);
        if let Some(Member::Point(end)) = member {
            if request.is_blocking {
                end.wait().inspect_err(|_| self.note_heard())?;
            }
            ending.end = Some(Point { mark, ..end });
        }
        Ok((request.has_event).then(|| Command::issued(self.clone(), plan.ticket, ending)))
    }

    /// For a command that could not go straight to the driver. `stop` says why, if it was tried.
    fn defer(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, State>,
        plan: Plan,
        operation: Box<dyn Operation>,
        request: Request,
        profile: Option<Box<Profile>>,
        stop: Option<Stop>,
    ) -> Result<Option<Arc<Command>>> {
        let (runner, mut plan) = (operation.runner(), plan);
        // The program's next call on a stream that it shares must come after this command.
        let must_reach_stream = stop.is_some() && self.streams.primary().is_shared();
        let runs_here = match runner {
            Runner::Any => request.is_blocking || must_reach_stream,
            Runner::HostTask => false,
            // libsycl keeps a native command's data on its stack.
            Runner::NativeCommand => true,
        };
        match runs_here {
            true => plan.dependencies.check_can_pass()?,
            false => deferred::ensure_threads(self.driver(), runner, &mut plan.dependencies)?,
        }

        let (follows_earlier, blockers) =
            (plan.order.follows_earlier, plan.dependencies.unissued());
        let is_profiled = profile.is_some();
        let command = Command::deferred(
            self.clone(),
            plan.ticket,
            follows_earlier,
            runner,
            blockers,
            profile,
        );
        self.record(
            &mut state,
            &plan,
            &*operation,
            Some(&Member::Command(command.clone())),
        );
        state.deferred += 1;
        drop(state);

        let deferred = Deferred {
            command: command.clone(),
            operation,
            after: request.after,
            dependencies: plan.dependencies,
            picks_stream: plan.picks_stream,
            has_event: request.has_event,
            is_profiled,
        };
        if runs_here {
            deferred.run_here();
            let outcome = if request.is_blocking {
                command.wait()
            } else {
                command.check()
            };
            outcome.inspect_err(|_| self.note_heard())?;
        } else {
            deferred.run_later(stop);
        }
        Ok(request.has_event.then_some(command))
    }

    #[inline]
    fn lock_with_room(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        // A host task is let through, as the backlog may be waiting for it.
        if state.deferred >= LONGEST_BACKLOG && !Command::is_running() {
            (self.has_room).wait_while(&mut state, |state| state.deferred >= LONGEST_BACKLOG);
        }
        state
    }

    /// Changes nothing that matters, so the command may still be refused.
    #[inline]
    fn plan(&self, state: &mut State, operation: &impl Operation, request: &Request) -> Plan {
        let mut order = request.order;
        match operation.runner() {
            Runner::Any => {}
            Runner::HostTask => order.follows_earlier = true,
            Runner::NativeCommand => order = Order::STRICT,
        }
        let mut plan = Plan {
            ticket: state.last_ticket + 1,
            order: state.reordering.as_ref().map_or(Order::STRICT, |_| order),
            dependencies: Fence::default(),
            accesses: Accesses::new(),
            picks_stream: state.reordering.is_some() && operation.runner() != Runner::NativeCommand,
        };
        if plan.order.follows_earlier {
            plan.dependencies = self.fence_of(state);
        }
        if let Some(reordering) = &mut state.reordering {
            if !reordering.barrier.has_passed() {
                plan.dependencies.extend(&reordering.barrier);
            }
            operation.for_each_access(&mut |mut access| {
                if !access.is_empty() {
                    reordering
                        .conflicts
                        .find(&mut access, &mut plan.dependencies);
                    plan.accesses.push(access);
                }
            });
        }
        for command in &request.after {
            plan.dependencies.add(&Member::Command(command.clone()));
        }
        plan
    }

    /// Makes a command part of the queue. There is no `member` if it has ended already.
    #[inline]
    fn record(
        self: &Arc<Self>,
        state: &mut State,
        plan: &Plan,
        operation: &(impl Operation + ?Sized),
        member: Option<&Member>,
    ) {
        state.last_ticket = plan.ticket;
        if plan.order.follows_earlier {
            state.all.clear();
        }
        let Some(member) = member else {
            return;
        };
        state.all.add(member);
        operation.for_each_usage(&mut |usage, kind| usage.note(kind, member));
        self.register(state);
        let Some(Reordering { barrier, conflicts }) = state.reordering.as_deref_mut() else {
            return;
        };
        if plan.order.precedes_later {
            barrier.clear();
            barrier.add(member);
        }
        (plan.accesses.iter()).for_each(|access| conflicts.record(access, member));
        if conflicts.sweep_if_due() {
            // If the program never waits, only this tells the next sweep what has ended.
            state.all.track_streams();
        }
    }

    /// Passes when every command so far has ended, and all else on a stream that is shared.
    pub fn fence(&self) -> Fence {
        self.fence_of(&self.state.lock())
    }

    #[inline]
    fn fence_of(&self, state: &State) -> Fence {
        let mut fence = state.all.clone();
        if self.streams.primary().is_shared() {
            fence.add_stream(self.streams.primary());
        }
        fence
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
                mark,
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

/// A stream that the program uses too. The queue then runs in order, on that stream alone.
impl CommandQueue {
    /// Runs on a stream of the program's. The queue has had no command yet.
    pub fn adopt_stream(self: &Arc<Self>, stream: Box<dyn backend::Stream>) {
        let mut state = self.state.lock();
        state.reordering = None;
        self.register(&mut state);
        self.streams.primary().adopt(stream);
    }

    /// Puts the program's calls on the primary stream behind the commands so far, and says
    /// whether the stream was private until now.
    pub fn share_stream(self: &Arc<Self>) -> Result<bool> {
        let mut state = self.state.lock();
        if self.streams.primary().is_shared() {
            return Ok(false);
        }
        state.reordering = None;
        self.register(&mut state);
        let earlier = state.all.clone();
        drop(state);
        // A host task may be what the others are waiting for.
        let points = match Command::is_running() {
            true => earlier.issued_points().unwrap_or_default(),
            false => earlier.wait_until_issued(),
        };
        self.join_on_primary(points)?;
        Ok(self.streams.primary().share())
    }

    /// For a queue that has finished, and that the program has released.
    pub fn stop_sharing(&self) {
        self.streams.primary().stop_sharing();
    }

    fn join_on_primary(&self, points: Points) -> Result<()> {
        let options = Options {
            may_block: true,
            ..Options::default()
        };
        let mut submission = Submission::new(&self.streams, options, points, None);
        let joined = submission.attempt(false, |_| Ok(()));
        joined.map(drop).map_err(Stop::into_error)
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

/// Refuses a command that follows a failure.
#[inline]
pub(super) fn admit(failures: &Failures, ticket: u64, after: &WaitList) -> Result<()> {
    let mut awaited = after.iter();
    (awaited.try_for_each(|command| command.check())).map_err(dependency_failed)?;
    failures.admit(ticket)
}
