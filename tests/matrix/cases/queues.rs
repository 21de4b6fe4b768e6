//! The order in which commands run, and which calls wait.

use std::sync::{Arc, Mutex};

use super::scene::{SIZE, Scene};
use crate::client::command::*;
use crate::client::*;

tests![
    every_flag_works_or_is_declined,
    run_in_order,
    host_tasks_run_between_their_neighbours,
    non_blocking_calls_do_not_block,
    blocking_calls_block,
    every_command_obeys_its_wait_list,
    a_pattern_is_copied_by_the_call,
    a_barrier_divides_an_out_of_order_queue,
    a_marker_with_no_list_waits_for_everything,
    a_chain_crosses_queues,
    empty_transfers_pass_their_dependencies_on,
    a_blocked_queue_holds_up_no_other,
    flush_starts_work_and_does_not_wait,
    the_last_release_finishes,
    threads_share_a_queue,
];

fn every_flag_works_or_is_declined(f: &Fixture) {
    let buffer = f.buffer(&noise(PAGE));
    let offered: QueueFlags = f.device.info(DeviceInfo::QUEUE_PROPERTIES);
    for flags in QueueFlags::all().iter() {
        case!("{flags:?}");
        if offered.contains(flags) {
            let (queue, bytes) = (f.new_queue(flags), noise(PAGE));
            queue.write(&buffer, 0, &bytes);
            assert_bytes(&queue.read(&buffer), &bytes);
        } else {
            let properties = QueueProperties {
                flags,
                ..Default::default()
            };
            gives!(
                INVALID_QUEUE_PROPERTIES,
                urQueueCreate(*f.context, f.device, &properties, &mut Default::default())
            );
        }
    }
}

/// The steps alternate between work for the driver and work for the host, large and small.
fn run_in_order(f: &Fixture) {
    for size in [100, 3 * MIB] {
        let kinds = f.kinds();
        let stops: Vec<_> = kinds
            .iter()
            .chain(kinds.iter().rev())
            .map(|&kind| f.allocate(kind, size))
            .collect();
        let bytes = noise(size);
        stops[0].store(&bytes);
        for pair in stops.windows(2) {
            f.queue.push(copy(pair[1].start, pair[0].start, size));
            if pair[0].kind != Kind::Pageable {
                f.queue.push(fill(pair[0].start, &[0xD0], size));
            }
        }
        f.queue.finish();
        assert_bytes(&stops.last().unwrap().bytes(), &bytes);
    }
}

fn host_tasks_run_between_their_neighbours(f: &Fixture) {
    let (device, host) = (f.memory(Kind::Device, &[0]), f.memory(Kind::Host, &[0]));
    let (start, seen) = (host.start, Arc::new(Mutex::new(Vec::new())));
    for _ in 0..50 {
        let seen = seen.clone();
        f.queue.push(copy(start, device.start, 1));
        f.queue.push(host_task(move || {
            seen.lock().unwrap().push(start.view(1)[0]);
            start.view(1)[0] += 1;
        }));
        f.queue.push(copy(device.start, start, 1));
        f.queue.push(fill(start, &[0xFF], 1));
    }
    f.queue.finish();
    assert_eq!(*seen.lock().unwrap(), Vec::from_iter(0..50));
}

fn non_blocking_calls_do_not_block(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        let (scene, queue) = (Scene::new(f), f.new_queue(QueueFlags::empty()));
        let (large, host) = (
            f.allocate(Kind::Device, 8 * MIB),
            HostMemory::zeroed(1, 8 * MIB),
        );
        let gate = holder.gate(&queue);
        let mut commands = scene.commands();
        commands.extend([
            copy(large.start, host.start(), 8 * MIB),
            copy(host.start(), large.start, 8 * MIB),
        ]);
        let events: Vec<_> = commands
            .into_iter()
            .map(|command| queue.submit(command, &[]))
            .collect();
        gate.linger();
        assert!(!events.iter().any(Event::is_complete));
        gate.open_during(|| queue.finish());
        assert!(events.iter().all(Event::is_complete));
    }
}

fn blocking_calls_block(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        let scene = Scene::new(f);
        for command in scene
            .commands()
            .into_iter()
            .filter(Command::has_blocking_form)
        {
            case!("{:?}", command.kind);
            holder.gate(&f.queue).open_during(|| f.queue.run(command));
        }
    }
}

fn every_command_obeys_its_wait_list(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        for flags in [QueueFlags::empty(), OUT_OF_ORDER] {
            let (scene, queue) = (Scene::new(f), f.new_queue(flags));
            // A first launch builds a pipeline, which lavapipe does only while no kernel runs.
            let is_launch = |command: &Command| command.kind == CommandType::KERNEL_LAUNCH;
            for launch in scene.commands().into_iter().filter(is_launch) {
                queue.submit(launch, &[]).wait();
            }
            for command in scene.commands().into_iter().filter(Command::has_wait_list) {
                case!("{:?} on {flags:?}", command.kind);
                let done = f.queue.submit(marker(), &[]);
                let gate = holder.gate(&f.queue);
                let event = queue.submit(command, &[*done, *gate.event, *done]);
                gate.open_during(|| event.wait());
            }
        }
    }
}

