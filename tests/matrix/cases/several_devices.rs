//! Contexts of two devices.

use crate::client::command::*;
use crate::client::*;

tests![
    a_context_lists_both,
    usm_moves_between_them,
    peer_access_spares_the_host,
    either_queue_fills_host_usm,
    events_order_work_across_them,
    a_buffer_follows_its_users,
    only_stale_ranges_move,
    a_recording_stays_on_its_device,
];
tests![EveryPolicy: a_host_pointer_gets_what_both_wrote];

/// A context of two devices, whose own queue is on the first, and a queue on the second.
fn pair(f: &Fixture) -> (Fixture, Queue) {
    let devices = f.two_devices();
    let both = Fixture::over(&[*devices[0], *devices[1]]);
    let second = both.queue_on(*devices[1], QueueFlags::empty());
    (both, second)
}

/// Device memory of the queue's device.
fn memory_of<'f>(f: &'f Fixture, queue: &Queue, size: usize) -> Memory<'f> {
    let device = queue.info(QueueInfo::DEVICE);
    let start: *mut _ = get!(urUSMDeviceAlloc(
        *f.context,
        device,
        null(),
        UsmPoolHandle::NULL,
        size
    ));
    assert_eq!(
        (*f.context, Ptr(start as usize)).info::<DeviceHandle>(UsmAllocInfo::DEVICE),
        device
    );
    f.adopt(Kind::Device, Ptr(start as usize), size)
}

fn a_context_lists_both(f: &Fixture) {
    let (f, second) = pair(f);
    assert_eq!(f.context.info::<u32>(ContextInfo::NUM_DEVICES), 2);
    assert_eq!(
        f.context.list::<DeviceHandle>(ContextInfo::DEVICES),
        [f.device, second.info(QueueInfo::DEVICE)]
    );
}

fn usm_moves_between_them(f: &Fixture) {
    let (f, second) = pair(f);
    for size in [100, 3 * MIB + 1] {
        let (here, there) = (f.allocate(Kind::Device, size), memory_of(&f, &second, size));
        for queue in [&f.queue, &second] {
            for (to, from) in [(&here, &there), (&there, &here)] {
                let bytes = noise(size);
                from.store(&bytes);
                queue.run(copy(to.start, from.start, size));
                assert_bytes(&to.bytes(), &bytes);
            }
        }
    }
}

fn either_queue_fills_host_usm(f: &Fixture) {
    let (f, second) = pair(f);
    let memory = f.allocate(Kind::Host, 3 * PAGE);
    for queue in [&f.queue, &second] {
        let pattern = noise(3);
        queue.run(fill(memory.start, &pattern, 3 * PAGE));
        assert_repeats(&memory.bytes(), &pattern);
    }
}

fn events_order_work_across_them(f: &Fixture) {
    let (f, second) = pair(f);
    let (here, there) = (
        f.allocate(Kind::Device, 4 * MIB),
        memory_of(&f, &second, 4 * MIB),
    );
    let between = f.allocate(Kind::Host, 4 * MIB);
    for value in 1..=5 {
        f.queue.push(fill(here.start, &[value], 4 * MIB));
        let down = f
            .queue
            .submit(copy(between.start, here.start, 4 * MIB), &[]);
        second
            .submit(copy(there.start, between.start, 4 * MIB), &[*down])
            .wait();
        assert_repeats(&there.bytes(), &[value]);
    }
}

fn a_buffer_follows_its_users(f: &Fixture) {
    let (f, second) = pair(f);
    let mut expected = noise(MIB);
    let (buffer, queues) = (f.buffer(&expected), [&f.queue, &second]);
    let mut last = f.queue.submit(marker(), &[]);
    for turn in 0..6 {
        let (queue, offset) = (queues[turn % 2], 1000 * turn);
        let filled = queue.submit(fill_buffer(*buffer, offset, &[turn as u8], 1500), &[*last]);
        last = queue.submit(
            copy_buffer(*buffer, 50_000 * (turn + 1), *buffer, 0, 10_000),
            &[*filled],
        );
        expected[offset..][..1500].fill(turn as u8);
        expected.copy_within(..10_000, 50_000 * (turn + 1));
    }
    last.wait();
    queues
        .iter()
        .for_each(|queue| assert_bytes(&queue.read(&buffer), &expected));
}

