//! A caller that gets far ahead is made to wait.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![Heavy:
    of_its_commands,
    of_its_callbacks,
    of_the_kernels_that_its_frees_wait_for,
    unless_it_is_the_host_task_that_they_wait_for,
];

const BOUND: usize = 32_768;
const CALLS: usize = BOUND + 2000;

/// Asserts that a thread which repeats `call` stalls at the bound, and goes on after `unblock`.
fn assert_stalls(call: impl Fn() + Sync, unblock: impl FnOnce()) {
    let made = AtomicUsize::new(0);
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..CALLS {
                call();
                made.fetch_add(1, SeqCst);
            }
        });
        eventually("the backlog filled", || made.load(SeqCst) >= BOUND - 2);
        // Time for a caller that is not held back to show itself.
        thread::sleep(Duration::from_millis(20));
        assert!(made.load(SeqCst) <= BOUND + 2);
        unblock();
    });
}

fn of_its_commands(f: &Fixture) {
    let gate = f.queue.gate();
    assert_stalls(|| f.queue.push(marker()), || gate.open());
}

fn of_its_callbacks(f: &Fixture) {
    let (event, opened) = (f.queue.submit(marker(), &[]), Arc::new(OnceLock::new()));
    let (seen, calls) = (opened.clone(), Arc::new(AtomicUsize::new(0)));
    event.then(move || *seen.wait());
    let listen = || {
        let calls = calls.clone();
        event.then(move || _ = calls.fetch_add(1, SeqCst));
    };
    assert_stalls(listen, || opened.set(()).unwrap());
    eventually("each callback ran", || calls.load(SeqCst) == CALLS);
}

fn of_the_kernels_that_its_frees_wait_for(f: &Fixture) {
    // It follows a stored pointer, and so may use whatever is freed.
    let (kernel, word) = (f.kernel("follow"), f.memory(Kind::Device, &noise(4)));
    let table = f.memory(Kind::Device, &word.start.0.to_ne_bytes());
    let (gate, arguments) = (f.queue.gate(), arguments![&word, &table]);
    f.queue.push(launch(*kernel, Grid::line(1), arguments));
    assert_stalls(|| drop(f.allocate(Kind::Device, 8)), || gate.open());
}

fn unless_it_is_the_host_task_that_they_wait_for(f: &Fixture) {
    let (queue, buffer) = (f.queue.clone(), f.buffer(&noise(4)));
    let target = *buffer;
    f.queue.run(host_task(move || {
        (0..CALLS).for_each(|_| queue.push(marker()));
        queue.push(fill_buffer(target, 0, &[7], 4));
    }));
    assert_repeats(&f.queue.read(&buffer), &[7]);
}
