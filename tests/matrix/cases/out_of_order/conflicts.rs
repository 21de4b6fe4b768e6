//! A transfer waits for its queue's earlier ones on the same bytes, if either writes.

use std::cell::Cell;

use super::Stalled;
use crate::cases::scene::{SIZE, Scene};
use crate::client::command::*;
use crate::client::pool::*;
use crate::client::*;

tests![
    in_usm,
    in_pageable_memory,
    in_a_buffer,
    between_overlapping_sub_buffers,
    every_command_on_a_buffer_follows_a_write,
    a_write_follows_every_command_on_a_buffer,
    a_write_follows_every_earlier_read,
    a_read_follows_each_write_that_it_spans,
    a_strided_write_holds_its_last_row,
    a_replay_counts_as_its_commands,
    a_map_shows_an_earlier_write,
    reused_memory_follows_its_former_users,
];

/// What each command of a pair moves.
const PART: usize = 256;

/// Copies `PART` bytes between an offset of the memory under test and an address.
type Transfer<'a> = &'a dyn Fn(usize, Ptr) -> Command<'static>;

/// Three parts of memory, and how the first and the second command of a pair name them.
struct Subject<'a> {
    reads: [Transfer<'a>; 2],
    writes: [Transfer<'a>; 2],
    bytes: &'a dyn Fn() -> Vec<u8>,
}

/// Tries each pair of a read and a write. The first command takes the middle part. The second lies
/// next to it, overlaps it by one byte at either end, or covers it.
fn try_each_pair(f: &Fixture, subject: Subject) {
    for holder in f.holders() {
        for writes in [[true, false], [false, true], [true, true], [false, false]] {
            for offset in [0, 1, PART, 2 * PART - 1, 2 * PART] {
                let conflicts = writes.contains(&true) && offset.abs_diff(PART) < PART;
                // Passing a running kernel is not promised.
                if conflicts || matches!(holder, Holder::HostTask) {
                    case!("writes: {writes:?}, the second at {offset}, {holder}");
                    try_pair(f, &subject, &holder, writes, [PART, offset], conflicts);
                }
            }
        }
    }
}

fn try_pair(
    f: &Fixture,
    subject: &Subject,
    holder: &Holder,
    writes: [bool; 2],
    offsets: [usize; 2],
    conflicts: bool,
) {
    let (mut expected, mut outside) = ((subject.bytes)(), [PART; 2].map(noise));
    let others = (outside.each_ref()).map(|bytes| f.memory(Kind::Device, bytes));
    let [first, second] = [0, 1].map(|index| {
        let (offset, other) = (offsets[index], others[index].start);
        let part = &mut expected[offset..][..PART];
        if writes[index] {
            part.copy_from_slice(&outside[index]);
            subject.writes[index](offset, other)
        } else {
            outside[index].copy_from_slice(part);
            subject.reads[index](offset, other)
        }
    });
    let stalled = Stalled::behind(f, holder, first);
    if conflicts {
        stalled.assert_holds(second);
    } else {
        stalled.assert_passes(second);
        drop(stalled);
    }
    assert_bytes(&(subject.bytes)(), &expected);
    for (other, bytes) in others.iter().zip(&outside) {
        assert_bytes(&other.bytes(), bytes);
    }
}

fn at_addresses(f: &Fixture, kind: Kind) {
    case!("{kind:?}");
    let memory = f.memory(kind, &noise(3 * PART));
    let read: Transfer = &|offset, to| copy(to, memory.start + offset, PART);
    let write: Transfer = &|offset, from| copy(memory.start + offset, from, PART);
    let subject = Subject {
        reads: [read; 2],
        writes: [write; 2],
        bytes: &|| memory.bytes().into_owned(),
    };
    try_each_pair(f, subject);
}

fn in_usm(f: &Fixture) {
    (f.usm_kinds().into_iter()).for_each(|kind| at_addresses(f, kind));
}

fn in_pageable_memory(f: &Fixture) {
    at_addresses(f, Kind::Pageable);
}

/// The first command names `middle`, which starts `origin` bytes into `whole`. The second names `whole`.
fn in_views(f: &Fixture, whole: &Buffer, middle: &Buffer, origin: usize) {
    let subject = Subject {
        reads: [
            &|offset, to| read(**middle, offset - origin, PART, to),
            &|offset, to| read(**whole, offset, PART, to),
        ],
        writes: [
            &|offset, from| write(**middle, offset - origin, PART, from),
            &|offset, from| write(**whole, offset, PART, from),
        ],
        bytes: &|| f.queue.read(whole),
    };
    try_each_pair(f, subject);
}

fn in_a_buffer(f: &Fixture) {
    let host = HostMemory::new(1, &noise(3 * PART));
    for buffer in [f.buffer(&noise(3 * PART)), f.buffer_over(&host)] {
        in_views(f, &buffer, &buffer, 0);
    }
}

fn between_overlapping_sub_buffers(f: &Fixture) {
    let parent = f.buffer(&noise(4 * PART));
    let (whole, middle) = (parent.part(PART, 3 * PART), parent.part(2 * PART, PART));
    in_views(f, &whole, &middle, PART);
}

/// Gives `test` each command that names the scene's buffer, and a fill of all of that.
fn each_use_of_a_buffer(f: &Fixture, test: impl Fn(Command, Command)) {
    let scene = Scene::new(f);
    for command in scene.commands_on(*scene.buffer) {
        if ![CommandType::MEM_UNMAP, CommandType::MEM_BUFFER_MAP].contains(&command.kind) {
            case!("{:?}", command.kind);
            test(command, fill_buffer(*scene.buffer, 0, &[1], SIZE));
        }
    }
}

fn every_command_on_a_buffer_follows_a_write(f: &Fixture) {
    each_use_of_a_buffer(f, |command, fill| {
        Stalled::new(f, fill).assert_holds(command)
    });
}

fn a_write_follows_every_command_on_a_buffer(f: &Fixture) {
    each_use_of_a_buffer(f, |command, fill| {
        Stalled::new(f, command).assert_holds(fill)
    });
}

/// The latest read does not stand for those that it has passed.
fn a_write_follows_every_earlier_read(f: &Fixture) {
    let bytes = noise(PAGE);
    let source = f.memory(Kind::Device, &bytes);
    let [late, early] = [PAGE; 2].map(|size| f.allocate(Kind::Device, size));
    let stalled = Stalled::new(f, copy(late.start, source.start, PAGE));
    for _ in 0..100 {
        stalled.assert_passes(copy(early.start, source.start, PAGE));
    }
    stalled.assert_holds(fill(source.start, &[0], PAGE));
    assert_bytes(&late.bytes(), &bytes);
}

fn a_read_follows_each_write_that_it_spans(f: &Fixture) {
    let (memory, host) = (
        f.memory(Kind::Device, &[0; 100]),
        HostMemory::zeroed(0, 100),
    );
    let stalled = Stalled::new(f, fill(memory.start + 50, &[1], 1));
    for offset in (0..100).filter(|&offset| offset != 50) {
        stalled.queue.push(fill(memory.start + offset, &[1], 1));
    }
    stalled.assert_holds(copy(host.start(), memory.start, 100));
    assert_repeats(host.bytes(), &[1]);
}

fn a_strided_write_holds_its_last_row(f: &Fixture) {
    let (memory, mut last) = (f.memory(Kind::Device, &[0; PAGE]), [0u8]);
    let stalled = Stalled::new(f, fill_2d(memory.start, 1000, &[1], [8, 4]));
    stalled.assert_holds(copy(Ptr::of_mut(&mut last), memory.start + 3007, 1));
    assert_eq!(last, [1]);
}

fn a_replay_counts_as_its_commands(f: &Fixture) {
    let [source, target] = [(); 2].map(|()| f.memory(Kind::Device, &[0; PAGE]));
    let recording = f.record([copy(target.start, source.start, PAGE)]);
    Stalled::new(f, fill(source.start, &[1], PAGE)).assert_holds(recording.replay());
    assert_repeats(&target.bytes(), &[1]);
    source.store(&[2; PAGE]);
    Stalled::new(f, recording.replay()).assert_holds(fill(source.start, &[3], PAGE));
    assert_repeats(&target.bytes(), &[2]);
}

fn a_map_shows_an_earlier_write(f: &Fixture) {
    let (buffer, mapped, host) = (
        f.buffer(&noise(PAGE)),
        Cell::default(),
        HostMemory::zeroed(0, PAGE),
    );
    let flags = MapFlags::READ | MapFlags::WRITE;
    Stalled::new(f, fill_buffer(*buffer, 0, &[1], PAGE))
        .assert_holds(map(*buffer, flags, 0, PAGE, &mapped));
    assert_repeats(mapped.get().view(PAGE), &[1]);

    mapped.get().store(&[2; PAGE]);
    Stalled::new(f, unmap(*buffer, mapped.get())).assert_holds(read(
        *buffer,
        0,
        PAGE,
        host.start(),
    ));
    assert_repeats(host.bytes(), &[2]);
}

/// The pool has room for one allocation, so the second is the first one's memory.
fn reused_memory_follows_its_former_users(f: &Fixture) {
    const ROOM: usize = 2 * MIB;
    let (pool, host) = (device_pool(f, ROOM, 0), HostMemory::zeroed(0, PAGE));
    let former = allocate_on(&f.queue, Kind::Device, *pool, ROOM);
    f.queue.run(fill(former, &[1], PAGE));
    let stalled = Stalled::new(f, copy(host.start(), former, PAGE));
    stalled.queue.push(free(*pool, former));
    let latter = allocate_on(&stalled.queue, Kind::Device, *pool, ROOM);
    stalled.assert_holds(fill(latter, &[2], PAGE));
    assert_repeats(host.bytes(), &[1]);
    f.queue.run(free(*pool, latter));
}
