//! The progress of a command that has an event, or that could not go straight to the driver.

use std::cell::RefCell;
use std::mem;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use ur_api::backend::Mark;
use ur_api::{Error, Result, ensure, error};

use super::operation::Runner;
use super::point::Point;
use super::profile::{Moment, Profile, Stamp};
use super::queue::CommandQueue;
use super::submission::Ending;
use super::wakeup::{Urgency, Wakeup};

pub type WaitList = SmallVec<[Arc<Command>; 2]>;

pub struct Command {
    pub(super) queue: Arc<CommandQueue>,
    /// Its number on its queue, from 1. It is 0 for one that was never enqueued.
    pub(super) ticket: u64,
    /// Whether it ends only after every earlier command of its queue.
    follows_earlier: bool,
    runner: Runner,
    /// Whether it is the program's own code, or was enqueued to wait for any.
    involves_program: bool,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    progress: Progress,
    /// Where it starts on the device, if that can be told from its end.
    start: Option<Point>,
    profile: Option<Box<Profile>>,
    /// The commands on the host that it waits for.
    blockers: Vec<Arc<Command>>,
    listeners: Vec<(Milestone, Wakeup)>,
}

#[derive(Clone)]
pub(super) enum Progress {
    Waiting,
    /// The host has done its part of all that it waits for.
    Ready,
    /// The host is working on it.
    Running,
    /// The driver has it, and it will end at this point with no more help from the host.
    Issued(Point),
    Complete,
    Failed(Error),
}

/// What an event reports.
pub enum Status {
    Queued,
    Submitted,
    Running,
    Complete,
    Failed(Error),
}

/// What a listener waits for. Those that fall due together are woken in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Milestone {
    Submitted,
    Running,
    Ended(Urgency),
    Issued,
}

local! {
    /// The command whose host part this thread is doing.
    static CURRENT: RefCell<Option<Arc<Command>>> = RefCell::new(None);
}

impl Command {
    pub(super) fn deferred(
        queue: Arc<CommandQueue>,
        ticket: u64,
        follows_earlier: bool,
        runner: Runner,
        blockers: Vec<Arc<Self>>,
        profile: Option<Box<Profile>>,
    ) -> Arc<Self> {
        let follows_program = blockers.iter().any(|blocker| blocker.involves_program);
        Arc::new(Self {
            queue,
            ticket,
            follows_earlier,
            runner,
            involves_program: runner != Runner::Any || follows_program,
            state: Mutex::new(State {
                progress: Progress::Waiting,
                start: None,
                profile,
                blockers,
                listeners: Vec::new(),
            }),
            changed: Condvar::new(),
        })
    }

    pub(super) fn issued(queue: Arc<CommandQueue>, ticket: u64, ending: Ending) -> Arc<Self> {
        Arc::new(Self {
            queue,
            ticket,
            follows_earlier: false,
            runner: Runner::Any,
            involves_program: false,
            state: Mutex::new(State {
                progress: ending.end.map_or(Progress::Complete, Progress::Issued),
                start: ending.start,
                profile: ending.profile,
                blockers: Vec::new(),
                listeners: Vec::new(),
            }),
            changed: Condvar::new(),
        })
    }

    /// Whether `other` has ended whenever this one has.
    pub(super) fn stands_for(&self, other: &Self) -> bool {
        let is_later = Arc::ptr_eq(&self.queue, &other.queue) && self.ticket > other.ticket;
        std::ptr::eq(self, other) || self.follows_earlier && is_later && other.ticket != 0
    }

    /// What is known without asking the driver.
    pub(super) fn progress(&self) -> Progress {
        self.state.lock().progress.clone()
    }

    /// Whether the host has done its part.
    pub fn is_issued(&self) -> bool {
        self.state.lock().is_issued()
    }

    pub(super) fn has_ended(&self) -> bool {
        let state = self.state.lock();
        match &state.progress {
            Progress::Issued(end) => end.has_passed(),
            _ => state.is_issued(),
        }
    }

