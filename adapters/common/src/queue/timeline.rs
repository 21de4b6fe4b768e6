//! How far a queue's commands have come, and the stream that they run on.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
#[cfg(not(test))]
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use ferrule_trace::{Activity, Stopwatch};
#[cfg(test)]
use parking_lot::atomic::{AtomicBool, AtomicU64};
use parking_lot::{Mutex, MutexGuard};
use ur_api::Result;
use ur_api::backend::{self, Mark, Priority, Stream, StreamRole};

use super::traced::{Row, Running};
use crate::hardware::Hardware;

/// Commands hold consecutive tickets. Only the one whose [`Turn`](super::Turn) it is submits.
pub struct Timeline {
    pub hardware: &'static Hardware,
    driver: Arc<dyn backend::Device>,
    priority: Priority,
    /// Before the stream, so that its marks are dropped first.
    row: OnceLock<Mutex<Row>>,
    stream: OnceLock<Box<dyn Stream>>,
    /// The host has done its part of every ticket up to this one.
    issued: AtomicU64,
    /// Every ticket up to this one is known to have ended.
    completed: AtomicU64,
    /// How many things were ever put on the stream, and how many are known to have ended.
    submissions: AtomicU64,
    ended: AtomicU64,
    /// The program has the stream too, so it is never known to be idle.
    shared: AtomicBool,
}

/// A moment on a timeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Point {
    ticket: u64,
    submissions: u64,
}

impl Timeline {
    pub fn new(
        hardware: &'static Hardware,
        driver: Arc<dyn backend::Device>,
        priority: Priority,
    ) -> Self {
        Self {
            hardware,
            driver,
            priority,
            row: OnceLock::new(),
            stream: OnceLock::new(),
            issued: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            submissions: AtomicU64::new(0),
            ended: AtomicU64::new(0),
            shared: AtomicBool::new(false),
        }
    }

    /// The stream, which is made on first use.
    pub fn stream(&self) -> Result<&dyn Stream> {
        self.hardware.check_open()?;
        if let Some(stream) = self.stream.get() {
            return Ok(&**stream);
        }
        let create = || self.driver.create_stream(StreamRole::Queue(self.priority));
        let stream = self.hardware.with_room(create)?;
        Ok(&**self.stream.get_or_init(|| stream))
    }

    pub fn mark(&self, timed: bool) -> Result<Arc<dyn Mark>> {
        let stream = self.stream()?;
        self.hardware.with_room(|| stream.mark(timed))
    }

    /// Runs on a stream of the program's. Nothing has used the timeline yet.
    pub fn adopt(&self, stream: Box<dyn Stream>) {
        self.stream.get_or_init(|| stream);
        self.share();
    }

    /// Says whether the stream was private until now.
    pub(super) fn share(&self) -> bool {
        !self.shared.swap(true, AcqRel)
    }

    /// For a finished queue that the program has released. It may now destroy a stream that it lent.
    pub fn stop_sharing(&self) {
        if self.shared.swap(false, AcqRel) {
            self.reached(self.point());
        }
    }

    pub fn is_shared(&self) -> bool {
        self.shared.load(Acquire)
    }

    /// Puts something on the stream. Even a failure may have started a part of it.
    pub(super) fn submit(&self, submit: impl FnOnce(&dyn Stream) -> Result<()>) -> Result<()> {
        let outcome = submit(self.stream()?);
        self.submissions
            .store(self.submissions.load(Acquire) + 1, Release);
        outcome
    }

    /// Does `submit` between two timed marks. A mark that fails is the trace's loss alone.
    #[cold]
    pub(super) fn submit_traced(
        &self,
        activity: Activity<'_>,
        submit: impl FnOnce(&dyn Stream) -> Result<()>,
    ) -> Result<()> {
        let stream = self.stream()?;
        let began = stream.mark(true);
        self.submit(submit)?;
        let command = Running {
            slice: activity.into(),
            marks: began.and_then(|began| Ok([began, stream.mark(true)?])),
            end: self.point(),
        };
        self.row().watch(command);
        Ok(())
    }

    /// Shows work that the host has just done for this timeline.
    #[inline]
    pub(super) fn trace(&self, mut watch: Stopwatch, activity: Activity<'_>) {
        if let Some(during) = watch.split() {
            self.row().record(activity.into(), during);
        }
    }

    fn row(&self) -> MutexGuard<'_, Row> {
        let new = || Mutex::new(Row::new(&self.hardware.description().name));
        self.row.get_or_init(new).lock()
    }

    /// Ends the current ticket's turn.
    pub(super) fn advance(&self) {
        let ticket = self.issued() + 1;
        self.issued.store(ticket, Release);
        if self.is_idle() {
            self.completed.store(ticket, Release);
        }
    }

    pub fn issued(&self) -> u64 {
        self.issued.load(Acquire)
    }

    pub fn has_completed(&self, ticket: u64) -> bool {
        self.completed.load(Acquire) >= ticket
    }

    /// Whether everything on the stream is known to have ended.
    pub fn is_idle(&self) -> bool {
        self.submissions.load(Acquire) <= self.ended.load(Acquire) && !self.is_shared()
    }

    /// The point after every ticket that has had its turn.
    pub fn point(&self) -> Point {
        Point {
            ticket: self.issued(),
            submissions: self.submissions.load(Acquire),
        }
    }

    /// The point after the ticket whose turn it is.
    pub(super) fn point_after_turn(&self) -> Point {
        Point {
            ticket: self.issued() + 1,
            ..self.point()
        }
    }

    pub fn has_passed(&self, point: Point) -> bool {
        point.submissions <= self.ended.load(Acquire)
    }

    pub fn reached(&self, point: Point) {
        self.ended.fetch_max(point.submissions, AcqRel);
        self.completed.fetch_max(point.ticket, AcqRel);
        if let Some(row) = self.row.get() {
            row.lock().collect(|end| self.has_passed(end));
        }
    }

    pub fn flush(&self) -> Result<()> {
        match self.stream.get() {
            Some(_) => self.stream()?.flush(),
            None => Ok(()),
        }
    }

    /// Waits for what the driver has. It never waits for the host lane.
    pub fn drain(&self) -> Result<()> {
        let point = self.point();
        if !self.is_idle() {
            self.stream()?.finish()?;
        }
        self.reached(point);
        Ok(())
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        crate::hardware::warn_on_failure(self.drain());
    }
}
