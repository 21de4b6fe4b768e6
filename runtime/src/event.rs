use std::ops::{Deref, Range};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;
use std::{fmt, thread};

use core_mem::CommandEnd;
use ferrule_client::{Owned, call};
use ur_api::query;
use ur_api::ur::{self, EventStatus, ProfilingInfo, QueueFlags};

use crate::raw_queue::RawQueue;
use crate::tail::Tail;
use crate::{Context, Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The end of a command. [`wait`](Self::wait) for it, or `.await` it on any executor.
///
/// Dropping it cancels nothing, and later commands on the same memory are ordered without it.
#[derive(Clone)]
pub struct Event {
    inner: Reference,
}

#[derive(Clone)]
enum Reference {
    Plain(Arc<Inner>),
    /// The outer count is of the program's clones of a batch's event. The runtime's own are plain.
    #[allow(clippy::redundant_allocation, reason = "it is a second count")]
    Claim(Arc<Arc<Inner>>),
}

impl Deref for Reference {
    type Target = Arc<Inner>;

    fn deref(&self) -> &Arc<Inner> {
        match self {
            Self::Plain(inner) => inner,
            Self::Claim(inner) => inner,
        }
    }
}

/// The adapter's event, or else the outcome of a batch that ended without one.
type Resolution = Result<Option<Owned<ur::EventHandle>>>;

struct Inner {
    /// Unset while this is the event of an open batch.
    handle: OnceLock<Resolution>,
    timing: Timing,
    context: Context,
    tail: Arc<Tail>,
    is_flushed: AtomicBool,
    has_succeeded: AtomicBool,
    role: Role,
    first_failure: Once,
}

/// What it is the event of: one command on a queue of either kind, or a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    InOrder,
    OutOfOrder,
    Batch,
}

enum Timing {
    Off,
    Own,
    /// The command took several calls, of which this was the first.
    Since(Event),
}

impl Inner {
    fn new(context: &Context, tail: &Arc<Tail>, timing: Timing, role: Role) -> Arc<Self> {
        Arc::new(Self {
            handle: OnceLock::new(),
            timing,
            context: context.clone(),
            tail: tail.clone(),
            is_flushed: AtomicBool::new(false),
            has_succeeded: AtomicBool::new(false),
            role,
            first_failure: Once::new(),
        })
    }
}

impl Event {
    /// Blocks until the command has ended, and gives its error if it failed.
    pub fn wait(&self) -> Result<()> {
        let Some(handle) = self.handle()? else {
            return Ok(());
        };
        if self.inner.role == Role::OutOfOrder {
            // The queue's other commands should run meanwhile, and a wait need start only this one.
            self.flush();
        }
        // SAFETY: the list is one event, which `self` owns.
        let waited = unsafe { call!(self.context().adapter(), urEventWait(1, &handle)) };
        match waited {
            Ok(()) => self.inner.has_succeeded.store(true, Release),
            Err(_) => self.outlast_failure(handle),
        }
        Ok(waited?)
    }

    /// Whether the command has succeeded yet. One that failed gives its error.
    pub fn is_complete(&self) -> Result<bool> {
        self.flush();
        let Some(handle) = self.handle()? else {
            return Ok(true);
        };
        match self.status(handle)? {
            EventStatus::ERROR => self.wait().map(|()| true),
            status => Ok(status == EventStatus::COMPLETE),
        }
    }

    /// Waits, and says when the command started and ended, on a clock that all queues of its device
    /// share. Its queue must have been made with [profiling](crate::QueueOptions::profiling).
    pub fn times(&self) -> Result<Range<Duration>> {
        let first = match &self.inner.timing {
            Timing::Off => return Err(Error::NotProfiled),
            Timing::Own => self,
            Timing::Since(first) => first,
        };
        self.wait()?;
        Ok(first.time(ProfilingInfo::COMMAND_START)?..self.time(ProfilingInfo::COMMAND_END)?)
    }

    /// The length of [`times`](Self::times).
    pub fn duration(&self) -> Result<Duration> {
        let times = self.times()?;
        Ok(times.end.saturating_sub(times.start))
    }

