use std::ptr::NonNull;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use ur_api::backend::{Extent, Pitch};

use super::*;
use crate::MIB;
use crate::host::{Stores, copy_region};
use crate::testing::{pageable, seeded};

/// Several of a [`ByteSet`]'s blocks.
const SIZE: usize = 40_000;

fn rows(start: usize, width: usize, pitch: usize, height: usize) -> Span {
    let extent = Extent {
        width,
        height,
        depth: 1,
    };
    let pitch = Pitch {
        row: pitch,
        slice: 0,
    };
    region::rect([start, 0, 0], extent, pitch).unwrap()
}

/// Lines and boxes whose rows share a word, share a block, or have whole blocks.
fn span() -> impl Strategy<Value = Span> {
    let start = prop_oneof![0..9000usize, select(&[0, 4096, 8192])];
    let width = prop_oneof![1..5usize, 1..200usize, select(&[4096, 9000, 30_000])];
    let gap = || prop_oneof![0..4usize, 0..300usize];
    (start, width, 1..3000usize, 1..4usize, gap(), gap()).prop_map(
        |(start, width, height, depth, row_gap, slice_gap)| {
            let (room, row) = (SIZE - start, width + row_gap);
            let height = height.min(room / row);
            let slice = row * height + slice_gap;
            let depth = depth.min(room / slice).max(1);
            Span {
                start,
                extent: Extent {
                    width,
                    height,
                    depth,
                },
                pitch: Pitch { row, slice },
            }
        },
    )
}

/// Replicas in host memory, of which only the first lets a transfer know that.
struct Buffer {
    residency: Residency,
    replicas: Vec<Vec<u8>>,
}

/// What bringing a replica up to date took.
#[derive(Debug, Default)]
struct Cost {
    copies: usize,
    rows: usize,
    bytes_moved: usize,
    bytes_stale: usize,
}

impl Buffer {
    fn new(size: usize) -> Self {
        Self {
            residency: Residency::new(3),
            replicas: vec![vec![0; size]; 3],
        }
    }

    fn write(&mut self, replica: usize, span: &Span, value: u8) {
        region::ranges(span).for_each(|range| self.replicas[replica][range].fill(value));
        self.residency.written(replica, span);
    }

    fn refresh(&mut self, replica: usize, wanted: &Span) -> Cost {
        let mut cost = Cost::default();
        for transfer in self.residency.transfers(replica, wanted) {
            let [target, source] = [replica, transfer.source]
                .map(|index| pageable(&mut self.replicas[index], transfer.span));
            let locate = |side| match side {
                Side::Source => source,
                Side::Target => target,
                Side::Scratch(region) => region,
            };
            let copy = |to: Side, from: Side| {
                let on_host: Option<NonNull<u8>> = target.start.host.filter(|_| replica == 0);
                let is_merge = matches!(from, Side::Scratch(_));
                assert!(!is_merge || on_host.is_none(), "fresh bytes were rewritten");
                let (to, from) = (locate(to), locate(from));
                cost.copies += 1;
                cost.rows += to.extent.height * to.extent.depth;
                cost.bytes_moved += to.bytes();
                // SAFETY: each side is a span within a vector, or the transfer's own memory.
                unsafe { copy_region(&to, &from, Stores::Cached) };
                Ok(())
            };
            // SAFETY: the span lies within the target's vector, which nothing else uses.
            unsafe { transfer.run(target.start.host.filter(|_| replica == 0), copy) }.unwrap();
            cost.bytes_stale += transfer.bytes();
            self.residency.transferred(replica, transfer);
        }
        cost
    }
}

/// To walk the earlier runs for each would take minutes.
#[test]
fn finds_each_of_many_runs() {
    let byte = |run: usize| Span::line(2 * run, 1);
    let mut residency = Residency::new(2);
    (0..100_000).for_each(|run| residency.written(1, &byte(run)));
    for span in (0..100_000).rev().map(byte) {
        assert_eq!(residency.stale(0, &span), [Stale { source: 1, span }]);
    }
}

#[test]
fn scattered_bytes_cost_a_few_times_their_span_in_either_direction() {
    let size = 20 * MIB;
    let whole = Span::line(0, size);
    for written in [
        vec![rows(0, 1, 2, size / 2)],
        vec![rows(0, 4, 2000, 10_000), rows(100, 4, 2000, 10_000)],
        vec![rows(0, 4, 1999, 10_000), rows(7, 1, 2003, 10_000)],
    ] {
        for replica in [0, 1] {
            let mut buffer = Buffer::new(size);
            buffer.write(0, &whole, 1);
            let mut expected = vec![1; size];
            for span in &written {
                buffer.write(1, span, 2);
                region::ranges(span).for_each(|range| expected[range].fill(2));
            }
            let cost = buffer.refresh(replica, &whole);
            assert!(cost.copies <= 6 && cost.rows <= 6, "{cost:?}");
            assert!(cost.bytes_moved <= 3 * size, "{cost:?}");
            assert!(buffer.replicas[replica] == expected);
            assert_eq!(buffer.refresh(replica, &whole).copies, 0);
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_read_sees_the_last_write_and_changes_only_stale_bytes(
        steps in vec((0..3usize, span(), 0..4u8), 1..20),
    ) {
        let (mut buffer, mut truth) = (Buffer::new(SIZE), vec![0; SIZE]);
        // Which replicas have each byte, a bit for each.
        let mut holders = vec![0u8; SIZE];
        for (step, (replica, span, action)) in (1..).zip(steps) {
            let (bytes, bit) = (|| region::ranges(&span).flatten(), 1 << replica);
            match action {
                0 | 1 => {
                    buffer.write(replica, &span, step);
                    bytes().for_each(|byte| (truth[byte], holders[byte]) = (step, bit));
                }
                2 => {
                    buffer.residency.may_have_written(replica, &span);
                    for byte in bytes() {
                        if holders[byte] & bit != 0 {
                            holders[byte] = bit;
                        }
                    }
                }
                _ => {
                    let is_stale = |&byte: &usize| holders[byte] != 0 && holders[byte] & bit == 0;
                    let stale: Vec<_> = bytes().filter(is_stale).collect();
                    let spans = buffer.residency.stale(replica, &span);
                    let listed = spans.iter().flat_map(|stale| region::ranges(&stale.span));
                    let mut listed: Vec<_> = listed.flatten().collect();
                    listed.sort();
                    prop_assert!(listed == stale);

                    let mut expected = buffer.replicas[replica].clone();
                    for &byte in &stale {
                        expected[byte] = truth[byte];
                        holders[byte] |= bit;
                    }
                    prop_assert_eq!(buffer.refresh(replica, &span).bytes_stale, stale.len());
                    prop_assert!(buffer.replicas[replica] == expected);
                }
            }
        }
    }
}
