//! Transfers to and from pageable memory.

use ur_api::ext::{
    DEVICE_INFO_BYTES_STAGED as BYTES_STAGED, DEVICE_INFO_STAGING_BYTES_PINNED as PINNED,
};

use crate::client::command::*;
use crate::client::*;

tests![
    no_byte_past_the_range_is_touched,
    pinned_memory_is_not_staged,
    nothing_is_staged_twice,
    a_queued_upload_reads_its_source_in_its_turn,
    a_read_only_file_is_a_source,
];
tests![Stress: many_queues_stay_within_the_bound, a_thousand_uploads_stay_within_the_bound];

const BOUND: usize = 256 * MIB;

/// Each range starts or ends at a page that faults.
fn no_byte_past_the_range_is_touched(f: &Fixture) {
    for size in [1, 15, 100, 4097, 70 * KIB + 1, 3 * MIB + 7] {
        for misalignment in [0, PAGE - size % PAGE] {
            case!("{size} bytes at page + {misalignment}");
            let (source, target) = (
                HostMemory::new(misalignment, &noise(size)),
                HostMemory::zeroed(misalignment, size),
            );
            source.protect(libc::PROT_READ);
            let device = f.allocate(Kind::Device, size);
            f.queue.push(copy(device.start, source.start(), size));
            f.queue.run(copy(target.start(), device.start, size));
            assert_bytes(target.bytes(), source.bytes());
        }
    }
}

/// The bytes that are staged on a trip from `kind` memory to the device and back.
fn staged_on_round_trip(f: &Fixture, kind: Kind, size: usize) -> usize {
    let bytes = noise(size + 1);
    let (source, target, device) = (
        f.memory(kind, &bytes),
        f.allocate(kind, size + 1),
        f.allocate(Kind::Device, size),
    );
    let [staged] = f.rise([BYTES_STAGED], || {
        f.queue.push(copy(device.start, source.start + 1, size));
        f.queue.run(copy(target.start + 1, device.start, size));
    });
    assert_bytes(&target.bytes()[1..], &bytes[1..]);
    staged
}

fn pinned_memory_is_not_staged(f: &Fixture) {
    assert_eq!(staged_on_round_trip(f, Kind::Host, 10 * MIB), 0);
}

/// A device that runs on the host stages nothing.
fn nothing_is_staged_twice(f: &Fixture) {
    let staged = staged_on_round_trip(f, Kind::Pageable, 10 * MIB);
    assert!(
        [0, 20 * MIB].contains(&staged),
        "{staged} bytes were staged"
    );
}

fn a_queued_upload_reads_its_source_in_its_turn(f: &Fixture) {
    for size in [64, 2 * MIB] {
        let (bytes, host) = (noise(size), HostMemory::zeroed(1, size));
        let (first, second) = (
            f.memory(Kind::Device, &bytes),
            f.allocate(Kind::Device, size),
        );
        let other = f.new_queue(QueueFlags::empty());
        let gate = other.gate();
        let download = other.submit(copy(host.start(), first.start, size), &[]);
        f.queue
            .submit(copy(second.start, host.start(), size), &[*download]);
        gate.open();
        assert_bytes(&second.bytes(), &bytes);
    }
}

/// <https://github.com/ggml-org/llama.cpp/pull/6622>
fn a_read_only_file_is_a_source(f: &Fixture) {
    let bytes = noise(64 * MIB);
    let (file, device) = (
        HostMemory::read_only_file(&bytes),
        f.allocate(Kind::Device, 32 * MIB),
    );
    f.queue
        .push(copy(device.start, file.start() + 32, 32 * MIB));
    assert_bytes(&device.bytes(), &bytes[32..][..32 * MIB]);
}

fn many_queues_stay_within_the_bound(f: &Fixture) {
    const SIZE: usize = 20 * MIB;
    let bytes = noise(SIZE + 16);
    let lanes = [(); 16].map(|()| {
        (
            f.allocate(Kind::Device, SIZE),
            HostMemory::zeroed(1, SIZE),
            f.new_queue(QueueFlags::empty()),
        )
    });
    let gate = f.queue.gate();
    let mut events = Vec::new();
    for (index, (device, host, queue)) in lanes.iter().enumerate() {
        queue.submit(
            copy(device.start, Ptr::of(&bytes) + index, SIZE),
            &[*gate.event],
        );
        events.push(queue.submit(copy(host.start(), device.start, SIZE), &[]));
    }
    gate.open();
    while !events.iter().all(Event::is_complete) {
        assert!(f.counter(PINNED) <= BOUND);
        gate.linger();
    }
    assert!(f.counter(PINNED) <= BOUND);
    for (index, (_, host, _)) in lanes.iter().enumerate() {
        assert_bytes(host.bytes(), &bytes[index..][..SIZE]);
    }
}

/// <https://github.com/ggml-org/llama.cpp/issues/26752>
fn a_thousand_uploads_stay_within_the_bound(f: &Fixture) {
    const SIZE: usize = 10 * MIB;
    let (bytes, device) = (noise(SIZE + 1000), f.allocate(Kind::Device, SIZE));
    for kind in [Kind::Pageable, Kind::Host] {
        let source = f.memory(kind, &bytes);
        let [staged] = f.rise([BYTES_STAGED], || {
            f.queue.push(fill(device.start, &[0], SIZE));
            let gate = f.queue.gate();
            (0..1000)
                .for_each(|index| f.queue.push(copy(device.start, source.start + index, SIZE)));
            gate.open_during(|| f.queue.finish());
        });
        assert!(kind == Kind::Pageable || staged == 0);
        assert!(f.counter(PINNED) <= BOUND);
        assert_bytes(&device.bytes(), &bytes[999..][..SIZE]);
    }
}
