//! What Ferrule costs the process that it lives in.

use std::time::Duration;

use crate::client::command::*;
use crate::client::*;

tests![
    an_idle_process_uses_no_cpu,
    a_blocked_queue_uses_no_cpu,
    unused_queues_start_no_thread,
    released_queues_leave_no_thread
];
tests![Alone: a_fork_before_first_use_works, a_fork_after_first_use_harms_no_one];

fn cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    let result = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    assert_eq!(result, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Workers may spin briefly, so this looks for one quiet spell. A busy machine only makes it quieter.
fn assert_falls_quiet() {
    eventually(
        "a tenth of a second cost under half a millisecond of CPU time",
        || {
            let before = cpu_time();
            std::thread::sleep(Duration::from_millis(100));
            cpu_time() - before < Duration::from_micros(500)
        },
    );
}

/// Starts whatever threads transfers and fills use.
fn exercise(f: &Fixture) -> Memory<'_> {
    let memory = f.memory(Kind::Device, &noise(16 * MIB));
    f.queue.push(host_task(|| ()));
    f.queue.push(fill(memory.start, &[1, 2], 16 * MIB));
    assert_repeats(&memory.bytes(), &[1, 2]);
    memory
}

fn an_idle_process_uses_no_cpu(f: &Fixture) {
    let _memory = exercise(f);
    assert_falls_quiet();
}

fn a_blocked_queue_uses_no_cpu(f: &Fixture) {
    let (memory, other) = (exercise(f), f.new_queue(QueueFlags::empty()));
    let gate = f.queue.gate();
    let event = other.submit(fill(memory.start, &[3], PAGE), &[*gate.event]);
    std::thread::scope(|scope| {
        scope.spawn(|| event.wait());
        scope.spawn(|| other.finish());
        assert_falls_quiet();
        gate.open();
    });
}

fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

/// dpctl's tests create this many.
fn unused_queues_start_no_thread(f: &Fixture) {
    let before = threads();
    let _queues: Vec<_> = (0..1200)
        .map(|_| f.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE))
        .collect();
    assert!(threads() <= before);
}

fn released_queues_leave_no_thread(f: &Fixture) {
    let memory = exercise(f);
    let before = threads();
    for _ in 0..100 {
        let queue = f.new_queue(QueueFlags::empty());
        queue.push(host_task(|| ()));
        queue.push(fill(memory.start, &[3], PAGE));
    }
    // A few streams may be kept for the next queue.
    eventually("the queues' threads ended", || threads() < before + 20);
}

fn fill_and_check(f: &Fixture) {
    let (memory, pattern) = (f.allocate(Kind::Device, 40), noise(4));
    f.queue.run(fill(memory.start, &pattern, 40));
    assert_repeats(&memory.bytes(), &pattern);
}

/// Runs `work` in a forked child, which must then exit cleanly.
fn in_child(work: impl FnOnce()) {
    // SAFETY: what a child of a threaded process can still do is the thing under test.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // Only a skip unwinds, and the parent meets the same one.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        std::process::exit(0);
    }
    let mut status = -1;
    // SAFETY: `status` is writable.
    let waited = unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(
        (waited, status),
        (child, 0),
        "the child and its wait status"
    );
}

fn a_fork_before_first_use_works() {
    in_child(|| fill_and_check(&Fixture::new()));
    fill_and_check(&Fixture::new());
}

/// <https://github.com/IntelPython/dpctl/issues/1169>
fn a_fork_after_first_use_harms_no_one() {
    let f = Fixture::new();
    fill_and_check(&f);
    in_child(|| {
        gives!(
            DEVICE_NOT_AVAILABLE,
            urContextCreate(1, &f.device, null(), &mut Default::default())
        );
        f.queue.refuses(Status::DEVICE_NOT_AVAILABLE, marker());
    });
    fill_and_check(&f);
}
