//! A command fails in the background, with no event. Nothing may then succeed on its results.

use std::mem::ManuallyDrop;

use super::layer::Layer;
use super::trial::Fallible;
use super::{Fault, Saboteur};
use crate::client::command::*;
use crate::client::*;

tests![Alone:
    it_fails_the_commands_behind_it,
    it_is_reported_by_the_next_enqueue,
    it_is_reported_by_a_wait_for_the_device,
    it_is_reported_by_the_release_of_its_buffer,
    it_fails_the_independent_commands_of_an_out_of_order_queue,
];

/// Has `command` fail on a worker, after `behind` has enqueued more.
fn fail_unheard<T>(f: &Fixture, command: Command, behind: impl FnOnce() -> T) -> T {
    let (gate, strikes) = (f.queue.gate(), Layer.strikes());
    f.queue.push(command);
    let enqueued = behind();
    Layer.arm(Fault::Passing, 0);
    gate.open();
    eventually("the command has failed", || Layer.strikes() > strikes);
    enqueued
}

fn it_fails_the_commands_behind_it() {
    let (_, f, precious) = (Layer::install(), Fixture::new(), noise(PAGE));
    let (memory, host) = (
        f.allocate(Kind::Device, PAGE),
        HostMemory::new(0, &precious),
    );
    let download = || copy(host.start(), memory.start, PAGE);
    let last = fail_unheard(&f, fill(memory.start, &[1], PAGE), || {
        f.queue.push(download());
        f.queue.submit(marker(), &[])
    });
    gives!(IN_EVENT_LIST_EXEC_STATUS, urEventWait(1, &last.0));
    assert!(last_error().contains("made to fail"), "{}", last_error());
    assert_bytes(host.bytes(), &precious);

    f.queue.push(fill(memory.start, &[2], PAGE));
    f.queue.run(download());
    assert_repeats(host.bytes(), &[2]);
    // Another thread may be the one that needs to know.
    gives!(ADAPTER_SPECIFIC, urQueueFinish(*f.queue));
    f.queue.finish();
}

fn it_is_reported_by_the_next_enqueue() {
    let (_, f) = (Layer::install(), Fixture::new());
    let (memory, host) = (f.allocate(Kind::Device, PAGE), HostMemory::zeroed(0, PAGE));
    let download = || f.queue.try_run(copy(host.start(), memory.start, PAGE));
    fail_unheard(&f, fill(memory.start, &[1], PAGE), || ());
    assert_eq!(download(), Err(Status::IN_EVENT_LIST_EXEC_STATUS));

    f.queue.push(fill(memory.start, &[2], PAGE));
    assert_eq!(download(), Ok(()));
    assert_repeats(host.bytes(), &[2]);
}

fn it_is_reported_by_a_wait_for_the_device() {
    let (_, f) = (Layer::install(), Fixture::new());
    let memory = f.allocate(Kind::Device, PAGE);
    fail_unheard(&f, fill(memory.start, &[1], PAGE), || ());
    gives!(ADAPTER_SPECIFIC, urDeviceWaitExp(f.device));
    f.queue.push(fill(memory.start, &[2], PAGE));
    gives!(ADAPTER_SPECIFIC, urQueueFinish(*f.queue));
}

fn it_is_reported_by_the_release_of_its_buffer() {
    let (_, f, data) = (Layer::install(), Fixture::new(), noise(PAGE));
    let host = HostMemory::new(1, &data);
    let buffer = ManuallyDrop::new(f.buffer_over(&host));
    f.queue.run(fill_buffer(**buffer, 0, &[1], 8));
    fail_unheard(&f, fill_buffer(**buffer, 8, &[2], 8), || ());
    gives!(ADAPTER_SPECIFIC, urMemRelease(**buffer));
    // What the other commands wrote comes home all the same.
    assert_bytes(host.bytes(), &[&[1; 8], &data[8..]].concat());
}

fn it_fails_the_independent_commands_of_an_out_of_order_queue() {
    let (_, f, precious) = (Layer::install(), Fixture::new(), noise(PAGE));
    let (doomed, unrelated) = (
        f.allocate(Kind::Device, PAGE),
        f.memory(Kind::Device, &precious),
    );
    let (queue, holders) = (
        f.new_queue(OUT_OF_ORDER),
        [IN_ORDER; 2].map(|flags| f.new_queue(flags)),
    );
    let [first, second] = holders.each_ref().map(Queue::gate);
    let failing = queue.submit(fill(doomed.start, Layer::DOOMED, PAGE), &[*first.event]);
    let overwrite = || fill(unrelated.start, &[1], PAGE);
    let enqueued_before = queue.submit(overwrite(), &[*second.event]);

    // This tells of the failure on the witness's own queue only.
    let witness = holders[0].submit(marker(), &[*failing]);
    first.open();
    gives!(IN_EVENT_LIST_EXEC_STATUS, urEventWait(1, &witness.0));
    let bystander = f.allocate(Kind::Device, PAGE);
    let enqueued_after = queue.try_submit(fill(bystander.start, &[2], PAGE), &[]);
    let status = enqueued_after.map_or_else(|status| status, |event| ur!(urEventWait(1, &event.0)));
    assert_eq!(status, Status::IN_EVENT_LIST_EXEC_STATUS);
    second.open();
    gives!(
        IN_EVENT_LIST_EXEC_STATUS,
        urEventWait(1, &enqueued_before.0)
    );
    assert_bytes(&unrelated.bytes(), &precious);

    queue.submit(overwrite(), &[]).wait();
    assert_repeats(&unrelated.bytes(), &[1]);
    gives!(ADAPTER_SPECIFIC, urQueueFinish(*queue));
    queue.finish();
}
