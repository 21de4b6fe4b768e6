//! The commands that may still be using an allocation.

use std::ops::Range;

use crate::{Event, Result};

#[derive(Default)]
pub struct Uses {
    list: Vec<Use>,
    /// How long the list was when the ended commands were last dropped.
    swept: usize,
}

struct Use {
    range: Range<usize>,
    writes: bool,
    end: Event,
}

impl Use {
    /// A read that fails spoils nothing here.
    fn wait(&self) -> Result<()> {
        self.end
            .wait()
            .or_else(|error| if self.writes { Err(error) } else { Ok(()) })
    }
}

/// Whether two accesses need an order.
pub fn conflict(a: (&Range<usize>, bool), b: (&Range<usize>, bool)) -> bool {
    (a.1 || b.1) && a.0.start.max(b.0.start) < a.0.end.min(b.0.end)
}

impl Uses {
    /// What must end before this access.
    pub fn before(&self, range: &Range<usize>, writes: bool) -> impl Iterator<Item = &Event> {
        let is_failed_read = |it: &Use| !it.writes && it.end.is_complete().is_err();
        let conflicts = self.conflicts(range, writes);
        conflicts
            .filter(move |it| !is_failed_read(it))
            .map(|it| &it.end)
    }

    pub fn wait_before(&self, range: &Range<usize>, writes: bool) -> Result<()> {
        self.conflicts(range, writes).try_for_each(Use::wait)
    }

    fn conflicts(&self, range: &Range<usize>, writes: bool) -> impl Iterator<Item = &Use> {
        (self.list.iter()).filter(move |it| conflict((&it.range, it.writes), (range, writes)))
    }

    /// `end` comes after all that [`before`](Self::before) gives.
    pub fn add(&mut self, range: Range<usize>, writes: bool, end: Event) {
        if writes {
            self.list
                .retain(|it| it.range.start < range.start || range.end < it.range.end);
        }
        if self.list.len() >= 16 + 2 * self.swept {
            // A write that failed stays, so that nobody takes its bytes for a result.
            self.list
                .retain(|it| it.end.is_complete().map_or(it.writes, |done| !done));
            self.swept = self.list.len();
        }
        self.list.push(Use { range, writes, end });
    }

    /// Waits for every one, even after a failure.
    pub fn wait_for_all(&self) -> Result<()> {
        let mut outcome = Ok(());
        for it in &self.list {
            outcome = outcome.and(it.wait());
        }
        outcome
    }
}
