//! The times of a profiled command, each of which becomes known in its turn.

use std::sync::Arc;

use ur_api::backend::Mark;
use ur_api::clock;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    Queued,
    Submitted,
    Started,
    Ended,
}

#[derive(Clone)]
pub enum Stamp {
    Host(u64),
    Device(Arc<dyn Mark>),
}

/// A stamp for each [`Moment`] that the command has come to.
#[derive(Clone, Default)]
pub struct Profile([Option<Stamp>; 4]);

impl Moment {
    pub const ALL: [Self; 4] = [Self::Queued, Self::Submitted, Self::Started, Self::Ended];
}

impl Stamp {
    pub fn now() -> Self {
        Self::Host(clock::now())
    }
}

impl Profile {
    pub fn queued_now() -> Box<Self> {
        Box::new(Self([Some(Stamp::now()), None, None, None]))
    }

    pub fn get(&self, moment: Moment) -> Option<&Stamp> {
        self.0[moment as usize].as_ref()
    }

    /// The first stamp of a moment stays. Earlier moments that have none get the same.
    pub fn note(&mut self, moment: Moment, stamp: &Stamp) {
        for slot in &mut self.0[..=moment as usize] {
            slot.get_or_insert_with(|| stamp.clone());
        }
    }

    /// Takes the stamps that it lacks.
    pub fn merge(&mut self, other: &Self) {
        for (slot, stamp) in self.0.iter_mut().zip(&other.0) {
            *slot = slot.take().or_else(|| stamp.clone());
        }
    }

    /// Fixes a moment's time, so that every query gives the same. The first to be fixed stays.
    pub fn settle(&mut self, moment: Moment, time: u64, floor: u64) -> u64 {
        let slot = &mut self.0[moment as usize];
        let time = match slot {
            Some(Stamp::Host(settled)) => *settled,
            _ => time,
        };
        // A device's clock is mapped onto the host's only roughly, so keep them in order.
        *slot = Some(Stamp::Host(time.max(floor)));
        time.max(floor)
    }
}
