//! "These commands have ended": the one thing that memory, and other commands, wait for.

use std::cmp::Reverse;
use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;
use ur_api::Result;

use super::command::{Command, Milestone, Progress};
use super::point::Point;
use super::stream::Stream;
use super::wakeup::{Urgency, Wakeup};

/// How many of the latest members a new one is compared with. Pruning finds the other repeats.
const RECENT: usize = 4;

/// A set of commands, whether or not they have reached a stream. It outlives their queues.
///
/// A command ends only after all that it waited for, even if it fails. So a later point on a
/// stream stands for the earlier ones, and so does a command that follows all others of its queue.
#[derive(Clone, Default)]
pub struct Fence(SmallVec<[Member; 2]>);

#[derive(Clone)]
pub(super) enum Member {
    Point(Point),
    Command(Arc<Command>),
}

pub(super) type Points = SmallVec<[Point; 2]>;

impl Fence {
    /// Adds all that the program has put on a stream that it shares with us.
    pub fn add_stream(&mut self, stream: &Arc<Stream>) {
        self.add(&Member::Point(Point::end_of(stream)));
    }

    #[inline]
    pub fn extend(&mut self, other: &Self) {
        other.0.iter().for_each(|member| self.add(member));
    }

    /// Takes constant time, on average.
    #[inline]
    pub(super) fn add(&mut self, new: &Member) {
        if !self.0.last_mut().is_some_and(|last| last.absorb(new)) {
            self.push(new);
        }
    }

    fn push(&mut self, new: &Member) {
        let mut recent = self.0.iter_mut().rev().take(RECENT).skip(1);
        if recent.any(|member| member.absorb(new)) {
            return;
        }
        if self.0.len() == self.0.capacity() {
            self.prune();
        }
        self.0.push(new.clone());
    }

