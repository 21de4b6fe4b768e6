//! Recording commands, and replaying them.

use super::scene::{SIZE, Scene};
use crate::client::command::*;
use crate::client::*;

tests![
    describe_themselves,
    every_append_does_what_its_enqueue_does,
    nothing_runs_before_a_replay,
    an_empty_one_passes_its_dependencies_on,
    each_replay_sees_current_memory,
    a_pattern_is_copied_by_the_append,
    sync_points_order_a_diamond,
    replays_on_several_queues_follow_each_other,
    commands_wait_for_events_and_signal_them,
    events_can_be_updated,
    the_last_release_waits_for_replays,
    keep_their_buffers_alive,
    free_waits_for_a_replay,
    a_thousand_small_commands,
];
tests![EveryPolicy: each_replay_dirties_a_host_pointer_buffer];
tests![Stress: a_split_fill_does_not_signal_early];

fn describe_themselves(f: &Fixture) {
    assert!(f.device.flag(DeviceInfo::COMMAND_BUFFER_SUPPORT_EXP));
    for (order, expected) in [
        (Order::Linear, (1, 0)),
        (Order::BySyncPoints, (0, 0)),
        (Order::Updatable, (1, 1)),
    ] {
        let buffer = f.command_buffer(order);
        let description: ExpCommandBufferDesc = buffer.info(ExpCommandBufferInfo::DESCRIPTOR);
        assert_eq!(
            (description.is_in_order, description.is_updatable),
            expected
        );
        assert_eq!(buffer.clone().references(), 2);
        assert_eq!(buffer.references(), 1);
    }
}

fn every_append_does_what_its_enqueue_does(f: &Fixture) {
    let (enqueued, recorded) = (Scene::new(f), Scene::new(f));
    let state = |scene: &Scene| {
        let buffers = [&scene.buffer, &scene.other_buffer].map(|buffer| f.queue.read(buffer));
        [
            buffers.concat(),
            scene.usm.bytes().to_vec(),
            scene.host.bytes().to_vec(),
        ]
        .concat()
    };
    let mut tried = 0;
    for (direct, appended) in enqueued
        .commands()
        .into_iter()
        .zip(recorded.commands())
        .filter(|(command, _)| command.can_append())
    {
        case!("{:?}", direct.kind);
        let recording = f.record([appended]);
        let contents = [SIZE; 4].map(noise);
        for scene in [&enqueued, &recorded] {
            f.queue.write(&scene.buffer, 0, &contents[0]);
            f.queue.write(&scene.other_buffer, 0, &contents[1]);
            scene.usm.store(&contents[2]);
            scene.host.store(&contents[3]);
        }
        f.queue.run(direct);
        f.queue.run(recording.replay());
        assert_bytes(&state(&recorded), &state(&enqueued));
        tried += 1;
    }
    assert!(tried >= 15);
}

fn nothing_runs_before_a_replay(f: &Fixture) {
    let scene = Scene::new(f);
    let recording = f.record(scene.commands().into_iter().filter(Command::can_append));
    scene.assert_untouched();
    drop(recording);
    scene.assert_untouched();
}

fn an_empty_one_passes_its_dependencies_on(f: &Fixture) {
    let (other, gate) = (f.new_queue(QueueFlags::empty()), f.queue.gate());
    let empty = f.record([]);
    let event = other.submit(empty.replay(), &[*gate.event]);
    gate.open_during(|| event.wait());
}

/// Commands that a driver can record alternate with those that need the host.
fn each_replay_sees_current_memory(f: &Fixture) {
    for (kind, size) in f
        .kinds()
        .into_iter()
        .flat_map(|kind| [(kind, 100), (kind, 2 * MIB + 1)])
    {
        case!("{size} bytes of {kind:?}");
        let [source, between, target] = [kind; 3].map(|kind| f.allocate(kind, size + 1));
        let (device, buffer) = (f.allocate(Kind::Device, size), f.buffer(&noise(size)));
        let recording = f.record([
            copy(device.start, source.start + 1, size),
            write(*buffer, 0, size, device.start),
            fill(device.start, &[0], size),
            read(*buffer, 0, size, between.start),
            copy(device.start, between.start, size),
            copy(target.start + 1, device.start, size),
        ]);
        for _ in 0..3 {
            let bytes = noise(size + 1);
            source.store(&bytes);
            f.queue.run(recording.replay());
            assert_bytes(&target.part(1, size), &bytes[1..]);
        }
    }
}

