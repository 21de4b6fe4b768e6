use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use dashmap::{DashMap, Entry};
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
        for granule in granules(&range) {
            let mut ranges = self.granules.entry(granule).or_default();
            ranges.insert(range.start, (range.end, value.clone()));
        }
    }

    pub fn find(&self, address: usize) -> Option<T> {
        let ranges = self.granules.get(&(address >> GRANULE_BITS))?;
        let (_, (end, value)) = ranges.range(..=address).next_back()?;
        (address < *end).then(|| value.clone())
    }

    /// Removes the range that begins at `start`. Of several threads that try, one gets the value.
    pub fn remove(&self, start: usize) -> Option<T> {
        let (end, value) = self.remove_from(start >> GRANULE_BITS, start)?;
        for granule in granules(&(start..end)).skip(1) {
            self.remove_from(granule, start);
        }
        Some(value)
    }

    /// Removes every range whose value `matches`.
    pub fn remove_if(&self, matches: impl Fn(&T) -> bool) -> Vec<T> {
        let mut starts = Vec::new();
        for ranges in &self.granules {
            let matching = ranges.iter().filter(|(_, (_, value))| matches(value));
            starts.extend(matching.map(|(start, _)| *start));
        }
        starts
            .into_iter()
            .filter_map(|start| self.remove(start))
            .collect()
    }

    fn remove_from(&self, granule: usize, start: usize) -> Option<(usize, T)> {
        let Entry::Occupied(mut ranges) = self.granules.entry(granule) else {
            return None;
        };
        let removed = ranges.get_mut().remove(&start);
        if ranges.get().is_empty() {
            ranges.remove();
        }
        removed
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

        assert_eq!(map.remove(4 * MIB), None);
        assert_eq!(map.remove(MIB), long);
        assert_eq!(map.find(7 * MIB), None);
        assert_eq!(map.remove_if(|_| true), ["short"]);
        assert!(map.granules.is_empty());
    }
}
