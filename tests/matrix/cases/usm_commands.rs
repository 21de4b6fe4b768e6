//! Copies, fills and hints on USM.

use crate::client::command::*;
use crate::client::*;

tests![
    copies_between_every_pair_of_kinds,
    copies_at_every_small_offset,
    copies_within_one_allocation,
    copies_in_2d_between_every_pair_of_kinds,
    fills_with_any_pattern_length,
    fills_at_every_small_offset,
    large_fills_stay_in_phase,
    fills_in_2d_keep_to_the_pitch,
    hints_change_no_byte,
];

fn pairs(f: &Fixture) -> Vec<(Kind, Kind)> {
    let kinds = f.kinds();
    kinds
        .iter()
        .flat_map(|&to| kinds.iter().map(move |&from| (to, from)))
        .collect()
}

/// The sizes lie either side of those at which a transfer may change its route.
fn copies_between_every_pair_of_kinds(f: &Fixture) {
    const ROOM: usize = 40 * MIB + PAGE;
    const MARGIN: usize = 200;
    let sizes = [64, 4 * KIB, 64 * KIB, 256 * KIB, MIB]
        .into_iter()
        .flat_map(|size| [size - 1, size, size + 1]);
    let sizes: Vec<_> = sizes.chain([4 * MIB + 3, 40 * MIB + 5]).collect();
    let (bytes, kinds) = (noise(ROOM), f.kinds());
    let targets: Vec<_> = kinds.iter().map(|&kind| f.allocate(kind, ROOM)).collect();
    let mut from = 0;
    for &kind in &kinds {
        let source = f.memory(kind, &bytes);
        for (target, &size) in targets
            .iter()
            .flat_map(|target| sizes.iter().map(move |size| (target, size)))
        {
            // No two copies start at the same byte, so what an earlier one left is always wrong.
            from += 7;
            let to = 1 + from % 127;
            case!(
                "{size} bytes to {:?} + {to} from {kind:?} + {from}",
                target.kind
            );
            let margins = || {
                [
                    target.part(0, to).to_vec(),
                    target.part(to + size, MARGIN).to_vec(),
                ]
            };
            let before = margins();
            f.queue
                .run(copy(target.start + to, source.start + from, size));
            assert_bytes(&target.part(to, size), &bytes[from..][..size]);
            assert_eq!(margins(), before);
        }
    }
}

fn copies_at_every_small_offset(f: &Fixture) {
    for (to_kind, from_kind) in pairs(f) {
        case!("to {to_kind:?} from {from_kind:?}");
        let (bytes, mut expected) = (noise(64), noise(64 * 25));
        let (source, target) = (f.memory(from_kind, &bytes), f.memory(to_kind, &expected));
        for slot in 0..25 {
            let (to, from, size) = (64 * slot + slot % 5, slot / 5, 1 + slot * 7 % 37);
            f.queue
                .push(copy(target.start + to, source.start + from, size));
            expected[to..][..size].copy_from_slice(&bytes[from..][..size]);
        }
        f.queue.finish();
        assert_bytes(&target.bytes(), &expected);
    }
}

fn copies_within_one_allocation(f: &Fixture) {
    for kind in f.kinds() {
        let mut expected = noise(PAGE);
        let memory = f.memory(kind, &expected);
        for (to, from) in [(101, 1), (1, 101), (50, 50)] {
            f.queue
                .run(copy(memory.start + to, memory.start + from, 100));
            expected.copy_within(from..from + 100, to);
            assert_bytes(&memory.bytes(), &expected);
        }
    }
}

fn copies_in_2d_between_every_pair_of_kinds(f: &Fixture) {
    let shapes = [
        ([1, 1], 1, 9),
        ([12, 3], 64, 12),
        ([16, 64], 16, 16),
        ([3, 2000], 5, 7),
        ([4099, 300], 4101, 5000),
    ];
    for (to_kind, from_kind) in pairs(f) {
        for ([width, height], to_pitch, from_pitch) in shapes {
            case!(
                "{width} x {height} to {to_kind:?} at pitch {to_pitch} from {from_kind:?} at {from_pitch}"
            );
            let (bytes, mut expected) =
                (noise(3 + from_pitch * height), noise(1 + to_pitch * height));
            let (source, target) = (f.memory(from_kind, &bytes), f.memory(to_kind, &expected));
            f.queue.run(copy_2d(
                target.start + 1,
                to_pitch,
                source.start + 3,
                from_pitch,
                [width, height],
            ));
            let extent = [width, height, 1];
            Rect::rows(1, to_pitch).scatter(
                extent,
                &mut expected,
                &Rect::rows(3, from_pitch).gather(extent, &bytes),
            );
            assert_bytes(&target.bytes(), &expected);
        }
    }
}

