//! Which commands read and write each range of one allocation.

#[cfg(test)]
mod tests;

use std::ops::Range;

use iset::IntervalMap;
use rangemap::RangeMap;

/// Up to this many commands are kept, or waited for, without asking whether they have ended.
const FEW: usize = 16;

/// The end of a command, such as its event.
pub trait CommandEnd: Clone {
    type Error;

    /// The command's outcome, if it has ended.
    fn outcome(&self) -> Option<Result<(), Self::Error>>;

    /// Blocks until the command has ended.
    fn wait(&self) -> Result<(), Self::Error>;
}

/// The commands that a new access to an allocation must come after. No range given to it is empty.
///
/// A call costs O(log n), amortised, for each unfinished command that it conflicts with. A write
/// that failed is never forgotten, so that nobody takes its bytes for a result. A read that failed
/// spoils nothing.
pub struct Hazards<E> {
    /// The last write of each byte, unless it is known to have succeeded.
    writes: RangeMap<usize, Write<E>>,
    /// The reads that no later write has covered.
    reads: IntervalMap<usize, Vec<E>>,
    /// Every command that has not been seen to end. A later command does not stand for those that
    /// it waits for: if one of them fails, it may end while the others still run.
    unfinished: Vec<E>,
    /// How many entries the last sweep left.
    swept: usize,
    /// How many writes there have been.
    write_count: u64,
}

/// Its number tells it from its neighbours, since a `RangeMap` joins equal ones.
#[derive(Clone)]
struct Write<E> {
    number: u64,
    end: E,
}

impl<E> PartialEq for Write<E> {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl<E> Eq for Write<E> {}

impl<E> Default for Hazards<E> {
    fn default() -> Self {
        Self {
            writes: RangeMap::new(),
            reads: IntervalMap::new(),
            unfinished: Vec::new(),
            swept: 0,
            write_count: 0,
        }
    }
}

impl<E: CommandEnd> Hazards<E> {
    /// What must end before this access. A command may be listed more than once.
    pub fn before(&mut self, range: &Range<usize>, writes: bool) -> Vec<E> {
        if self.writes.overlapping(range).nth(FEW).is_some() {
            self.forget_successful_writes(range);
        }
        let earlier = self.writes.overlapping(range);
        let mut ends: Vec<_> = earlier.map(|(_, write)| write.end.clone()).collect();
        if writes {
            // To wait for a read that has failed would fail the write.
            self.forget_ended_reads(range);
            ends.extend(self.reads.values(range.clone()).flatten().cloned());
        }
        ends
    }

    /// Records a command, which waits for all that [`before`](Self::before) gave for it.
    pub fn add(&mut self, range: Range<usize>, writes: bool, end: E) {
        if self.unfinished.len() >= FEW + 2 * self.swept {
            self.sweep();
        }
        self.unfinished.push(end.clone());
        if writes {
            let is_covered =
                |read: &Range<usize>| range.start <= read.start && read.end <= range.end;
            self.remove_reads(&range, |read, _| is_covered(read));
            self.write_count += 1;
            let number = self.write_count;
            self.writes.insert(range, Write { number, end });
        } else {
            self.reads.entry(range).or_default().push(end);
        }
    }

    /// Waits until the host may make this access, or gives the error of a write that it needs.
    pub fn wait_before(&mut self, range: &Range<usize>, writes: bool) -> Result<(), E::Error> {
        (self.writes.overlapping(range)).try_for_each(|(_, write)| write.end.wait())?;
        self.writes.remove(range.clone());
        if writes {
            self.remove_reads(range, |_, ends| {
                ends.iter().for_each(|end| drop(end.wait()));
                true
            });
        }
        Ok(())
    }

    /// Waits for every command, even after a failure, and gives the error of a write.
    pub fn wait_for_all(&mut self) -> Result<(), E::Error> {
        // The latest comes first, so that the thread usually sleeps only once.
        (self.unfinished.drain(..).rev()).for_each(|end| drop(end.wait()));
        self.reads.clear();
        self.swept = 0;
        self.wait_before(&(0..usize::MAX), false)
    }

    /// The latest command that has not ended. With none, the allocation is idle.
    pub fn latest_unfinished(&mut self) -> Option<&E> {
        let has_ended = |end: &mut E| end.outcome().is_some();
        while self.unfinished.pop_if(has_ended).is_some() {}
        self.unfinished.last()
    }

    /// Forgets the commands that have ended. It runs when their number has doubled.
    fn sweep(&mut self) {
        self.unfinished.retain(|end| end.outcome().is_none());
        self.forget_ended_reads(&(0..usize::MAX));
        self.forget_successful_writes(&(0..usize::MAX));
        self.swept = self.unfinished.len() + self.writes.len();
    }

    fn forget_successful_writes(&mut self, range: &Range<usize>) {
        let successful: Vec<_> = (self.writes.overlapping(range))
            .filter(|(_, write)| matches!(write.end.outcome(), Some(Ok(()))))
            .map(|(written, _)| written.clone())
            .collect();
        for written in successful {
            self.writes.remove(written);
        }
    }

    fn forget_ended_reads(&mut self, range: &Range<usize>) {
        self.remove_reads(range, |_, ends| {
            ends.retain(|end| end.outcome().is_none());
            ends.is_empty()
        });
    }

    /// Of the ranges that are being read and overlap `range`, removes those that `is_done` picks.
    fn remove_reads(
        &mut self,
        range: &Range<usize>,
        mut is_done: impl FnMut(&Range<usize>, &mut Vec<E>) -> bool,
    ) {
        let done: Vec<_> = (self.reads.iter_mut(range.clone()))
            .filter_map(|(read, ends)| is_done(&read, ends).then_some(read))
            .collect();
        for read in done {
            self.reads.remove(read);
        }
    }
}
