use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use ur_api::backend::{Command, MemoryKind};
use ur_api::clock;
use ur_api::ur::Status;

use crate::rig::{GUISES, MIB, Rig, assert_same, noise};

#[test]
#[ignore = "needs a Vulkan device"]
fn work_stays_in_order_as_it_moves_between_engines() {
    let rig = Rig::open("discrete");
    let (size, queue) = (8 * MIB, rig.queue());
    let [mut input, mut output] = [(); 2].map(|_| rig.allocate(MemoryKind::Host, size));
    let [first, second] = [(); 2].map(|_| rig.allocate(MemoryKind::Device, size));
    for round in 0..8 {
        let mut expected = noise(size, round);
        input.bytes().copy_from_slice(&expected);
        queue.copy(first.line(0, size), input.line(0, size));
        queue.fill(first.line(size - 9, 9), &[round as u8]);
        queue.copy(second.line(0, size), first.line(0, size));
        queue.copy(output.line(0, size), second.line(0, size));
        queue.copy(second.line(0, size), input.line(0, size));
        queue.finish().unwrap();
        expected[size - 9..].fill(round as u8);
        assert_same(output.bytes(), &expected);
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn streams_that_wait_for_each_other_do_not_deadlock() {
    let rig = Rig::open("discrete");
    let queues: Vec<_> = (0..7).map(|_| rig.queue()).collect();
    let (block, hops) = (rig.allocate(MemoryKind::Device, MIB), 500);
    let token = noise(64, 0);
    rig.write(block.at(0), &token);
    let mut mark = queues[0].mark(false).unwrap();
    for hop in 1..=hops {
        let queue = &queues[hop * 3 % queues.len()];
        queue.wait_for(&*mark).unwrap();
        queue.copy(block.line(hop * 64, 64), block.line(hop * 64 - 64, 64));
        mark = queue.mark(false).unwrap();
    }
    mark.wait().unwrap();
    assert_same(&rig.read(block.at(hops * 64), 64), &token);
    queues.iter().for_each(|queue| queue.finish().unwrap());
    drop(queues);
    assert!(mark.is_reached().unwrap());
}

#[test]
#[ignore = "needs a Vulkan device"]
fn streams_come_and_go_while_others_wait_for_them() {
    let rig = Rig::open("");
    let (block, token, hops) = (rig.allocate(MemoryKind::Device, MIB), noise(8, 0), 2000);
    rig.write(block.at(0), &token);
    for hop in (0..hops).step_by(2) {
        let (first, second) = (rig.queue(), rig.queue());
        first.copy(block.line(hop * 8 + 8, 8), block.line(hop * 8, 8));
        second.wait_for(&*first.mark(false).unwrap()).unwrap();
        second.copy(block.line(hop * 8 + 16, 8), block.line(hop * 8 + 8, 8));
        second.finish().unwrap();
        first.finish().unwrap();
    }
    assert_same(&rig.read(block.at(0), hops * 8), &token.repeat(hops));
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_run_longer_than_the_backlog_keeps_its_order_while_others_finish_the_stream() {
    let rig = Rig::open("");
    let (block, queue) = (rig.allocate(MemoryKind::Device, MIB), rig.queue());
    let (token, steps) = (noise(8, 0), 40_000);
    rig.write(block.at(0), &token);
    let halfway = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !halfway.load(Ordering::Relaxed) {
                queue.finish().unwrap();
                thread::yield_now();
            }
        });
        for step in 0..steps {
            halfway.store(step >= steps / 2, Ordering::Relaxed);
            queue.copy(block.line(step * 8 + 8, 8), block.line(step * 8, 8));
        }
    });
    queue.finish().unwrap();
    assert_same(&rig.read(block.at(0), steps * 8), &token.repeat(steps));
}

