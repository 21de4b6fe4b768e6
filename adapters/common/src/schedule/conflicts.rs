//! Which earlier commands of an out-of-order queue a new one must follow, for using their memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

use super::fence::{Fence, Member};

/// With more segments under one access, or more commands on one segment, precision gives way so
/// that the cost stays linear.
const CROWD: usize = 64;
/// The table is swept when it has grown to twice what the last sweep left, and this many more.
const SLACK: usize = 256;

/// A range that a command may use. Addresses, and the offsets in each object, lie side by side in
/// one space.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Access {
    range: Range<u128>,
    writes: bool,
}

pub type Accesses = SmallVec<[Access; 4]>;

#[derive(Default)]
pub struct Conflicts {
    /// By their start. They do not overlap.
    segments: BTreeMap<u128, Segment>,
    left_by_sweep: usize,
}

#[derive(Clone, Default)]
struct Segment {
    end: u128,
    writers: Fence,
    /// Since the last write.
    readers: Fence,
}

impl Access {
    /// The ids of the objects that stand for all virtual memory, and for all programs' variables.
    pub const VIRTUAL_MEMORY: u64 = 1;
    pub const VARIABLES: u64 = 2;

    pub fn new_object_id() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(Access::VARIABLES + 1);
        NEXT.fetch_add(1, Relaxed)
    }

    pub fn to_addresses(range: Range<usize>, writes: bool) -> Self {
        Self::to_object(0, range, writes)
    }

    /// For memory that has no single address.
    pub fn to_object(id: u64, Range { start, end }: Range<usize>, writes: bool) -> Self {
        let base = u128::from(id) << u64::BITS;
        let range = base + start as u128..base + end as u128;
        Self { range, writes }
    }

    pub fn to_anything(writes: bool) -> Self {
        let range = 0..u128::MAX;
        Self { range, writes }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.range.is_empty()
    }
}

impl Conflicts {
    /// Adds to `dependencies` the commands that conflict with an access. It may widen the access,
    /// which is then the one to [record](Self::record).
    pub fn find(&mut self, access: &mut Access, dependencies: &mut Fence) {
        let mut starts = self.live_segments(&access.range);
        if starts.len() > CROWD && !access.writes {
            self.merge(&starts);
            starts.truncate(1);
        }
        for start in &starts {
            let Segment {
                end,
                writers,
                readers,
            } = &self.segments[start];
            // To split a crowded segment would copy the crowd each time.
            if writers.len() + readers.len() > CROWD {
                access.range = access.range.start.min(*start)..access.range.end.max(*end);
            }
            // As a writer, the command stands for the whole crowd from now on.
            access.writes |= writers.len() > CROWD;
        }
        for segment in starts.iter().map(|start| &self.segments[start]) {
            dependencies.extend(&segment.writers);
            if access.writes {
                dependencies.extend(&segment.readers);
            }
        }
    }

    pub fn record(&mut self, Access { range, writes }: &Access, command: &Member) {
        let is_same = |segment: &&mut Segment| segment.end == range.end;
        if let Some(segment) = self.segments.get_mut(&range.start).filter(is_same) {
            return segment.note(*writes, command);
        }
        self.split_at(range.start);
        self.split_at(range.end);
        if *writes {
            (self.segments.extract_if(range.clone(), |_, _| true)).for_each(drop);
        }
        let mut start = range.start;
        while start < range.end {
            let next = self.segments.range(start..range.end).next();
            let end = next.map_or(range.end, |(next, _)| *next);
            let gap = || Segment {
                end,
                ..Segment::default()
            };
            let segment = self.segments.entry(start).or_insert_with(gap);
            segment.note(*writes, command);
            start = segment.end;
        }
    }

    /// Now and then forgets what has ended, and says whether it did so.
    pub fn sweep_if_due(&mut self) -> bool {
        let is_due = self.segments.len() > 2 * self.left_by_sweep + SLACK;
        if is_due {
            self.segments.retain(|_, segment| !segment.has_passed());
            self.left_by_sweep = self.segments.len();
        }
        is_due
    }

    /// The starts of the segments that overlap `range`, in order. It removes ended ones.
    fn live_segments(&mut self, range: &Range<u128>) -> SmallVec<[u128; 4]> {
        let (mut live, mut ended) = (SmallVec::new(), SmallVec::<[u128; 4]>::new());
        let before_end = self.segments.range_mut(..range.end).rev();
        for (start, segment) in before_end.take_while(|(_, segment)| segment.end > range.start) {
            match segment.has_passed() {
                true => ended.push(*start),
                false => live.push(*start),
            }
        }
        for start in &ended {
            self.segments.remove(start);
        }
        live.reverse();
        live
    }

    /// Joins segments that follow one another into the first.
    fn merge(&mut self, starts: &[u128]) {
        let mut merged = Segment::default();
        for segment in starts
            .iter()
            .filter_map(|start| self.segments.remove(start))
        {
            merged.end = segment.end;
            merged.writers.extend(&segment.writers);
            merged.readers.extend(&segment.readers);
        }
        self.segments.insert(starts[0], merged);
    }

