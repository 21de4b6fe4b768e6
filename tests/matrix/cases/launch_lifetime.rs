//! `urUSMFree` never waits for a kernel. It holds the memory for those that may use it, and no others.

use super::launch_conflicts::{POINTER_OFFSETS, hidden_copy, hide};
use super::lifetime::{Successors, assert_nothing_piles_up};
use super::portable::portable_kernel;
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;
use crate::kernels::spirv::KERNELS;

tests![
    memory_is_held_for_an_argument,
    memory_is_held_for_a_stored_pointer,
    memory_is_held_for_a_pointer_in_a_value,
    memory_is_held_for_a_replayed_launch,
    memory_is_not_held_for_a_later_launch_of_the_same_queue,
];
tests![Heavy: nothing_is_held_for_a_portable_kernel_that_does_not_name_it];

/// A whole step of the pools, so that the address just past it may be a neighbour's.
const SIZE: usize = 256;

/// `enqueue` launches a kernel that copies to its first address from its second, which is the last
/// word of an allocation. That is freed while the launch is pending. What `enqueue` returns is kept.
fn assert_held<T>(f: &Fixture, enqueue: impl Fn(&Queue, [Ptr; 2]) -> T) {
    for holder in f.holders() {
        for flags in [IN_ORDER, OUT_OF_ORDER] {
            case!("{flags:?} {holder}");
            let (queue, bytes) = (f.new_queue(flags), noise(SIZE));
            let (target, source) = (
                f.memory(Kind::Device, &[0; 4]),
                f.memory(Kind::Device, &bytes),
            );
            let (freed, gate) = (source.start, holder.gate(&queue));
            queue.push(barrier());
            let _kept = enqueue(&queue, [target.start, freed + (SIZE - 4)]);
            drop(source);
            let successors = Successors::new(f, Kind::Device, freed, SIZE);
            gate.assert_shut();
            gate.open_during(|| queue.finish());
            successors.assert_intact();
            assert_bytes(&target.bytes(), &bytes[SIZE - 4..]);
        }
    }
}

fn copy_by_arguments(kernel: &Kernel, words: [Ptr; 2]) -> Command<'static> {
    let [to, from] = words.map(Argument::Pointer);
    launch(**kernel, Grid::line(1), arguments![to, from, 1, 0])
}

fn memory_is_held_for_an_argument(f: &Fixture) {
    let kernel = f.kernel("axpb");
    assert_held(f, |queue, words| {
        queue.push(copy_by_arguments(&kernel, words))
    });
}

fn memory_is_held_for_a_stored_pointer(f: &Fixture) {
    let (kernel, table) = (f.kernel("follow"), f.allocate(Kind::Device, 8));
    assert_held(f, |queue, [to, from]| {
        queue.push(fill(table.start, &from.0.to_ne_bytes(), 8));
        let arguments = arguments![Argument::Pointer(to), &table];
        queue.push(launch(*kernel, Grid::line(1), arguments));
    });
}

fn memory_is_held_for_a_pointer_in_a_value(f: &Fixture) {
    for offsets in POINTER_OFFSETS {
        case!("at {offsets:?}");
        let kernel = hidden_copy(f, offsets);
        assert_held(f, |queue, words| {
            queue.push(launch(*kernel, Grid::line(1), hide(offsets, words)))
        });
    }
}

fn memory_is_held_for_a_replayed_launch(f: &Fixture) {
    let kernel = f.kernel("axpb");
    assert_held(f, |queue, words| {
        let recording = f.record([copy_by_arguments(&kernel, words)]);
        queue.push(recording.replay());
        recording
    });
}

/// As in `x = f(x)`, where each array is freed behind a later launch that does not name it.
fn memory_is_not_held_for_a_later_launch_of_the_same_queue(f: &Fixture) {
    let kernel = portable_kernel(f, KERNELS, "axpb");
    let [first, second, third] = [1, 0, 0].map(|byte| f.memory(Kind::Device, &[byte; 4]));
    f.queue
        .push(copy_by_arguments(&kernel, [second.start, first.start]));
    let gate = f.queue.gate();
    f.queue
        .push(copy_by_arguments(&kernel, [third.start, second.start]));
    let in_use = || f.counter(ext::DEVICE_INFO_BYTES_IN_USE);
    let before = in_use();
    drop(first);
    eventually("the memory went back to its pool", || in_use() < before);
    gate.open();
    assert_repeats(&third.bytes(), &[1]);
}

fn nothing_is_held_for_a_portable_kernel_that_does_not_name_it(f: &Fixture) {
    const LARGE: usize = 32 * MIB;
    let (kernel, busy) = (portable_kernel(f, KERNELS, "axpb"), f.new_queue(IN_ORDER));
    let (word, gate) = (f.memory(Kind::Device, &[0; 4]), busy.gate());
    busy.push(copy_by_arguments(&kernel, [word.start; 2]));
    assert_nothing_piles_up(f, LARGE, |_| {
        let memory = f.allocate(Kind::Device, LARGE);
        f.queue.run(fill(memory.start, &[1], LARGE));
    });
    gate.assert_shut();
}
