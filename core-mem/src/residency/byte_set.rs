//! A set of a buffer's bytes. It never takes much more than a bit for each, however scattered they are.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;

use rangemap::RangeSet;

use crate::region::{self, Span};

/// The bytes that one word of a bitmap stands for.
const WORD: usize = u64::BITS as usize;
const WORDS: usize = 64;
const BLOCK: usize = WORDS * WORD;

type Bitmap = [u64; WORDS];
static EMPTY: Bitmap = [0; WORDS];
static FULL: Bitmap = [u64::MAX; WORDS];

/// A block is full, partial or in neither collection. Both go by the block's index.
#[derive(Clone, Debug, Default)]
pub struct ByteSet {
    full: RangeSet<usize>,
    partial: BTreeMap<usize, Box<Bitmap>>,
}

impl ByteSet {
    pub fn of(span: &Span) -> Self {
        let (span, _) = region::simplify(*span, *span);
        let mut builder = Builder::default();
        if span.pitch.row < WORD && span.extent.height > WORD {
            builder.add_close_rows(&span);
        } else {
            region::ranges(&span).for_each(|range| builder.add(range));
        }
        builder.finish()
    }

    pub fn is_empty(&self) -> bool {
        self.full.is_empty() && self.partial.is_empty()
    }

    pub fn len(&self) -> usize {
        let words = self.partial.values().flat_map(|bitmap| bitmap.iter());
        let scattered: usize = words.map(|word| word.count_ones() as usize).sum();
        scattered + BLOCK * self.full.iter().map(Range::len).sum::<usize>()
    }

    /// From the start of its first block to the end of its last.
    pub fn bounds(&self) -> Range<usize> {
        let pieces = self.pieces();
        let ends = pieces.first().zip(pieces.last());
        ends.map_or(0..0, |((first, _), (last, _))| first.start..last.end)
    }

    /// Whether it has every byte of the range.
    pub fn covers(&self, range: &Range<usize>) -> bool {
        let (blocks, edges) = split(range);
        let reaches_end = |run: &Range<usize>| run.end >= blocks.end;
        (blocks.is_empty() || self.full.get(&blocks.start).is_some_and(reaches_end))
            && (edges.flat_map(|edge| self.words_of(edge))).all(|(word, mask)| word & mask == mask)
    }

    /// Whether it has any byte of the range.
    pub fn meets(&self, range: &Range<usize>) -> bool {
        let (blocks, edges) = split(range);
        !self.is_empty()
            && (!blocks.is_empty()
                && (self.full.overlaps(&blocks) || self.partial.range(blocks).next().is_some())
                || (edges.flat_map(|edge| self.words_of(edge)))
                    .any(|(word, mask)| word & mask != 0))
    }

    // These three cost as much as `other`, and the part of this set that lies in its blocks.

    pub fn add(&mut self, other: &Self) {
        for blocks in other.full.iter() {
            self.forget_partial(blocks);
            self.full.insert(blocks.clone());
        }
        for (&block, theirs) in &other.partial {
            self.store(block, combine(self.bitmap(block), theirs, |a, b| a | b));
        }
    }

    pub fn remove(&mut self, other: &Self) {
        for blocks in other.full.iter() {
            self.forget_partial(blocks);
            self.full.remove(blocks.clone());
        }
        for (&block, theirs) in &other.partial {
            self.store(block, combine(self.bitmap(block), theirs, |a, b| a & !b));
        }
    }

    pub fn within(&self, other: &Self) -> Self {
        let mut common = Self::default();
        for blocks in other.full.iter() {
            let runs = self.full.overlapping(blocks);
            let clip = |run: &Range<usize>| run.start.max(blocks.start)..run.end.min(blocks.end);
            common.full.extend(runs.map(clip));
            let partial = self.partial.range(blocks.clone());
            (common.partial).extend(partial.map(|(&block, bitmap)| (block, bitmap.clone())));
        }
        for (&block, theirs) in &other.partial {
            common.store(block, combine(self.bitmap(block), theirs, |a, b| a & b));
        }
        common
    }

