//! Random operations, checked against plain vectors of bytes.
//!
//! `FERRULE_MATRIX_SEED` picks another run, and `FERRULE_MATRIX_STEPS` a longer one.

mod steps;
mod world;

use crate::client::*;
use world::World;

tests![EveryPolicy: small_operations];
tests![large_operations, two_devices];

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
