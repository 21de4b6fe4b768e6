//! A million rounds of each kind of call, which must cost at the end what they cost at the start.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use crate::client::command::*;
use crate::client::*;

tests![Long: commands, events, callbacks, allocations, ordered_allocations, buffers];

const ROUNDS: u32 = 1_000_000;
const SLICES: u32 = 100;

/// Runs rounds 1 to [`ROUNDS`], with no finish. The cost of a tenth is that of the median of its ten
/// slices, which a moment of another process's work does not move.
fn soak(mut round: impl FnMut(u32)) {
    let (mut costs, mut sizes) = (Vec::new(), Vec::new());
    let each = ROUNDS / SLICES;
    for slice in 0..SLICES {
        let began = Instant::now();
        (slice * each + 1..=(slice + 1) * each).for_each(&mut round);
        costs.push(began.elapsed() / each);
        sizes.push(resident_bytes());
    }
    let median = |tenth: &mut [_]| *tenth.select_nth_unstable(5).1;
    let (first, last) = (median(&mut costs[..10]), median(&mut costs[90..]));
    let ratio = last.div_duration_f64(first);
    let growth = (sizes[9..].iter().max().unwrap() - sizes[9]) as f64 / MIB as f64;
    println!("first tenth {first:.2?}, last {last:.2?}: {ratio:.2}x; grew {growth:.1} MiB");
    assert!(ratio <= 1.5 && growth < 32.0);
}

fn commands(f: &Fixture) {
    let memory = f.allocate(Kind::Device, 64);
    soak(|round| f.queue.push(fill(memory.start, &round.to_le_bytes(), 64)));
    assert_repeats(&memory.bytes(), &ROUNDS.to_le_bytes());
}

/// Each command waits for the last, which is on the other queue one time in sixteen.
fn events(f: &Fixture) {
    let queues = [f.queue.clone(), f.new_queue(QueueFlags::empty())];
    let (memory, mut last) = (f.allocate(Kind::Device, 64), f.queue.submit(marker(), &[]));
    soak(|round| {
        let queue = &queues[round as usize / 16 % 2];
        last = queue.submit(fill(memory.start, &round.to_le_bytes(), 64), &[*last]);
    });
    last.wait();
    assert_repeats(&memory.bytes(), &ROUNDS.to_le_bytes());
}

fn callbacks(f: &Fixture) {
    let calls = Arc::new(AtomicU32::new(0));
    soak(|round| {
        let calls = calls.clone();
        let count = move || assert_eq!(calls.fetch_add(1, Relaxed) + 1, round);
        f.queue.submit(marker(), &[]).then(count);
    });
    eventually("each callback ran", || calls.load(Relaxed) == ROUNDS);
}

/// Each round replaces one of a thousand live allocations, by one of another size.
fn allocations(f: &Fixture) {
    let (mut rng, bytes) = (fastrand::Rng::with_seed(1), noise(PAGE));
    let bystander = f.memory(Kind::Device, &bytes);
    let mut live: Vec<_> = (0..1000).map(|_| f.allocate(Kind::Device, 8)).collect();
    soak(|_| live[rng.usize(..1000)] = f.allocate(Kind::Device, rng.usize(1..64 * KIB)));
    assert_bytes(&bystander.bytes(), &bytes);
}

/// Each round allocates and frees in the queue's order, and one in sixteen uses the memory.
fn ordered_allocations(f: &Fixture) {
    let (queue, pool, result) = (*f.queue, UsmPoolHandle::NULL, f.allocate(Kind::Device, 64));
    soak(|round| {
        let (size, mut start) = (64 << (round % 4), null_mut());
        ok!(urEnqueueUSMDeviceAllocExp(
            queue,
            pool,
            size,
            null(),
            0,
            null(),
            &mut start,
            null_mut()
        ));
        if round % 16 == 0 {
            f.queue
                .push(fill(Ptr(start as usize), &round.to_le_bytes(), 64));
            f.queue.push(copy(result.start, Ptr(start as usize), 64));
        }
        ok!(urEnqueueUSMFreeExp(
            queue,
            pool,
            start,
            0,
            null(),
            null_mut()
        ));
    });
    assert_repeats(&result.bytes(), &ROUNDS.to_le_bytes());
}

/// Each round releases a buffer that a command has yet to fill.
fn buffers(f: &Fixture) {
    let result = f.buffer(&noise(64));
    soak(|round| {
        let buffer = f.create_buffer(MemFlags::READ_WRITE, 64, Ptr::NULL);
        f.queue
            .push(fill_buffer(*buffer, 0, &round.to_le_bytes(), 64));
        if round == ROUNDS {
            f.queue.push(copy_buffer(*result, 0, *buffer, 0, 64));
        }
    });
    assert_repeats(&f.queue.read(&result), &ROUNDS.to_le_bytes());
}
