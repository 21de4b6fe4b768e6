//! Works out what a new command must follow, and sends it on its way.

use std::sync::Arc;

use parking_lot::MutexGuard;
use ur_api::Result;

use super::{CommandQueue, Reordering, State};
use crate::schedule::LONGEST_BACKLOG;
use crate::schedule::command::{Command, WaitList};
use crate::schedule::conflicts::Accesses;
use crate::schedule::deferred::{self, Deferred};
use crate::schedule::failures::Failures;
use crate::schedule::fence::{Fence, Member, Points};
use crate::schedule::operation::{Operation, Order, Runner};
use crate::schedule::point::Point;
use crate::schedule::profile::Profile;
use crate::schedule::submission::{Options, Stop, Submission, dependency_failed};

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
    /// The direct path reads the queue's earlier commands where they are, so these lack them.
    dependencies: Fence,
    accesses: Accesses,
    picks_stream: bool,
}

impl Plan {
    #[inline]
    fn new(state: &State, runner: Runner, mut order: Order) -> Self {
        let picks_stream = state.reordering.is_some() && runner != Runner::NativeCommand;
        order.follows_earlier |= runner == Runner::HostTask;
        Self {
            ticket: state.last_ticket + 1,
            order: if picks_stream { order } else { Order::STRICT },
            dependencies: Fence::default(),
            accesses: Accesses::new(),
            picks_stream,
        }
    }
}

impl CommandQueue {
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
        let mut plan = Plan::new(&state, operation.runner(), request.order);
        self.find_dependencies(&mut state, &mut plan, &operation, &request.after);
        // The usual case of an in-order queue needs no list: its stream keeps the order.
        let previous =
            (state.all.sole_point_on(self.streams.primary())).filter(|_| !plan.picks_stream);
        let needs_list = plan.order.follows_earlier && previous.is_none();
        let mut points = Points::new();
        let is_ready = operation.runner() == Runner::Any
            && (!needs_list || state.all.add_issued_points(&mut points))
            && plan.dependencies.add_issued_points(&mut points);
        if !is_ready {
            return self.defer(state, plan, Box::new(operation), request, profile, None);
        }

        let options = Options {
            picks_stream: plan.picks_stream,
            follows_primary: previous.is_some_and(|point| !point.has_passed()),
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
    #[inline(never)]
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
        if plan.order.follows_earlier {
            plan.dependencies.extend(&state.all);
        }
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
    fn find_dependencies(
        &self,
        state: &mut State,
        plan: &mut Plan,
        operation: &impl Operation,
        after: &WaitList,
    ) {
        if plan.order.follows_earlier {
            self.add_shared_stream(&mut plan.dependencies);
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
        for command in after {
            plan.dependencies.add(&Member::Command(command.clone()));
        }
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
        let Some(member) = member else {
            if plan.order.follows_earlier {
                state.all.clear();
            }
            return;
        };
        match plan.order.follows_earlier {
            true => state.all.replace(member),
            false => state.all.add(member),
        }
        operation.for_each_usage(&mut |usage, kind| usage.note(kind, member));
        self.register(state);
        let Some(Reordering { barrier, conflicts }) = state.reordering.as_deref_mut() else {
            return;
        };
        if plan.order.precedes_later {
            barrier.replace(member);
        }
        (plan.accesses.iter()).for_each(|access| conflicts.record(access, member));
        if conflicts.sweep_if_due() {
            // If the program never waits, only this tells the next sweep what has ended.
            state.all.track_streams();
        }
    }
}

/// Refuses a command that follows a failure.
#[inline]
pub(in crate::schedule) fn admit(failures: &Failures, ticket: u64, after: &WaitList) -> Result<()> {
    let mut awaited = after.iter();
    (awaited.try_for_each(|command| command.check())).map_err(dependency_failed)?;
    failures.admit(ticket)
}
