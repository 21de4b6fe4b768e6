//! A driver's stream, and how far it is known to have come.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
#[cfg(not(test))]
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};

use ferrule_trace::{Activity, Stopwatch};
#[cfg(test)]
use parking_lot::atomic::{AtomicBool, AtomicU64};
use parking_lot::{Mutex, MutexGuard};
use ur_api::backend::{self, Priority, StreamRole};
use ur_api::{Result, error};

use super::point::{Marker, Point};
use super::traced::{Row, Running};
use super::wakeup::Urgency;
use super::watches::{Checkpoint, Watches};
use crate::driver::{Driver, warn_on_failure};

pub(super) type OwedMark = OnceLock<Arc<dyn backend::Mark>>;
type Raw = Arc<dyn backend::Stream>;

/// Progress is a count of submissions. It stays readable after the driver's stream is closed.
pub struct Stream {
    pub(super) driver: Driver,
    priority: Priority,
    /// Made on first use. The lock is held for each call that the driver wants made one at a time.
    raw: Mutex<Option<Raw>>,
    /// The same stream, for the calls that any thread may make meanwhile.
    unlocked: OnceLock<Weak<dyn backend::Stream>>,
    submitted: AtomicU64,
    ended: AtomicU64,
    /// The program has the stream too, and puts work on it that we do not see.
    is_shared: AtomicBool,
    /// The mark that is due at the stream's end, for as long as an event may ask for it.
    owed: Mutex<Weak<OwedMark>>,
    may_owe: AtomicBool,
    pub(super) watches: Mutex<Watches>,
    row: OnceLock<Mutex<Row>>,
}

impl Stream {
    pub(super) fn new(driver: Driver, priority: Priority) -> Arc<Self> {
        Arc::new(Self {
            driver,
            priority,
            raw: Mutex::new(None),
            unlocked: OnceLock::new(),
            submitted: AtomicU64::new(0),
            ended: AtomicU64::new(0),
            is_shared: AtomicBool::new(false),
            owed: Mutex::default(),
            may_owe: AtomicBool::new(false),
            watches: Mutex::default(),
            row: OnceLock::new(),
        })
    }

    pub(super) fn submitted(&self) -> u64 {
        self.submitted.load(Acquire)
    }

    pub(super) fn has_passed(&self, count: u64) -> bool {
        self.ended.load(Acquire) >= count
    }

