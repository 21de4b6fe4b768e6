//! Ten times the usual size must cost about ten times as much, and no more.

use std::time::{Duration, Instant};

use super::driver::Driver;
use crate::client::command::*;
use crate::client::*;

tests![Long: transfers, live_allocations, queues];

/// Work that grows with the square would show as 100. Up to this is put down to the CPU's caches.
const MOST_GROWTH: f64 = 20.0;
/// Slabs, rings and threads come in steps, which the usual size may not even take.
const STEPS: usize = 32 * MIB;

/// `work` does that many units, and returns its time and the process's size at its fullest.
/// The quickest of several `runs` counts. Gives how many times as long the large size took.
#[must_use]
fn growth(
    usual: usize,
    large: usize,
    runs: usize,
    work: impl Fn(usize) -> (Duration, usize),
) -> f64 {
    work(usual / 10);
    let [(time, small), (_, medium), (large_time, big)] = [usual, usual.midpoint(large), large]
        .map(|units| {
            let runs: Vec<_> = (0..runs).map(|_| work(units)).collect();
            let quickest = runs.iter().map(|(time, _)| *time).min().unwrap();
            let (first, size) = runs[0];
            let mib = size as f64 / MIB as f64;
            println!("{units} in {quickest:.1?}, at first {first:.1?}, and {mib:.1} MiB");
            (quickest, size)
        });
    // Two equal steps of work, so that what the process holds anyway does not count.
    let [lower, upper] = [medium.saturating_sub(small), big.saturating_sub(medium)];
    assert!(upper <= lower + lower / 4 + STEPS);
    let ratio = large_time.div_duration_f64(time);
    println!("{ratio:.1}x the time");
    ratio
}

/// From pageable memory to the device and back: 2.5 GiB, or as much as one allocation can hold.
fn transfers(f: &Fixture) {
    let large = f.largest_allocation().min(2560 * MIB) / (10 * PAGE) * (10 * PAGE);
    if available_bytes() < 2 * large + 1024 * MIB {
        skip!(machine: "the machine has under 6 GiB of free memory");
    }
    // A length that is prime, so that a piece in the wrong place shows.
    let pattern = noise(65_537);
    // Its pages take longer to fault in than to move, so it repeats within the one run.
    let ratio = growth(large / 10, large, 1, |size| {
        let (device, host) = (f.allocate(Kind::Device, size), HostMemory::zeroed(1, size));
        f.queue.run(fill(device.start, &[0], size));
        let parts = host.start().view(size).chunks_mut(pattern.len());
        parts.for_each(|part| part.copy_from_slice(&pattern[..part.len()]));
        let timed = |command| {
            let began = Instant::now();
            f.queue.run(command);
            began.elapsed()
        };
        let trips = [(); 2].map(|()| {
            let up = timed(copy(device.start, host.start(), size));
            host.start().view(size).fill(0);
            let down = timed(copy(host.start(), device.start, size));
            assert_repeats(host.bytes(), &pattern);
            up + down
        });
        let fullest = resident_bytes();
        // What the pool would keep of this size is no part of the next.
        drop(device);
        let pool = get!(urUSMPoolGetDefaultDevicePoolExp(*f.context, f.device));
        ok!(urUSMPoolTrimToExp(*f.context, f.device, pool, 0));
        (trips[0].min(trips[1]), fullest)
    });
    assert!(ratio <= MOST_GROWTH);
}

/// Each is allocated and filled, then read back, and freed in no order.
fn live_allocations(f: &Fixture) {
    let ratio = growth(10_000, 100_000, 3, |count| {
        let (bytes, began) = (noise(4 * count), Instant::now());
        let seen = f.allocate(Kind::Device, bytes.len());
        let mut live: Vec<_> = (0..count).map(|_| f.allocate(Kind::Device, 256)).collect();
        for (memory, pattern) in live.iter().zip(bytes.chunks(4)) {
            f.queue.push(fill(memory.start, pattern, 256));
        }
        for (index, memory) in live.iter().enumerate() {
            f.queue.push(copy(seen.start + 4 * index, memory.start, 4));
        }
        assert_bytes(&seen.bytes(), &bytes);
        let size = resident_bytes();
        fastrand::Rng::with_seed(1).shuffle(&mut live);
        drop(live);
        (began.elapsed(), size)
    });
    assert!(ratio <= MOST_GROWTH);
}

/// Each fills its own part of one allocation, and all are alive at once.
fn queues(f: &Fixture) {
    let ratio = growth(1000, 10_000, 3, |count| {
        let (bytes, began) = (noise(4 * count), Instant::now());
        let memory = f.allocate(Kind::Device, bytes.len());
        let queues: Vec<_> = (0..count)
            .map(|_| f.new_queue(QueueFlags::empty()))
            .collect();
        for (index, (queue, pattern)) in queues.iter().zip(bytes.chunks(4)).enumerate() {
            queue.push(fill(memory.start + 4 * index, pattern, 4));
        }
        queues.iter().for_each(Queue::finish);
        assert_bytes(&memory.bytes(), &bytes);
        let size = resident_bytes();
        drop((queues, memory));
        (began.elapsed(), size)
    });
    assert!(ratio <= MOST_GROWTH.max(Driver::find(f).map_or(0.0, growth_of_streams)));
}

/// Each queue needs a stream, and CUDA is the slower to make one the more it has.
fn growth_of_streams(driver: Driver) -> f64 {
    println!("the driver's streams alone:");
    growth(1000, 10_000, 3, |count| {
        let began = Instant::now();
        let streams: Vec<_> = (0..count).map(|_| driver.stream()).collect();
        streams
            .iter()
            .for_each(|stream| driver.destroy_stream(*stream));
        (began.elapsed(), 0)
    })
}
