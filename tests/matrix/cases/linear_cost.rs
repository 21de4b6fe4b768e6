//! No call scans all of a process's, context's or buffer's objects.
//!
//! Nothing here is timed. Where the work cannot be counted, there are so many objects that a scan by
//! each call would take many minutes, and the test would count as hung.

use std::cell::Cell;
use std::mem;

use super::launch_updates::{Update, apply};
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![new_buffers_do_not_reread_the_mappings];
tests![Stress:
    one_update_of_many_launches,
    many_maps_unmapped_in_their_order,
    many_contexts_released_with_usm_left_in_them,
];

/// Counts the bytes that this thread reads from any file.
fn new_buffers_do_not_reread_the_mappings(f: &Fixture) {
    const BUFFERS: usize = 500;
    if !std::fs::exists("/proc/thread-self/io").unwrap() {
        skip!(machine: "the system does not count what a thread reads");
    }
    let bytes_read = || procfs_number("/proc/thread-self/io", "rchar:");
    let listing = std::fs::read("/proc/self/maps").unwrap().len();
    let before = bytes_read();
    for _ in 0..BUFFERS {
        let host = HostMemory::zeroed(1, 64);
        f.queue
            .push(fill_buffer(*f.buffer_over(&host), 0, &[1], 64));
        assert_repeats(host.bytes(), &[1]);
    }
    let listings = (bytes_read() - before) / listing;
    assert!(listings < BUFFERS / 20, "they were read {listings} times");
}

fn one_update_of_many_launches(f: &Fixture) {
    const LAUNCHES: u32 = 300_000;
    let (kernel, word) = (f.kernel("axpb"), f.memory(Kind::Device, &[0; 4]));
    let buffer = f.command_buffer(Order::Updatable);
    let add_nothing = || launch(*kernel, Grid::line(1), arguments![&word, &word, 1, 0]);
    let updates: Vec<_> = (0..LAUNCHES)
        .map(|_| Update::of(buffer.append_named(add_nothing()), vec![(3, 1.into())]))
        .collect();
    buffer.finalize();
    apply(Status::SUCCESS, &buffer, &updates);
    f.queue.push(buffer.replay());
    assert_eq!(words(&word.bytes()), [LAUNCHES]);
}

fn many_maps_unmapped_in_their_order(f: &Fixture) {
    const MAPS: usize = 1_000_000;
    let bytes = noise(MAPS);
    let (buffer, mapped) = (f.buffer(&bytes), Cell::default());
    // Once the host has every byte, the small maps need no round trip to the device.
    f.queue.run(map(*buffer, MapFlags::READ, 0, MAPS, &mapped));
    f.queue.run(unmap(*buffer, mapped.get()));
    let maps: Vec<_> = (0..MAPS)
        .map(|offset| {
            f.queue
                .push(map(*buffer, MapFlags::READ, offset, 1, &mapped));
            mapped.get()
        })
        .collect();
    f.queue.finish();
    for (&pointer, &byte) in maps.iter().zip(&bytes) {
        assert_eq!(pointer.view(1), [byte]);
        f.queue.push(unmap(*buffer, pointer));
    }
    f.queue
        .refuses(Status::INVALID_VALUE, unmap(*buffer, maps[0]));
}

fn many_contexts_released_with_usm_left_in_them(f: &Fixture) {
    const CONTEXTS: usize = 200_000;
    let in_use = || f.counter(ext::DEVICE_INFO_BYTES_IN_USE);
    let before = in_use();
    let leaky = |_| {
        let own = Fixture::new();
        mem::forget(own.allocate(Kind::Device, 1));
        own.context
    };
    let contexts: Vec<_> = (0..CONTEXTS).map(leaky).collect();
    assert!(in_use() >= before + CONTEXTS);
    drop(contexts);
    eventually("the contexts freed their USM", || in_use() <= before);
}