    /// The failure that is known without asking the driver.
    pub fn check(&self) -> Result<()> {
        match &self.state.lock().progress {
            Progress::Failed(error) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub fn status(&self) -> Status {
        let end = match self.progress() {
            Progress::Waiting => return Status::Queued,
            Progress::Ready => return Status::Submitted,
            Progress::Running => return Status::Running,
            Progress::Complete => return Status::Complete,
            Progress::Failed(error) => return Status::Failed(error),
            Progress::Issued(end) => end,
        };
        let start = self.state.lock().start.clone();
        let can_tell = |start: &Point| start.mark.is_some() || start.has_passed();
        // Behind a backlog, the start alone gives the answer.
        let polled = start
            .filter(can_tell)
            .map(|start| Ok(end.has_passed() || start.poll()?));
        let outcome = match polled.transpose() {
            Ok(Some(false)) => return Status::Submitted,
            Ok(has_started) => match end.poll() {
                Ok(false) if has_started.is_some() => return Status::Running,
                Ok(false) => return Status::Submitted,
                ended => ended.map(drop),
            },
            Err(error) => Err(error),
        };
        (self.conclude(outcome)).map_or_else(Status::Failed, |()| Status::Complete)
    }

    pub fn wait(&self) -> Result<()> {
        match self.wait_until_issued() {
            Progress::Issued(end) => self.conclude(end.wait()),
            Progress::Failed(error) => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn wait_until_issued(&self) -> Progress {
        let mut state = self.state.lock();
        (self.changed).wait_while(&mut state, |state| !state.is_issued());
        state.progress.clone()
    }

    /// Waits until the driver has the command, and gives the mark at its end unless it has ended.
    pub fn end_mark(&self) -> Result<Option<Arc<dyn Mark>>> {
        match self.wait_until_issued() {
            Progress::Issued(end) => match end.checkpoint() {
                Some(checkpoint) => Ok(Some(checkpoint.mark)),
                None => end.wait().map(|()| None),
            },
            Progress::Failed(error) => Err(error),
            _ => Ok(None),
        }
    }

    /// Notes that the program has been told of the command's failure.
    pub fn note_heard(&self) {
        self.queue.note_heard();
    }

    pub(super) fn unheard_failure(&self) -> Result<()> {
        self.queue.unheard_failure(self.ticket)
    }

    /// A time on the host's clock. It waits only until that moment has come.
    pub fn time(self: &Arc<Self>, wanted: Moment) -> Result<u64> {
        let unavailable = |why: &str| error!(PROFILING_INFO_NOT_AVAILABLE, "{why}");
        let failed = |cause| unavailable(&format!("the command failed: {cause}"));
        let is_unknown = |state: &mut State| {
            let is_stamped = |profile: &Profile| profile.get(wanted).is_some();
            !state.is_issued() && !state.profile.as_deref().is_none_or(is_stamped)
        };
        if is_unknown(&mut self.state.lock()) {
            Self::check_can_end([self])?;
        }
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, is_unknown);
        let profile = state.profile.clone();
        let profile = profile.ok_or_else(|| unavailable("the queue does not profile"))?;
        drop(state);
        match wanted {
            Moment::Ended => self.wait().map_err(failed)?,
            _ => self.check().map_err(failed)?,
        }

        let mut latest = 0;
        for moment in Moment::ALL.into_iter().filter(|moment| *moment <= wanted) {
            let time = match profile.get(moment) {
                Some(Stamp::Host(time)) => *time,
                Some(Stamp::Device(mark)) => {
                    (self.queue.driver()).call(|_| mark.wait().and_then(|()| mark.time()))?
                }
                None => latest,
            };
            if let Some(profile) = &mut self.state.lock().profile {
                latest = profile.settle(moment, time, latest);
            }
        }
        Ok(latest)
    }

    /// Keeps `wakeup` until the command has come to `milestone`, or has failed.
    pub(super) fn listen(&self, milestone: Milestone, wakeup: Wakeup) {
        self.state.lock().dispatch(milestone, wakeup);
    }

    /// Notes that the host has taken the command up, or has begun its own part of it.
    pub(super) fn advance(&self, progress: Progress) {
        let mut state = self.state.lock();
        let moment = match progress {
            Progress::Running => Moment::Started,
            _ => Moment::Submitted,
        };
        if let Some(profile) = &mut state.profile {
            profile.note(moment, &Stamp::now());
        }
        self.publish(state, progress);
    }

    /// Notes that the host has done its part. A command that failed has nothing left running.
    pub(super) fn issue(&self, outcome: Result<Ending>) {
        let mut state = self.state.lock();
        let progress = outcome.map_or_else(Progress::Failed, |ending| {
            if let Some((profile, stamps)) = state.profile.as_mut().zip(ending.profile) {
                profile.merge(&stamps);
            }
            state.start = ending.start;
            ending.end.map_or(Progress::Complete, Progress::Issued)
        });
        self.publish(state, progress);
    }

    /// Wakes the listeners under the lock, so that whoever sees the progress finds them woken.
    fn publish(&self, mut state: MutexGuard<'_, State>, progress: Progress) {
        state.progress = progress;
        let _blockers = mem::take(&mut state.blockers);
        let mut listeners = mem::take(&mut state.listeners);
        listeners.sort_by_key(|(milestone, _)| *milestone);
        for (milestone, wakeup) in listeners {
            state.dispatch(milestone, wakeup);
        }
        drop(state);
        self.changed.notify_all();
    }

    /// The first outcome stays, so that every caller is told the same.
    fn conclude(&self, outcome: Result<()>) -> Result<()> {
        let mut state = self.state.lock();
        match &state.progress {
            Progress::Issued(_) => {
                state.start = None;
                state.progress =
                    (outcome.clone()).map_or_else(Progress::Failed, |()| Progress::Complete);
                outcome
            }
            Progress::Failed(error) => Err(error.clone()),
            _ => Ok(()),
        }
    }
}

/// The program's own code, run as a command.
impl Command {
    /// Whether this thread is doing the host's part of a command, which others may be waiting for.
    pub fn is_running() -> bool {
        Self::current().is_some()
    }

    pub fn is_running_natively_on(queue: &Arc<CommandQueue>) -> bool {
        Self::current().is_some_and(|current| {
            current.runner == Runner::NativeCommand && Arc::ptr_eq(&current.queue, queue)
        })
    }

    pub(super) fn run_as_current<T>(self: &Arc<Self>, run: impl FnOnce() -> T) -> T {
        let set = |command| CURRENT.try_with(|current| current.replace(command)).ok();
        let outer = set(Some(self.clone())).flatten();
        let outcome = run();
        set(outer);
        outcome
    }

    pub(super) fn awaits_program(&self) -> bool {
        self.involves_program && !self.is_issued()
    }

    /// Refuses a wait for commands that are, or wait for, the one that this thread is running.
    pub fn check_can_end<'a>(commands: impl IntoIterator<Item = &'a Arc<Self>>) -> Result<()> {
        let Some(current) = Self::current() else {
            return Ok(());
        };
        let mut unvisited: Vec<_> = commands.into_iter().cloned().collect();
        let mut visited = FxHashSet::default();
        while let Some(command) = unvisited.pop() {
            ensure!(
                !command.stands_for(&current),
                INVALID_OPERATION,
                "a host task or a native command cannot wait for itself, or for what follows it"
            );
            if command.involves_program
                && visited.insert((Arc::as_ptr(&command.queue), command.ticket))
            {
                unvisited.extend_from_slice(&command.state.lock().blockers);
            }
        }
        Ok(())
    }

    /// None too on a thread that is exiting, whose variables are gone.
    fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(|current| current.borrow().clone()).ok()?
    }
}

impl State {
    fn is_issued(&self) -> bool {
        !matches!(
            self.progress,
            Progress::Waiting | Progress::Ready | Progress::Running
        )
    }

    /// Keeps a listener, hands it to the stream, or wakes it by dropping it.
    fn dispatch(&mut self, milestone: Milestone, wakeup: Wakeup) {
        match (&self.progress, milestone) {
            (Progress::Complete | Progress::Failed(_), _)
            | (Progress::Ready, Milestone::Submitted)
            | (Progress::Running, Milestone::Submitted | Milestone::Running)
            | (Progress::Issued(_), Milestone::Submitted | Milestone::Issued) => {}
            (Progress::Issued(end), Milestone::Running) => {
                let start = self.start.as_ref().unwrap_or(end);
                start.watch(Urgency::Prompt, wakeup);
            }
            (Progress::Issued(end), Milestone::Ended(urgency)) => end.watch(urgency, wakeup),
            _ => self.listeners.push((milestone, wakeup)),
        }
    }
}
