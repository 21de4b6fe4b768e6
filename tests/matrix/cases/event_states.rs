//! Each state of an event is told when it happens, to queries and to callbacks.

use std::sync::mpsc;

use ProfilingInfo as Time;

use crate::client::command::*;
use crate::client::*;

tests![
    a_host_task_is_queued_then_running_then_complete,
    a_command_with_the_driver_is_submitted,
    callbacks_come_as_their_states_do,
    a_submitted_callback_does_not_wait_for_the_device,
    a_callback_does_not_wait_for_that_of_an_unfinished_event,
    a_callback_does_not_wait_for_a_command_that_was_passed,
    known_times_of_a_host_task_are_told_at_once,
    known_times_of_a_running_kernel_are_told_at_once,
];

fn spinner(f: &Fixture) -> Spinner<'_> {
    Spinner::new(f).unwrap_or_else(|| skip!("a kernel gate needs kernels and host USM"))
}

/// A host task that says when it has started, and ends when the sender is dropped.
fn announced_task(queue: &Queue) -> (Event, mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((start, started), (end, ended)) = (mpsc::channel(), mpsc::channel());
    let task = host_task_once(move || {
        start.send(()).unwrap();
        ended.recv().unwrap_err();
    });
    (queue.submit(task, &[]), started, end)
}

fn a_host_task_is_queued_then_running_then_complete(f: &Fixture) {
    let gate = f.queue.gate();
    let (task, started, end) = announced_task(&f.queue);
    let behind = f.queue.submit(marker(), &[]);
    gate.linger();
    assert_eq!(task.status(), EventStatus::QUEUED);
    gate.open();
    started.recv().unwrap();
    let statuses = [&gate.event, &task, &behind].map(Event::status);
    assert_eq!(
        statuses,
        [
            EventStatus::COMPLETE,
            EventStatus::RUNNING,
            EventStatus::QUEUED
        ]
    );
    drop(end);
    eventually("the task completed", || task.is_complete());
}

/// On the CPU a kernel is the host's own work, and so is running.
fn a_command_with_the_driver_is_submitted(f: &Fixture) {
    let spinner = spinner(f);
    let delay = f.queue.gate();
    let gate = spinner.gate(&f.queue);
    assert_eq!(gate.event.status(), EventStatus::QUEUED);
    delay.open();
    eventually("the launch was under way", || {
        [EventStatus::SUBMITTED, EventStatus::RUNNING].contains(&gate.event.status())
    });
    gate.open_during(|| gate.event.wait());
}

fn callbacks_come_as_their_states_do(f: &Fixture) {
    let gate = f.queue.gate();
    let (task, _started, end) = announced_task(&f.queue);
    // They are set last state first, so that the order of setting cannot pass for that of calling.
    let [complete, running, submitted] = [
        ExecutionInfo::COMPLETE,
        ExecutionInfo::RUNNING,
        ExecutionInfo::SUBMITTED,
    ]
    .map(|state| task.on(state, move |_, told| assert_eq!(told, state)));
    gate.linger();
    assert!(
        [&complete, &running, &submitted]
            .iter()
            .all(|call| call.try_recv().is_err())
    );

    gate.open();
    submitted.recv().unwrap();
    running.recv().unwrap();
    // One that is set in the state is called in it, too.
    task.on(ExecutionInfo::RUNNING, |_, _| ()).recv().unwrap();
    assert!(complete.try_recv().is_err());
    drop(end);
    complete.recv().unwrap();
}

fn a_submitted_callback_does_not_wait_for_the_device(f: &Fixture) {
    let spinner = spinner(f);
    let gate = spinner.gate(&f.queue);
    let complete = gate.event.on(ExecutionInfo::COMPLETE, |_, _| ());
    gate.event
        .on(ExecutionInfo::SUBMITTED, |_, _| ())
        .recv()
        .unwrap();
    gate.assert_shut();
    gate.open_during(|| complete.recv().unwrap());
}

fn a_callback_does_not_wait_for_that_of_an_unfinished_event(f: &Fixture) {
    let other = f.new_queue(IN_ORDER);
    for holder in f.holders() {
        case!("{holder}");
        let ended = [&f.queue, &other].map(|queue| queue.submit(marker(), &[]));
        ended.iter().for_each(Event::wait);
        let gate = holder.gate(&f.queue);
        let unfinished = gate.event.on(ExecutionInfo::COMPLETE, |_, _| ());
        for event in &ended {
            event.on(ExecutionInfo::COMPLETE, |_, _| ()).recv().unwrap();
        }
        gate.assert_shut();
        gate.open_during(|| unfinished.recv().unwrap());
    }
}

fn a_callback_does_not_wait_for_a_command_that_was_passed(f: &Fixture) {
    let (queue, memory) = (f.new_queue(OUT_OF_ORDER), f.allocate(Kind::Device, 2));
    let gate = f.queue.gate();
    let [late, early] = [(0, &[*gate.event][..]), (1, &[])].map(|(offset, waits)| {
        let event = queue.submit(fill(memory.start + offset, &[1], 1), waits);
        event.on(ExecutionInfo::COMPLETE, |_, _| ())
    });
    early.recv().unwrap();
    gate.open_during(|| late.recv().unwrap());
}

/// Asserts that the times which were told early are the first of those told at the end.
#[track_caller]
fn assert_times_stand(event: &Event, early: &[u64]) {
    event.wait();
    let all = Vec::from_iter(Time::KNOWN.iter().map(|&name| event.time(name)));
    assert!(
        early[0] > 0 && all.starts_with(early) && all.is_sorted(),
        "{early:?}, then {all:?}"
    );
}

/// <https://github.com/intel/llvm/pull/7526>
fn known_times_of_a_host_task_are_told_at_once(f: &Fixture) {
    let queue = f.new_queue(QueueFlags::PROFILING_ENABLE);
    let gate = queue.gate();
    let (task, started, end) = announced_task(&queue);
    let queued = task.time(Time::COMMAND_QUEUED);
    gate.open();
    started.recv().unwrap();
    assert_eq!(task.time(Time::COMMAND_QUEUED), queued);
    let submitted = task.time(Time::COMMAND_SUBMIT);
    drop(end);
    assert_times_stand(&task, &[queued, submitted]);
}

fn known_times_of_a_running_kernel_are_told_at_once(f: &Fixture) {
    let (spinner, queue) = (spinner(f), f.new_queue(QueueFlags::PROFILING_ENABLE));
    let gate = spinner.gate(&queue);
    let early = [Time::COMMAND_QUEUED, Time::COMMAND_SUBMIT].map(|name| gate.event.time(name));
    gate.assert_shut();
    gate.open_during(|| _ = gate.event.time(Time::COMMAND_END));
    assert_times_stand(&gate.event, &early);
}
