//! Creating, reading, writing, copying and filling buffers.

use crate::client::command::*;
use crate::client::*;

tests![
    every_combination_of_flags_works,
    properties_are_optional,
    a_copied_host_pointer_is_let_go,
    reads_and_writes_change_only_their_range,
    reads_and_writes_take_usm_pointers,
    copies_change_only_their_range,
    copies_within_one_buffer,
    fills_change_only_their_range,
];

/// Offsets and sizes in a buffer of [`SIZE`].
const RANGES: [(usize, usize); 7] = [
    (0, 1),
    (1, 3),
    (61, 64),
    (4095, 4098),
    (7, MIB + 1),
    (SIZE - 1, 1),
    (0, SIZE),
];
const SIZE: usize = 2 * MIB + 3;

/// Access flags bind kernels only, so commands may write a `READ_ONLY` buffer.
fn every_combination_of_flags_works(f: &Fixture) {
    use MemFlags as F;
    let (used, pinned, copied) = (
        F::USE_HOST_POINTER,
        F::ALLOC_HOST_POINTER,
        F::ALLOC_COPY_HOST_POINTER,
    );
    for access in [F::empty(), F::READ_WRITE, F::READ_ONLY, F::WRITE_ONLY] {
        for source in [
            F::empty(),
            pinned,
            copied,
            pinned | copied,
            used,
            used | copied,
        ] {
            case!("{access:?} {source:?}");
            let first = noise(5000);
            let host = HostMemory::new(3, &first);
            let takes_host = source.intersects(used | copied);
            let buffer = f.create_buffer(
                access | source,
                5000,
                if takes_host { host.start() } else { Ptr::NULL },
            );
            if takes_host {
                assert_bytes(&f.queue.read(&buffer), &first);
            }
            let second = noise(5000);
            f.queue.write(&buffer, 0, &second);
            assert_bytes(&f.queue.read(&buffer), &second);
            drop(buffer);
            assert_bytes(
                host.bytes(),
                if source.contains(used) {
                    &second
                } else {
                    &first
                },
            );
        }
    }
}

fn properties_are_optional(f: &Fixture) {
    let buffer: Buffer = Owned(get!(urMemBufferCreate(
        *f.context,
        MemFlags::READ_WRITE,
        1,
        null()
    )));
    f.queue.write(&buffer, 0, &[42]);
    assert_eq!(f.queue.read(&buffer), [42]);
}

fn a_copied_host_pointer_is_let_go(f: &Fixture) {
    let bytes = noise(SIZE);
    let host = HostMemory::new(0, &bytes);
    let buffer = f.create_buffer(MemFlags::ALLOC_COPY_HOST_POINTER, SIZE, host.start());
    host.protect(libc::PROT_NONE);
    assert_bytes(&f.queue.read(&buffer), &bytes);
}

fn reads_and_writes_change_only_their_range(f: &Fixture) {
    let mut expected = noise(SIZE);
    let buffer = f.buffer(&expected);
    for (offset, size) in RANGES {
        case!("{size} bytes at {offset}");
        let (source, target) = (
            HostMemory::new(1, &noise(size)),
            HostMemory::zeroed(PAGE - size % PAGE, size),
        );
        f.queue.push(write(*buffer, offset, size, source.start()));
        f.queue.run(read(*buffer, offset, size, target.start()));
        assert_bytes(target.bytes(), source.bytes());
        expected[offset..][..size].copy_from_slice(source.bytes());
        assert_bytes(&f.queue.read(&buffer), &expected);
    }
}

fn reads_and_writes_take_usm_pointers(f: &Fixture) {
    let buffer = f.buffer(&noise(SIZE));
    for kind in f.usm_kinds() {
        case!("{kind:?}");
        let bytes = noise(MIB);
        let (source, target) = (f.memory(kind, &bytes), f.allocate(kind, MIB));
        f.queue.run(write(*buffer, 5, MIB, source.start));
        f.queue.run(read(*buffer, 5, MIB, target.start));
        assert_bytes(&target.bytes(), &bytes);
    }
}

fn copies_change_only_their_range(f: &Fixture) {
    let (bytes, mut expected) = (noise(SIZE), noise(SIZE));
    let (source, target) = (f.buffer(&bytes), f.buffer(&expected));
    for (offset, size) in RANGES {
        case!("{size} bytes to {offset}");
        let from = SIZE - offset - size;
        f.queue
            .push(copy_buffer(*target, offset, *source, from, size));
        expected[offset..][..size].copy_from_slice(&bytes[from..][..size]);
        assert_bytes(&f.queue.read(&target), &expected);
    }
    assert_bytes(&f.queue.read(&source), &bytes);
}

fn copies_within_one_buffer(f: &Fixture) {
    let mut expected = noise(PAGE);
    let buffer = f.buffer(&expected);
    // Ranges that touch, each way round, and a range onto itself.
    for (to, from) in [(101, 1), (1, 101), (3000, 5), (50, 50)] {
        f.queue.push(copy_buffer(*buffer, to, *buffer, from, 100));
        expected.copy_within(from..from + 100, to);
        assert_bytes(&f.queue.read(&buffer), &expected);
    }
}

fn fills_change_only_their_range(f: &Fixture) {
    let mut expected = noise(256 * KIB);
    let buffer = f.buffer(&expected);
    for length in (0..=11).map(|power| 1 << power) {
        for repeats in [1, 3, 101] {
            case!("{repeats} repeats of {length} bytes");
            let (pattern, offset, size) = (noise(length), 3 * length, repeats * length);
            f.queue.push(fill_buffer(*buffer, offset, &pattern, size));
            expected[offset..][..size].copy_from_slice(&pattern.repeat(repeats));
            assert_bytes(&f.queue.read(&buffer), &expected);
        }
    }
}
