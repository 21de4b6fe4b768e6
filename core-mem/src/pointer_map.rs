use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::iter;
use std::ops::{Range, RangeInclusive};

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

/// The address space is hashed in granules of 2 MiB.
const GRANULE_BITS: u32 = 21;

/// Finds the allocation that holds any address, with no lock that all threads share.
///
/// Each granule lists the ranges that reach into it, by their start. Ranges must not overlap.
pub struct PointerMap<T> {
    granules: DashMap<usize, BTreeMap<usize, (usize, T)>, FxBuildHasher>,
}

impl<T> Default for PointerMap<T> {
    fn default() -> Self {
        Self {
            granules: DashMap::default(),
        }
    }
}

impl<T: Clone> PointerMap<T> {
    pub fn insert(&self, range: Range<usize>, value: T) {
        let granules = granules(&range);
        for (value, granule) in iter::repeat_n(value, granules.clone().count()).zip(granules) {
            let mut ranges = self.granules.entry(granule).or_default();
            ranges.insert(range.start, (range.end, value));
        }
    }

    pub fn find(&self, address: usize) -> Option<T> {
        let ranges = self.granules.get(&(address >> GRANULE_BITS))?;
        let (_, (end, value)) = ranges.range(..=address).next_back()?;
        (address < *end).then(|| value.clone())
    }

    /// Whether any range shares an address with this one.
    pub fn meets(&self, range: &Range<usize>) -> bool {
        granules(range)
            .filter_map(|granule| self.granules.get(&granule))
            .any(|ranges| {
                let last = ranges.range(..range.end).next_back();
                last.is_some_and(|(_, (end, _))| range.start < *end)
            })
    }

    /// Removes the range that begins at `start`, if its value `matches`. Of several threads that
    /// try, one gets the value.
    pub fn remove(&self, start: usize, matches: impl FnOnce(&T) -> bool) -> Option<T> {
        // The first granule stays, even empty: the next allocation is likely to start there too.
        let (end, value) = match self
            .granules
            .get_mut(&(start >> GRANULE_BITS))?
            .entry(start)
        {
            btree_map::Entry::Occupied(range) if matches(&range.get().1) => range.remove(),
            _ => return None,
        };
        for granule in granules(&(start..end)).skip(1) {
            self.granules.remove_if_mut(&granule, |_, ranges| {
                ranges.remove(&start);
                ranges.is_empty()
            });
        }
        Some(value)
    }

    /// Every value, in the order of their ranges.
    pub fn values(&self) -> Vec<T> {
        let starts = self.starts(|_| true).into_iter();
        starts.filter_map(|start| self.find(start)).collect()
    }

    /// Removes every range whose value `matches`.
    pub fn remove_if(&self, matches: impl Fn(&T) -> bool) -> Vec<T> {
        let starts = self.starts(&matches).into_iter();
        starts
            .filter_map(|start| self.remove(start, &matches))
            .collect()
    }

    fn starts(&self, matches: impl Fn(&T) -> bool) -> BTreeSet<usize> {
        let mut starts = BTreeSet::new();
        for ranges in &self.granules {
            let matching = ranges.iter().filter(|(_, (_, value))| matches(value));
            starts.extend(matching.map(|(start, _)| *start));
        }
        starts
    }
}

fn granules(range: &Range<usize>) -> RangeInclusive<usize> {
    range.start >> GRANULE_BITS..=(range.end - 1) >> GRANULE_BITS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MIB;

    #[test]
    fn finds_interior_addresses_across_granules_and_forgets_them() {
        let map = PointerMap::default();
        map.insert(MIB..7 * MIB + 1, "long");
        map.insert(7 * MIB + 1..7 * MIB + 2, "short");

        let found = [MIB - 1, MIB, 4 * MIB, 7 * MIB, 7 * MIB + 1, 7 * MIB + 2].map(|a| map.find(a));
        let long = Some("long");
        assert_eq!(found, [None, long, long, long, Some("short"), None]);

        assert_eq!(map.values(), ["long", "short"]);
        assert_eq!(map.remove(4 * MIB, |_| true), None);
        assert_eq!(map.remove(MIB, |_| false), None);
        assert_eq!(map.remove(MIB, |_| true), long);
        assert_eq!(map.find(7 * MIB), None);
        assert_eq!(map.remove_if(|_| true), ["short"]);
        assert!(map.granules.iter().all(|ranges| ranges.is_empty()));
    }
}