fn a_pattern_is_copied_by_the_append(f: &Fixture) {
    for length in [1, 3, 16, 129, 5000] {
        case!("{length} bytes");
        let (pattern, memory) = (noise(length), f.allocate(Kind::Device, 100 * length + 1));
        let recording = f.record([fill(
            memory.start + 1,
            HostMemory::new(0, &pattern).bytes(),
            100 * length,
        )]);
        for _ in 0..2 {
            f.queue.push(fill(memory.start, &[0], memory.size));
            f.queue.push(recording.replay());
            assert_repeats(&memory.bytes()[1..], &pattern);
        }
    }
}

fn sync_points_order_a_diamond(f: &Fixture) {
    let [top, sides, bottom] =
        [MIB, 2 * MIB, 2 * MIB].map(|size| f.memory(Kind::Device, &noise(size)));
    let buffer = f.command_buffer(Order::BySyncPoints);
    let filled = buffer.append(fill(top.start, &[1, 2], MIB), &[]);
    let copied =
        [0, MIB].map(|offset| buffer.append(copy(sides.start + offset, top.start, MIB), &[filled]));
    assert!(copied[0] != copied[1] && !copied.contains(&filled));
    buffer.append(copy(bottom.start, sides.start, 2 * MIB), &copied);
    buffer.append(fill(top.start, &[0], MIB), &copied);
    buffer.finalize();
    f.queue.push(buffer.replay());
    assert_repeats(&bottom.bytes(), &[1, 2]);
    assert_repeats(&top.bytes(), &[0]);
}

/// <https://github.com/oneapi-src/unified-runtime/pull/1256>
fn a_split_fill_does_not_signal_early(f: &Fixture) {
    const SIZE: usize = 16 * MIB;
    let (filled, spare) = (f.allocate(Kind::Device, SIZE), f.allocate(Kind::Device, 64));
    let copied = f.allocate(
        if f.supports(Kind::Host) {
            Kind::Host
        } else {
            Kind::Device
        },
        SIZE,
    );
    let (pattern, buffer) = (noise(16), f.command_buffer(Order::BySyncPoints));
    let point = buffer.append(fill(filled.start, &pattern, SIZE), &[]);
    buffer.append(copy(copied.start, filled.start, SIZE), &[point]);
    fill(spare.start, &pattern, 64).expect_append(Status::SUCCESS, Append::to(*buffer));
    buffer.finalize();
    for _ in 0..100 {
        f.queue.push(fill(filled.start, &[0], SIZE));
        f.queue.push(fill(copied.start, &[0], SIZE));
        f.queue.run(buffer.replay());
        assert_repeats(&copied.bytes(), &pattern);
    }
    assert_repeats(&spare.bytes(), &pattern);
}

/// Each replay rotates the bytes by one, so none may overlap another, though no event links them.
fn replays_on_several_queues_follow_each_other(f: &Fixture) {
    const SIZE: usize = 256 * KIB;
    let mut expected = noise(SIZE);
    let (memory, spare) = (
        f.memory(Kind::Device, &expected),
        f.allocate(Kind::Device, SIZE),
    );
    let recording = f.record([
        copy(spare.start, memory.start + 1, SIZE - 1),
        copy(spare.start + (SIZE - 1), memory.start, 1),
        copy(memory.start, spare.start, SIZE),
    ]);
    let queues = [
        QueueFlags::empty(),
        QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE,
        QueueFlags::PROFILING_ENABLE,
    ]
    .map(|flags| f.new_queue(flags));
    for gated in [false, true] {
        let gate = gated.then(|| queues[0].gate());
        queues
            .iter()
            .cycle()
            .take(30)
            .for_each(|queue| queue.push(recording.replay()));
        drop(gate);
        queues.iter().for_each(Queue::finish);
        expected.rotate_left(30);
        assert_bytes(&memory.bytes(), &expected);
    }
}

fn commands_wait_for_events_and_signal_them(f: &Fixture) {
    assert!(f.device.flag(DeviceInfo::COMMAND_BUFFER_EVENT_SUPPORT_EXP));
    let [early, late, copied] = [(); 3].map(|()| f.memory(Kind::Device, &noise(PAGE)));
    let [holder, player] = [(); 2].map(|()| f.new_queue(QueueFlags::empty()));
    let (gate, buffer) = (holder.gate(), f.command_buffer(Order::Linear));
    let first = buffer.append_between(fill(early.start, &[1], PAGE), &[]);
    let second = buffer.append_between(fill(late.start, &[2], PAGE), &[*gate.event]);
    assert_eq!(
        first.info::<CommandType>(EventInfo::COMMAND_TYPE),
        CommandType::USM_FILL
    );
    buffer.finalize();

    let whole = player.submit(buffer.replay(), &[]);
    first.wait();
    assert_repeats(&early.bytes(), &[1]);
    assert!(!second.is_complete() && !whole.is_complete());
    let follower = f
        .queue
        .submit(copy(copied.start, late.start, PAGE), &[*second]);
    gate.open_during(|| follower.wait());
    assert_repeats(&copied.bytes(), &[2]);

    // The same event stands for the next replay.
    let gate = player.gate();
    player.push(buffer.replay());
    gate.open_during(|| second.wait());
}

