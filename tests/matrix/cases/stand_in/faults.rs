//! A failure of the driver reaches the call or the event that it belongs to, and no other.

use std::cell::Cell;

use hip_stand_in::{Code, Fault};

use super::stand_in;
use crate::client::command::{copy, copy_2d, fill, fill_buffer, map, marker};
use crate::client::program::{Argument, Grid, launch};
use crate::client::*;

tests![
    a_refused_command_names_the_driver_call,
    a_refused_allocation_names_the_driver_call,
    exhausted_memory_is_reported_and_recovers,
    a_failed_transfer_fails_its_event_and_its_waiters,
    a_fault_on_the_device_fails_its_event_and_its_waiters,
    a_stream_that_has_failed_is_not_used_again,
    a_refused_pitch_is_copied_row_by_row,
    an_offset_is_not_cut_to_the_kernels_width,
];
tests![EveryPolicy: a_map_reports_its_failed_write_back, a_release_reports_its_failed_write_back];

/// More than a pool would have at hand.
const LARGE: usize = 96 * MIB;

#[track_caller]
fn assert_blames(call: &str) {
    let message = last_error();
    assert!(message.contains(&format!("{call}: hipError")), "{message}");
}

#[track_caller]
fn assert_failed(event: &Event, call: &str) {
    gives!(IN_EVENT_LIST_EXEC_STATUS, urEventWait(1, &event.0));
    assert_blames(call);
    assert_eq!(event.status(), EventStatus::ERROR);
}

fn a_refused_command_names_the_driver_call(f: &Fixture) {
    let (driver, before) = (stand_in(), noise(PAGE));
    let memory = f.memory(Kind::Device, &before);
    for (code, status) in [
        (Code::UNKNOWN, Status::ADAPTER_SPECIFIC),
        (Code::OUT_OF_MEMORY, Status::OUT_OF_DEVICE_MEMORY),
        (Code::LAUNCH_FAILURE, Status::DEVICE_LOST),
        // The program has reset the device.
        (Code(709), Status::DEVICE_LOST),
        // A code that no release has yet.
        (Code(4321), Status::ADAPTER_SPECIFIC),
    ] {
        driver.fail(Fault::of("hipMemset").with(code).for_good());
        f.queue.refuses(status, fill(memory.start, &[7], PAGE));
        driver.heal();
        assert_blames("hipMemsetD8Async");
        let mut reported = 0;
        let _ = ur!(urAdapterGetLastError(f.adapter, &mut null(), &mut reported));
        assert_eq!(reported as u32, code.0);
        assert_bytes(&memory.bytes(), &before);
    }
    f.queue.run(fill(memory.start, &[7], PAGE));
    assert_repeats(&memory.bytes(), &[7]);
}

fn a_refused_allocation_names_the_driver_call(f: &Fixture) {
    let driver = stand_in();
    for (kind, call, status) in [
        (Kind::Device, "hipMalloc", Status::OUT_OF_DEVICE_MEMORY),
        (
            Kind::Shared,
            "hipMallocManaged",
            Status::OUT_OF_DEVICE_MEMORY,
        ),
        (Kind::Host, "hipHostMalloc", Status::OUT_OF_HOST_MEMORY),
    ] {
        driver.fail(Fault::of(call).with(Code::OUT_OF_MEMORY).for_good());
        // An earlier test's context may have lasted long enough to keep its blocks in the pool.
        let attempt = |_| f.try_allocate(kind, null(), UsmPoolHandle::NULL, LARGE);
        let held: Result<Vec<_>, _> = (0..16).map(attempt).collect();
        assert_eq!(held.err(), Some(status));
        assert_blames(call);
        driver.heal();
        f.allocate(kind, LARGE);
    }
}

fn exhausted_memory_is_reported_and_recovers(f: &Fixture) {
    let (driver, bytes) = (stand_in(), noise(PAGE));
    driver.limit_memory(3 * LARGE);
    let held = f.allocate(Kind::Device, 2 * LARGE);
    held.store(&bytes);

    let more = f.try_allocate(Kind::Device, null(), UsmPoolHandle::NULL, 2 * LARGE);
    assert_eq!(more.err(), Some(Status::OUT_OF_DEVICE_MEMORY));
    let (flags, mut buffer) = (MemFlags::READ_WRITE, MemHandle::NULL);
    gives!(
        OUT_OF_DEVICE_MEMORY,
        urMemBufferCreate(*f.context, flags, 2 * LARGE, null(), &mut buffer)
    );
    assert_blames("hipMalloc");
    assert_bytes(&held.part(0, PAGE), &bytes);

    // The pool may keep the block, but must give it up for a larger one.
    drop(held);
    f.allocate(Kind::Device, 3 * LARGE - 8 * MIB);
    driver.limit_memory(usize::MAX);
}

/// A buffer over `host` whose every byte has changed on the device.
fn changed_buffer(f: &Fixture, host: &HostMemory) -> Buffer {
    let buffer = f.buffer_over(host);
    f.queue.run(fill_buffer(*buffer, 0, &[0x5A], host.size()));
    buffer
}

fn a_map_reports_its_failed_write_back(f: &Fixture) {
    let driver = stand_in();
    for size in [PAGE, 4 * MIB] {
        let host = HostMemory::new(1, &noise(size));
        let buffer = changed_buffer(f, &host);
        driver.fail(Fault::of("hipMemcpy"));
        let (mapped, call) = (Cell::default(), Call::on(*f.queue));
        let blocking = Call {
            blocking: true,
            ..call
        };
        map(*buffer, MapFlags::READ, 0, size, &mapped).expect(Status::ADAPTER_SPECIFIC, blocking);
        assert_blames("hipMemcpyAsync");

        // The device still has the bytes, so the next try brings them home.
        f.queue
            .unmap(&buffer, f.queue.map(&buffer, MapFlags::READ, 0, size));
        assert_repeats(host.bytes(), &[0x5A]);
    }
}