    /// Its runs of bytes, in rising order and each as long as it can be.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let runs = self.pieces().into_iter().flat_map(|(bytes, bitmap)| {
            let words = bitmap
                .into_iter()
                .flatten()
                .zip(bytes.clone().step_by(WORD));
            let scattered = words.flat_map(|(&word, start)| runs_in(word, start));
            scattered.chain(bitmap.is_none().then_some(bytes))
        });
        let mut runs = runs.peekable();
        iter::from_fn(move || {
            let mut run = runs.next()?;
            while let Some(next) = runs.next_if(|next| next.start == run.end) {
                run.end = next.end;
            }
            Some(run)
        })
    }

    /// Copies its bytes, and stores to no other. Both pointers stand for the byte at `origin`.
    ///
    /// # Safety
    /// The set has no byte before `origin`. Each of its bytes is readable through `from` and
    /// writable through `to`, which do not overlap.
    pub unsafe fn copy(&self, origin: usize, to: *mut u8, from: *const u8) {
        // SAFETY: only bytes of the set are copied, and our caller makes those valid on both sides.
        let copy = |start: usize, size| unsafe {
            (to.add(start - origin)).copy_from_nonoverlapping(from.add(start - origin), size)
        };
        for blocks in self.full.iter() {
            copy(blocks.start * BLOCK, blocks.len() * BLOCK);
        }
        for (block, bitmap) in &self.partial {
            for (mut word, start) in bitmap.iter().copied().zip((block * BLOCK..).step_by(WORD)) {
                if word == u64::MAX {
                    copy(start, WORD);
                    continue;
                }
                while word != 0 {
                    copy(start + word.trailing_zeros() as usize, 1);
                    word &= word - 1;
                }
            }
        }
    }

    /// The bytes of each run of full blocks, and of each partial block with its bitmap, in order.
    fn pieces(&self) -> Vec<(Range<usize>, Option<&Bitmap>)> {
        let full = self.full.iter().map(|run| (run.start, run.end, None));
        let partial =
            (self.partial.iter()).map(|(&block, bitmap)| (block, block + 1, Some(&**bitmap)));
        let in_bytes = |(first, end, bitmap)| (first * BLOCK..end * BLOCK, bitmap);
        let mut pieces: Vec<_> = full.chain(partial).map(in_bytes).collect();
        pieces.sort_by_key(|(bytes, _)| bytes.start);
        pieces
    }

    /// Its words over a range within one block, each with the mask of the range's bytes.
    fn words_of(&self, range: Range<usize>) -> impl Iterator<Item = (u64, u64)> {
        let bitmap = self.bitmap(range.start / BLOCK);
        masks(range).map(|(index, mask)| (bitmap[index % WORDS], mask))
    }

    fn bitmap(&self, block: usize) -> &Bitmap {
        match self.partial.get(&block) {
            Some(bitmap) => bitmap,
            None if self.full.contains(&block) => &FULL,
            None => &EMPTY,
        }
    }

    fn store(&mut self, block: usize, bitmap: Bitmap) {
        let is_full = bitmap == FULL;
        match (self.full.contains(&block), is_full) {
            (false, true) => self.full.insert(block..block + 1),
            (true, false) => self.full.remove(block..block + 1),
            _ => {}
        }
        if is_full || bitmap == EMPTY {
            self.partial.remove(&block);
        } else {
            self.partial.insert(block, Box::new(bitmap));
        }
    }

    fn forget_partial(&mut self, blocks: &Range<usize>) {
        (self.partial.extract_if(blocks.clone(), |_, _| true)).for_each(drop);
    }
}

/// Makes a set of bytes that come in rising order.
struct Builder {
    set: ByteSet,
    block: usize,
    bitmap: Bitmap,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            set: ByteSet::default(),
            block: 0,
            bitmap: EMPTY,
        }
    }
}

impl Builder {
    fn add(&mut self, range: Range<usize>) {
        let (blocks, edges) = split(&range);
        if !blocks.is_empty() {
            self.set.full.insert(blocks);
        }
        (edges.flat_map(masks)).for_each(|(index, mask)| self.add_word(index, mask));
    }

    /// Adds rows a word at a time, where several share one. A word's bits follow from its phase.
    fn add_close_rows(&mut self, span: &Span) {
        let (extent, pitch) = (span.extent, span.pitch.row);
        let word_at = |phase: usize| -> u64 {
            let in_rows = (0..WORD).filter(|byte| (phase + byte) % pitch < extent.width);
            in_rows.map(|byte| 1 << byte).sum()
        };
        let words: Vec<_> = (0..pitch).map(word_at).collect();
        for start in (0..extent.depth).map(|slice| span.start + slice * span.pitch.slice) {
            let end = start + (extent.height - 1) * pitch + extent.width;
            for (index, mask) in masks(start..end) {
                // The first word may start before the slice does, by less than `pitch` words.
                let phase = ((index + pitch) * WORD - start) % pitch;
                self.add_word(index, words[phase] & mask);
            }
        }
    }

    fn add_word(&mut self, index: usize, word: u64) {
        if index / WORDS != self.block {
            self.end_block();
            self.block = index / WORDS;
        }
        self.bitmap[index % WORDS] |= word;
    }

    fn end_block(&mut self) {
        if self.bitmap != EMPTY {
            self.set.store(self.block, self.bitmap);
            self.bitmap = EMPTY;
        }
    }

    fn finish(mut self) -> ByteSet {
        self.end_block();
        self.set
    }
}

/// The whole blocks in a range, and the bytes that it has of a block before them and after them.
fn split(range: &Range<usize>) -> (Range<usize>, impl Iterator<Item = Range<usize>> + use<>) {
    let head = range.start..range.end.min(range.start.next_multiple_of(BLOCK));
    let tail = head.end.max(range.end / BLOCK * BLOCK)..range.end;
    let blocks = range.start.div_ceil(BLOCK)..range.end / BLOCK;
    (
        blocks,
        [head, tail].into_iter().filter(|edge| !edge.is_empty()),
    )
}

/// The index of each word that a range reaches into, and the bits that it has there.
fn masks(Range { start, end }: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (start / WORD..end.div_ceil(WORD)).map(move |index| {
        let before = start.saturating_sub(index * WORD);
        let after = ((index + 1) * WORD).saturating_sub(end);
        (index, u64::MAX << before & u64::MAX >> after)
    })
}

/// The runs of set bits in a word whose first bit stands for the byte at `start`.
fn runs_in(mut word: u64, start: usize) -> impl Iterator<Item = Range<usize>> {
    iter::from_fn(move || {
        let first = (word != 0).then(|| word.trailing_zeros())?;
        let end = first + (word >> first).trailing_ones();
        word &= u64::MAX.unbounded_shl(end);
        Some(start + first as usize..start + end as usize)
    })
}

fn combine(ours: &Bitmap, theirs: &Bitmap, operation: impl Fn(u64, u64) -> u64) -> Bitmap {
    std::array::from_fn(|index| operation(ours[index], theirs[index]))
}