    /// The event of one call. `previous` is that of the same command's call before it.
    pub(crate) fn new(
        handle: Owned<ur::EventHandle>,
        context: &Context,
        queue: &RawQueue,
        previous: Option<&Self>,
    ) -> Self {
        let timing = match previous {
            _ if !queue.flags.contains(QueueFlags::PROFILING_ENABLE) => Timing::Off,
            Some(previous) => Timing::Since(match &previous.inner.timing {
                Timing::Since(first) => first.clone(),
                _ => previous.clone(),
            }),
            None => Timing::Own,
        };
        let role = match queue
            .flags
            .contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE)
        {
            true => Role::OutOfOrder,
            false => Role::InOrder,
        };
        let event = Self {
            inner: Reference::Plain(Inner::new(context, &queue.tail, timing, role)),
        };
        event.resolve(Ok(Some(handle)));
        event
    }

    pub(crate) fn of_batch(context: &Context, tail: &Arc<Tail>) -> Self {
        let inner = Inner::new(context, tail, Timing::Off, Role::Batch);
        Self {
            inner: Reference::Claim(Arc::new(inner)),
        }
    }

    pub(crate) fn resolve(&self, resolution: Resolution) {
        self.inner.handle.get_or_init(|| resolution);
    }

    /// A clone that does not keep later launches out of its batch.
    pub(crate) fn unclaimed(&self) -> Self {
        Self {
            inner: Reference::Plain(Arc::clone(&self.inner)),
        }
    }

    /// Whether any clone but this one has a claim.
    pub(crate) fn is_claimed(&self) -> bool {
        matches!(&self.inner, Reference::Claim(claim) if Arc::strong_count(claim) > 1)
    }

    /// The same for all clones.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.inner).addr()
    }

    pub(crate) fn is_from(&self, queue: &RawQueue) -> bool {
        Arc::ptr_eq(&self.inner.tail, &queue.tail)
    }

    pub(crate) fn is_open_batch_of(&self, queue: &RawQueue) -> bool {
        self.is_from(queue) && self.inner.handle.get().is_none()
    }

    /// Makes sure that the command will run. An adapter may hold it back until its queue is
    /// flushed, and only a blocking wait is sure to do that.
    pub(crate) fn flush(&self) {
        if !self.inner.is_flushed.load(Relaxed) {
            self.inner.tail.flush();
            self.inner.is_flushed.store(true, Relaxed);
        }
    }

    /// As `flush`, for a caller that must not block and will try again.
    pub(crate) fn try_flush(&self) {
        if !self.inner.is_flushed.load(Relaxed) && self.inner.tail.try_flush() {
            self.inner.is_flushed.store(true, Relaxed);
        }
    }

    /// What to wait for, which is nothing if the command is known to have succeeded. It is live as
    /// long as `self`.
    pub(crate) fn handle(&self) -> Result<Option<ur::EventHandle>> {
        if self.inner.has_succeeded.load(Acquire) {
            return Ok(None);
        }
        if self.inner.handle.get().is_none() {
            self.inner.tail.seal();
        }
        match self.inner.handle.wait() {
            Ok(handle) => Ok(handle.as_ref().map(Owned::get)),
            Err(error) => Err(error.clone()),
        }
    }

    pub(crate) fn context(&self) -> &Context {
        &self.inner.context
    }

    /// It may be the wait that failed, not the command, whose memory is about to be reused.
    #[cold]
    fn outlast_failure(&self, handle: ur::EventHandle) {
        // A marker may fail with one launch of its batch while later ones still run.
        let inner = &self.inner;
        inner.first_failure.call_once(|| match inner.role {
            Role::Batch => inner.tail.drain(),
            _ => inner.tail.note_failure(),
        });
        let is_running = |status| !matches!(status, EventStatus::COMPLETE | EventStatus::ERROR);
        while self.status(handle).is_ok_and(is_running) {
            self.flush();
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// `handle` is its own.
    fn status(&self, handle: ur::EventHandle) -> Result<EventStatus> {
        let name = ur::EventInfo::COMMAND_EXECUTION_STATUS;
        // SAFETY: `self` owns the event, and a query passes as much room as it says.
        let status = query::value(|room, value, size| unsafe {
            call!(
                self.context().adapter(),
                urEventGetInfo(handle, name, room, value, size)
            )
        })?;
        Ok(EventStatus(status))
    }

    fn time(&self, name: ProfilingInfo) -> Result<Duration> {
        let Some(Ok(Some(handle))) = self.inner.handle.get() else {
            return Err(Error::NotProfiled);
        };
        // SAFETY: `self` owns the event, and a query passes as much room as it says.
        let nanoseconds = query::value(|room, value, size| unsafe {
            call!(
                self.context().adapter(),
                urEventGetProfilingInfo(handle.get(), name, room, value, size)
            )
        })?;
        Ok(Duration::from_nanos(nanoseconds))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Event").field(&self.inner.handle).finish()
    }
}

#[doc(hidden)]
impl CommandEnd for Event {
    type Error = Error;

    fn outcome(&self) -> Option<Result<()>> {
        // To ask about an open batch would seal it.
        self.inner.handle.get()?;
        let Ok(Some(handle)) = self.handle() else {
            return Some(self.wait());
        };
        match self.status(handle) {
            Ok(EventStatus::COMPLETE) => {
                self.inner.has_succeeded.store(true, Release);
                Some(Ok(()))
            }
            // A query that fails says nothing of the command, which may still be running.
            Ok(EventStatus::ERROR) | Err(_) => Some(self.wait()),
            Ok(_) => None,
        }
    }

    fn wait(&self) -> Result<()> {
        Self::wait(self)
    }
}
