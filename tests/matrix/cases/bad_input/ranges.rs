//! Ranges that are empty, past the end, wrapping or overlapping, and commands' flags.

use super::UNKNOWN;
use crate::cases::scene::{SIZE, Scene};
use crate::client::command::*;
use crate::client::*;

tests![
    buffer_ranges_stay_inside,
    usm_ranges_stay_inside,
    buffer_fills_need_whole_patterns,
    usm_commands_need_sizes,
    rects_need_sound_shapes,
    rects_stay_inside,
    rows_need_sound_shapes,
    copies_do_not_overlap,
    commands_check_their_flags,
];

const MAX: usize = usize::MAX;

#[track_caller]
fn refuse<'a>(f: &Fixture, status: Status, commands: impl IntoIterator<Item = Command<'a>>) {
    for (index, command) in commands.into_iter().enumerate() {
        case!("command {index}");
        f.refuses(status, command);
    }
}

fn buffer_ranges_stay_inside(f: &Fixture) {
    let scene = Scene::new(f);
    let (other, host, part) = (
        *scene.other_buffer,
        scene.host.start,
        scene.buffer.part(100, 1000),
    );
    for (buffer, end) in [(*scene.buffer, SIZE), (*part, 1000)] {
        for (offset, size) in [
            (0, end + 1),
            (end, 1),
            (end - 1, 2),
            (MAX, 2),
            (2, MAX),
            (MAX / 2 + 1, MAX / 2 + 1),
        ] {
            case!("{size} bytes at {offset} of {end}");
            refuse(
                f,
                Status::INVALID_SIZE,
                [
                    read(buffer, offset, size, host),
                    write(buffer, offset, size, host),
                    copy_buffer(buffer, offset, other, 0, size),
                    copy_buffer(other, 0, buffer, offset, size),
                    fill_buffer(buffer, offset, &[1], size),
                    map(buffer, MapFlags::WRITE, offset, size, &scene.mapped),
                ],
            );
        }
        refuse(f, Status::INVALID_SIZE, [read(buffer, end + 1, 0, host)]);
    }
    assert_eq!(scene.mapped.get(), Ptr::NULL);
    scene.assert_untouched();
}

/// The size leaves room in the pool's slot, which is not the allocation's to use.
fn usm_ranges_stay_inside(f: &Fixture) {
    let scene = Scene::new(f);
    for kind in f.usm_kinds() {
        let bytes = noise(1000);
        let memory = f.memory(kind, &bytes);
        for (offset, size) in [(0, 1001), (999, 2), (1, MAX), (0, MAX / 2)] {
            case!("{size} bytes at {kind:?} + {offset}");
            let start = memory.start + offset;
            refuse(
                f,
                Status::INVALID_SIZE,
                [
                    copy(start, scene.host.start, size),
                    copy(scene.host.start, start, size),
                    copy(scene.usm.start, start, size),
                    fill(start, &[1], size),
                    copy_2d(start, 1, scene.host.start, 1, [1, size]),
                    copy_2d(scene.host.start, size, start, size, [size, 1]),
                    fill_2d(start, 1, &[1], [1, size]),
                    prefetch(start, size, UsmMigrationFlags::HOST_TO_DEVICE),
                    advise(start, size, UsmAdviceFlags::DEFAULT),
                    read(*scene.buffer, 0, size, start),
                    write(*scene.buffer, 0, size, start),
                ],
            );
        }
        assert_bytes(&memory.bytes(), &bytes);
    }
    refuse(
        f,
        Status::INVALID_SIZE,
        [
            copy(scene.usm.start, Ptr(MAX - 8), 64),
            copy(Ptr(MAX - 8), scene.host.start, 64),
        ],
    );
    scene.assert_untouched();
}

fn buffer_fills_need_whole_patterns(f: &Fixture) {
    let scene = Scene::new(f);
    let fill = |(offset, length, size)| fill_buffer(*scene.buffer, offset, &[1; 8][..length], size);
    refuse(
        f,
        Status::INVALID_SIZE,
        [
            (0, 0, 8),
            (0, 1, 0),
            (0, 8, 4),
            (0, 5, 10),
            (0, 4, 10),
            (2, 4, 8),
        ]
        .map(fill),
    );
    scene.assert_untouched();
}

fn usm_commands_need_sizes(f: &Fixture) {
    let scene = Scene::new(f);
    let usm = scene.usm.start;
    refuse(
        f,
        Status::INVALID_SIZE,
        [
            copy(usm, scene.host.start, 0),
            fill(usm, &[], 8),
            fill(usm, &[1], 0),
            fill(usm, &[1; 8], 4),
            fill(usm, &[1; 3], 10),
            prefetch(usm, 0, UsmMigrationFlags::HOST_TO_DEVICE),
            advise(usm, 0, UsmAdviceFlags::DEFAULT),
        ],
    );
    scene.assert_untouched();
}

/// Every rect command that takes `bad` as the layout of a buffer.
fn rects_in_buffer(scene: &Scene, bad: Rect, extent: [usize; 3]) -> [Command<'static>; 4] {
    let (buffer, other, host) = (*scene.buffer, *scene.other_buffer, scene.host.start);
    [
        read_rect(buffer, bad, host, Rect::PACKED, extent),
        write_rect(buffer, bad, host, Rect::PACKED, extent),
        copy_rect(buffer, bad, other, Rect::PACKED, extent),
        copy_rect(other, Rect::PACKED, buffer, bad, extent),
    ]
}