fn a_release_reports_its_failed_write_back(f: &Fixture) {
    let driver = stand_in();
    for size in [PAGE, 4 * MIB] {
        let host = HostMemory::new(1, &noise(size));
        let buffer = std::mem::ManuallyDrop::new(changed_buffer(f, &host));
        driver.fail(Fault::of("hipMemcpy").for_good());
        gives!(ADAPTER_SPECIFIC, urMemRelease(**buffer));
        assert_blames("hipMemcpyAsync");
        driver.heal();

        // The buffer is gone all the same, and nothing tries again behind the program's back.
        host.protect(libc::PROT_NONE);
        f.queue.finish();
    }
}

fn a_failed_transfer_fails_its_event_and_its_waiters(f: &Fixture) {
    let (driver, before, bytes) = (stand_in(), noise(PAGE), noise(4 * MIB));
    let (target, spared) = (
        f.allocate(Kind::Device, bytes.len()),
        f.memory(Kind::Device, &before),
    );
    let upload = || copy(target.start, Ptr::of(&bytes), bytes.len());
    let other = f.new_queue(QueueFlags::empty());

    let gate = f.queue.gate();
    let failed = f.queue.submit(upload(), &[]);
    let waiter = other.submit(fill(spared.start, &[1], PAGE), &[*failed]);
    let next = other.submit(marker(), &[*waiter]);
    driver.fail(Fault::of("hipMemcpy"));
    gate.open();

    for event in [&failed, &waiter, &next] {
        assert_failed(event, "hipMemcpyAsync");
    }
    gives!(ADAPTER_SPECIFIC, urQueueFinish(*f.queue));
    gives!(IN_EVENT_LIST_EXEC_STATUS, urQueueFinish(*other));
    assert_bytes(&spared.bytes(), &before);

    other.run(upload());
    assert_bytes(&target.bytes(), &bytes);
}

fn a_fault_on_the_device_fails_its_event_and_its_waiters(f: &Fixture) {
    let (driver, devices) = (stand_in(), f.two_devices());
    let f = Fixture::over(&[*devices[0], *devices[1]]);
    let before = noise(PAGE);
    let (target, spared) = (
        f.allocate(Kind::Device, PAGE),
        f.memory(Kind::Shared, &before),
    );
    let [queue, near, far] =
        [0, 0, 1].map(|index| f.queue_on(*devices[index], QueueFlags::empty()));

    let hold = driver.hold();
    driver.fail(Fault::of("hipMemset").late().with(Code::ILLEGAL_ADDRESS));
    let failed = queue.submit(fill(target.start, &[1], PAGE), &[]);
    let waiters =
        [&near, &far].map(|queue| queue.submit(fill(spared.start, &[2], PAGE), &[*failed]));
    drop(hold);

    for event in [&failed, &waiters[0], &waiters[1]] {
        assert_failed(event, "hipEventSynchronize");
    }
    gives!(DEVICE_LOST, urQueueFinish(*queue));
    assert_bytes(&spared.bytes(), &before);

    gives!(IN_EVENT_LIST_EXEC_STATUS, urQueueFinish(*far));
    far.run(fill(spared.start, &[3], PAGE));
    assert_repeats(&spared.bytes(), &[3]);
    // A queue that is gone no longer holds its memory's release to account.
    drop((failed, waiters, queue, near));
}

/// Staging and the moves of buffers have streams of their own, which are kept for reuse.
fn a_stream_that_has_failed_is_not_used_again(f: &Fixture) {
    let driver = stand_in();
    for size in [PAGE, MIB] {
        let bytes = noise(size);
        let properties = BufferProperties {
            p_host: Ptr::of(&bytes).raw(),
            ..Default::default()
        };
        let (flags, mut buffer) = (MemFlags::ALLOC_COPY_HOST_POINTER, MemHandle::NULL);
        driver.fail(Fault::of("hipMemcpy").late());
        gives!(
            ADAPTER_SPECIFIC,
            urMemBufferCreate(*f.context, flags, size, &properties, &mut buffer)
        );
        assert_bytes(&f.queue.read(&f.buffer(&bytes)), &bytes);
    }
}

fn a_refused_pitch_is_copied_row_by_row(f: &Fixture) {
    let (driver, source, mut expected) = (stand_in(), noise(PAGE), noise(PAGE));
    let [from, to] = [&source, &expected].map(|bytes| f.memory(Kind::Device, bytes));
    let before = driver.census().injected_faults;
    driver.fail(Fault::of("hipMemcpy2D").with(Code::INVALID_VALUE));
    f.queue.run(copy_2d(to.start, 33, from.start, 21, [10, 5]));
    assert_eq!(driver.census().injected_faults, before + 1);
    for row in 0..5 {
        expected[row * 33..][..10].copy_from_slice(&source[row * 21..][..10]);
    }
    assert_bytes(&to.bytes(), &expected);
}

fn an_offset_is_not_cut_to_the_kernels_width(f: &Fixture) {
    stand_in();
    let (kernel, memory) = (f.kernel("locate"), f.allocate(Kind::Device, PAGE));
    let grid = Grid::new(&[1 << 32], &[1], &[]);
    let command = launch(*kernel, grid, arguments![&memory]);
    f.queue.refuses(Status::INVALID_VALUE, command);
}