    fn split_at(&mut self, boundary: u128) {
        if let Some((_, before)) = self.segments.range_mut(..boundary).next_back()
            && before.end > boundary
        {
            let after = before.clone();
            before.end = boundary;
            self.segments.insert(boundary, after);
        }
    }
}

impl Segment {
    fn note(&mut self, writes: bool, command: &Member) {
        if writes {
            self.readers.clear();
            self.writers.replace(command);
        } else {
            self.readers.add(command);
        }
    }

    fn has_passed(&mut self) -> bool {
        self.writers.has_passed() & self.readers.has_passed()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use ur_api::backend::{self, Block, Description, Device, MemoryKind, Priority, StreamRole};
    use ur_api::{Result, bail};

    use super::*;
    use crate::driver::Driver;
    use crate::schedule::point::Point;
    use crate::schedule::stream::Stream;

    struct Unused(Description);

    impl Device for Unused {
        fn description(&self) -> &Description {
            &self.0
        }

        fn allocate(&self, _: MemoryKind, _: usize) -> Result<Block> {
            bail!(OUT_OF_DEVICE_MEMORY, "it has none")
        }

        unsafe fn free(&self, _: Block) -> Result<()> {
            unreachable!("it gave no block")
        }

        fn create_stream(&self, _: StreamRole) -> Result<Box<dyn backend::Stream>> {
            bail!(OUT_OF_RESOURCES, "it has none")
        }
    }

    /// A command with a stream of its own, so that no fence takes it for another.
    struct Recorded {
        access: Access,
        end: Point,
        /// The indices of all that it follows, however indirectly.
        follows: BTreeSet<usize>,
    }

    #[derive(Default)]
    struct Table {
        conflicts: Conflicts,
        commands: Vec<Recorded>,
    }

    impl Table {
        /// Gives the indices of the commands that the new one waits for directly.
        fn add(&mut self, access: &Access) -> Vec<usize> {
            let driver = Driver::new(Arc::new(Unused(Description::default())));
            let stream = Stream::new(driver, Priority::Normal);
            stream.count_submission();
            let (end, mut widened, mut fence) =
                (Point::end_of(&stream), access.clone(), Fence::default());
            self.conflicts.find(&mut widened, &mut fence);
            self.conflicts.record(&widened, &Member::Point(end.clone()));
            self.conflicts.sweep_if_due();

            let index_of = |point: &Point| {
                let mut commands = self.commands.iter();
                commands
                    .rposition(|command| command.end.is_on(&point.stream))
                    .unwrap()
            };
            let direct = Vec::from_iter(fence.issued_points().unwrap().iter().map(index_of));
            let indirect = direct
                .iter()
                .flat_map(|index| &self.commands[*index].follows);
            let follows = direct.iter().chain(indirect).copied().collect();
            let access = access.clone();
            self.commands.push(Recorded {
                access,
                end,
                follows,
            });
            direct
        }

        fn end(&self, index: usize) {
            for index in self.commands[index].follows.iter().chain([&index]) {
                self.commands[*index].end.stream.note_reached(1);
            }
        }
    }

    fn conflict(a: &Access, b: &Access) -> bool {
        (a.writes || b.writes) && a.range.start < b.range.end && b.range.start < a.range.end
    }

    fn random_access(rng: &mut fastrand::Rng, write_share: f64) -> Access {
        let (start, longest) = (rng.usize(..1000), [2, 20, 1000][rng.usize(..3)]);
        Access::to_addresses(
            start..start + rng.usize(1..longest),
            rng.f64() < write_share,
        )
    }

    #[test]
    fn a_command_follows_every_conflicting_one_that_has_not_ended() {
        for (seed, write_share) in (0..12).zip([0.02, 0.3, 0.9].into_iter().cycle()) {
            let (mut rng, mut table) = (fastrand::Rng::with_seed(seed), Table::default());
            for _ in 0..300 {
                table.add(&random_access(&mut rng, write_share));
                let (new, earlier) = table.commands.split_last().unwrap();
                for (index, old) in earlier.iter().enumerate() {
                    let must_follow = conflict(&old.access, &new.access) && !old.end.has_passed();
                    assert!(!must_follow || new.follows.contains(&index), "seed {seed}");
                }
                if rng.u8(..20) == 0 {
                    table.end(rng.usize(..table.commands.len()));
                }
            }
        }
    }

    #[test]
    fn short_of_a_crowd_it_waits_for_no_other() {
        for seed in 0..50 {
            let (mut rng, mut table) = (fastrand::Rng::with_seed(seed), Table::default());
            for _ in 0..CROWD / 2 {
                let access = random_access(&mut rng, 0.3);
                for index in table.add(&access) {
                    assert!(
                        conflict(&table.commands[index].access, &access),
                        "seed {seed}"
                    );
                }
            }
        }
    }

    #[test]
    fn readers_of_many_small_writes_have_few_dependencies_in_all() {
        const COUNT: usize = 300;
        let mut table = Table::default();
        for byte in 0..COUNT {
            table.add(&Access::to_addresses(byte..byte + 1, true));
        }
        let whole = Access::to_addresses(0..COUNT, false);
        let dependencies: usize = (0..COUNT).map(|_| table.add(&whole).len()).sum();
        assert!(dependencies <= 2 * COUNT, "{dependencies}");
    }
}
