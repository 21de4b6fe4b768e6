//! One attempt to run a command: its way to a stream, or to the host's own cores.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;

use core_mem::KIB;
use ferrule_trace::{Activity, Route, Stopwatch};
use ur_api::backend::{self, MemoryKind, Recorder};
use ur_api::{Error, Result, error};

use super::command::{Command, Progress};
use super::fence::{Fence, Member, Points};
use super::point::{Marker, Point};
use super::profile::{Moment, Profile, Stamp};
use super::stream::Stream;
use super::stream_pool::StreamPool;
use crate::driver::{contain, warn_on_failure};

/// Host work on up to this many bytes takes less time than handing it to another thread.
const BRIEF: usize = 64 * KIB;

/// Why a command did not run to its end.
pub enum Stop {
    /// It needs a thread that may block.
    WouldBlock,
    /// Likewise, and only when the devices have done what it follows.
    NotReady,
    Failed(Error),
}

pub type Step<T = ()> = Result<T, Stop>;

/// A command is first tried without blocking. If that stops, it is tried again where it may block.
pub struct Submission<'a> {
    streams: &'a StreamPool,
    options: Options<'a>,
    /// What it follows, and has neither waited for nor told a stream to wait for.
    awaited: Points,
    stream: Option<Cow<'a, Arc<Stream>>>,
    /// Whether it ends only when the stream has passed its present end.
    ends_on_stream: bool,
    began: Option<Began>,
    /// Whether the device may be working on a part of it.
    has_submitted: bool,
    profile: Option<Box<Profile>>,
    /// Takes the commands in the stream's stead.
    recorder: Option<&'a mut dyn Recorder>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Options<'a> {
    pub may_block: bool,
    /// Whether it may take any of the streams, rather than the primary one.
    pub picks_stream: bool,
    /// Whether it also follows all that the primary stream has been given.
    pub follows_primary: bool,
    /// What to tell when the host begins its work.
    pub command: Option<&'a Command>,
}

#[derive(Clone, Copy)]
enum Began {
    OnHost,
    /// After this many submissions of its stream.
    OnStream(u64),
}

/// What is left to know of a command when the host has done its part.
#[derive(Default)]
pub(super) struct Ending {
    /// Where it will start, if it has an event.
    pub start: Option<Point>,
    /// Where it will end, unless it has.
    pub end: Option<Point>,
    pub profile: Option<Box<Profile>>,
}

local! {
    static ACTIVE: Cell<u32> = Cell::new(0);
}

impl<'a> Submission<'a> {
    #[inline]
    pub(super) fn new(
        streams: &'a StreamPool,
        options: Options<'a>,
        awaited: Points,
        mut profile: Option<Box<Profile>>,
    ) -> Self {
        let _ = ACTIVE.try_with(|active| active.set(active.get() + 1));
        if let Some(profile) = &mut profile {
            profile.note(Moment::Submitted, &Stamp::now());
        }
        Self {
            streams,
            options,
            awaited,
            stream: (options.follows_primary).then(|| Cow::Borrowed(streams.primary())),
            ends_on_stream: options.follows_primary,
            began: None,
            has_submitted: false,
            profile,
            recorder: None,
        }
    }

    /// One that runs nothing, and in which whatever needs the host would block.
    pub fn recording(streams: &'a StreamPool, recorder: &'a mut dyn Recorder) -> Self {
        let mut submission = Self::new(streams, Options::default(), Points::new(), None);
        submission.recorder = Some(recorder);
        submission
    }

    /// Runs work outside any queue, and waits for it.
    pub fn run_alone(streams: &'a StreamPool, work: impl FnOnce(&mut Self) -> Step) -> Result<()> {
        let may_block = true;
        let options = Options {
            may_block,
            ..Options::default()
        };
        let outcome = work(&mut Self::new(streams, options, Points::new(), None));
        outcome
            .map_err(Stop::into_error)
            .and(streams.primary().finish())
    }

    /// A mark that has been reached, for an event that needs one and has none.
    pub fn reached_mark(streams: &StreamPool) -> Result<Arc<dyn backend::Mark>> {
        let (checkpoint, _) = streams.primary().mark(false)?;
        let waited = streams.driver().call_once(|_| checkpoint.mark.wait());
        waited.map(|()| checkpoint.mark)
    }

    /// Whether this thread is in a submission, and so may be holding other commands up.
    pub fn is_active() -> bool {
        ACTIVE.try_with(Cell::get).is_ok_and(|active| active != 0)
    }

