//! Decides where commands need a barrier between them.

use std::ops::Range;

use ur_api::backend::Region;

/// Past this many ranges, a barrier costs less than the search.
const TRACKED: usize = 64;

/// The memory that commands have named since the last barrier.
#[derive(Default)]
pub struct Hazards {
    read: Vec<Range<usize>>,
    written: Vec<Range<usize>>,
}

impl Hazards {
    /// Notes a command, and says whether a barrier must come before it.
    pub fn admit(&mut self, to: &Region, from: Option<&Region>) -> bool {
        let (writes, reads) = (bounds(to), from.map(bounds));
        let barrier = self.read.len() + self.written.len() >= TRACKED
            || overlaps(&self.written, &writes)
            || overlaps(&self.read, &writes)
            || reads
                .as_ref()
                .is_some_and(|reads| overlaps(&self.written, reads));
        if barrier {
            self.clear();
        }
        self.written.push(writes);
        self.read.extend(reads);
        barrier
    }

    /// Likewise for work that may touch anything.
    pub fn admit_unknown(&mut self) -> bool {
        let barrier = !self.written.is_empty();
        self.clear();
        self.written.push(0..usize::MAX);
        barrier
    }

    pub fn clear(&mut self) {
        self.read.clear();
        self.written.clear();
    }
}

/// Host memory goes by its host address, since two imports of it have two device addresses.
fn bounds(region: &Region) -> Range<usize> {
    let start = region.start;
    let start = start.host.map_or(start.address, |host| host.addr().get());
    start..start + region.span()
}

fn overlaps(ranges: &[Range<usize>], range: &Range<usize>) -> bool {
    ranges
        .iter()
        .any(|other| other.start < range.end && range.start < other.end)
}

#[cfg(test)]
mod tests {
    use ur_api::backend::{MemoryKind, Place};

    use super::*;

    fn line(start: usize) -> Region {
        Region::line(Place::new(MemoryKind::Device, start as *mut u8), 10)
    }

    #[test]
    fn only_a_conflict_needs_a_barrier() {
        for (to, from, conflict) in [
            (110, 200, false),
            (90, 205, false),
            (109, 300, true),
            (300, 91, true),
            (209, 300, true),
        ] {
            let mut hazards = Hazards::default();
            assert!(!hazards.admit(&line(100), Some(&line(200))));
            assert_eq!(
                hazards.admit(&line(to), Some(&line(from))),
                conflict,
                "{to} from {from}"
            );
        }
    }

    #[test]
    fn two_imports_of_one_range_conflict() {
        let import = |address| {
            let place = Place::new(MemoryKind::Imported, 4096 as *mut u8);
            Region::line(Place { address, ..place }, 10)
        };
        let mut hazards = Hazards::default();
        assert!(!hazards.admit(&import(1 << 20), None));
        assert!(hazards.admit(&import(2 << 20), None));
    }

    #[test]
    fn independent_commands_share_few_barriers() {
        let mut hazards = Hazards::default();
        let barriers = (1..=1000).filter(|at| hazards.admit(&line(at * 10), None));
        assert_eq!(barriers.count(), 1000 / TRACKED);
    }
}
