//! What this crate's tests share: random spans, and a device made of host memory.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ur_api::backend::*;
use ur_api::{Result, ensure};

use crate::host::{Pages, Stores, Team, copy_region};
use crate::region::Span;

/// No span from [`span`] or [`spans`] ends beyond this.
pub const LARGEST_END: usize = 400;

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Two spans of one extent.
pub fn spans() -> impl Strategy<Value = (Span, Span)> {
    let layout = || (0..60usize, 0..3usize, 0..3usize);
    (1..12usize, 1..5usize, 1..4usize, layout(), layout()).prop_map(
        |(width, height, depth, a, b)| {
            let span = |(start, row_gap, slice_gap)| {
                let row = width + row_gap;
                let pitch = Pitch {
                    row,
                    slice: row * height + slice_gap,
                };
                Span {
                    start,
                    extent: Extent {
                        width,
                        height,
                        depth,
                    },
                    pitch,
                }
            };
            (span(a), span(b))
        },
    )
}

pub fn span() -> impl Strategy<Value = Span> {
    spans().prop_map(|(span, _)| span)
}

pub fn noise(size: usize) -> Vec<u8> {
    (1..=size)
        .map(|i| (i.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as u8)
        .collect()
}

pub fn pageable(bytes: &mut [u8], span: Span) -> Region {
    span.at(Place::new(MemoryKind::Pageable, bytes.as_mut_ptr()).advance(span.start))
}

pub fn team() -> Team {
    Team::new(3, Duration::ZERO, Vec::new())
}

/// Its copies run only when asked about, so a missing wait shows as wrong bytes.
pub struct FakeDevice {
    description: Description,
    blocks: Mutex<BTreeMap<usize, (usize, Pages)>>,
    copies_until_failure: Arc<AtomicIsize>,
    polls_per_mark: isize,
}

#[derive(Clone)]
struct FakeStream {
    /// How many copies have run, and those that have not.
    copies: Arc<Mutex<(usize, VecDeque<Copy>)>>,
    copies_until_failure: Arc<AtomicIsize>,
    polls_per_mark: isize,
}

type Copy = (Region, Region);

/// The point after this many copies.
struct FakeMark {
    stream: FakeStream,
    copies: usize,
    polls_to_go: AtomicIsize,
}

impl FakeDevice {
    pub fn with_memory(size: usize) -> Arc<Self> {
        Self::new(size, 0)
    }

    /// Each of its marks is reached only after it has been asked about a thousand times.
    pub fn slow() -> Arc<Self> {
        Self::new(usize::MAX, 1000)
    }

    fn new(size: usize, polls_per_mark: isize) -> Arc<Self> {
        let mut description = Description::default();
        description.memory.size = size as u64;
        description.memory.largest_allocation = 1 << 40;
        description.transfers.smallest_chunk = 16 << 10;
        Arc::new(Self {
            description,
            blocks: Mutex::default(),
            copies_until_failure: Arc::default(),
            polls_per_mark,
        })
    }

    pub fn bytes_held(&self) -> usize {
        self.blocks.lock().values().map(|(size, _)| size).sum()
    }

    pub fn holds(&self, range: Range<usize>) -> bool {
        let blocks = self.blocks.lock();
        let block = blocks.range(..=range.start).next_back();
        block.is_some_and(|(start, (size, _))| range.end <= start + size)
    }

    /// Fails the `nth` copy from now, counting from one.
    pub fn fail_copy(&self, nth: isize) {
        self.copies_until_failure.store(nth, Relaxed);
    }
}

impl Device for FakeDevice {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Block> {
        let mut blocks = self.blocks.lock();
        let held: usize = blocks.values().map(|(size, _)| size).sum();
        let fits = (held + size) as u64 <= self.description.memory.size;
        ensure!(fits, OUT_OF_DEVICE_MEMORY, "no room for {size} bytes");
        let pages = Pages::new(size)?;
        let start = Place::new(kind, pages.start().as_ptr());
        blocks.insert(start.address, (size, pages));
        Ok(Block { start, size })
    }

    unsafe fn free(&self, block: Block) -> Result<()> {
        assert!(self.blocks.lock().remove(&block.start.address).is_some());
        Ok(())
    }

    fn create_stream(&self, _: StreamRole) -> Result<Box<dyn Stream>> {
        let copies_until_failure = self.copies_until_failure.clone();
        Ok(Box::new(FakeStream {
            copies: Arc::default(),
            copies_until_failure,
            polls_per_mark: self.polls_per_mark,
        }))
    }
}

impl Stream for FakeStream {
    unsafe fn submit(&self, command: &Command<'_>) -> Result<()> {
        let Command::Copy { to, from } = *command else {
            panic!("staging sent {command:?}")
        };
        self.copies.lock().1.push_back((to, from));
        Ok(())
    }

    fn mark(&self, _: bool) -> Result<Arc<dyn Mark>> {
        let copies = self.copies.lock();
        Ok(Arc::new(FakeMark {
            stream: self.clone(),
            copies: copies.0 + copies.1.len(),
            polls_to_go: AtomicIsize::new(self.polls_per_mark),
        }))
    }

    fn wait_for(&self, mark: &dyn Mark) -> Result<()> {
        mark.wait()
    }

    fn finish(&self) -> Result<()> {
        self.mark(false)?.wait()
    }
}

impl Mark for FakeMark {
    fn is_reached(&self) -> Result<bool> {
        if self.polls_to_go.fetch_sub(1, Relaxed) > 0 {
            return Ok(false);
        }
        self.wait().map(|()| true)
    }

    fn wait(&self) -> Result<()> {
        let (done, pending) = &mut *self.stream.copies.lock();
        let due = self.copies.saturating_sub(*done);
        *done += due;
        for (to, from) in pending.drain(..due) {
            ensure!(
                self.stream.copies_until_failure.fetch_sub(1, Relaxed) != 1,
                DEVICE_LOST,
                "on demand"
            );
            // SAFETY: the submitter keeps both regions valid until now.
            unsafe { copy_region(&to, &from, Stores::Cached) };
        }
        Ok(())
    }

    fn time(&self) -> Result<u64> {
        Ok(ur_api::clock::now())
    }
}
