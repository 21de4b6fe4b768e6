use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use ur_api::backend::{Extent, MemoryKind, Pitch, Place, Region};

use crate::rig::{GUISES, MIB, Rig, assert_same, noise};

const ARENA: usize = 64 << 10;

#[derive(Clone, Debug)]
struct Step {
    to: (usize, Region<usize>),
    from: (usize, Region<usize>),
    /// The length of a pattern to fill with, in place of the copy.
    fill: Option<prop::sample::Index>,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let extent = prop_oneof![
        (1..40usize).prop_map(Extent::line),
        (1..9000usize).prop_map(Extent::line),
        (1..70usize, 1..6usize, 1..4usize).prop_map(|(width, height, depth)| Extent {
            width,
            height,
            depth
        }),
    ];
    let gap = || prop_oneof![Just(0), 0..40usize];
    let operand = || (0..4usize, prop_oneof![Just(0), 0..300usize], gap(), gap());
    let step = (
        extent,
        operand(),
        operand(),
        any::<Option<prop::sample::Index>>(),
    );
    let step = step.prop_map(|(extent, to, from, fill)| {
        let place = |(arena, start, row_gap, slice_gap)| {
            let row = extent.width + row_gap;
            let pitch = Pitch {
                row,
                slice: row * extent.height + slice_gap,
            };
            (
                arena,
                Region {
                    start,
                    extent,
                    pitch,
                },
            )
        };
        Step {
            to: place(to),
            from: place(from),
            fill,
        }
    });
    vec(
        step.prop_filter("a copy may not overlap", |step| step.to.0 != step.from.0),
        1..40,
    )
}

fn offsets(region: Region<usize>) -> impl Iterator<Item = usize> {
    let Extent {
        width,
        height,
        depth,
    } = region.extent;
    (0..height * depth).flat_map(move |row| {
        let start =
            region.start + row / height * region.pitch.slice + row % height * region.pitch.row;
        start..start + width
    })
}

#[test]
#[ignore = "needs a Vulkan device"]
fn any_run_of_copies_and_fills_matches_the_host_doing_them_in_order() {
    for guise in GUISES.into_iter().chain(["host-window"]) {
        let rig = Rig::open(guise);
        let longest = rig.0.description().transfers.longest_pattern;
        let kinds = [
            MemoryKind::Device,
            MemoryKind::Device,
            MemoryKind::Host,
            MemoryKind::Shared,
        ];
        let arenas = kinds.map(|kind| rig.allocate(kind, ARENA));
        let place =
            |(arena, region): (usize, Region<usize>)| region.at(arenas[arena].at(region.start));
        let queue = rig.queue();
        let config = Config {
            cases: 100,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let checked = TestRunner::new(config).run(&steps(), |steps| {
            let mut model = [0, 1, 2, 3].map(|seed| noise(ARENA, seed));
            for (arena, bytes) in arenas.iter().zip(&model) {
                rig.write(arena.at(0), bytes);
            }
            for Step { to, from, fill } in steps {
                let bytes: Vec<_> = if let Some(length) = fill {
                    let pattern = noise(length.index(longest) + 1, 9);
                    queue.fill(place(to), &pattern);
                    pattern
                } else {
                    queue.copy(place(to), place(from));
                    offsets(from.1).map(|at| model[from.0][at]).collect()
                };
                for (at, &byte) in offsets(to.1).zip(bytes.iter().cycle()) {
                    model[to.0][at] = byte;
                }
            }
            queue.finish().unwrap();
            for (arena, bytes) in arenas.iter().zip(&model) {
                assert_same(&rig.read(arena.at(0), ARENA), bytes);
            }
            Ok(())
        });
        checked.unwrap();
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_pattern_stays_in_phase_when_each_invocation_stores_many_cells() {
    let rig = Rig::open("discrete");
    let longest = rig.0.description().transfers.longest_pattern;
    let (size, queue) = (12 * MIB, rig.queue());
    let block = rig.allocate(MemoryKind::Device, size);
    for length in [1, 3, 12, 16, 48, longest - 1, longest] {
        let (pattern, mut expected) = (noise(length, length), noise(size, 0));
        rig.write(block.at(0), &expected);
        queue.fill(block.line(5, size - 8), &pattern);
        queue.finish().unwrap();
        for repeat in expected[5..size - 3].chunks_mut(length) {
            repeat.copy_from_slice(&pattern[..repeat.len()]);
        }
        assert_same(&rig.read(block.at(0), size), &expected);
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn large_strided_copies_reach_every_row() {
    let rig = Rig::open("discrete");
    let (size, queue) = (24 * MIB, rig.queue());
    let blocks = [(); 2].map(|_| rig.allocate(MemoryKind::Device, size));
    let source = noise(size, 1);
    rig.write(blocks[0].at(0), &source);
    for (width, height) in [(3, 600_000), (4099, 2000), (5 * MIB + 1, 2)] {
        let extent = Extent {
            width,
            height,
            depth: 1,
        };
        let shape = |start, row| Region {
            start,
            extent,
            pitch: Pitch {
                row,
                slice: row * height,
            },
        };
        let (to, from) = (shape(7, width + 2), shape(2, width * 2));
        queue.fill(blocks[1].line(0, size), &[0]);
        queue.copy(
            to.at(blocks[1].at(to.start)),
            from.at(blocks[0].at(from.start)),
        );
        queue.finish().unwrap();
        let mut expected = vec![0; size];
        offsets(to)
            .zip(offsets(from))
            .for_each(|(to, from)| expected[to] = source[from]);
        assert_same(&rig.read(blocks[1].at(0), size), &expected);
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn the_far_end_of_a_very_large_block_is_in_reach() {
    let rig = Rig::open("");
    // The limit may be the whole heap, of which some is always in use.
    let limits = &rig.0.description().memory;
    let size = (limits.largest_allocation).min(limits.size >> 22 << 21) as usize;
    let (block, queue) = (rig.allocate(MemoryKind::Device, size), rig.queue());
    let extent = Extent {
        width: 50,
        height: 2,
        depth: 1,
    };
    let pitch = Pitch {
        row: size - 51,
        slice: size,
    };
    let pattern = noise(7, 0);
    queue.fill(
        Region {
            start: block.at(1),
            extent,
            pitch,
        },
        &pattern,
    );
    queue.finish().unwrap();
    assert_same(
        &rig.read(block.at(size - 50), 50),
        &pattern.repeat(15)[50..100],
    );
}

#[test]
#[ignore = "needs a Vulkan device"]
fn short_pageable_transfers_are_read_at_once_and_kept_in_order() {
    for guise in GUISES {
        let rig = Rig::open(guise);
        let longest = rig.0.description().transfers.direct_upload;
        let (block, queue) = (rig.allocate(MemoryKind::Device, MIB), rig.queue());
        let pageable = |bytes: &mut [u8]| {
            Region::line(
                Place::new(MemoryKind::Pageable, bytes.as_mut_ptr()),
                bytes.len(),
            )
        };
        let mut expected = vec![0; longest + 600];
        queue.fill(block.line(0, expected.len()), &[0]);
        for step in 0..600 {
            let mut bytes = noise([1, 33, longest, 1000][step % 4], step);
            queue.copy(block.line(step, bytes.len()), pageable(&mut bytes));
            expected[step..][..bytes.len()].copy_from_slice(&bytes);
            bytes.fill(0);
        }
        let mut found = vec![0; longest];
        queue.copy(pageable(&mut found), block.line(301, longest));
        queue.finish().unwrap();
        assert_same(&found, &expected[301..][..longest]);
    }
}
