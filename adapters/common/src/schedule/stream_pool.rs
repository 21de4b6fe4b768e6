//! The streams of one queue, and the choice among them.

use std::sync::Arc;

use parking_lot::Mutex;
use ur_api::Result;
use ur_api::backend::Priority;

use super::point::Point;
use super::stream::Stream;
use crate::driver::Driver;

/// Enough for an upload, a download and two kernels at once.
pub const STREAMS: usize = 4;

pub struct StreamPool {
    /// An in-order queue uses no other, and the program is given no other.
    primary: Arc<Stream>,
    priority: Priority,
    /// Empty until a command needs a choice, and from then on the primary comes first.
    slots: Mutex<Vec<Slot>>,
}

struct Slot {
    stream: Arc<Stream>,
    /// A command is being submitted to it, which may take long.
    is_claimed: bool,
    /// Greater for a stream that was claimed more recently.
    age: u64,
}

impl StreamPool {
    pub fn new(driver: Driver, priority: Priority) -> Self {
        Self {
            primary: Stream::new(driver, priority),
            priority,
            slots: Mutex::default(),
        }
    }

    pub fn primary(&self) -> &Arc<Stream> {
        &self.primary
    }

    pub(super) fn driver(&self) -> &Driver {
        &self.primary.driver
    }

    /// Picks the stream for a command that follows `dependencies`, until [`Self::unclaim`].
    ///
    /// That is the stream which one of them ends, so that a chain needs no waits; or else an idle
    /// one; or else a new one; or else the one that was used longest ago.
    pub(super) fn claim(&self, dependencies: &[Point]) -> Arc<Stream> {
        let mut slots = self.slots.lock();
        if slots.is_empty() {
            slots.push(Slot::new(self.primary.clone()));
        }
        let free = || {
            slots
                .iter()
                .enumerate()
                .filter(|(_, slot)| !slot.is_claimed)
        };
        let ends = |point: &Point, slot: &Slot| {
            point.is_on(&slot.stream) && point.count == slot.stream.submitted()
        };
        let chosen = free()
            .find(|(_, slot)| dependencies.iter().any(|point| ends(point, slot)))
            .or_else(|| free().find(|(_, slot)| slot.stream.is_idle()))
            .or_else(|| {
                (free().min_by_key(|(_, slot)| slot.age)).filter(|_| slots.len() >= STREAMS)
            })
            .map(|(index, _)| index);
        let newest = slots.iter().map(|slot| slot.age).max().unwrap_or(0);
        let index = chosen.unwrap_or_else(|| {
            slots.push(Slot::new(Stream::new(self.driver().clone(), self.priority)));
            slots.len() - 1
        });
        let slot = &mut slots[index];
        (slot.is_claimed, slot.age) = (true, newest + 1);
        slot.stream.clone()
    }

    pub(super) fn unclaim(&self, stream: &Arc<Stream>) {
        let mut slots = self.slots.lock();
        let claimed = slots
            .iter_mut()
            .filter(|slot| Arc::ptr_eq(&slot.stream, stream));
        claimed.for_each(|slot| slot.is_claimed = false);
    }

    pub(super) fn holds(&self, stream: &Arc<Stream>) -> bool {
        let is_same = |other: &Arc<Stream>| Arc::ptr_eq(other, stream);
        is_same(&self.primary) || self.slots.lock().iter().any(|slot| is_same(&slot.stream))
    }

    pub(super) fn flush(&self) -> Result<()> {
        let others = self.others().into_iter().map(|stream| stream.flush());
        others.fold(self.primary.flush(), Result::and)
    }

    /// Finishes the driver's streams and destroys them.
    pub(super) fn close(&self) {
        self.primary.close();
        self.others().iter().for_each(|stream| stream.close());
    }

    fn others(&self) -> Vec<Arc<Stream>> {
        let slots = self.slots.lock();
        let others = slots.iter().skip(1);
        others.map(|slot| slot.stream.clone()).collect()
    }
}

impl Drop for StreamPool {
    fn drop(&mut self) {
        self.close();
    }
}

impl Slot {
    fn new(stream: Arc<Stream>) -> Self {
        Self {
            stream,
            is_claimed: false,
            age: 0,
        }
    }
}
