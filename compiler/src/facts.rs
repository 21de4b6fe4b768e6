//! What is known of a kernel's launches, as bits that have not changed.
//!
//! One form serves for every kind of knowledge. A constant has all its bits known, an aligned
//! pointer its lowest, and an index that fits 32 bits its highest.

use serde::{Deserialize, Serialize};

use crate::Grid;

/// A launch as numbered words: those of its range, and then those of its arguments.
pub struct LaunchWords<'a> {
    range: [[u64; 3]; ARGUMENTS / 3],
    arguments: &'a [[u8; 8]],
}

/// The number of each field's first word. Those of the range have one for each axis.
pub(crate) const GROUP_SIZE: usize = 0;
pub(crate) const OFFSET: usize = 3;
pub(crate) const SIZE: usize = 6;
pub(crate) const GROUPS: usize = 9;
/// The work-items that only fill the last group up.
pub(crate) const PADDING: usize = 12;
pub(crate) const MAY_ALIAS: usize = 15;
pub(crate) const MAY_LEAVE_DEVICE: usize = 16;
pub(crate) const HAS_MANY_GROUPS: usize = 17;
pub(crate) const ARGUMENTS: usize = 18;

/// So many that a quarter of them still fills the largest GPU many times over.
const MANY_GROUPS: u64 = 1 << 15;
const MANY_IN_A_ROW: u64 = 16;

/// What the runtime knows of the memory that a launch uses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pointees {
    /// Whether what is only read through one pointer may be written through another.
    pub may_alias: bool,
    /// Whether any of it may be other than the device's own memory.
    pub may_leave_device: bool,
}

impl<'a> LaunchWords<'a> {
    /// Each of the `arguments` starts at a multiple of eight bytes, and the last is padded to one.
    #[inline]
    pub fn new(grid: &Grid, group_size: [u64; 3], pointees: Pointees, arguments: &'a [u8]) -> Self {
        let groups = grid.groups.map(u64::from);
        let padding = [0, 1, 2].map(|axis| groups[axis] * group_size[axis] - grid.size[axis]);
        let all = groups.into_iter().fold(1, u64::saturating_mul);
        let has_many_groups = all >= MANY_GROUPS && groups[0] >= MANY_IN_A_ROW;
        let flags = [
            pointees.may_alias,
            pointees.may_leave_device,
            has_many_groups,
        ]
        .map(u64::from);
        Self {
            range: [group_size, grid.offset, grid.size, groups, padding, flags],
            arguments: arguments.as_chunks().0,
        }
    }

    /// Whether a GPU's variant might merge its groups.
    pub fn has_many_groups(&self) -> bool {
        self.get(HAS_MANY_GROUPS) == Some(1)
    }

    #[inline]
    fn get(&self, word: usize) -> Option<u64> {
        match word.checked_sub(ARGUMENTS) {
            Some(word) => self.arguments.get(word).copied().map(u64::from_le_bytes),
            None => Some(self.range.as_flattened()[word]),
        }
    }
}

/// In order of their words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts(Vec<Fact>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Fact {
    word: usize,
    mask: u64,
    bits: u64,
}

impl Fact {
    /// Those of its bits that a launch has otherwise.
    #[inline]
    fn broken_by(&self, launch: &LaunchWords) -> u64 {
        (launch.get(self.word).unwrap_or(!self.bits) ^ self.bits) & self.mask
    }
}

impl Facts {
    /// Every bit of one launch.
    pub fn of(launch: &LaunchWords) -> Self {
        let mask = u64::MAX;
        let fact = |word| launch.get(word).map(|bits| Fact { word, mask, bits });
        Self((0..).map_while(fact).collect())
    }

    /// Forgets what does not hold for another launch.
    pub fn weaken(&mut self, launch: &LaunchWords) {
        for fact in &mut self.0 {
            fact.mask &= !fact.broken_by(launch);
        }
    }

    #[inline]
    pub fn hold_for(&self, launch: &LaunchWords) -> bool {
        self.0.iter().all(|fact| fact.broken_by(launch) == 0)
    }

    /// The bits of a word under `mask`, if all of them are known.
    pub(crate) fn get(&self, word: usize, mask: u64) -> Option<u64> {
        let fact = self.0[self.position(word).ok()?];
        (fact.mask & mask == mask).then_some(fact.bits & mask)
    }

    pub(crate) fn add(&mut self, word: usize, mask: u64, bits: u64) {
        match self.position(word) {
            Ok(at) => {
                self.0[at].mask |= mask;
                self.0[at].bits |= bits;
            }
            Err(at) => self.0.insert(at, Fact { word, mask, bits }),
        }
    }

    fn position(&self, word: usize) -> Result<usize, usize> {
        self.0.binary_search_by_key(&word, |fact| fact.word)
    }
}
