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
/// The CPU clocks of this thread and of those named `ferrule-*`. A driver's own threads may poll.
fn our_clocks() -> Vec<libc::clockid_t> {
    let ours = |task: std::fs::DirEntry| {
        let name = std::fs::read_to_string(task.path().join("comm")).ok()?;
        let id: libc::clockid_t = task.file_name().to_str()?.parse().ok()?;
        // Linux's name for a thread's clock, as `pthread_getcpuclockid` makes it.
        name.starts_with("ferrule-").then_some((!id << 3) | 6)
    };
    let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    tasks
        .filter_map(ours)
        .chain([libc::CLOCK_THREAD_CPUTIME_ID])
        .collect()
}

/// None if one of the threads has ended.
fn cpu_time(clocks: &[libc::clockid_t]) -> Option<Duration> {
    let read = |&clock| {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: `time` is writable.
        let result = unsafe { libc::clock_gettime(clock, &mut time) };
        (result == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    };
    clocks.iter().map(read).sum()
}

/// Workers may spin briefly, so this looks for one quiet spell. A busy machine only makes it quieter.
fn assert_falls_quiet() {
    let spell = || {
        let clocks = our_clocks();
        let before = cpu_time(&clocks)?;
        std::thread::sleep(Duration::from_millis(100));
        cpu_time(&clocks)?.checked_sub(before)
    };
    eventually("100 ms cost under 0.5 ms of CPU time", || {
        spell().is_some_and(|cost| cost < Duration::from_micros(500))
    });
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
        let waiter = || std::thread::Builder::new().name("ferrule-waiter".into());
        waiter().spawn_scoped(scope, || event.wait()).unwrap();
        waiter().spawn_scoped(scope, || other.finish()).unwrap();
        eventually("the waiters and the gate have threads", || {
            our_clocks().len() >= 4
        });
        assert_falls_quiet();
        gate.open();
    });
}

/// dpctl's tests create this many.
fn unused_queues_start_no_thread(f: &Fixture) {
    let before = thread_count();
    let _queues: Vec<_> = (0..1200)
        .map(|_| f.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE))
        .collect();
    assert!(thread_count() <= before);
}

fn released_queues_leave_no_thread(f: &Fixture) {
    let memory = exercise(f);
    let before = thread_count();
    for _ in 0..100 {
        let queue = f.new_queue(QueueFlags::empty());
        queue.push(host_task(|| ()));
        queue.push(fill(memory.start, &[3], PAGE));
    }
    // A few streams may be kept for the next queue.
    eventually("the queues' threads ended", || thread_count() < before + 20);
}
