//! Independent commands pass one that is waiting, and a host task that is running.

use std::sync::mpsc;

use super::Stalled;
use crate::cases::scene::Scene;
use crate::client::command::*;
use crate::client::*;

tests![
    a_fill_passes_one_that_waits,
    every_transfer_passes_one_that_waits,
    staged_copies_pass_one_that_waits,
    a_command_passes_a_running_host_task,
    a_host_task_may_wait_for_a_later_fill,
    a_host_task_may_enqueue_there_and_wait,
    a_host_task_may_not_wait_for_what_follows_it,
    waiting_commands_end_in_the_order_that_they_are_let,
    a_finish_waits_for_what_was_passed,
];

/// <https://github.com/ROCm/clr/issues/67>
fn a_fill_passes_one_that_waits(f: &Fixture) {
    for kind in f.usm_kinds() {
        case!("{kind:?}");
        let [first, second] = [(); 2].map(|()| f.memory(kind, &[0; PAGE]));
        let stalled = Stalled::new(f, fill(first.start, &[1], PAGE));
        stalled.assert_passes(fill(second.start, &[2], PAGE));
        assert_repeats(&first.bytes(), &[0]);
        assert_repeats(&second.bytes(), &[2]);
        drop(stalled);
        assert_repeats(&first.bytes(), &[1]);
    }
}

fn every_transfer_passes_one_that_waits(f: &Fixture) {
    // These wait for all earlier commands, or may use any memory.
    const OTHERS: [CommandType; 5] = [
        CommandType::EVENTS_WAIT,
        CommandType::EVENTS_WAIT_WITH_BARRIER,
        CommandType::HOST_TASK_EXP,
        CommandType::KERNEL_LAUNCH,
        CommandType::ENQUEUE_COMMAND_BUFFER_EXP,
    ];
    for blocking in [false, true] {
        let (scene, unrelated) = (Scene::new(f), f.allocate(Kind::Device, PAGE));
        let stalled = Stalled::new(f, fill(unrelated.start, &[1], PAGE));
        for command in scene.commands() {
            case!("{:?}, blocking: {blocking}", command.kind);
            if blocking && command.has_blocking_form() {
                stalled.queue.run(command);
            } else if !OTHERS.contains(&command.kind) {
                stalled.assert_passes(command);
            }
        }
    }
}

fn staged_copies_pass_one_that_waits(f: &Fixture) {
    const SIZE: usize = 3 * MIB;
    let [late, early] = [SIZE; 2].map(|size| f.allocate(Kind::Device, size));
    let ([late_bytes, early_bytes], back) = ([SIZE; 2].map(noise), HostMemory::zeroed(1, SIZE));
    let stalled = Stalled::new(f, copy(late.start, Ptr::of(&late_bytes), SIZE));
    (stalled.queue).push(copy(early.start, Ptr::of(&early_bytes), SIZE));
    stalled.assert_passes(copy(back.start(), early.start, SIZE));
    assert_bytes(back.bytes(), &early_bytes);
    drop(stalled);
    assert_bytes(&late.bytes(), &late_bytes);
}

fn a_command_passes_a_running_host_task(f: &Fixture) {
    let (queue, memory) = (f.new_queue(OUT_OF_ORDER), f.allocate(Kind::Device, PAGE));
    let gate = queue.gate();
    queue.submit(fill(memory.start, &[1], PAGE), &[]).wait();
    assert_repeats(&memory.bytes(), &[1]);
    gate.assert_shut();
}

fn a_host_task_may_wait_for_a_later_fill(f: &Fixture) {
    let (queue, memory) = (f.new_queue(OUT_OF_ORDER), f.allocate(Kind::Device, PAGE));
    let (sender, later) = mpsc::channel::<Event>();
    let task = queue.submit(host_task_once(move || later.recv().unwrap().wait()), &[]);
    let filled = queue.submit(fill(memory.start, &[1], PAGE), &[]);
    sender.send(filled).unwrap();
    task.wait();
    assert_repeats(&memory.bytes(), &[1]);
}

fn a_host_task_may_enqueue_there_and_wait(f: &Fixture) {
    let (queue, memory) = (f.new_queue(OUT_OF_ORDER), f.allocate(Kind::Device, PAGE));
    let (own, start, host) = (queue.clone(), memory.start, HostMemory::zeroed(0, PAGE));
    let target = host.start();
    queue.run(host_task_once(move || {
        own.submit(fill(start, &[1], PAGE), &[]).wait();
        own.run(copy(target, start, PAGE));
    }));
    assert_repeats(host.bytes(), &[1]);
}

fn a_host_task_may_not_wait_for_what_follows_it(f: &Fixture) {
    let queue = f.new_queue(OUT_OF_ORDER);
    let own = queue.clone();
    let task = host_task_once(move || {
        gives!(INVALID_OPERATION, urQueueFinish(*own));
        for follower in [marker(), host_task(|| ()), barrier()] {
            case!("{:?}", follower.kind);
            let event = own.submit(follower, &[]);
            gives!(INVALID_OPERATION, urEventWait(1, &event.0));
        }
    });
    queue.submit(task, &[]).wait();
    queue.finish();
}

/// There are more of them than any pool has streams.
fn waiting_commands_end_in_the_order_that_they_are_let(f: &Fixture) {
    let (queue, memory) = (f.new_queue(OUT_OF_ORDER), f.memory(Kind::Device, &[0; 24]));
    let holders = [IN_ORDER; 24].map(|flags| f.new_queue(flags));
    let gates = holders.each_ref().map(Queue::gate);
    let fills: Vec<_> = (gates.iter().enumerate())
        .map(|(index, gate)| queue.submit(fill(memory.start + index, &[1], 1), &[*gate.event]))
        .collect();
    for index in (0..gates.len()).rev() {
        gates[index].open();
        fills[index].wait();
        assert!(!fills[..index].iter().any(Event::is_complete));
    }
    assert_repeats(&memory.bytes(), &[1]);
}

fn a_finish_waits_for_what_was_passed(f: &Fixture) {
    let memory = f.allocate(Kind::Device, 2);
    let is_empty = |queue: &Queue| queue.flag(QueueInfo::EMPTY);
    let waits: [&dyn Fn(&Queue); 3] = [
        &Queue::finish,
        &|_| ok!(urDeviceWaitExp(f.device)),
        &|queue| eventually("the queue was empty", || is_empty(queue)),
    ];
    for wait in waits {
        let stalled = Stalled::new(f, fill(memory.start, &[1], 1));
        stalled.assert_passes(fill(memory.start + 1, &[2], 1));
        stalled.gate.open_during(|| wait(&stalled.queue));
        assert!(stalled.waiting.is_complete());
    }
}