fn a_pattern_is_copied_by_the_call(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        let (memory, buffer) = (f.allocate(Kind::Device, PAGE), f.buffer(&noise(PAGE)));
        let pattern = noise(256);
        let lent = HostMemory::new(0, &pattern);
        let gate = holder.gate(&f.queue);
        f.queue.push(fill(memory.start, lent.bytes(), PAGE));
        f.queue.push(fill_buffer(*buffer, 0, lent.bytes(), PAGE));
        lent.protect(libc::PROT_NONE);
        gate.open();
        assert_repeats(&memory.bytes(), &pattern);
        assert_repeats(&f.queue.read(&buffer), &pattern);
    }
}

fn a_barrier_divides_an_out_of_order_queue(f: &Fixture) {
    let extended = command!(
        EVENTS_WAIT_WITH_BARRIER,
        urEnqueueEventsWaitWithBarrierExt(null())
    );
    for barrier in [barrier(), extended] {
        let (source, target) = (
            f.memory(Kind::Device, &noise(MIB)),
            f.allocate(Kind::Device, MIB),
        );
        let (queue, gate) = (f.new_queue(OUT_OF_ORDER), f.queue.gate());
        queue.submit(fill(source.start, &[3], MIB), &[*gate.event]);
        queue.push(barrier);
        let copied = queue.submit(copy(target.start, source.start, MIB), &[]);
        gate.open_during(|| copied.wait());
        assert_repeats(&target.bytes(), &[3]);
    }
}

fn a_marker_with_no_list_waits_for_everything(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        let queue = f.new_queue(OUT_OF_ORDER);
        let gate = holder.gate(&queue);
        let event = queue.submit(marker(), &[]);
        gate.open_during(|| event.wait());
    }
}

/// Nothing is flushed, and the host waits only for the last link.
fn a_chain_crosses_queues(f: &Fixture) {
    let queues = [QueueFlags::empty(), OUT_OF_ORDER, QueueFlags::PRIORITY_HIGH]
        .map(|flags| f.new_queue(flags));
    for kinds in [vec![Kind::Device], f.kinds()] {
        let stops: Vec<_> = kinds
            .iter()
            .cycle()
            .take(12)
            .map(|&kind| f.allocate(kind, MIB))
            .collect();
        let bytes = noise(MIB);
        stops[0].store(&bytes);
        let mut last = f.queue.submit(marker(), &[]);
        for (pair, queue) in stops.windows(2).zip(queues.iter().cycle()) {
            last = queue.submit(copy(pair[1].start, pair[0].start, MIB), &[*last]);
        }
        last.wait();
        assert_bytes(&stops[11].bytes(), &bytes);
    }
}

fn empty_transfers_pass_their_dependencies_on(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        let (scene, queue) = (Scene::new(f), f.new_queue(OUT_OF_ORDER));
        let (buffer, host) = (*scene.buffer, scene.host.start);
        for command in [
            read(buffer, 0, 0, host),
            write(buffer, SIZE, 0, host),
            copy_buffer(buffer, 1, *scene.other_buffer, SIZE, 0),
            copy_2d(scene.usm.start, 8, host, 8, [0, 4]),
        ] {
            case!("{:?}", command.kind);
            let gate = holder.gate(&f.queue);
            let event = queue.submit(command, &[*gate.event]);
            gate.open_during(|| event.wait());
        }
        scene.assert_untouched();
    }
}

fn a_blocked_queue_holds_up_no_other(f: &Fixture) {
    let (held, host) = (
        f.allocate(Kind::Device, 4 * MIB),
        HostMemory::zeroed(1, 4 * MIB),
    );
    let queues = [(); 8].map(|()| f.new_queue(QueueFlags::empty()));
    let _gates = queues.each_ref().map(Queue::gate);
    queues[0].push(copy(held.start, host.start(), 4 * MIB));
    queues[0].push(fill(held.start, &[1], PAGE));
    let bytes = noise(4 * MIB);
    assert_bytes(&f.memory(Kind::Device, &bytes).bytes(), &bytes);
    assert_bytes(&f.queue.read(&f.buffer(&bytes)), &bytes);
}

fn flush_starts_work_and_does_not_wait(f: &Fixture) {
    let memory = f.memory(Kind::Host, &[0]);
    f.queue.push(fill(memory.start, &[1], 1));
    ok!(urQueueFlush(*f.queue));
    eventually("the fill ran", || {
        std::hint::black_box(memory.start.view(1))[0] == 1
    });

    // A flush also covers what has not reached the driver yet.
    let (source, gate) = (f.memory(Kind::Device, &[2]), f.queue.gate());
    f.queue.push(copy(memory.start, source.start, 1));
    ok!(urQueueFlush(*f.queue));
    assert!(!gate.event.is_complete());
    gate.open();
    eventually("the copy ran", || {
        std::hint::black_box(memory.start.view(1))[0] == 2
    });
}

fn the_last_release_finishes(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        let bytes = noise(MIB);
        let (buffer, host) = (f.buffer(&bytes), HostMemory::zeroed(1, MIB));
        let queue = f.new_queue(QueueFlags::empty());
        let gate = holder.gate(&queue);
        queue.push(read(*buffer, 0, MIB, host.start()));
        drop(queue.clone());
        gate.open_during(|| drop(queue));
        assert_bytes(host.bytes(), &bytes);
    }
}

fn threads_share_a_queue(f: &Fixture) {
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                for round in 0..40 {
                    let bytes = noise([64, 70 * KIB, MIB + 1][(thread + round) % 3]);
                    let (memory, buffer) = (f.memory(Kind::Device, &bytes), f.buffer(&bytes));
                    assert_bytes(&f.queue.read(&buffer), &memory.bytes());
                    assert_bytes(&memory.bytes(), &bytes);
                }
            });
        }
    });
}
