//! The threads that share one large piece of work.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, mem};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::cores::{keep_to, thread_cores};

/// Waking a thread is slow, so the woken wake the rest, this many each.
const FAN_OUT: usize = 4;

type Work<'a> = &'a (dyn Fn(bool) + Sync);

/// Threads that start on first use, spin briefly between jobs, and then sleep.
pub struct Team {
    shared: Arc<Shared>,
}

struct Shared {
    size: usize,
    spin: Duration,
    /// Helpers keep to these, since the thread that starts them may be pinned to one.
    cores: Vec<usize>,
    /// How many `State::seats` has, for spinning on without the lock.
    vacancies: AtomicUsize,
    /// Helpers that will take a seat without being woken.
    spinning: AtomicUsize,
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    /// One entry for each helper that a job could use.
    seats: VecDeque<Arc<Job>>,
    helpers: usize,
    disbanded: bool,
}

struct Job {
    work: Work<'static>,
    helpers_inside: AtomicUsize,
    panicked: AtomicBool,
    leader: Thread,
}

impl Team {
    /// A team of `size` threads, counting whichever one calls [`Self::run`]. With no `cores`, it
    /// has those of this thread.
    pub fn new(size: usize, spin: Duration, mut cores: Vec<usize>) -> Self {
        if cores.is_empty() {
            cores = thread_cores().unwrap_or_default();
        }
        let shared = Shared {
            size,
            spin,
            cores,
            vacancies: AtomicUsize::new(0),
            spinning: AtomicUsize::new(0),
            state: Mutex::default(),
            wake: Condvar::new(),
        };
        Self {
            shared: Arc::new(shared),
        }
    }

    pub fn size(&self) -> usize {
        self.shared.size
    }

    /// Calls `work(true)` here and `work(false)` on up to `threads - 1` helpers, and returns when
    /// all have ended. Helpers may come late or never, so `work` must claim its own share.
    pub fn run(&self, threads: usize, work: Work<'_>) {
        let helpers = threads.min(self.size()).saturating_sub(1);
        if helpers == 0 {
            return work(true);
        }
        let job = Arc::new(Job {
            // SAFETY: `dismiss` runs even after a panic, and no helper calls `work` beyond it.
            work: unsafe { mem::transmute::<Work<'_>, Work<'static>>(work) },
            helpers_inside: AtomicUsize::new(0),
            panicked: AtomicBool::new(false),
            leader: thread::current(),
        });
        self.invite(&job, helpers);
        job.take_part(true);
        self.dismiss(&job);
        assert!(!job.panicked.load(Relaxed), "a thread of the team panicked");
    }

    fn invite(&self, job: &Arc<Job>, helpers: usize) {
        let mut state = self.shared.state.lock();
        state.seats.extend((0..helpers).map(|_| job.clone()));
        self.shared.vacancies.store(state.seats.len(), SeqCst);
        while state.helpers < state.seats.len().min(self.size() - 1) {
            let shared = self.shared.clone();
            let builder = thread::Builder::new().name("ferrule-copy".into());
            if builder.spawn(move || shared.help()).is_err() {
                break; // Those who are here do it all.
            }
            state.helpers += 1;
        }
        drop(state);
        self.shared.rouse(helpers.div_ceil(FAN_OUT).min(FAN_OUT));
    }

    fn dismiss(&self, job: &Arc<Job>) {
        let mut state = self.shared.state.lock();
        state.seats.retain(|seat| !Arc::ptr_eq(seat, job));
        self.shared.vacancies.store(state.seats.len(), SeqCst);
        drop(state);
        let all_left = || (job.helpers_inside.load(Acquire) == 0).then_some(());
        while self.shared.spin_for(all_left).is_none() {
            thread::park();
        }
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.shared.state.lock().disbanded = true;
        self.shared.wake.notify_all();
    }
}

impl Job {
    fn take_part(&self, leads: bool) {
        if catch_unwind(AssertUnwindSafe(|| (self.work)(leads))).is_err() {
            self.panicked.store(true, Relaxed);
        }
    }
}

impl Shared {
    fn help(&self) {
        keep_to(&self.cores);
        while let Some(job) = self.next_job() {
            self.rouse(FAN_OUT);
            job.take_part(false);
            if job.helpers_inside.fetch_sub(1, AcqRel) == 1 {
                job.leader.unpark();
            }
        }
    }

    fn rouse(&self, most: usize) {
        let vacancies = self.vacancies.load(SeqCst);
        for _ in 0..most.min(vacancies.saturating_sub(self.spinning.load(SeqCst))) {
            self.wake.notify_one();
        }
    }

    fn next_job(&self) -> Option<Arc<Job>> {
        let glance = || {
            let state = (self.vacancies.load(Relaxed) > 0).then(|| self.state.try_lock())?;
            self.take_seat(&mut state?)
        };
        self.spinning.fetch_add(1, SeqCst);
        let found = self.spin_for(glance);
        self.spinning.fetch_sub(1, SeqCst);
        found.or_else(|| {
            let mut state = self.state.lock();
            self.wake.wait_while(&mut state, |state| {
                state.seats.is_empty() && !state.disbanded
            });
            self.take_seat(&mut state)
        })
    }

    fn take_seat(&self, state: &mut MutexGuard<'_, State>) -> Option<Arc<Job>> {
        let job = state.seats.pop_front()?;
        job.helpers_inside.fetch_add(1, Relaxed);
        self.vacancies.store(state.seats.len(), SeqCst);
        Some(job)
    }

    fn spin_for<T>(&self, attempt: impl Fn() -> Option<T>) -> Option<T> {
        let began = Instant::now();
        loop {
            let found = attempt();
            if found.is_some() || began.elapsed() >= self.spin {
                return found;
            }
            hint::spin_loop();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn helpers_are_not_pinned_with_the_thread_that_first_needs_them() {
        let (team, all) = (
            Team::new(2, Duration::ZERO, Vec::new()),
            thread_cores().unwrap(),
        );
        let both = Barrier::new(2);
        let pinned = || {
            keep_to(&all[..1]);
            team.run(2, &|leads| {
                both.wait();
                assert!(leads || thread_cores().unwrap() == all);
            });
        };
        thread::scope(|scope| drop(scope.spawn(pinned)));
    }

    #[test]
    fn every_thread_takes_part_again_after_sleeping_spinning_and_a_panic() {
        for (size, spin) in [(5, 0), (5, 30), (16, 0), (16, 30)] {
            all_meet(&Team::new(size, Duration::from_micros(spin), Vec::new()));
        }
    }

    fn all_meet(team: &Team) {
        let (everyone, leaders) = (Barrier::new(team.size()), AtomicUsize::new(0));
        let meet = |leads: bool| {
            everyone.wait();
            leaders.fetch_add(usize::from(leads), Relaxed);
        };
        let helpers_panic = |leads: bool| {
            meet(leads);
            assert!(leads);
        };
        assert!(catch_unwind(AssertUnwindSafe(|| team.run(99, &helpers_panic))).is_err());
        (0..100).for_each(|_| team.run(99, &meet));
        assert_eq!(leaders.into_inner(), 101);
    }
}
