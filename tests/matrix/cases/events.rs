//! Events: their states, times and callbacks.

use super::scene::Scene;
use crate::client::command::*;
use crate::client::*;

tests![
    name_their_command_queue_and_context,
    complete_only_after_their_command,
    complete_when_only_polled,
    one_wait_covers_several_queues,
    times_are_ordered,
    times_are_on_the_device_clock,
    times_need_a_profiling_queue,
    callbacks_run_once_on_completion,
    callbacks_run_for_states_already_passed,
    callbacks_need_no_wait_and_no_reference,
    callbacks_may_call_back_in,
];

fn name_their_command_queue_and_context(f: &Fixture) {
    let scene = Scene::new(f);
    for command in scene.commands() {
        let kind = command.kind;
        let event = f.queue.submit(command, &[]);
        assert_eq!(event.info::<CommandType>(EventInfo::COMMAND_TYPE), kind);
        assert_eq!(
            event.info::<QueueHandle>(EventInfo::COMMAND_QUEUE),
            *f.queue
        );
        assert_eq!(event.info::<ContextHandle>(EventInfo::CONTEXT), *f.context);
        event.wait();
        assert!(event.is_complete(), "{kind:?}");
    }
}

fn complete_only_after_their_command(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        let memory = f.memory(Kind::Host, &noise(MIB));
        let gate = holder.gate(&f.queue);
        let event = f.queue.submit(fill(memory.start, &[9], MIB), &[]);
        assert!([EventStatus::QUEUED, EventStatus::SUBMITTED].contains(&event.status()));
        gate.open_during(|| event.wait());
        assert_repeats(&memory.bytes(), &[9]);
        assert!(gate.event.is_complete());
    }
}

fn complete_when_only_polled(f: &Fixture) {
    let memory = f.memory(Kind::Host, &noise(MIB));
    let event = f.queue.submit(fill(memory.start, &[9], MIB), &[]);
    eventually("the event completed", || event.is_complete());
    assert_repeats(&memory.bytes(), &[9]);
}

fn one_wait_covers_several_queues(f: &Fixture) {
    for holder in f.holders() {
        case!("{holder}");
        let other = f.new_queue(QueueFlags::empty());
        let gate = holder.gate(&other);
        let events = [f.queue.submit(marker(), &[]), other.submit(marker(), &[])];
        gate.open_during(|| {
            ok!(urEventWait(
                3,
                [*events[0], *events[1], *events[0]].as_ptr()
            ))
        });
        assert!(events.iter().all(Event::is_complete));
    }
}

/// When a command was queued, submitted, started, ended and complete.
fn times(event: &Event) -> [u64; 5] {
    std::array::from_fn(|index| event.time(ProfilingInfo::KNOWN[index]))
}

fn times_are_ordered(f: &Fixture) {
    for gated in [false, true] {
        let (scene, queue) = (Scene::new(f), f.new_queue(QueueFlags::PROFILING_ENABLE));
        let gate = gated.then(|| queue.gate());
        let events: Vec<_> = scene
            .commands()
            .into_iter()
            .map(|command| queue.submit(command, &[]))
            .collect();
        drop(gate);
        queue.finish();
        for event in &events {
            case!(
                "{:?}, gated: {gated}",
                event.info::<CommandType>(EventInfo::COMMAND_TYPE)
            );
            let first = times(event);
            assert!(first[0] > 0 && first.is_sorted(), "{first:?}");
            assert_eq!(times(event), first);
        }
    }
}

fn times_are_on_the_device_clock(f: &Fixture) {
    // A driver's clock is matched to the host's only so well. Another epoch would be off by hours.
    const SLACK: u64 = 100_000_000;
    let now = || {
        let mut time = 0;
        ok!(urDeviceGetGlobalTimestamps(f.device, &mut time, null_mut()));
        time
    };
    let (buffer, queue) = (
        f.buffer(&noise(8 * MIB)),
        f.new_queue(QueueFlags::PROFILING_ENABLE),
    );
    let before = now();
    let event = queue.submit(fill_buffer(*buffer, 0, &[1, 2], 8 * MIB), &[]);
    event.wait();
    let [queued, _, start, end, _] = times(&event);
    assert!(
        before <= queued && start < end && end <= now() + SLACK,
        "{before} {:?}",
        times(&event)
    );
}

fn times_need_a_profiling_queue(f: &Fixture) {
    let (event, mut time) = (f.queue.submit(marker(), &[]), 0u64);
    event.wait();
    for &name in ProfilingInfo::KNOWN {
        gives!(
            PROFILING_INFO_NOT_AVAILABLE,
            urEventGetProfilingInfo(*event, name, 8, (&raw mut time).cast(), null_mut())
        );
    }
}

fn callbacks_run_once_on_completion(f: &Fixture) {
    let memory = f.memory(Kind::Host, &noise(MIB));
    let gate = f.queue.gate();
    let (event, start) = (
        f.queue.submit(fill(memory.start, &[5], MIB), &[]),
        memory.start,
    );
    let calls = [(); 3].map(|()| {
        event.on(ExecutionInfo::COMPLETE, move |event, state| {
            (event, state, start.view(MIB).to_vec())
        })
    });
    gate.linger();
    assert!(calls.iter().all(|call| call.try_recv().is_err()));
    gate.open();
    for call in calls {
        let (handle, state, seen) = call.recv().unwrap();
        assert_eq!((handle, state), (*event, ExecutionInfo::COMPLETE));
        assert_repeats(&seen, &[5]);
    }
}

fn callbacks_run_for_states_already_passed(f: &Fixture) {
    let event = f.queue.submit(marker(), &[]);
    event.wait();
    for state in [
        ExecutionInfo::SUBMITTED,
        ExecutionInfo::RUNNING,
        ExecutionInfo::COMPLETE,
    ] {
        assert_eq!(event.on(state, |_, state| state).recv(), Ok(state));
    }
}

fn callbacks_need_no_wait_and_no_reference(f: &Fixture) {
    let buffer = f.buffer(&noise(4 * MIB));
    let event = f.queue.submit(fill_buffer(*buffer, 0, &[5], 4 * MIB), &[]);
    let call = event.on(ExecutionInfo::COMPLETE, |event, _| {
        event.info(EventInfo::COMMAND_EXECUTION_STATUS)
    });
    drop(event);
    assert_eq!(call.recv(), Ok(EventStatus::COMPLETE));
}

fn callbacks_may_call_back_in(f: &Fixture) {
    let buffer = f.buffer(&noise(PAGE));
    let (gate, queue, target) = (f.queue.gate(), f.queue.clone(), buffer.clone());
    let call = gate.event.on(ExecutionInfo::COMPLETE, move |event, _| {
        queue.submit(fill_buffer(*target, 0, &[6], PAGE), &[event])
    });
    gate.open();
    call.recv().unwrap().wait();
    assert_repeats(&f.queue.read(&buffer), &[6]);
}
