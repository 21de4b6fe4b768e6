//! A place on a stream, and the ways to learn that the device has passed it.

use std::sync::Arc;

use ur_api::Result;
use ur_api::backend::Mark;

use super::monitor;
use super::stream::{OwedMark, Stream};
use super::wakeup::{Urgency, Wakeup};
use super::watches::Checkpoint;

#[derive(Clone)]
pub struct Point {
    pub(super) stream: Arc<Stream>,
    /// How many of the stream's submissions come before it.
    pub(super) count: u64,
    /// A mark at this very place. Without one, a later mark or the stream's end stands in.
    pub(super) mark: Option<Marker>,
}

#[derive(Clone)]
pub(super) enum Marker {
    Made(Arc<dyn Mark>),
    /// The stream [makes it](Stream::mark_for_event) when it is needed.
    Owed(Arc<OwedMark>),
}

impl Point {
    /// The end of what a stream has been given, by us or by the program.
    pub(super) fn end_of(stream: &Arc<Stream>) -> Self {
        Self {
            count: match stream.is_shared() {
                true => stream.count_submission(),
                false => stream.submitted(),
            },
            stream: stream.clone(),
            mark: None,
        }
    }

    pub(super) fn at(stream: &Arc<Stream>, Checkpoint { count, mark }: Checkpoint) -> Self {
        Self {
            stream: stream.clone(),
            count,
            mark: Some(Marker::Made(mark)),
        }
    }

    pub(super) fn is_on(&self, stream: &Arc<Stream>) -> bool {
        Arc::ptr_eq(&self.stream, stream)
    }

    /// What is known without asking the driver.
    pub(super) fn has_passed(&self) -> bool {
        self.stream.has_passed(self.count)
    }

    /// Asks the driver, and does not wait.
    pub(super) fn poll(&self) -> Result<bool> {
        if !self.has_passed()
            && let Some(checkpoint) = self.try_cover()?
        {
            poll(&self.stream, &checkpoint)?;
        }
        Ok(self.has_passed())
    }

    pub(super) fn wait(&self) -> Result<()> {
        if self.has_passed() {
            return Ok(());
        }
        let stream = &self.stream;
        let is_last = self.count == stream.submitted();
        let earlier_than_end = || stream.latest_covering(self.count).filter(|_| !is_last);
        let Some(Checkpoint { count, mark }) = self.checkpoint().or_else(earlier_than_end) else {
            return stream.finish();
        };
        let waited = stream.driver.call_once(|_| mark.wait());
        waited.inspect_err(|_| stream.recover())?;
        stream.note_reached(count);
        Ok(())
    }

    /// Keeps `wakeup` until the device has passed the point, or has failed.
    pub(super) fn watch(&self, urgency: Urgency, wakeup: Wakeup) {
        // A mark that came later could have unrelated commands before it. The monitor makes one if
        // this does not.
        let probe = match urgency {
            Urgency::Prompt => self.try_cover().ok().flatten(),
            Urgency::Lazy => self.checkpoint(),
        };
        let mut watches = self.stream.watches.lock();
        if self.has_passed() {
            return;
        }
        let is_more_urgent = watches.urgency() < Some(urgency);
        watches.add(self.count, urgency, wakeup);
        probe.into_iter().for_each(|probe| watches.add_probe(probe));
        if !watches.is_monitored {
            watches.is_monitored = true;
            monitor::add(self.stream.clone());
        }
        if is_more_urgent && urgency == Urgency::Prompt {
            monitor::hurry();
        }
    }

    /// A mark at the point or after it, as for [`Stream::try_cover`].
    pub(super) fn try_cover(&self) -> Result<Option<Checkpoint>> {
        match self.checkpoint() {
            None => self.stream.try_cover(self.count),
            own => Ok(own),
        }
    }

    pub(super) fn checkpoint(&self) -> Option<Checkpoint> {
        let mark = match self.mark.as_ref()? {
            Marker::Made(mark) => mark,
            Marker::Owed(owed) => owed.get().or_else(|| {
                self.stream.make_owed_mark();
                owed.get()
            })?,
        };
        let (count, mark) = (self.count, mark.clone());
        Some(Checkpoint { count, mark })
    }
}

/// Asks the driver whether `stream` has reached a checkpoint, and notes it if so.
pub(super) fn poll(stream: &Stream, checkpoint: &Checkpoint) -> Result<bool> {
    let asked = stream.driver.call_once(|_| checkpoint.mark.is_reached());
    let is_reached = asked.inspect_err(|_| stream.recover())?;
    if is_reached {
        stream.note_reached(checkpoint.count);
    }
    Ok(is_reached)
}