fn a_host_pointer_gets_what_both_wrote(f: &Fixture) {
    let (f, second) = pair(f);
    for misalignment in [0, 1] {
        let host = HostMemory::new(misalignment, &[0; 4000]);
        let buffer = f.buffer_over(&host);
        f.queue.run(fill_buffer(*buffer, 0, &[1], 2000));
        second.run(fill_buffer(*buffer, 1000, &[2], 2000));
        drop(buffer);
        assert_bytes(
            host.bytes(),
            &[[1; 1000], [2; 1000], [2; 1000], [0; 1000]].concat(),
        );
    }
}

/// The two devices' staging counters show what leaves host memory, and what returns to it.
fn only_stale_ranges_move(f: &Fixture) {
    const SIZE: usize = 8 * MIB;
    let (f, second) = pair(f);
    let devices = f.context.list::<DeviceHandle>(ContextInfo::DEVICES);
    let staged = || {
        devices
            .iter()
            .map(|device| device.info::<u64>(ext::DEVICE_INFO_BYTES_STAGED) as usize)
            .sum::<usize>()
    };
    let mut expected = noise(SIZE);
    let (host, target) = (HostMemory::new(1, &expected), memory_of(&f, &second, SIZE));
    let buffer = f.buffer_over(&host);
    let moved_to_second = || {
        let before = staged();
        second.run(read(*buffer, 0, SIZE, target.start));
        staged() - before
    };
    match moved_to_second() {
        0 => skip!("the devices stage nothing, so no counter shows what moves"),
        moved => assert_eq!(moved, SIZE),
    }
    assert_eq!(moved_to_second(), 0);

    f.queue.run(fill_buffer(*buffer, 5, &[1], MIB));
    assert!(moved_to_second() <= 2 * MIB);
    assert_eq!(moved_to_second(), 0);
    expected[5..][..MIB].fill(1);
    assert_bytes(&target.bytes(), &expected);
}

fn a_recording_stays_on_its_device(f: &Fixture) {
    let (f, second) = pair(f);
    let buffer = f.buffer(&noise(2 * PAGE));
    let recording = f.record([copy_buffer(*buffer, PAGE, *buffer, 0, PAGE)]);
    for value in 1..=3 {
        second.run(fill_buffer(*buffer, 0, &[value], PAGE));
        f.queue.run(recording.replay());
        assert_repeats(&second.read(&buffer), &[value]);
    }
    // Two parts of one device may share a recording.
    if f.device
        .info::<DeviceHandle>(DeviceInfo::PARENT_DEVICE)
        .is_null()
    {
        second.refuses(Status::INVALID_DEVICE, recording.replay());
    }
}

fn peer_access_spares_the_host(f: &Fixture) {
    let (f, second) = pair(f);
    let (ours, theirs) = (f.device, second.info::<DeviceHandle>(QueueInfo::DEVICE));
    let [access, atomics] = [
        ExpPeerInfo::UR_PEER_ACCESS_SUPPORT,
        ExpPeerInfo::UR_PEER_ATOMICS_SUPPORT,
    ]
    .map(|name| {
        let mut answer = -1i32;
        ok!(urUsmP2PPeerAccessGetInfoExp(
            ours,
            theirs,
            name,
            4,
            (&raw mut answer).cast(),
            null_mut()
        ));
        answer
    });
    assert!((0..=access).contains(&atomics));
    gives!(
        INVALID_NULL_HANDLE,
        urUsmP2PEnablePeerAccessExp(ours, DeviceHandle::NULL)
    );
    if access == 0 {
        return gives!(INVALID_OPERATION, urUsmP2PEnablePeerAccessExp(ours, theirs));
    }
    let (here, there) = (f.allocate(Kind::Device, MIB), memory_of(&f, &second, MIB));
    let staged = || {
        let bytes = noise(MIB);
        there.store(&bytes);
        let [staged] = f.rise([ext::DEVICE_INFO_BYTES_STAGED], || {
            f.queue.run(copy(here.start, there.start, MIB))
        });
        assert_bytes(&here.bytes(), &bytes);
        staged
    };
    let before = staged();
    ok!(urUsmP2PEnablePeerAccessExp(ours, theirs));
    assert_eq!(staged(), 0);
    f.queue.push(fill(there.start, &[3], MIB));
    if before != 0 {
        gives!(INVALID_OPERATION, urUsmP2PEnablePeerAccessExp(ours, theirs));
        gives!(
            INVALID_OPERATION,
            urUsmP2PDisablePeerAccessExp(theirs, ours)
        );
    }
    ok!(urUsmP2PDisablePeerAccessExp(ours, theirs));
    assert_repeats(&there.bytes(), &[3]);
    assert_eq!(staged(), before);
}
