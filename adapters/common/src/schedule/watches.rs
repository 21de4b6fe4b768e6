//! Who is waiting for a stream's progress, and the marks that can tell of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use ur_api::backend::Mark;

use super::wakeup::{Urgency, Wakeup};

/// A driver's mark, and how many submissions of its stream it follows.
#[derive(Clone)]
pub struct Checkpoint {
    pub count: u64,
    pub mark: Arc<dyn Mark>,
}

#[derive(Default)]
pub struct Watches {
    lazy: Waiters,
    prompt: Waiters,
    arrivals: u64,
    /// The marks that the monitor polls, by their count.
    probes: BTreeMap<u64, Arc<dyn Mark>>,
    /// The newest mark on the stream, which spares making another.
    pub latest: Option<Checkpoint>,
    pub is_monitored: bool,
}

/// By the count that they wait for, and then in the order that they came.
type Waiters = BTreeMap<(u64, u64), Wakeup>;

impl Watches {
    pub fn add(&mut self, count: u64, urgency: Urgency, wakeup: Wakeup) {
        self.arrivals += 1;
        let key = (count, self.arrivals);
        self.waiters(urgency).insert(key, wakeup);
    }

    pub fn add_probe(&mut self, Checkpoint { count, mark }: Checkpoint) {
        self.probes.entry(count).or_insert(mark);
    }

    pub fn first_probe(&self) -> Option<Checkpoint> {
        let (&count, mark) = self.probes.first_key_value()?;
        let mark = mark.clone();
        Some(Checkpoint { count, mark })
    }

    /// That of the most urgent waiter, if there is any.
    pub fn urgency(&self) -> Option<Urgency> {
        let prompt = (!self.prompt.is_empty()).then_some(Urgency::Prompt);
        prompt.or((!self.lazy.is_empty()).then_some(Urgency::Lazy))
    }

    /// Wakes those of one urgency that wait for `count` submissions or fewer.
    pub fn wake(&mut self, urgency: Urgency, count: u64) {
        while let Some(first) = self.waiters(urgency).first_entry()
            && first.key().0 <= count
        {
            first.remove();
        }
    }

    /// Gives back the marks that have nothing more to tell.
    pub fn forget_marks(&mut self, count: u64) {
        self.latest.take_if(|latest| latest.count <= count);
        while let Some(first) = self.probes.first_entry()
            && *first.key() <= count
        {
            first.remove();
        }
    }

    fn waiters(&mut self, urgency: Urgency) -> &mut Waiters {
        match urgency {
            Urgency::Lazy => &mut self.lazy,
            Urgency::Prompt => &mut self.prompt,
        }
    }
}