    pub fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    pub fn is_blocking(&self) -> bool {
        self.options.may_block
    }

    /// Asks for leave to block.
    pub fn may_block(&self) -> Step {
        match self.is_blocking() {
            true => Ok(()),
            false => Err(Stop::WouldBlock),
        }
    }

    /// Asks for leave to block until the device has done what the command follows.
    pub fn may_wait_for_device(&self) -> Step {
        let is_ready = !self.options.follows_primary && self.awaited.iter().all(Point::has_passed);
        match self.is_blocking() || is_ready {
            true => self.may_block(),
            false => Err(Stop::NotReady),
        }
    }

    /// Asks for leave to work on `bytes` on the host, once all that the command follows has ended.
    #[inline]
    pub fn on_host(&mut self, bytes: usize) -> Step {
        if bytes > BRIEF || self.is_recording() || self.ends_on_stream || !self.awaited.is_empty() {
            self.may_wait_for_device()?;
            self.awaited.drain(..).try_for_each(|point| point.wait())?;
            if self.ends_on_stream {
                self.stream().finish()?;
                self.ends_on_stream = false;
            }
        }
        if self.began.is_none() {
            self.began = Some(Began::OnHost);
            if let Some(profile) = &mut self.profile {
                profile.note(Moment::Started, &Stamp::now());
            }
            if let Some(command) = self.options.command.filter(|_| self.is_blocking()) {
                command.advance(Progress::Running);
            }
        }
        Ok(())
    }

    /// Does `work` on the host, once all that the command follows has ended.
    #[inline]
    pub fn do_on_host(
        &mut self,
        activity: Activity<'_>,
        work: impl FnOnce() -> Result<()>,
    ) -> Step {
        self.trace_on_host(activity, |_| work())
    }

    /// Gives the stream a command.
    ///
    /// # Safety
    /// The memory that the command names stays valid until it ends.
    pub unsafe fn submit(
        &mut self,
        command: &backend::Command<'_>,
        activity: Activity<'_>,
    ) -> Step {
        use backend::Command::{Advise, Copy, Prefetch};
        let driver = self.streams.driver();
        if let Some(recorder) = &mut self.recorder {
            return match command {
                Copy { from, .. } if from.start.kind == MemoryKind::Pageable => {
                    Err(Stop::WouldBlock)
                }
                Prefetch { .. } | Advise { .. } => Err(Stop::WouldBlock),
                // SAFETY: our caller keeps the memory valid for every replay.
                _ => Ok(driver.call_once(|_| unsafe { recorder.add(command) })?),
            };
        }
        // SAFETY: our caller keeps the memory valid until the command ends.
        let submit = |stream: &dyn backend::Stream| unsafe { stream.submit(command) };
        if driver.description().transfers.runs_on_host {
            return self.trace_on_host(activity, |submission| submission.stream().run(submit));
        }
        let stream = self.begin_on_stream()?;
        Ok(match ferrule_trace::is_on() {
            true => stream.submit_traced(activity, submit),
            false => stream.submit(submit),
        }?)
    }

    /// Lets the program's own code put work on the primary stream.
    pub fn lend_stream(&mut self, code: impl FnOnce() -> Result<()>) -> Step {
        let stream = self.begin_on_stream()?;
        stream.raw()?;
        let outcome = code();
        stream.count_submission();
        Ok(outcome?)
    }

    /// Adds what the command has put on its stream so far.
    pub fn add_progress_to(&self, fence: &mut Fence) {
        if let Some(stream) = self.stream.as_deref().filter(|_| self.ends_on_stream) {
            fence.add(&Member::Point(Point::end_of(stream)));
        }
    }

    /// Runs `work` behind the dependencies. After a failure, call [`Self::abandon`].
    #[inline]
    pub(super) fn attempt(
        &mut self,
        has_event: bool,
        work: impl FnOnce(&mut Self) -> Step,
    ) -> Step<Ending> {
        contain(|| {
            self.wait_for_other_devices()?;
            work(self)?;
            self.end(has_event)
        })
    }

    /// Waits for whatever part of a failed command has started, since whoever hears of the failure
    /// may reuse its memory.
    #[cold]
    pub(super) fn abandon(&mut self) {
        if self.has_submitted {
            warn_on_failure(self.stream().finish());
        }
    }

