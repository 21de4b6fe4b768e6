//! The threads that share one large piece of work.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, mem};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::cores::{keep_to, thread_cores, within};

/// Waking a thread is slow, so the woken wake the rest, this many each.
const FAN_OUT: usize = 4;

type Work<'a> = &'a (dyn Fn(&Seat) + Sync);

/// A thread's part in a job.
pub struct Seat<'a> {
    job: &'a Job,
    shared: &'a Shared,
    pub leads: bool,
    is_given_up: Cell<bool>,
}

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
    /// How many jobs [take turns](Team::run_fairly).
    fair_jobs: AtomicUsize,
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
    is_fair: bool,
    /// Those inside that have not given their seats up.
    helpers_seated: AtomicUsize,
    helpers_inside: AtomicUsize,
    is_dismissed: AtomicBool,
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
            fair_jobs: AtomicUsize::new(0),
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

    /// Runs `work` with this thread on the team's cores, so that new memory is near them.
    pub fn on_its_cores<T>(&self, work: impl FnOnce() -> T) -> T {
        within(&self.shared.cores, work)
    }

    /// Calls `work(true)` here and `work(false)` on up to `threads - 1` helpers, and returns when
    /// all have ended. Helpers may come late or never, so `work` must claim its own share.
    pub fn run(&self, threads: usize, work: &(dyn Fn(bool) + Sync)) {
        match threads.min(self.size()) {
            0 | 1 => work(true),
            threads => self.lead(threads - 1, false, &|seat| work(seat.leads)),
        }
    }

    /// The same, for work that waits for a device, and so would keep helpers from other such jobs
    /// in vain. Those jobs get equal parts of the team, if each helper [heeds](Seat::is_surplus) it.
    pub fn run_fairly(&self, threads: usize, work: Work<'_>) {
        self.lead(threads.min(self.size()).saturating_sub(1), true, work);
    }

    fn lead(&self, helpers: usize, is_fair: bool, work: Work<'_>) {
        let job = Arc::new(Job {
            // SAFETY: `dismiss` runs even after a panic, and no helper calls `work` beyond it.
            work: unsafe { mem::transmute::<Work<'_>, Work<'static>>(work) },
            is_fair,
            helpers_seated: AtomicUsize::new(0),
            helpers_inside: AtomicUsize::new(0),
            is_dismissed: AtomicBool::new(false),
            panicked: AtomicBool::new(false),
            leader: thread::current(),
        });
        self.invite(&job, helpers);
        self.shared.take_part(&job, true);
        self.dismiss(&job);
        assert!(!job.panicked.load(Relaxed), "a thread of the team panicked");
    }

    fn invite(&self, job: &Arc<Job>, helpers: usize) {
        let mut state = self.shared.state.lock();
        self.shared.fair_jobs.fetch_add(job.is_fair.into(), Relaxed);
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
        job.is_dismissed.store(true, Relaxed);
        self.shared.fair_jobs.fetch_sub(job.is_fair.into(), Relaxed);
        self.shared.vacancies.store(state.seats.len(), SeqCst);
        drop(state);
        // The other jobs' parts have grown.
        self.shared.rouse(FAN_OUT);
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

impl Seat<'_> {
    /// Whether this helper is needed elsewhere. If so, it must return from the work.
    pub fn is_surplus(&self) -> bool {
        let part = self.shared.part_of(self.job);
        let fewer = |seated| (seated > part).then(|| seated - 1);
        let seated = &self.job.helpers_seated;
        self.is_given_up
            .set(seated.fetch_update(Relaxed, Relaxed, fewer).is_ok());
        self.is_given_up.get()
    }
}

impl Shared {
    /// Says whether the thread has given its seat up.
    fn take_part(&self, job: &Job, leads: bool) -> bool {
        let seat = Seat {
            job,
            shared: self,
            leads,
            is_given_up: Cell::new(false),
        };
        if catch_unwind(AssertUnwindSafe(|| (job.work)(&seat))).is_err() {
            job.panicked.store(true, Relaxed);
        }
        seat.is_given_up.get()
    }

    /// The most helpers that a job may have now.
    fn part_of(&self, job: &Job) -> usize {
        match job.is_fair {
            true => (self.size / self.fair_jobs.load(Relaxed).max(1)).saturating_sub(1),
            false => usize::MAX,
        }
    }

    fn help(&self) {
        keep_to(&self.cores);
        while let Some(job) = self.next_job() {
            self.rouse(FAN_OUT);
            if self.take_part(&job, false) {
                let mut state = self.state.lock();
                state
                    .seats
                    .extend((!job.is_dismissed.load(Relaxed)).then(|| job.clone()));
                self.vacancies.store(state.seats.len(), SeqCst);
            }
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
                self.open_seat(state).is_none() && !state.disbanded
            });
            self.take_seat(&mut state)
        })
    }

    fn open_seat(&self, state: &State) -> Option<usize> {
        (state.seats.iter()).position(|job| job.helpers_seated.load(Relaxed) < self.part_of(job))
    }

    fn take_seat(&self, state: &mut MutexGuard<'_, State>) -> Option<Arc<Job>> {
        let at = self.open_seat(state)?;
        let job = state.seats.remove(at)?;
        job.helpers_seated.fetch_add(1, Relaxed);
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

    #[test]
    fn two_fair_jobs_halve_the_team_and_the_last_gets_all_of_it() {
        let team = Team::new(6, Duration::ZERO, Vec::new());
        let helping = [0; 2].map(AtomicUsize::new);
        let has_ended = [false; 2].map(AtomicBool::new);
        let job = |index: usize| {
            team.run_fairly(6, &|seat| {
                helping[index].fetch_add(1, SeqCst);
                while !has_ended[index].load(SeqCst) && (seat.leads || !seat.is_surplus()) {
                    thread::yield_now();
                }
                helping[index].fetch_sub(1, SeqCst);
            });
        };
        let reach = |threads: [usize; 2]| {
            while helping.each_ref().map(|count| count.load(SeqCst)) != threads {
                thread::yield_now();
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| job(0));
            reach([6, 0]);
            scope.spawn(|| job(1));
            reach([3, 3]);
            has_ended[1].store(true, SeqCst);
            reach([6, 0]);
            has_ended[0].store(true, SeqCst);
        });
        assert_eq!(helping.map(AtomicUsize::into_inner), [0, 0]);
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