fn rects_need_sound_shapes(f: &Fixture) {
    let scene = Scene::new(f);
    let (buffer, host) = (*scene.buffer, scene.host.start);
    for (bad, extent) in [
        (Rect::PACKED, [0, 2, 2]),
        (Rect::PACKED, [2, 0, 2]),
        (Rect::PACKED, [2, 2, 0]),
        (Rect::new([0; 3], 7, 0), [8, 2, 2]),
        (Rect::new([0; 3], 8, 8), [8, 2, 2]),
        (Rect::new([0; 3], 8, 17), [8, 2, 2]),
        (Rect::new([0; 3], 0, 17), [8, 2, 2]),
        // Each of these wraps round to something small.
        (Rect::PACKED, [1 << 32, 1 << 32, 1]),
        (Rect::PACKED, [2, 2, 1 << 62]),
        (Rect::new([MAX, 0, 0], 0, 0), [2, 1, 1]),
        (Rect::new([0, 1 << 61, 0], 8, 0), [8, 1, 1]),
        (Rect::new([0, 0, 1 << 60], 8, 16), [8, 1, 1]),
        (Rect::new([0; 3], 1 << 63, 0), [8, 3, 1]),
        (Rect::new([0; 3], 8, 1 << 63), [8, 1, 3]),
    ] {
        case!("{extent:?} in {bad:?}");
        refuse(
            f,
            Status::INVALID_SIZE,
            rects_in_buffer(&scene, bad, extent),
        );
        let on_host =
            [read_rect, write_rect].map(|command| command(buffer, Rect::PACKED, host, bad, extent));
        refuse(f, Status::INVALID_SIZE, on_host);
    }
    scene.assert_untouched();
}

fn rects_stay_inside(f: &Fixture) {
    let scene = Scene::new(f);
    for origin in [[9, 14, 14], [8, 15, 14], [8, 14, 15]] {
        case!("{origin:?}");
        let bad = Rect::new(origin, 16, 256);
        refuse(
            f,
            Status::INVALID_SIZE,
            rects_in_buffer(&scene, bad, [8, 2, 2]),
        );
    }
    scene.assert_untouched();
}

fn rows_need_sound_shapes(f: &Fixture) {
    let scene = Scene::new(f);
    let (usm, host) = (scene.usm.start, scene.host.start);
    for (pitch, extent) in [
        (0, [8, 2]),
        (7, [8, 2]),
        (8, [8, 0]),
        (1024, [8, 5]),
        (1 << 63, [8, 3]),
        (8, [8, 1 << 61]),
    ] {
        case!("{extent:?} at pitch {pitch}");
        refuse(
            f,
            Status::INVALID_SIZE,
            [
                copy_2d(usm, pitch, host, 8, extent),
                copy_2d(host, 8, usm, pitch, extent),
                fill_2d(usm, pitch, &[1], extent),
            ],
        );
    }
    let fill = |(length, extent)| fill_2d(usm, 16, &[1; 32][..length], extent);
    refuse(
        f,
        Status::INVALID_SIZE,
        [
            (1, [0, 2]),
            (0, [8, 2]),
            (32, [8, 2]),
            (3, [6, 2]),
            (4, [5, 2]),
        ]
        .map(fill),
    );
    scene.assert_untouched();
}

fn copies_do_not_overlap(f: &Fixture) {
    let scene = Scene::new(f);
    let (buffer, usm, host) = (*scene.buffer, scene.usm.start, scene.host.start);
    let (left, right) = (scene.buffer.part(0, 200), scene.buffer.part(100, 200));
    refuse(
        f,
        Status::OVERLAPPING_REGIONS,
        [
            copy_buffer(buffer, 99, buffer, 0, 100),
            copy_buffer(buffer, 0, buffer, 99, 100),
            copy_buffer(*right, 0, *left, 1, 100),
            copy_buffer(*right, 0, buffer, 101, 100),
            copy_rect(
                buffer,
                Rect::new([7, 3, 0], 32, 0),
                buffer,
                Rect::rows(0, 32),
                [8, 4, 1],
            ),
            copy(usm + 99, usm, 100),
            copy(host, host + 99, 100),
            copy_2d(usm + 7, 32, usm, 32, [8, 4]),
            copy_2d(usm, 16, usm, 32, [8, 4]),
        ],
    );
    scene.assert_untouched();
}

fn commands_check_their_flags(f: &Fixture) {
    let scene = Scene::new(f);
    let (buffer, usm) = (*scene.buffer, scene.usm.start);
    refuse(
        f,
        Status::INVALID_ENUMERATION,
        [
            map(
                buffer,
                MapFlags::from_bits_retain(UNKNOWN),
                0,
                8,
                &scene.mapped,
            ),
            prefetch(usm, 8, UsmMigrationFlags::from_bits_retain(UNKNOWN)),
            advise(usm, 8, UsmAdviceFlags::from_bits_retain(UNKNOWN)),
        ],
    );
    refuse(
        f,
        Status::INVALID_VALUE,
        [
            map(
                buffer,
                MapFlags::READ | MapFlags::WRITE_INVALIDATE_REGION,
                0,
                8,
                &scene.mapped,
            ),
            prefetch(usm, 8, UsmMigrationFlags::all()),
        ],
    );
    scene.assert_untouched();
}
