//! Free ranges of an address space, found by best fit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Ranges that do not overlap. Each call takes O(log n).
#[derive(Default)]
pub struct FreeList {
    /// The end of each range, by its start.
    by_start: BTreeMap<usize, usize>,
    /// The same ranges, as length and start.
    by_length: BTreeSet<(usize, usize)>,
}

impl FreeList {
    /// Adds a range, unless it is empty. It stays apart from the ranges that it touches.
    pub fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.by_start.insert(range.start, range.end);
            self.by_length.insert((range.len(), range.start));
        }
    }

    /// Removes the shortest range that holds `size` bytes, and of those the lowest.
    pub fn take_best_fit(&mut self, size: usize) -> Option<Range<usize>> {
        let &(length, start) = self.by_length.range((size, 0)..).next()?;
        self.remove(start..start + length);
        Some(start..start + length)
    }

    /// Removes the free ranges that touch `range` and start within `bounds`, and gives the union.
    #[must_use = "the union is no longer in the list"]
    pub fn merge(&mut self, range: Range<usize>, bounds: &Range<usize>) -> Range<usize> {
        let mut union = range.clone();
        if let Some((&start, &end)) = self.by_start.range(bounds.start..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            union.start = start;
        }
        if let Some(&end) = self.by_start.get(&range.end)
            && bounds.contains(&range.end)
        {
            self.remove(range.end..end);
            union.end = end;
        }
        union
    }

    pub fn contains(&self, address: usize) -> bool {
        let below = self.by_start.range(..=address).next_back();
        below.is_some_and(|(_, &end)| address < end)
    }

    fn remove(&mut self, range: Range<usize>) {
        self.by_start.remove(&range.start);
        self.by_length.remove(&(range.len(), range.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(ranges: impl IntoIterator<Item = Range<usize>>) -> FreeList {
        let mut list = FreeList::default();
        ranges.into_iter().for_each(|range| list.insert(range));
        list
    }

    #[test]
    fn the_best_fit_is_the_shortest_and_then_the_lowest() {
        let mut list = list([0..9, 30..34, 20..24, 40..43, 50..50]);
        let fits = [(); 4].map(|()| list.take_best_fit(4));
        assert_eq!(fits, [Some(20..24), Some(30..34), Some(0..9), None]);
        assert!(list.contains(42) && !list.contains(43) && !list.contains(0));
    }

    #[test]
    fn a_merge_stays_within_its_bounds() {
        let neighbours = || list([0..10, 20..30]);
        assert_eq!(neighbours().merge(10..20, &(0..30)), 0..30);
        assert_eq!(neighbours().merge(10..20, &(10..30)), 10..30);
        assert_eq!(neighbours().merge(10..20, &(0..20)), 0..20);
        assert_eq!(neighbours().merge(11..19, &(0..30)), 11..19);
    }
}