fn events_can_be_updated(f: &Fixture) {
    let (memory, holder) = (
        f.allocate(Kind::Device, PAGE),
        f.new_queue(QueueFlags::empty()),
    );
    let (done, buffer) = (
        holder.submit(marker(), &[]),
        f.command_buffer(Order::Updatable),
    );
    let (mut event, mut name) = Default::default();
    let append = Append {
        event: &raw mut event,
        name: &raw mut name,
        ..Append::to(*buffer)
    };
    fill(memory.start, &[1], PAGE).expect_append(Status::SUCCESS, append.after(&[*done]));
    let old_signal: Event = Owned(event);
    buffer.finalize();
    f.queue.run(buffer.replay());

    let gate = holder.gate();
    gives!(
        INVALID_EVENT_WAIT_LIST,
        urCommandBufferUpdateWaitEventsExp(name, 0, null())
    );
    ok!(urCommandBufferUpdateWaitEventsExp(name, 1, &gate.event.0));
    let new_signal: Event = Owned(get!(urCommandBufferUpdateSignalEventExp(name)));
    f.queue.push(buffer.replay());
    assert!(old_signal.is_complete());
    gate.open_during(|| new_signal.wait());
}

fn the_last_release_waits_for_replays(f: &Fixture) {
    for gated in [false, true] {
        let (source, target) = (
            f.allocate(Kind::Device, 6 * MIB),
            f.allocate(Kind::Device, 6 * MIB),
        );
        let pattern = noise(3);
        let recording = f.record([
            fill(source.start, &pattern, 6 * MIB),
            copy(target.start, source.start, 6 * MIB),
        ]);
        let gate = gated.then(|| f.queue.gate());
        (0..3).for_each(|_| f.queue.push(recording.replay()));
        match gate {
            Some(gate) => gate.open_during(|| drop(recording)),
            None => drop(recording),
        }
        assert_repeats(&target.bytes(), &pattern);
    }
}

fn keep_their_buffers_alive(f: &Fixture) {
    let (bytes, target) = (noise(MIB), f.buffer(&noise(MIB)));
    let source = f.buffer(&bytes);
    let recording = f.record([copy_buffer(*target, 0, *source, 0, MIB)]);
    drop(source);
    let _successor = f.buffer(&noise(MIB));
    f.queue.push(recording.replay());
    assert_bytes(&f.queue.read(&target), &bytes);
}

fn free_waits_for_a_replay(f: &Fixture) {
    let bytes = noise(MIB);
    let (source, target) = (
        f.memory(Kind::Device, &bytes),
        f.allocate(Kind::Device, MIB),
    );
    let (recording, gate) = (
        f.record([copy(target.start, source.start, MIB)]),
        f.queue.gate(),
    );
    f.queue.push(recording.replay());
    gate.open_during(|| drop(source));
    assert_bytes(&target.bytes(), &bytes);
}

fn a_thousand_small_commands(f: &Fixture) {
    let memory = f.memory(Kind::Device, &noise(1001 * 12));
    let recording = f.record((0..1000).map(|index| {
        copy(
            memory.start + 12 * (index + 1),
            memory.start + 12 * index,
            12,
        )
    }));
    for _ in 0..2 {
        let pattern = noise(12);
        memory.store(&pattern);
        f.queue.push(recording.replay());
        assert_repeats(&memory.bytes(), &pattern);
    }
}

fn each_replay_dirties_a_host_pointer_buffer(f: &Fixture) {
    for misalignment in [0, 1] {
        let host = HostMemory::new(misalignment, &[0; 2 * PAGE]);
        let buffer = f.buffer_over(&host);
        let recording = f.record([copy_buffer(*buffer, PAGE, *buffer, 0, PAGE)]);
        for value in 1..=3 {
            let mapped = f.queue.map(&buffer, MapFlags::WRITE, 0, 2 * PAGE);
            assert_repeats(mapped.view(2 * PAGE), &[value - 1]);
            mapped.store(&[value; PAGE]);
            f.queue.push(unmap(*buffer, mapped));
            f.queue.push(recording.replay());
        }
        drop(buffer);
        assert_repeats(host.bytes(), &[3]);
        host.protect(libc::PROT_NONE);
    }
}
