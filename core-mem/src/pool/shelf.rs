//! Unused blocks, which can be found by age, by size or by address.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::ops::RangeInclusive;
use std::time::Instant;

use ur_api::backend::{Block, MemoryKind};

pub struct Unused {
    pub block: Block,
    pub since: Instant,
}

/// A block's kind and size, and then its serial number, so that the newest of equals comes first.
type SizeKey = (u8, usize, Reverse<u64>);

#[derive(Default)]
pub struct Shelf {
    /// By serial number.
    by_age: BTreeMap<u64, Unused>,
    by_size: BTreeSet<SizeKey>,
    /// The size of each.
    by_address: BTreeMap<usize, usize>,
    serial: u64,
    bytes: usize,
}

impl Shelf {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn holds(&self, address: usize) -> bool {
        let before = self.by_address.range(..=address).next_back();
        before.is_some_and(|(start, size)| address - start < *size)
    }

    pub fn push(&mut self, unused: Unused) {
        let block = &unused.block;
        self.serial += 1;
        self.bytes += block.size;
        self.by_size.insert(size_key(block, self.serial));
        self.by_address.insert(block.start.address, block.size);
        self.by_age.insert(self.serial, unused);
    }

    pub fn take_oldest_if(&mut self, is_wanted: impl FnOnce(&Unused) -> bool) -> Option<Unused> {
        let (&serial, oldest) = self.by_age.first_key_value()?;
        is_wanted(oldest).then(|| self.take(serial))?
    }

    /// The smallest block of this kind that has one of these sizes.
    pub fn take_fit(&mut self, kind: MemoryKind, sizes: RangeInclusive<usize>) -> Option<Unused> {
        let (found, size, Reverse(serial)) = self.first_from(kind as u8, *sizes.start())?;
        (found == kind as u8 && sizes.contains(&size)).then(|| self.take(serial))?
    }

    /// A block of any kind, of at most this size.
    pub fn take_within(&mut self, most: usize) -> Option<Unused> {
        let next_kind = |(kind, ..): &SizeKey| self.first_from(kind + 1, 0);
        let mut smallest = iter::successors(self.first_from(0, 0), next_kind);
        let (.., Reverse(serial)) = smallest.find(|(_, size, _)| *size <= most)?;
        self.take(serial)
    }

    fn first_from(&self, kind: u8, size: usize) -> Option<SizeKey> {
        (self.by_size.range((kind, size, Reverse(u64::MAX))..).next()).copied()
    }

    fn take(&mut self, serial: u64) -> Option<Unused> {
        let unused = self.by_age.remove(&serial)?;
        self.bytes -= unused.block.size;
        self.by_size.remove(&size_key(&unused.block, serial));
        self.by_address.remove(&unused.block.start.address);
        Some(unused)
    }
}

fn size_key(block: &Block, serial: u64) -> SizeKey {
    (block.start.kind as u8, block.size, Reverse(serial))
}