    /// Keeps only `new`, which stands for all the members.
    #[inline]
    pub(super) fn replace(&mut self, new: &Member) {
        self.0.truncate(1);
        if !self.0.first_mut().is_some_and(|first| first.absorb(new)) {
            self.0.clear();
            self.0.push(new.clone());
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// What is known without asking a driver. It forgets the members that it finds ended, and so
    /// their failures.
    #[inline]
    pub fn has_passed(&mut self) -> bool {
        while self.0.last().is_some_and(Member::has_ended) {
            self.0.pop();
        }
        self.0.is_empty()
    }

    /// Asks the drivers, and does not wait.
    pub(super) fn poll(&self) -> Result<bool> {
        let Some(points) = self.issued_points() else {
            return Ok(false);
        };
        let mut answers = points.iter().map(Point::poll);
        let first_not_passed = answers.find(|answer| !matches!(answer, Ok(true)));
        first_not_passed.unwrap_or(Ok(true))
    }

    /// Waits for all of them, whatever fails. Only a driver's failure to wait is an error.
    pub fn wait(&self) -> Result<()> {
        let points = self.wait_until_issued();
        points.iter().map(Point::wait).fold(Ok(()), Result::and)
    }

    /// Also reports a failure among them that the program has not heard of.
    pub fn wait_for_success(&self) -> Result<()> {
        let waited = self.wait();
        waited.and(
            self.commands()
                .try_for_each(|command| command.unheard_failure()),
        )
    }

    /// Refuses a wait by a host task or a native command that the fence is itself waiting for.
    pub fn check_can_pass(&self) -> Result<()> {
        Command::check_can_end(self.commands())
    }

    /// Whether it may be waiting for the program's own code, which can take for ever.
    pub fn awaits_program(&self) -> bool {
        self.commands().any(|command| command.awaits_program())
    }

    /// Whether every member that has not ended is one of which `is_own` holds.
    pub(super) fn is_pending_only(&self, is_own: impl Fn(&Member) -> bool) -> bool {
        (self.0.iter()).all(|member| is_own(member) || member.has_ended())
    }

    /// Its one member, if that is a point on `stream`.
    #[inline]
    pub(super) fn sole_point_on(&self, stream: &Arc<Stream>) -> Option<&Point> {
        match &self.0[..] {
            [Member::Point(point)] if point.is_on(stream) => Some(point),
            _ => None,
        }
    }

    /// Keeps `wakeup` until every member has ended.
    pub fn on_passed(&self, urgency: Urgency, wakeup: &Wakeup) {
        for member in &self.0 {
            match member {
                Member::Point(point) => point.watch(urgency, wakeup.clone()),
                Member::Command(command) => {
                    command.listen(Milestone::Ended(urgency), wakeup.clone());
                }
            }
        }
    }

    /// Has the monitor find out, in its own time, when the members on streams have ended.
    pub(super) fn track_streams(&self) {
        for member in &self.0 {
            if let Member::Point(point) = member {
                point.watch(Urgency::Lazy, Wakeup::new(|| ()));
            }
        }
    }

    /// Keeps `wakeup` until the host has done its part of every member.
    pub(super) fn on_issued(&self, wakeup: &Wakeup) {
        for command in self.commands() {
            command.listen(Milestone::Issued, wakeup.clone());
        }
    }

    /// What the devices have yet to do, if the host has done its part of every member.
    pub(super) fn issued_points(&self) -> Option<Points> {
        let mut points = Points::new();
        self.add_issued_points(&mut points).then_some(points)
    }

    /// Adds those to `points`, and says whether the host has.
    #[inline]
    pub(super) fn add_issued_points(&self, points: &mut Points) -> bool {
        self.is_empty() || self.add_points(points, Command::progress)
    }

    pub(super) fn wait_until_issued(&self) -> Points {
        let mut points = Points::new();
        self.add_points(&mut points, Command::wait_until_issued);
        points
    }

    /// The members that are on the host at present.
    pub(super) fn unissued(&self) -> Vec<Arc<Command>> {
        let unissued = self.commands().filter(|command| !command.is_issued());
        unissued.cloned().collect()
    }

    #[inline]
    fn add_points(&self, points: &mut Points, progress: impl Fn(&Command) -> Progress) -> bool {
        for member in &self.0 {
            match member {
                Member::Point(point) if point.has_passed() => {}
                Member::Point(point) => points.push(point.clone()),
                Member::Command(command) => match progress(command) {
                    Progress::Issued(end) if end.has_passed() => {}
                    Progress::Issued(end) => points.push(end),
                    Progress::Complete | Progress::Failed(_) => {}
                    Progress::Waiting | Progress::Ready | Progress::Running => return false,
                },
            }
        }
        if points.len() > 1 {
            keep_latest_of_each_stream(points);
        }
        true
    }

    fn commands(&self) -> impl Iterator<Item = &Arc<Command>> {
        self.0.iter().filter_map(|member| match member {
            Member::Command(command) => Some(command),
            Member::Point(_) => None,
        })
    }

    #[cold]
    fn prune(&mut self) {
        let mut points = Points::new();
        let mut commands = SmallVec::<[_; 2]>::new();
        for member in mem::take(&mut self.0) {
            match member {
                Member::Point(point) => points.push(point),
                Member::Command(command) => match command.progress() {
                    Progress::Issued(end) => points.push(end),
                    Progress::Complete => {}
                    Progress::Failed(_) if !command.queue.has_unheard_failure() => {}
                    _ => commands.push(command),
                },
            }
        }
        points.retain(|point| !point.has_passed());
        keep_latest_of_each_stream(&mut points);
        commands
            .sort_unstable_by_key(|command| (Arc::as_ptr(&command.queue), Reverse(command.ticket)));
        commands.dedup_by(|earlier, later| later.stands_for(earlier));
        // Room for as many again keeps pruning rare.
        self.0.reserve(2 * (points.len() + commands.len()));
        self.0.extend(points.into_iter().map(Member::Point));
        self.0.extend(commands.into_iter().map(Member::Command));
    }
}

fn keep_latest_of_each_stream(points: &mut Points) {
    points.sort_unstable_by_key(|point| {
        let stream = Arc::as_ptr(&point.stream);
        (stream, Reverse(point.count), point.mark.is_none())
    });
    points.dedup_by(|earlier, later| earlier.is_on(&later.stream));
}

impl Member {
    #[inline]
    fn has_ended(&self) -> bool {
        match self {
            Self::Point(point) => point.has_passed(),
            Self::Command(command) => command.has_ended(),
        }
    }

    /// Becomes whichever of the two stands for both, if either does.
    #[inline]
    fn absorb(&mut self, new: &Self) -> bool {
        match (self, new) {
            (Self::Point(old), Self::Point(new)) if old.is_on(&new.stream) => {
                if new.count > old.count {
                    old.count = new.count;
                    old.mark.clone_from(&new.mark);
                }
                true
            }
            (Self::Command(old), Self::Command(new)) if new.stands_for(old) => {
                *old = new.clone();
                true
            }
            _ => false,
        }
    }
}
