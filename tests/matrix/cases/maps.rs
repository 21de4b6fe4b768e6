//! Mapping and unmapping buffers, wherever their bytes live.

use std::cell::Cell;

use crate::client::command::*;
use crate::client::*;

tests![
    show_the_latest_bytes,
    carry_writes_back,
    a_write_map_keeps_what_is_not_stored,
    several_live_at_once,
    a_non_blocking_map_is_filled_in_later,
    an_unmap_runs_in_its_turn,
    a_mapped_pointer_is_an_operand,
    a_mapped_buffer_can_be_released,
];

/// Runs `test` on a buffer of each origin that holds `bytes`.
fn each_buffer(f: &Fixture, bytes: &[u8], test: impl Fn(Buffer)) {
    for flags in [
        MemFlags::ALLOC_COPY_HOST_POINTER,
        MemFlags::ALLOC_COPY_HOST_POINTER | MemFlags::ALLOC_HOST_POINTER,
    ] {
        case!("{flags:?}");
        test(f.create_buffer(flags, bytes.len(), Ptr::of(bytes)));
    }
    for misalignment in [0, 1] {
        case!("over host memory at page + {misalignment}");
        test(f.buffer_over(&HostMemory::new(misalignment, bytes)));
    }
}

fn show_the_latest_bytes(f: &Fixture) {
    each_buffer(f, &noise(2 * MIB), |buffer| {
        for (offset, size) in [(0, 2 * MIB), (1, 1), (4095, MIB + 2), (1, 1)] {
            let bytes = noise(size);
            f.queue.push(write(*buffer, offset, size, Ptr::of(&bytes)));
            let mapped = f.queue.map(&buffer, MapFlags::READ, offset, size);
            assert_bytes(mapped.view(size), &bytes);
            f.queue.unmap(&buffer, mapped);
        }
    });
}

fn carry_writes_back(f: &Fixture) {
    let first = noise(2 * MIB);
    each_buffer(f, &first, |buffer| {
        let mut expected = first.clone();
        for flags in [
            MapFlags::WRITE,
            MapFlags::READ | MapFlags::WRITE,
            MapFlags::WRITE_INVALIDATE_REGION,
        ] {
            for (offset, size) in [(3, 5), (4095, MIB + 2)] {
                let (mapped, bytes) = (f.queue.map(&buffer, flags, offset, size), noise(size));
                mapped.store(&bytes);
                f.queue.push(unmap(*buffer, mapped));
                expected[offset..][..size].copy_from_slice(&bytes);
                assert_bytes(&f.queue.read(&buffer), &expected);
            }
        }
    });
}

fn a_write_map_keeps_what_is_not_stored(f: &Fixture) {
    each_buffer(f, &noise(PAGE), |buffer| {
        f.queue.push(fill_buffer(*buffer, 0, &[1], PAGE));
        let mapped = f.queue.map(&buffer, MapFlags::WRITE, 0, PAGE);
        mapped.store(&[2]);
        f.queue.unmap(&buffer, mapped);
        assert_bytes(&f.queue.read(&buffer), &[&[2][..], &[1; PAGE - 1]].concat());
    });
}

/// <https://github.com/oneapi-src/unified-runtime/pull/1220>
fn several_live_at_once(f: &Fixture) {
    each_buffer(f, &[0; 4096], |buffer| {
        let [first, second] =
            [0, 2048].map(|offset| f.queue.map(&buffer, MapFlags::WRITE, offset, 1024));
        first.store(&[0xA1; 1024]);
        second.store(&[0xB2; 1024]);
        f.queue.unmap(&buffer, second);
        f.queue.unmap(&buffer, first);
        let expected = [[0xA1; 1024], [0; 1024], [0xB2; 1024], [0; 1024]].concat();
        assert_bytes(&f.queue.read(&buffer), &expected);

        let [short, long] =
            [1024, 2048].map(|size| f.queue.map(&buffer, MapFlags::READ, 1024, size));
        assert_bytes(short.view(1024), &expected[1024..2048]);
        f.queue.unmap(&buffer, short);
        assert_bytes(long.view(2048), &expected[1024..3072]);
        f.queue.unmap(&buffer, long);
        f.queue.refuses(Status::INVALID_VALUE, unmap(*buffer, long));
    });
}

fn a_non_blocking_map_is_filled_in_later(f: &Fixture) {
    each_buffer(f, &noise(PAGE), |buffer| {
        let (gate, mapped) = (f.queue.gate(), Cell::default());
        f.queue.push(fill_buffer(*buffer, 0, &[4], PAGE));
        let event = f
            .queue
            .submit(map(*buffer, MapFlags::READ, 1, 100, &mapped), &[]);
        let pointer = mapped.get();
        gate.open_during(|| event.wait());
        assert_repeats(pointer.view(100), &[4]);
        f.queue.unmap(&buffer, pointer);
    });
}

fn an_unmap_runs_in_its_turn(f: &Fixture) {
    each_buffer(f, &noise(PAGE), |buffer| {
        let (gate, mapped) = (f.queue.gate(), Cell::default());
        f.queue
            .push(map(*buffer, MapFlags::WRITE, 0, PAGE, &mapped));
        let pointer = mapped.get();
        f.queue.push(host_task(move || pointer.store(&[8; PAGE])));
        f.queue.push(unmap(*buffer, pointer));
        gate.open();
        assert_repeats(&f.queue.read(&buffer), &[8]);
    });
}

fn a_mapped_pointer_is_an_operand(f: &Fixture) {
    let (bytes, memory) = (noise(MIB), f.allocate(Kind::Device, MIB));
    each_buffer(f, &bytes, |buffer| {
        f.queue.push(fill(memory.start, &[0], MIB));
        let mapped = f.queue.map(&buffer, MapFlags::READ, 0, MIB);
        f.queue.push(copy(memory.start, mapped, MIB));
        f.queue.unmap(&buffer, mapped);
        assert_bytes(&memory.bytes(), &bytes);
    });
}

fn a_mapped_buffer_can_be_released(f: &Fixture) {
    assert_no_leak(|| {
        each_buffer(f, &noise(PAGE), |buffer| {
            f.queue
                .map(&buffer, MapFlags::READ | MapFlags::WRITE, 0, PAGE);
        });
    });
}