    pub(super) fn is_idle(&self) -> bool {
        self.has_passed(self.submitted())
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Acquire)
    }

    /// Says whether the stream was private until now.
    pub(super) fn share(&self) -> bool {
        let _no_new_debts = self.raw.lock();
        self.make_owed_mark();
        !self.is_shared.swap(true, AcqRel)
    }

    /// For a stream that has finished. The program may now destroy one that it lent.
    pub(super) fn stop_sharing(&self) {
        let _no_new_marks = self.raw.lock();
        if self.is_shared.swap(false, AcqRel) {
            self.note_reached(self.submitted());
        }
    }

    /// Takes a stream of the program's. Nothing has used this one yet.
    pub(super) fn adopt(&self, stream: Box<dyn backend::Stream>) {
        self.install(&mut self.raw.lock(), stream);
        self.share();
    }

    /// Counts one submission, which may stand for any work of the program's own.
    pub(super) fn count_submission(&self) -> u64 {
        self.submitted.fetch_add(1, AcqRel) + 1
    }

    /// The driver's stream, which is made if need be.
    pub fn raw(&self) -> Result<Raw> {
        self.make_owed_mark();
        let made = self.unlocked.get().and_then(Weak::upgrade);
        made.map_or_else(|| self.open(&mut self.raw.lock()).cloned(), Ok)
    }

    /// Runs a command on a stream that is host code, so that it has ended on return.
    pub(super) fn run(&self, call: impl Fn(&dyn backend::Stream) -> Result<()>) -> Result<()> {
        let mut slot = self.raw.lock();
        let raw = self.open(&mut slot)?;
        self.driver.call(|_| call(&**raw))
    }

    /// Puts something on the stream. Even a failure may have started a part of it.
    pub(super) fn submit(&self, call: impl Fn(&dyn backend::Stream) -> Result<()>) -> Result<()> {
        let mut slot = self.raw.lock();
        let raw = self.open(&mut slot)?;
        self.make_owed_mark();
        let outcome = self.driver.call(|_| call(&**raw));
        self.count_submission();
        outcome
    }

    /// Marks the end of the stream. It also gives the mark that was the newest until now.
    pub(super) fn mark(&self, timed: bool) -> Result<(Checkpoint, Option<Checkpoint>)> {
        let mut slot = self.raw.lock();
        let (raw, count) = (self.open(&mut slot)?, self.submitted());
        self.make_owed_mark();
        let mark = self.driver.call(|_| raw.mark(timed))?;
        let checkpoint = Checkpoint { count, mark };
        let previous = self.watches.lock().latest.replace(checkpoint.clone());
        Ok((checkpoint, previous))
    }

    /// Like [`Self::mark`]. libsycl asks for an event of every command and drops most at once, and
    /// a mark costs half as much as a launch. So after one that went unused, the next is only owed.
    pub(super) fn mark_for_event(
        self: &Arc<Self>,
        timed: bool,
    ) -> Result<(Point, Option<Checkpoint>)> {
        let slot = self.raw.lock();
        self.make_owed_mark();
        let is_unused = |latest: &Checkpoint| Arc::strong_count(&latest.mark) == 1;
        if timed || self.is_shared() || !self.watches.lock().latest.as_ref().is_some_and(is_unused)
        {
            drop(slot);
            let (checkpoint, previous) = self.mark(timed)?;
            return Ok((Point::at(self, checkpoint), previous));
        }
        let owed = Arc::default();
        *self.owed.lock() = Arc::downgrade(&owed);
        self.may_owe.store(true, Release);
        let (stream, count, mark) = (self.clone(), self.submitted(), Some(Marker::Owed(owed)));
        Ok((
            Point {
                stream,
                count,
                mark,
            },
            None,
        ))
    }

    /// Every call that adds to the stream comes here first, so a mark that is owed is still at its
    /// end, and no other call is under way. If the driver fails, a later mark will stand in.
    #[inline]
    pub(super) fn make_owed_mark(&self) {
        if !self.may_owe.load(Acquire) {
            return;
        }
        let mut slot = self.owed.lock();
        if let Some(owed) = std::mem::take(&mut *slot).upgrade()
            && let Some(raw) = self.unlocked.get().and_then(Weak::upgrade)
            && let Ok(mark) = self.driver.call_once(|_| raw.mark(false))
        {
            let (count, mark) = (self.submitted(), owed.get_or_init(|| mark).clone());
            self.watches.lock().latest = Some(Checkpoint { count, mark });
        }
        self.may_owe.store(false, Release);
    }

    /// A mark that follows `count` submissions or more. There is none if those have ended, or if
    /// another thread is in a call on the stream, which may be a long one.
    pub(super) fn try_cover(&self, count: u64) -> Result<Option<Checkpoint>> {
        self.make_owed_mark();
        if let Some(latest) = self.latest_covering(count) {
            return Ok(Some(latest));
        }
        let slot = self.raw.try_lock().filter(|_| !self.has_passed(count));
        let Some(raw) = slot.as_deref().and_then(Option::as_ref) else {
            return Ok(None);
        };
        self.make_owed_mark();
        let count = self.submitted();
        // The caller may hold locks under which memory cannot be reclaimed.
        let mark = self.driver.call_once(|_| raw.mark(false))?;
        let checkpoint = Checkpoint { count, mark };
        self.watches.lock().latest = Some(checkpoint.clone());
        Ok(Some(checkpoint))
    }

    pub(super) fn latest_covering(&self, count: u64) -> Option<Checkpoint> {
        let watches = self.watches.lock();
        let latest = watches.latest.as_ref();
        latest.filter(|latest| latest.count >= count).cloned()
    }

    pub(super) fn flush(&self) -> Result<()> {
        match self.unlocked.get().and_then(Weak::upgrade) {
            Some(raw) => self.driver.call_once(|_| raw.flush()),
            None => Ok(()),
        }
    }

    /// Waits for everything that the driver has been given.
    pub(super) fn finish(&self) -> Result<()> {
        self.try_finish().inspect_err(|_| self.recover())
    }

    /// For a wait or a poll that has failed, and may have left the device at work. If a second
    /// wait fails too, the device is taken to be lost. Either way the waiters are woken.
    #[cold]
    pub(super) fn recover(&self) {
        let count = self.submitted();
        let _ = self.try_finish();
        let mut watches = self.watches.lock();
        watches.wake(Urgency::Lazy, count);
        watches.wake(Urgency::Prompt, count);
        watches.forget_marks(count);
    }

    fn try_finish(&self) -> Result<()> {
        let count = self.submitted();
        if !self.has_passed(count)
            && let Some(raw) = self.unlocked.get().and_then(Weak::upgrade)
        {
            self.driver.call_once(|_| raw.finish())?;
            self.note_reached(count);
        }
        Ok(())
    }

    pub(super) fn note_reached(&self, count: u64) {
        let mut watches = self.watches.lock();
        // In this order, whoever sees the progress also finds the memory behind it free to take.
        watches.wake(Urgency::Lazy, count);
        self.ended.fetch_max(count, AcqRel);
        watches.wake(Urgency::Prompt, count);
        watches.forget_marks(count);
        drop(watches);
        if let Some(row) = self.row.get() {
            row.lock().collect(|count| self.has_passed(count));
        }
    }

    /// Finishes the driver's stream and destroys it.
    pub(super) fn close(&self) {
        warn_on_failure(self.finish());
        let mut slot = self.raw.lock();
        self.note_reached(self.submitted());
        *slot = None;
    }

    fn open<'a>(&self, slot: &'a mut Option<Raw>) -> Result<&'a Raw> {
        if self.unlocked.get().is_none() {
            let role = StreamRole::Queue(self.priority);
            self.install(slot, self.driver.call(|device| device.create_stream(role))?);
        }
        let closed = || error!(INVALID_QUEUE, "the queue has been released");
        slot.as_ref().ok_or_else(closed)
    }

    fn install(&self, slot: &mut Option<Raw>, stream: Box<dyn backend::Stream>) {
        let raw = slot.insert(stream.into());
        self.unlocked.get_or_init(|| Arc::downgrade(raw));
    }
}

/// Tracing.
impl Stream {
    /// Submits between two timed marks. A mark that fails is the trace's loss alone.
    #[cold]
    pub(super) fn submit_traced(
        &self,
        activity: Activity<'_>,
        call: impl Fn(&dyn backend::Stream) -> Result<()>,
    ) -> Result<()> {
        let mark = || self.mark(true).map(|(checkpoint, _)| checkpoint.mark);
        let began = mark();
        self.submit(call)?;
        let command = Running {
            slice: activity.into(),
            marks: began.and_then(|began| Ok([began, mark()?])),
            count: self.submitted(),
        };
        self.row().watch(command);
        Ok(())
    }

    /// Shows work that the host has just done in this stream's row.
    pub(super) fn trace(&self, mut watch: Stopwatch, activity: Activity<'_>) {
        if let Some(during) = watch.split() {
            self.row().record(activity.into(), during);
        }
    }

    fn row(&self) -> MutexGuard<'_, Row> {
        let new = || Mutex::new(Row::new(&self.driver.description().name));
        self.row.get_or_init(new).lock()
    }
}
