//! Random operations, checked against plain vectors of bytes.
//!
//! `FERRULE_MATRIX_SEED` picks another run, and `FERRULE_MATRIX_STEPS` a longer one.

/// Like `case!`, but silent on the threads of a crowd, where the telling would be most of the work.
macro_rules! narrate {
    ($($case:tt)+) => {
        if !super::IS_IN_CROWD.get() {
            case!($($case)+)
        }
    };
}

mod failures;
mod schedule;
mod steps;
mod world;

use std::cell::Cell;
use std::thread;
use std::time::Instant;

use super::faults::Layer;
use crate::client::*;
use world::{Common, World};

thread_local! {
    static IS_IN_CROWD: Cell<bool> = const { Cell::new(false) };
}

tests![EveryPolicy: small_operations];
tests![large_operations, two_devices, eight_threads];
tests![Alone: with_failures, eight_threads_with_failures];
tests![Long: a_million_operations_from_eight_threads];
tests![Long, Alone: a_million_operations_with_failures];

fn setting(name: &str) -> Option<u64> {
    std::env::var(name)
        .ok()
        .map(|text| text.parse().expect(name))
}

fn run(f: &Fixture, devices: &[DeviceHandle], largest: usize, steps: u64) {
    let seed = setting("FERRULE_MATRIX_SEED").unwrap_or(1);
    println!("FERRULE_MATRIX_SEED={seed}");
    let mut world = World::new(f, devices, seed, largest);
    (0..setting("FERRULE_MATRIX_STEPS").unwrap_or(steps)).for_each(|_| world.step());
    world.end();
}

fn small_operations(f: &Fixture) {
    run(f, &[f.device], 3 * PAGE, 3000);
}

fn large_operations(f: &Fixture) {
    run(f, &[f.device], 3 * MIB, 400);
}

fn two_devices(f: &Fixture) {
    let devices = f.two_devices();
    let handles = [*devices[0], *devices[1]];
    run(&Fixture::over(&handles), &handles, 200 * KIB, 1000);
}

/// Each thread has a world, and they share a context, two queues, a buffer and some events.
fn run_in_crowd(f: &Fixture, steps: u64) {
    const THREADS: u64 = 8;
    const LARGEST: usize = 2 * PAGE;
    let first_seed = setting("FERRULE_MATRIX_SEED").unwrap_or(1);
    let each = setting("FERRULE_MATRIX_STEPS")
        .unwrap_or(steps)
        .div_ceil(THREADS);
    let (common, began) = (Common::new(f, THREADS as usize * LARGEST), Instant::now());
    let live = |index: u64| {
        IS_IN_CROWD.set(true);
        let mut world = World::new(f, &[f.device], first_seed + index, LARGEST);
        world.join(&common, index as usize * LARGEST);
        (0..each).for_each(|_| world.step());
        world.end();
    };
    thread::scope(|scope| {
        for index in 0..THREADS {
            let named = thread::Builder::new().name(format!("seed {}", first_seed + index));
            named.spawn_scoped(scope, move || live(index)).unwrap();
        }
    });
    let (operations, time) = (each * THREADS, began.elapsed());
    println!("{operations} operations from {THREADS} threads in {time:.1?}, with no wrong byte");
}

fn eight_threads(f: &Fixture) {
    run_in_crowd(f, 2000);
}

fn a_million_operations_from_eight_threads(f: &Fixture) {
    run_in_crowd(f, 1_000_000);
}

/// A world has commands fail wherever the layer is there to fail them.
fn over_the_layer(test: impl FnOnce(&Fixture)) {
    Layer::install();
    assert_no_leak(|| test(&Fixture::new()));
}

fn with_failures() {
    over_the_layer(small_operations);
}

fn eight_threads_with_failures() {
    over_the_layer(eight_threads);
}

fn a_million_operations_with_failures() {
    over_the_layer(a_million_operations_from_eight_threads);
}
