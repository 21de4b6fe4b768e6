//! Markers, barriers and host tasks: what each waits for, and what waits for it.

use super::Stalled;
use crate::client::command::*;
use crate::client::*;

tests![
    with_no_list_they_follow_every_earlier_command,
    a_host_task_follows_every_earlier_command_whatever_its_list,
    a_marker_with_a_list_waits_for_that_alone,
    a_marker_holds_no_later_command,
    a_waiting_host_task_holds_no_later_command,
    a_barrier_holds_every_later_command,
    a_barrier_with_a_list_holds_every_later_command,
];

/// The latest command has ended, and does not stand for the one that it passed.
fn with_no_list_they_follow_every_earlier_command(f: &Fixture) {
    let memory = f.allocate(Kind::Device, 2);
    for holder in f.holders() {
        for command in [marker(), barrier(), host_task(|| ())] {
            case!("{:?} {holder}", command.kind);
            let stalled = Stalled::behind(f, &holder, fill(memory.start, &[1], 1));
            stalled.queue.push(fill(memory.start + 1, &[2], 1));
            stalled.assert_holds(command);
        }
    }
}

fn a_host_task_follows_every_earlier_command_whatever_its_list(f: &Fixture) {
    let (memory, done) = (f.allocate(Kind::Device, 1), f.queue.submit(marker(), &[]));
    let stalled = Stalled::new(f, fill(memory.start, &[1], 1));
    let earlier = stalled.waiting.clone();
    let task = host_task(move || assert!(earlier.is_complete()));
    let event = stalled.queue.submit(task, &[*done]);
    stalled.gate.open_during(|| event.wait());
}

fn a_marker_with_a_list_waits_for_that_alone(f: &Fixture) {
    let memory = f.allocate(Kind::Device, 1);
    let (stalled, listed) = (Stalled::new(f, fill(memory.start, &[1], 1)), f.queue.gate());
    let event = stalled.queue.submit(marker(), &[*listed.event]);
    listed.open_during(|| event.wait());
    stalled.gate.assert_shut();
}

fn a_marker_holds_no_later_command(f: &Fixture) {
    let (memory, stalled) = (f.allocate(Kind::Device, 1), Stalled::new(f, marker()));
    stalled.queue.push(marker());
    stalled.assert_passes(fill(memory.start, &[1], 1));
}

fn a_waiting_host_task_holds_no_later_command(f: &Fixture) {
    let memory = f.allocate(Kind::Device, 1);
    Stalled::new(f, host_task(|| ())).assert_passes(fill(memory.start, &[1], 1));
}

/// Asserts that independent fills, more than a pool has streams, all wait for the gate.
fn assert_holds_all(stalled: Stalled, memory: &Memory) {
    let later: Vec<_> = (0..memory.size)
        .map(|offset| (stalled.queue).submit(fill(memory.start + offset, &[2], 1), &[]))
        .collect();
    stalled.gate.linger();
    assert!(!later.iter().any(Event::is_complete));
    drop(stalled);
    assert_repeats(&memory.bytes(), &[2]);
}

fn a_barrier_holds_every_later_command(f: &Fixture) {
    let unrelated = f.allocate(Kind::Device, 1);
    for holder in f.holders() {
        case!("{holder}");
        let memory = f.memory(Kind::Device, &[0; 20]);
        let stalled = Stalled::behind(f, &holder, fill(unrelated.start, &[1], 1));
        stalled.queue.push(barrier());
        assert_holds_all(stalled, &memory);
    }
}

fn a_barrier_with_a_list_holds_every_later_command(f: &Fixture) {
    let done = f.queue.submit(marker(), &[]);
    for holder in f.holders() {
        case!("{holder}");
        let memory = f.memory(Kind::Device, &[0; 20]);
        let stalled = Stalled::behind(f, &holder, barrier());
        // A second barrier, with nothing to wait for in its own list, does not lift the first.
        stalled.queue.submit(barrier(), &[*done]);
        assert_holds_all(stalled, &memory);
    }
}
