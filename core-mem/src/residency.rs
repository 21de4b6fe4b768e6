use std::ops::Range;

use rangemap::RangeSet;

use crate::region::{self, Span};

/// Which replicas of one buffer hold the current value of each byte.
///
/// A replica is an index: the host's range, a shadow, or a device's storage. Bytes that nothing
/// has written are fresh nowhere, and never move.
pub struct Residency {
    fresh: Vec<RangeSet<usize>>,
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
            fresh: vec![RangeSet::new(); replicas],
        }
    }

    /// What must be copied to `replica` before it can be read over `span`.
    pub fn stale(&self, replica: usize, span: &Span) -> Vec<Stale> {
        if self.covers(replica, &region::hull(span)) {
            return Vec::new();
        }
        let mut missing = RangeSet::new();
        for range in region::ranges(span) {
            missing.extend(self.fresh[replica].gaps(&range));
        }
        let mut stale = Vec::new();
        for source in 0..self.fresh.len() {
            let found = self.fresh_within(source, missing.iter().cloned());
            found.iter().for_each(|range| missing.remove(range.clone()));
            let spans = region::gather(found).into_iter();
            stale.extend(spans.map(|span| Stale { source, span }));
        }
        stale
    }

    /// Notes that `replica` has caught up over `span`.
    pub fn copied(&mut self, replica: usize, span: &Span) {
        if !self.covers(replica, &region::hull(span)) {
            self.fresh[replica].extend(region::ranges(span));
        }
    }

    /// Notes that `replica` alone now has the value of `span`.
    pub fn written(&mut self, replica: usize, span: &Span) {
        self.copied(replica, span);
        let hull = region::hull(span);
        for (other, fresh) in self.fresh.iter_mut().enumerate() {
            if other != replica && !hull.is_empty() && fresh.overlaps(&hull) {
                region::ranges(span).for_each(|range| fresh.remove(range));
            }
        }
    }

    /// Notes that `replica` may have changed whatever part of `span` it has.
    pub fn may_have_written(&mut self, replica: usize, span: &Span) {
        for span in region::gather(self.fresh_within(replica, region::ranges(span))) {
            self.written(replica, &span);
        }
    }

    /// `RangeSet::intersection` would walk the whole set, however little is asked about.
    fn fresh_within(
        &self,
        replica: usize,
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> Vec<Range<usize>> {
        let within = |Range { start, end }| {
            let runs = self.fresh[replica].overlapping(start..end);
            runs.map(move |run| run.start.max(start)..run.end.min(end))
        };
        ranges.flat_map(within).collect()
    }

    fn covers(&self, replica: usize, range: &Range<usize>) -> bool {
        let run = self.fresh[replica].get(&range.start);
        range.is_empty() || run.is_some_and(|run| run.end >= range.end)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{LARGEST_END, seeded, span};

    /// To walk the earlier runs for each would take minutes.
    #[test]
    fn finds_each_of_many_runs() {
        let byte = |run: usize| Span::line(2 * run, 1);
        let mut residency = Residency::new(2);
        (0..300_000).for_each(|run| residency.written(1, &byte(run)));
        for span in (0..300_000).rev().map(byte) {
            assert_eq!(residency.stale(0, &span), [Stale { source: 1, span }]);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_read_sees_the_last_write_and_moves_only_stale_bytes(
            steps in vec((0..3usize, span(), any::<bool>()), 1..40),
        ) {
            let mut residency = Residency::new(3);
            let mut replicas = vec![vec![0; LARGEST_END]; 3];
            let mut truth = vec![0; LARGEST_END];
            for (step, (replica, span, writes)) in (1..).zip(steps) {
                let mut bytes = region::ranges(&span).flatten();
                if writes {
                    for byte in bytes {
                        (truth[byte], replicas[replica][byte]) = (step, step);
                    }
                    residency.written(replica, &span);
                    continue;
                }
                for Stale { source, span } in residency.stale(replica, &span) {
                    for byte in region::ranges(&span).flatten() {
                        prop_assert_ne!(replicas[replica][byte], truth[byte]);
                        replicas[replica][byte] = replicas[source][byte];
                    }
                    residency.copied(replica, &span);
                }
                prop_assert!(bytes.all(|byte| replicas[replica][byte] == truth[byte]));
            }
        }
    }
}