/// Fills `repeats` patterns at `offset`, between guard bytes.
fn check_fill(f: &Fixture, kind: Kind, offset: usize, pattern: &[u8], repeats: usize) {
    case!(
        "{repeats} repeats of {} bytes at {kind:?} + {offset}",
        pattern.len()
    );
    let size = pattern.len() * repeats;
    let before = noise(offset + size + 40);
    let memory = f.memory(kind, &before);
    f.queue.run(fill(memory.start + offset, pattern, size));
    let after = memory.bytes();
    assert_bytes(&after[..offset], &before[..offset]);
    assert_repeats(&after[offset..][..size], pattern);
    assert_bytes(&after[offset + size..], &before[offset + size..]);
}

/// <https://github.com/oneapi-src/unified-runtime/pull/2273>
fn fills_with_any_pattern_length(f: &Fixture) {
    for kind in f.usm_kinds() {
        for length in (1..=17).chain([24, 31, 32, 33, 64, 127, 128, 129, 255, 256, 257, 1024, 4097])
        {
            check_fill(f, kind, 1, &noise(length), 100);
            check_fill(f, kind, 0, &noise(length), 1);
        }
        // A pattern may be shortened to its period, but only if it truly has one.
        for pattern in [
            &[7; 12][..],
            &[1, 2, 1, 2, 1, 2],
            &[1, 2, 1, 2, 1],
            &[0, 0, 0, 0, 0, 0, 0, 1],
        ] {
            check_fill(f, kind, 3, pattern, 100);
        }
    }
}

fn fills_at_every_small_offset(f: &Fixture) {
    for length in [1, 2, 3, 4, 8, 16] {
        for offset in 0..=17 {
            check_fill(
                f,
                Kind::Device,
                offset,
                &noise(length),
                [1, 2, 5, 67][offset % 4],
            );
        }
    }
}

fn large_fills_stay_in_phase(f: &Fixture) {
    for kind in f.usm_kinds() {
        for length in [1, 3, 16, 129, MIB + 1] {
            check_fill(f, kind, 5, &noise(length), 5 * MIB / length);
        }
    }
}

/// The pattern runs on from one row into the next. <https://github.com/ROCm/hip/issues/1982>
fn fills_in_2d_keep_to_the_pitch(f: &Fixture) {
    let shapes = [
        ([12, 3], 64, 4, 0),
        ([1, 1], 1, 1, 1),
        ([5, 8], 7, 8, 1),
        ([3, 256], 3, 256, 3),
        ([7, 512], 9, 1, 2),
        ([4099, 512], 4200, 128, 1),
    ];
    for kind in f.usm_kinds() {
        for ([width, height], pitch, length, offset) in shapes {
            case!(
                "{width} x {height} at pitch {pitch} with {length} bytes, at {kind:?} + {offset}"
            );
            let (pattern, mut expected) = (noise(length), noise(offset + pitch * height + 64));
            let memory = f.memory(kind, &expected);
            f.queue.run(fill_2d(
                memory.start + offset,
                pitch,
                &pattern,
                [width, height],
            ));
            Rect::rows(offset, pitch).scatter(
                [width, height, 1],
                &mut expected,
                &pattern.repeat(width * height / length),
            );
            assert_bytes(&memory.bytes(), &expected);
        }
    }
}

fn hints_change_no_byte(f: &Fixture) {
    for kind in f.usm_kinds() {
        case!("{kind:?}");
        let bytes = noise(3 * PAGE);
        let memory = f.memory(kind, &bytes);
        for (start, size) in [(memory.start, 3 * PAGE), (memory.start + 1, 10)] {
            for flags in UsmMigrationFlags::all()
                .iter()
                .chain([UsmMigrationFlags::empty()])
            {
                f.queue.push(prefetch(start, size, flags));
            }
            for advice in UsmAdviceFlags::all()
                .iter()
                .chain([UsmAdviceFlags::empty()])
            {
                f.queue.push(advise(start, size, advice));
            }
        }
        f.queue.finish();
        assert_bytes(&memory.bytes(), &bytes);
    }
}
