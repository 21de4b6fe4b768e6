//! Which of a buffer's replicas are up to date, byte by byte, and what to move when one is not.

mod byte_set;
#[cfg(test)]
mod tests;
mod transfer;

pub use transfer::{Side, Transfer};

use crate::region::{self, Span};
use byte_set::ByteSet;

/// Which replicas of one buffer hold the current value of each byte.
///
/// A replica is an index: the host's range, a shadow, or a device's storage. Bytes that nothing
/// has written are fresh nowhere, and never move.
pub struct Residency {
    fresh: Vec<ByteSet>,
}

/// Bytes that a replica lacks, and the replica that has them.
#[derive(Debug, PartialEq, Eq)]
pub struct Stale {
    pub source: usize,
    pub span: Span,
}

impl Residency {
    pub fn new(replicas: usize) -> Self {
        Self {
            fresh: vec![ByteSet::default(); replicas],
        }
    }

    /// What must be copied to `replica` before it can be read over `span`. Scattered bytes give
    /// as many spans as they need; [`Self::transfers`] bounds that.
    pub fn stale(&self, replica: usize, span: &Span) -> Vec<Stale> {
        let spans = |(source, bytes): (usize, ByteSet)| {
            let spans = region::gather(bytes.ranges()).into_iter();
            spans.map(move |span| Stale { source, span })
        };
        (self.missing(replica, span).into_iter().flat_map(spans)).collect()
    }

    /// What must run before `replica` can be read over `span`. However scattered the stale bytes
    /// are, it costs no more than a few times moving the whole span from each source.
    pub fn transfers(&self, replica: usize, span: &Span) -> Vec<Transfer> {
        let plan = |(source, bytes)| Transfer::plan(source, &bytes, span);
        (self.missing(replica, span).into_iter().flat_map(plan)).collect()
    }

    /// Notes that a transfer to `replica` has run.
    pub fn transferred(&mut self, replica: usize, transfer: Transfer) {
        self.fresh[replica].add(&transfer.into_bytes());
    }

    /// Notes that `replica` has caught up over `span`.
    pub fn copied(&mut self, replica: usize, span: &Span) {
        if !self.fresh[replica].covers(&region::hull(span)) {
            self.fresh[replica].add(&ByteSet::of(span));
        }
    }

    /// Notes that `replica` alone now has the value of `span`.
    pub fn written(&mut self, replica: usize, span: &Span) {
        if !self.fresh[replica].covers(&region::hull(span)) || self.others_meet(replica, span) {
            self.give(replica, &ByteSet::of(span));
        }
    }

    /// Notes that `replica` may have changed whatever part of `span` it has.
    pub fn may_have_written(&mut self, replica: usize, span: &Span) {
        if self.others_meet(replica, span) {
            self.give(replica, &self.fresh[replica].within(&ByteSet::of(span)));
        }
    }

    /// The bytes of `span` that `replica` lacks, under the first replica that has each.
    fn missing(&self, replica: usize, span: &Span) -> Vec<(usize, ByteSet)> {
        if self.fresh[replica].covers(&region::hull(span)) {
            return Vec::new();
        }
        let mut missing = ByteSet::of(span);
        missing.remove(&self.fresh[replica].within(&missing));
        let take = |(source, fresh): (usize, &ByteSet)| {
            let found = fresh.within(&missing);
            missing.remove(&found);
            (!found.is_empty()).then_some((source, found))
        };
        let others = (self.fresh.iter().enumerate()).filter(|(source, _)| *source != replica);
        others.filter_map(take).collect()
    }

    fn others_meet(&self, replica: usize, span: &Span) -> bool {
        let hull = region::hull(span);
        (self.fresh.iter().enumerate()).any(|(other, fresh)| other != replica && fresh.meets(&hull))
    }

    /// Makes `replica` the only one that has these bytes.
    fn give(&mut self, replica: usize, bytes: &ByteSet) {
        for (index, fresh) in self.fresh.iter_mut().enumerate() {
            match index == replica {
                true => fresh.add(bytes),
                false => fresh.remove(bytes),
            }
        }
    }
}
