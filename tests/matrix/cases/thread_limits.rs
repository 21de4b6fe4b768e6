//! When no thread can be had, a call returns an error. It never runs or waits in the caller's place.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread;

use super::faults::Fallible;
use crate::client::command::*;
use crate::client::*;

tests![Alone:
    waiting_fills_need_no_process_quota,
    waiting_fills_need_no_address_space,
    a_host_task_with_no_thread_is_refused,
    a_callback_with_no_thread_is_refused_or_put_off,
];

/// Runs `work` under a lower soft limit.
fn limited<T>(resource: libc::__rlimit_resource_t, most: usize, work: impl FnOnce() -> T) -> T {
    let mut usual = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `usual` is writable.
    assert_eq!(unsafe { libc::getrlimit(resource, &mut usual) }, 0);
    let set = |rlim_cur| {
        assert_eq!(
            // SAFETY: the limit is only read.
            unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur, ..usual }) },
            0
        );
    };
    set(usual.rlim_cur.min(most as _));
    let result = work();
    set(usual.rlim_cur);
    result
}

/// Runs `work` as a user whom `RLIMIT_NPROC` binds, which root is not.
fn unprivileged<T>(work: impl FnOnce() -> T) -> T {
    const NOBODY: libc::uid_t = 65_534;
    // SAFETY: these calls take no pointer. The saved id stays root's, so there is a way back.
    let become_user = |user| unsafe {
        let has_changed = libc::setresuid(user, user, 0) == 0;
        // A change of user clears what the worker had set.
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        has_changed
    };
    // SAFETY: it takes no pointer.
    let was_root = unsafe { libc::getuid() } == 0 && become_user(NOBODY);
    let result = work();
    assert!(!was_root || become_user(0));
    result
}

fn with_no_new_thread<T>(work: impl FnOnce() -> T) -> T {
    let is_bound = || thread::Builder::new().spawn(|| ()).is_err();
    let result = unprivileged(|| limited(libc::RLIMIT_NPROC, 0, || is_bound().then(work)));
    result.unwrap_or_else(|| skip!(machine: "the system does not enforce RLIMIT_NPROC"))
}

/// Gives 1,000 queues a fill that waits for a gate, within whatever limit `restrict` sets.
fn assert_fills_wait(restrict: impl FnOnce(&mut dyn FnMut())) {
    const QUEUES: usize = 1000;
    let (f, bytes) = (Fixture::new(), noise(QUEUES));
    let memory = f.memory(Kind::Device, &[0; QUEUES]);
    let mut queues = Vec::new();
    let gate = f.queue.gate();
    restrict(&mut || {
        for (index, byte) in bytes.chunks(1).enumerate() {
            let queue = f.new_queue(IN_ORDER);
            queue.submit(fill(memory.start + index, byte, 1), &[*gate.event]);
            queues.push(queue);
        }
    });
    gate.open();
    queues.iter().for_each(Queue::finish);
    assert_bytes(&memory.bytes(), &bytes);
}

fn waiting_fills_need_no_process_quota() {
    assert_fills_wait(|enqueue| unprivileged(|| limited(libc::RLIMIT_NPROC, 64, enqueue)));
}

fn waiting_fills_need_no_address_space() {
    assert_fills_wait(|enqueue| {
        let used = procfs_number("/proc/self/status", "VmSize:") * KIB;
        limited(libc::RLIMIT_AS, used + 2048 * MIB, enqueue)
    });
}

/// More than there can be idle threads for.
const ATTEMPTS: usize = 200;

/// Code for the adapter to call, which keeps its thread until the test lets it go.
#[derive(Clone, Default)]
struct Blockers(Arc<(OnceLock<()>, AtomicUsize)>);

impl Blockers {
    fn another(&self) -> impl Fn() + Send + Sync + 'static {
        let (shared, caller) = (self.0.clone(), thread::current().id());
        move || {
            assert_ne!(
                thread::current().id(),
                caller,
                "it ran in the caller's place"
            );
            shared.0.wait();
            shared.1.fetch_add(1, SeqCst);
        }
    }

    /// Lets them go, and asserts that those which were accepted run once, and no others.
    fn assert_run(&self, statuses: &[Status]) {
        let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count();
        let accepted = count(Status::SUCCESS);
        assert_eq!(
            accepted + count(Status::OUT_OF_RESOURCES),
            statuses.len(),
            "{statuses:?}"
        );
        self.0.0.set(()).unwrap();
        eventually("all that was accepted ran", || {
            self.0.1.load(SeqCst) >= accepted
        });
        thread::sleep(std::time::Duration::from_millis(5));
        assert_eq!(self.0.1.load(SeqCst), accepted);
    }
}

fn a_host_task_with_no_thread_is_refused() {
    let (f, blockers) = (Fixture::new(), Blockers::default());
    let queues = [IN_ORDER; ATTEMPTS].map(|flags| f.new_queue(flags));
    let statuses = with_no_new_thread(|| {
        let attempt = |queue: &Queue| queue.try_submit(host_task(blockers.another()), &[]);
        (queues.each_ref()).map(|queue| attempt(queue).err().unwrap_or(Status::SUCCESS))
    });
    assert!(statuses.contains(&Status::OUT_OF_RESOURCES));
    blockers.assert_run(&statuses);
    // A refusal is no failure of the queue's.
    for queue in &queues {
        queue.run(host_task(|| ()));
    }
}

fn a_callback_with_no_thread_is_refused_or_put_off() {
    let (f, blockers) = (Fixture::new(), Blockers::default());
    let queues = [IN_ORDER; ATTEMPTS].map(|flags| f.new_queue(flags));
    let events = queues.each_ref().map(|queue| queue.submit(marker(), &[]));
    events.iter().for_each(Event::wait);
    let statuses = with_no_new_thread(|| {
        events.each_ref().map(|event| {
            let callback = blockers.another();
            event.try_listen(ExecutionInfo::COMPLETE, move |_, _| callback())
        })
    });
    blockers.assert_run(&statuses);
    for event in &events {
        event.on(ExecutionInfo::COMPLETE, |_, _| ()).recv().unwrap();
    }
}
