//! Threads that race on the first use of an object, on its end, and on its last release.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![
    the_first_use_of_a_queue_and_a_buffer,
    the_first_build_and_launch,
    the_end_of_a_command,
    one_command_buffer_on_many_queues,
    one_of_many_frees_wins,
];
tests![EveryPolicy: the_last_releases];
tests![Alone: the_first_call];

const THREADS: usize = 8;
const ROUNDS: usize = 10;

/// Starts `work` on all the threads at once, each with its number.
fn race<T: Send>(work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = Barrier::new(THREADS);
    let run = |index| {
        start.wait();
        work(index)
    };
    thread::scope(|scope| {
        let threads: [_; THREADS] = std::array::from_fn(|index| scope.spawn(move || run(index)));
        threads.map(|thread| thread.join().unwrap()).into()
    })
}

/// Asserts that each thread's part of the bytes holds its number, counted from 1.
#[track_caller]
fn assert_signed(bytes: &[u8]) {
    for (part, number) in bytes.chunks(bytes.len() / THREADS).zip(1..) {
        assert_repeats(part, &[number]);
    }
}

fn the_first_call() {
    let seen = race(|_| {
        ok!(urLoaderInit(Default::default(), Default::default()));
        let adapters: Vec<AdapterHandle> = list!(urAdapterGet());
        let platforms: Vec<PlatformHandle> = list!(urPlatformGet(adapters[0]));
        platforms
    });
    assert!(seen.iter().all(|platforms| *platforms == seen[0]));
    drop(Fixture::new());
    race(|_| {
        let (f, bytes) = (Fixture::new(), noise(MIB));
        assert_bytes(&f.memory(Kind::Device, &bytes).bytes(), &bytes);
    });
}

fn the_first_use_of_a_queue_and_a_buffer(f: &Fixture) {
    for _ in 0..ROUNDS {
        let queues = [(); 2].map(|()| f.new_queue(QueueFlags::empty()));
        let buffer = f.create_buffer(MemFlags::READ_WRITE, THREADS * PAGE, Ptr::NULL);
        race(|index| {
            let (queue, number) = (&queues[index % 2], index as u8 + 1);
            let mapped = queue.map(&buffer, MapFlags::WRITE, index * PAGE, 64);
            mapped.view(64).fill(number);
            queue.unmap(&buffer, mapped);
            queue.run(fill_buffer(
                *buffer,
                index * PAGE + 64,
                &[number],
                PAGE - 64,
            ));
        });
        assert_signed(&f.queue.read(&buffer));
    }
}

fn the_first_build_and_launch(f: &Fixture) {
    let program = f.unbuilt(&f.binary("axpb"), null());
    let kernels = race(|_| {
        ok!(urProgramBuild(*f.context, *program, null()));
        program.kernel("axpb")
    });
    race(|index| {
        let (bytes, factor) = (noise(PAGE), index as u32 + 2);
        let (from, to) = (f.memory(Kind::Device, &bytes), f.buffer(&bytes));
        let arguments = arguments![&to, &from, factor, 1];
        f.queue
            .push(launch(*kernels[0], Grid::line(PAGE / 4), arguments));
        assert_bytes(&f.queue.read(&to), &axpb(&bytes, factor, 1));
    });
}

fn the_end_of_a_command(f: &Fixture) {
    let queue = f.new_queue(QueueFlags::PROFILING_ENABLE);
    let memory = f.allocate(Kind::Device, PAGE);
    let calls = Arc::new(AtomicUsize::new(0));
    for round in 0..ROUNDS {
        let (gate, pattern) = (queue.gate(), [round as u8 + 1]);
        let event = queue.submit(fill(memory.start, &pattern, PAGE), &[]);
        race(|index| {
            let calls = calls.clone();
            event.then(move || _ = calls.fetch_add(1, SeqCst));
            match index % 4 {
                _ if index == 0 => return gate.open(),
                0 => queue.finish(),
                1 => event.wait(),
                2 => eventually("the event ended", || event.is_complete()),
                _ => f.queue.submit(marker(), &[*event]).wait(),
            }
            assert!(event.is_complete());
            assert_repeats(&memory.bytes(), &pattern);
        });
    }
    eventually("each callback ran once", || {
        calls.load(SeqCst) == ROUNDS * THREADS
    });
}

fn one_command_buffer_on_many_queues(f: &Fixture) {
    // Each replay moves the bytes along by one, so two that overlap lose a step.
    let (bytes, steps) = (noise(PAGE), THREADS * ROUNDS);
    let (line, spare) = (
        f.memory(Kind::Device, &bytes),
        f.allocate(Kind::Device, PAGE),
    );
    let recording = f.record([
        copy(spare.start, line.start + 1, PAGE - 1),
        copy(line.start, spare.start, PAGE - 1),
    ]);
    race(|_| {
        let queue = f.new_queue(QueueFlags::empty());
        (0..ROUNDS).for_each(|_| queue.push(recording.replay()));
    });
    assert_bytes(&line.part(0, PAGE - steps), &bytes[steps..]);
}

fn one_of_many_frees_wins(f: &Fixture) {
    for _ in 0..ROUNDS {
        let memory = std::mem::ManuallyDrop::new(f.allocate(Kind::Device, PAGE));
        f.queue.push(fill(memory.start, &[1], PAGE));
        let mut statuses = race(|_| ur!(urUSMFree(*f.context, memory.start.raw())));
        statuses.retain(|status| *status != Status::INVALID_MEM_OBJECT);
        assert_eq!(statuses, [Status::SUCCESS]);
    }
}

/// Each thread holds every object, and lets go of them in an order of its own.
fn the_last_releases(_: &Fixture) {
    static DELETED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: *mut c_void) {
        DELETED.fetch_add(1, SeqCst);
    }
    for round in 0..ROUNDS {
        let (f, host) = (Fixture::new(), HostMemory::new(1, &noise(THREADS * PAGE)));
        ok!(urContextSetExtendedDeleter(
            *f.context,
            Some(count),
            null_mut()
        ));
        let (buffer, gate) = (f.buffer_over(&host), f.queue.gate());
        let shares: [_; THREADS] = std::array::from_fn(|index| {
            let part = buffer.part(index * PAGE, PAGE);
            let event = (f.queue).submit(fill_buffer(*part, 0, &[index as u8 + 1], PAGE), &[]);
            let mut share: Vec<Box<dyn Send>> = vec![
                Box::new(f.context.clone()),
                Box::new(f.queue.clone()),
                Box::new(gate.event.clone()),
                Box::new(buffer.clone()),
                Box::new(part),
                Box::new(event),
            ];
            fastrand::Rng::with_seed((round * THREADS + index) as u64).shuffle(&mut share);
            Mutex::new(share)
        });
        let before = DELETED.load(SeqCst);
        drop((f, buffer, gate));
        race(|index| shares[index].lock().unwrap().clear());
        assert_signed(host.bytes());
        eventually("the context was deleted once", || {
            DELETED.load(SeqCst) == before + 1
        });
    }
}
