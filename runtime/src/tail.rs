//! The end of a queue, where launches run ahead of their event.
//!
//! Recording an event costs a driver a good part of a launch. So on an in-order queue, consecutive
//! launches form a *batch* with one [`Event`], which gets a handle only when the batch is *sealed*
//! by a marker. That happens when anything needs the event, and before the next command if that is
//! of another kind or the program has kept the event.

use std::ptr::null;
use std::sync::Arc;

use ferrule_client::{Failure, call, create};
use parking_lot::Mutex;
use ur_api::ur;

use crate::{Context, Error, Event, Result};

/// It bounds how many later launches a wait may include, and what an allocation must remember.
const LONGEST_BATCH: usize = 256;

/// What a queue shares with its events. They do not keep the queue, whose last release may block.
#[derive(Debug)]
pub struct Tail(Mutex<State>);

#[derive(Debug)]
struct State {
    adapter: ur::AdapterHandle,
    /// The queue is live while this is set: its owner calls [`Tail::detach`] before the release.
    queue: Option<ur::QueueHandle>,
    batch: Option<Batch>,
    /// What a finish of the runtime's own was told, which the program's next one must report.
    unreported: Option<Error>,
}

#[derive(Debug)]
struct Batch {
    /// Its clones, and no others, are what the program is given.
    end: Event,
    len: usize,
}

impl Tail {
    pub fn new(adapter: ur::AdapterHandle, queue: ur::QueueHandle) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            adapter,
            queue: Some(queue),
            batch: None,
            unreported: None,
        })))
    }

    /// Makes a call that enqueues with no event, and gives the event of its batch.
    pub fn append(
        self: &Arc<Self>,
        context: &Context,
        call: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<Event> {
        let mut state = self.0.lock();
        let is_over = |batch: &Batch| batch.len == LONGEST_BATCH || batch.end.is_claimed();
        if state.batch.as_ref().is_some_and(is_over) {
            state.seal();
        }
        call().inspect_err(|_| state.drain())?;
        let batch = state.batch.get_or_insert_with(|| Batch {
            end: Event::of_batch(context, self),
            len: 0,
        });
        batch.len += 1;
        Ok(batch.end.clone())
    }

    /// Gives the open batch, if there is one, its handle or its outcome.
    pub fn seal(&self) {
        self.0.lock().seal();
    }

    /// A queue that cannot be flushed fails its commands, so the error shows in their events.
    pub fn flush(&self) {
        self.0.lock().flush();
    }

    /// Flushes, unless another thread is in a call on the queue, which may be a long one.
    pub fn try_flush(&self) -> bool {
        self.0.try_lock().map(|mut state| state.flush()).is_some()
    }

    /// Waits for every command, after a call that failed and may have started one.
    pub fn drain(&self) {
        self.0.lock().drain();
    }

    /// For when an event has told of a failure. A marker would no longer fail with the batch.
    pub fn note_failure(&self) {
        let mut state = self.0.lock();
        if state.batch.is_some() {
            state.drain();
        }
    }

    pub fn take_unreported(&self) -> Option<Error> {
        self.0.lock().unreported.take()
    }

    /// Ends the use of the queue. Its release flushes it for the last time.
    pub fn detach(&self) {
        let mut state = self.0.lock();
        state.seal();
        state.queue = None;
    }
}

impl State {
    fn seal(&mut self) {
        let (Some(queue), Some(batch)) = (self.queue, &self.batch) else {
            return;
        };
        // SAFETY: the queue is live while it is set, and `self` is locked.
        match unsafe { create!(self.adapter, urEnqueueEventsWait(queue, 0, null())) } {
            Ok(marker) => batch.end.resolve(Ok(Some(marker))),
            Err(_) => self.drain(),
        }
        self.batch = None;
    }

    fn flush(&mut self) {
        self.seal();
        if let Some(queue) = self.queue {
            // SAFETY: the queue is live while it is set, and `self` is locked.
            unsafe { ferrule_loader::urQueueFlush(queue) };
        }
    }

    fn drain(&mut self) {
        let Some(queue) = self.queue else { return };
        // SAFETY: the queue is live while it is set, and `self` is locked.
        let finished = unsafe { call!(self.adapter, urQueueFinish(queue)) }.map_err(Error::from);
        if let Some(batch) = self.batch.take() {
            batch.end.resolve(finished.clone().map(|()| None));
        }
        self.unreported = self.unreported.take().or(finished.err());
    }
}