    #[inline]
    fn trace_on_host(
        &mut self,
        activity: Activity<'_>,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Step {
        self.on_host(match activity {
            Activity::Move(Route::Host, bytes) | Activity::Fill(bytes) => bytes,
            Activity::Hint | Activity::Semaphore => 0,
            _ => usize::MAX,
        })?;
        let watch = Stopwatch::start();
        if ferrule_trace::is_on() {
            // Claimed now, its row shows nothing else meanwhile.
            let stream = self.stream().clone();
            work(self)?;
            stream.trace(watch, activity);
            return Ok(());
        }
        Ok(work(self)?)
    }

    #[inline]
    fn stream(&mut self) -> &Arc<Stream> {
        (self.stream).get_or_insert_with(|| match self.options.picks_stream {
            true => Cow::Owned(self.streams.claim(&self.awaited)),
            false => Cow::Borrowed(self.streams.primary()),
        })
    }

    /// A stream can wait only for its own device.
    #[inline]
    fn wait_for_other_devices(&mut self) -> Step {
        let driver = self.streams.driver();
        let is_near = |point: &Point| point.stream.driver.is_same_device(driver);
        if self.awaited.iter().all(is_near) {
            return Ok(());
        }
        for point in self.awaited.iter().filter(|point| !is_near(point)) {
            self.may_wait_for_device()?;
            point.wait().map_err(dependency_failed)?;
        }
        self.awaited.retain(|point| is_near(point));
        Ok(())
    }

    /// Has the stream wait for what the command follows.
    fn follow_on_stream(&mut self) -> Step {
        self.stream();
        while let Some((point, stream)) = self.awaited.last().zip(self.stream.as_deref()) {
            if !point.is_on(stream) && !point.has_passed() {
                match self.streams.driver().call(|_| point.try_cover())? {
                    Some(checkpoint) => stream.submit(|raw| raw.wait_for(&*checkpoint.mark))?,
                    None => self
                        .may_wait_for_device()
                        .and_then(|()| Ok(point.wait()?))?,
                }
            }
            self.awaited.pop();
        }
        self.ends_on_stream = true;
        Ok(())
    }

    #[inline]
    fn begin_on_stream(&mut self) -> Step<&Arc<Stream>> {
        if !self.awaited.is_empty() {
            self.follow_on_stream()?;
        }
        self.ends_on_stream = true;
        if self.began.is_none() {
            self.began = Some(Began::OnStream(self.stream().submitted()));
            if self.profile.is_some() {
                let stamp = Stamp::Device(self.stream().mark(true)?.0.mark);
                (self.profile.iter_mut()).for_each(|profile| profile.note(Moment::Started, &stamp));
            }
        }
        self.has_submitted = true;
        Ok(self.stream())
    }

    #[inline]
    fn end(&mut self, has_event: bool) -> Step<Ending> {
        if !self.awaited.is_empty() {
            self.follow_on_stream()?;
        }
        let mut ending = Ending::default();
        if let Some(stream) = self.stream.as_deref().filter(|_| self.ends_on_stream) {
            ending.end = Some(if has_event {
                let (end, previous) = stream.mark_for_event(self.profile.is_some())?;
                ending.start = self.began.map(|began| {
                    let count = match began {
                        Began::OnHost => 0,
                        Began::OnStream(count) => count,
                    };
                    let at_start = previous.filter(|previous| previous.count == count);
                    let (stream, mark) = (
                        stream.clone(),
                        at_start.map(|checkpoint| Marker::Made(checkpoint.mark)),
                    );
                    Point {
                        stream,
                        count,
                        mark,
                    }
                });
                end
            } else {
                Point::end_of(stream)
            });
        }
        if let Some(mut profile) = self.profile.take() {
            let mark = ending
                .end
                .as_ref()
                .and_then(Point::checkpoint)
                .map(|end| end.mark);
            profile.note(Moment::Ended, &mark.map_or_else(Stamp::now, Stamp::Device));
            ending.profile = Some(profile);
        }
        Ok(ending)
    }
}

impl Drop for Submission<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(stream) = self.stream.as_deref().filter(|_| self.options.picks_stream) {
            self.streams.unclaim(stream);
        }
        let _ = ACTIVE.try_with(|active| active.set(active.get() - 1));
    }
}

pub(super) fn dependency_failed(cause: Error) -> Error {
    error!(
        IN_EVENT_LIST_EXEC_STATUS,
        "an awaited command failed: {cause}"
    )
}

impl Stop {
    /// For a submission that may block, which can only fail.
    pub fn into_error(self) -> Error {
        match self {
            Self::Failed(error) => error,
            _ => error!(
                UNKNOWN,
                "a command that may block refused to; this is a bug"
            ),
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
