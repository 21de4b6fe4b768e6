//! A command that fails, or whose dependency fails, ends only when all that it waited for has ended.

use super::layer::Layer;
use crate::cases::lifetime::Successors;
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![Alone:
    a_command_outlasts_the_rest_of_its_wait_list,
    a_command_outlasts_the_earlier_ones_of_its_queue,
    a_refused_command_outlasts_its_wait_list,
    an_ordered_free_holds_memory_for_a_host_task,
    an_ordered_free_holds_memory_for_a_kernel,
];

/// A fill on a queue of its own, which fails when the test says so.
struct Doomed<'f> {
    gate: Gate,
    event: Event,
    _queue: Queue,
    _memory: Memory<'f>,
}

impl<'f> Doomed<'f> {
    fn new(f: &'f Fixture) -> Self {
        let (queue, memory) = (f.new_queue(IN_ORDER), f.allocate(Kind::Device, PAGE));
        Self {
            gate: queue.gate(),
            event: queue.submit(fill(memory.start, Layer::DOOMED, PAGE), &[]),
            _queue: queue,
            _memory: memory,
        }
    }

    fn fail(&self) {
        self.gate.open();
        assert_fails(&self.event);
        // Time for the failure to reach its dependents.
        self.gate.linger();
    }
}

#[track_caller]
fn assert_fails(event: &Event) {
    gives!(IN_EVENT_LIST_EXEC_STATUS, urEventWait(1, &event.0));
    assert_eq!(event.status(), EventStatus::ERROR);
}

/// Asserts that neither a query, a callback nor a wait tells of the failure while the gate is shut.
#[track_caller]
fn assert_fails_after(gate: &Gate, event: &Event) {
    let called = event.on(ExecutionInfo::COMPLETE, |_, _| ());
    gate.linger();
    let status = event.status();
    assert!(
        ![EventStatus::COMPLETE, EventStatus::ERROR].contains(&status),
        "{status:?}"
    );
    assert!(called.try_recv().is_err());
    gate.open_during(|| assert_fails(event));
    called.recv().unwrap();
    assert!(gate.event.is_complete());
}

/// Runs `test` with each way to hold a queue, and a new queue of each kind for the dependent command.
fn each_way(test: impl Fn(&Fixture, &Holder, &Queue)) {
    let (_, f) = (Layer::install(), Fixture::new());
    for holder in f.holders() {
        for flags in [IN_ORDER, OUT_OF_ORDER] {
            case!("{flags:?} {holder}");
            test(&f, &holder, &f.new_queue(flags));
        }
    }
}

fn a_command_outlasts_the_rest_of_its_wait_list() {
    each_way(|f, holder, queue| {
        for failure_is_first in [true, false] {
            let (doomed, gate) = (Doomed::new(f), holder.gate(&f.queue));
            let mut waits = [*doomed.event, *gate.event];
            waits.rotate_left(usize::from(!failure_is_first));
            let dependent = queue.submit(host_task(|| panic!("it ran")), &waits);
            doomed.fail();
            assert_fails_after(&gate, &dependent);
            gives!(IN_EVENT_LIST_EXEC_STATUS, urQueueFinish(**queue));
        }
    });
}

fn a_command_outlasts_the_earlier_ones_of_its_queue() {
    each_way(|f, holder, queue| {
        let memory = f.allocate(Kind::Device, PAGE);
        let (doomed, gate) = (Doomed::new(f), holder.gate(&f.queue));
        let earlier = queue.submit(fill(memory.start, &[1], PAGE), &[*gate.event]);
        let dependent = queue.submit(fill(memory.start, &[2], PAGE), &[*doomed.event]);
        doomed.fail();
        assert_fails_after(&gate, &dependent);
        assert!(earlier.is_complete());
        assert_repeats(&memory.bytes(), &[1]);
    });
}

/// The driver may take the wait for a running kernel, and then refuse the fill itself.
fn a_refused_command_outlasts_its_wait_list() {
    each_way(|f, holder, queue| {
        let memory = f.allocate(Kind::Device, PAGE);
        let (delay, gate) = (queue.gate(), holder.gate(&f.queue));
        let refused = queue.submit(
            fill(memory.start, Layer::DOOMED, PAGE),
            &[*delay.event, *gate.event],
        );
        delay.open();
        assert_fails_after(&gate, &refused);
    });
}

/// An ordered free waits for a command that fails, and for one that still writes the memory.
fn assert_free_holds(
    f: &Fixture,
    holder: &Holder,
    queue: &Queue,
    kind: Kind,
    write: impl Fn(Ptr) -> Command<'static>,
) {
    let (busy, memory) = (f.new_queue(IN_ORDER), f.allocate(kind, PAGE));
    let (start, doomed, gate) = (memory.start, Doomed::new(f), holder.gate(&busy));
    let written = busy.submit(write(start), &[]);
    let freed = queue.submit(memory.into_free(), &[*doomed.event, *written]);
    doomed.fail();
    let successors = Successors::new(f, kind, start, PAGE);
    assert_fails_after(&gate, &freed);
    assert!(written.is_complete());
    successors.assert_intact();
}

fn an_ordered_free_holds_memory_for_a_host_task() {
    each_way(|f, holder, queue| {
        let write = |start: Ptr| host_task(move || start.store(&[0x22; PAGE]));
        assert_free_holds(f, holder, queue, Kind::Host, write);
    });
}

fn an_ordered_free_holds_memory_for_a_kernel() {
    each_way(|f, holder, queue| {
        let kernel = f.kernel("axpb");
        let write = |start| {
            let array = Argument::Pointer(start);
            launch(
                *kernel,
                Grid::line(PAGE / 4),
                arguments![array.clone(), array, 0, 0x22],
            )
        };
        // Lavapipe waits for a running kernel when it builds the pipeline for a first launch.
        let scratch = f.allocate(Kind::Device, PAGE);
        f.queue.run(write(scratch.start));
        assert_free_holds(f, holder, queue, Kind::Device, write);
    });
}