#[test]
#[ignore = "needs a Vulkan device"]
fn small_commands_share_a_submission_and_large_ones_start_at_once() {
    let rig = Rig::open("lose-after=0");
    let (block, queue) = (rig.allocate(MemoryKind::Device, 8 * MIB), rig.queue());
    let fill = |size| {
        queue.try_submit(Command::Fill {
            to: block.line(0, size),
            pattern: &[1],
        })
    };
    (0..100).try_for_each(|_| fill(64)).unwrap();
    assert_eq!(fill(8 * MIB).unwrap_err().status(), Status::DEVICE_LOST);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_copy_that_waits_for_another_stream_submits_nothing_to_a_compute_queue() {
    // Work that never ends keeps the mark pending, and a third submission would fail.
    let rig = Rig::open("discrete,drop-work,lose-after=2");
    let (size, [first, second]) = (8 * MIB, [rig.queue(), rig.queue()]);
    let [host, device] =
        [MemoryKind::Host, MemoryKind::Device].map(|kind| rig.allocate(kind, size));
    first.copy(device.line(0, size), host.line(0, size));
    second.wait_for(&*first.mark(false).unwrap()).unwrap();
    second.copy(host.line(0, size), device.line(0, size));
    second.flush().unwrap();
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_wait_that_no_command_follows_holds_back_marks_and_finishing() {
    let rig = Rig::open("drop-work");
    let (block, busy) = (rig.allocate(MemoryKind::Device, MIB), rig.queue());
    busy.fill(block.line(0, 64), &[1]);
    let [marked, finished] = [rig.queue(), rig.queue()];
    for queue in [&marked, &finished] {
        queue.wait_for(&*busy.mark(false).unwrap()).unwrap();
    }
    assert!(!marked.mark(false).unwrap().is_reached().unwrap());
    assert_eq!(finished.finish().unwrap_err().status(), Status::DEVICE_LOST);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn timestamps_rise_between_the_hosts_own() {
    for guise in GUISES {
        let rig = Rig::open(guise);
        let (size, queue) = (8 * MIB, rig.queue());
        let [host, device] =
            [MemoryKind::Host, MemoryKind::Device].map(|kind| rig.allocate(kind, size));
        let mut times = vec![clock::now()];
        let mut marks = vec![queue.mark(true).unwrap()];
        queue.copy(device.line(0, size), host.line(0, size));
        for _ in 0..600 {
            marks.push(queue.mark(true).unwrap());
            queue.fill(device.line(0, 64), &[1]);
        }
        queue.finish().unwrap();
        let finished = clock::now();
        times.extend(marks.iter().map(|mark| mark.time().unwrap()));
        times.push(finished);
        assert!(times.is_sorted(), "{times:?}");
        assert!(times[1] < times[2], "the copy took no time");
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_lost_device_fails_what_follows_and_nothing_hangs() {
    let rig = Rig::open("lose-after=1");
    let (block, queue, other) = (
        rig.allocate(MemoryKind::Device, MIB),
        rig.queue(),
        rig.queue(),
    );
    queue.fill(block.line(0, 64), &[1]);
    let before = queue.mark(false).unwrap();
    queue.flush().unwrap();
    queue.fill(block.line(0, 64), &[2]);
    let after = queue.mark(true).unwrap();
    let failures = [
        after.wait(),
        after.is_reached().map(drop),
        other.wait_for(&*after),
        queue.try_submit(Command::Fill {
            to: block.line(0, 64),
            pattern: &[3],
        }),
        queue.finish(),
    ];
    for failure in failures {
        assert_eq!(failure.unwrap_err().status(), Status::DEVICE_LOST);
    }
    before.wait().unwrap();
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_wait_that_succeeds_for_work_that_never_ran_is_a_lost_device() {
    let rig = Rig::open("drop-work");
    let (block, queue) = (rig.allocate(MemoryKind::Device, MIB), rig.queue());
    queue.fill(block.line(0, 64), &[1]);
    assert_eq!(queue.finish().unwrap_err().status(), Status::DEVICE_LOST);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_wait_that_lacks_memory_goes_on_waiting() {
    // Work that never ends makes sure that the driver is asked to wait.
    let rig = Rig::open("drop-work,starve-waits=3");
    let (block, queue) = (rig.allocate(MemoryKind::Device, MIB), rig.queue());
    queue.fill(block.line(0, 64), &[1]);
    assert_eq!(queue.finish().unwrap_err().status(), Status::DEVICE_LOST);
}
