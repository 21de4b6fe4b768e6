//! Orders a queue's commands between the caller's thread, the host lane and the driver.
//!
//! A command first tries to go straight to the driver. If it would have to wait on the host, it
//! joins the lane, and every later command follows it there until the lane has drained.
//! Out-of-order queues run in order too.

mod failures;
mod roster;
mod timeline;
mod traced;
mod turn;
mod uses;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex, MutexGuard};
use ur_api::backend::{Mark, Priority};
use ur_api::{Result, ensure, ur};

pub use roster::Roster;
pub use timeline::{Point, Timeline};
pub use turn::{Ending, Stamp, Step, Stop, Turn};
pub use uses::Uses;

use crate::abi::guard::contain;
use crate::abi::handle::{Header, Object, object};
use crate::background::{self, LONGEST_BACKLOG, Serial};
use crate::context::Context;
use crate::device::Device;
use crate::event::{Event, WaitList};
use crate::hardware::warn_on_failure;
use crate::native::Callback;
use crate::work::Work;
use failures::Failures;

#[repr(C)]
pub struct Queue {
    header: Header,
    /// Before the context, so that its stream is dropped first.
    pub timeline: Timeline,
    pub context: Arc<Context>,
    pub device: Arc<Device>,
    pub flags: ur::QueueFlags,
    lane: Mutex<Lane>,
    lane_moved: Condvar,
    notifier: OnceLock<Serial>,
    /// Whether `Lane::failures` is worth a look, for those who may not take the lock.
    has_ever_failed: AtomicBool,
}
object!(Queue, QueueHandle, b"FR_queue", INVALID_QUEUE);

#[derive(Default)]
struct Lane {
    /// The ticket of the latest command. The first is 1.
    last_ticket: u64,
    waiting: VecDeque<Job>,
    /// Some thread is running a job without the lock, and will see to the waiting ones.
    busy: bool,
    failures: Failures,
    /// The commands up to this ticket were flushed while they waited here.
    flushed: u64,
    /// The mark that `is_empty` is watching.
    watched: Option<(Arc<dyn Mark>, Point)>,
}

/// A command and its conditions.
pub struct Job {
    pub work: Work,
    pub after: WaitList,
    pub event: Option<Arc<Event>>,
    pub blocking: bool,
}

impl Queue {
    pub fn new(context: Arc<Context>, device: Arc<Device>, flags: ur::QueueFlags) -> Arc<Self> {
        let priority = match flags {
            _ if flags.contains(ur::QueueFlags::PRIORITY_HIGH) => Priority::High,
            _ if flags.contains(ur::QueueFlags::PRIORITY_LOW) => Priority::Low,
            _ => Priority::Normal,
        };
        crate::exit::watch_thread();
        device.hardware.queues.enrol(Arc::new(Self {
            header: context.header().child::<Self>(),
            timeline: Timeline::new(device.hardware, device.driver.clone(), priority),
            context,
            device,
            flags,
            lane: Mutex::default(),
            lane_moved: Condvar::new(),
            notifier: OnceLock::new(),
            has_ever_failed: AtomicBool::new(false),
        }))
    }

    /// # Safety
    /// The pointers in the job stay valid until it ends.
    pub unsafe fn submit(self: &Arc<Self>, job: Job) -> Result<()> {
        self.place(job).inspect_err(|_| self.note_heard())
    }

    /// The program has been told that a command of this queue failed.
    #[cold]
    pub fn note_heard(&self) {
        let lane = &mut *self.lane.lock();
        lane.failures.hear(lane.last_ticket);
    }

    #[inline]
    fn place(self: &Arc<Self>, mut job: Job) -> Result<()> {
        for event in &mut job.after {
            if let Some(replayed) = event.replayed() {
                *event = replayed;
            }
        }
        // libsycl keeps a native command's data on its stack, so that never joins the lane.
        let is_native = matches!(job.work, Work::Native(_));
        let mut lane = self.lane.lock();
        if lane.busy {
            if job.blocking {
                self.check_can_move()?;
            }
            // A host task is let through, as the lane may be waiting for it.
            self.lane_moved.wait_while(&mut lane, |lane| {
                lane.waiting.len() >= LONGEST_BACKLOG && !Callback::is_running()
                    || is_native && lane.busy
            });
        }
        lane.last_ticket += 1;
        let ticket = lane.last_ticket;
        job.work.for_each_use(&mut |uses| uses.note(self, ticket));

        if !lane.busy {
            let turn = Turn::hasty(&self.timeline, job.is_timed());
            let outcome = match job.attempt(turn, lane.failures.admit(ticket)) {
                Ok(ending) => Some(Ok(ending)),
                Err(Stop::Failed(error)) => Some(Err(error)),
                Err(Stop::WouldBlock) => None,
            };
            if let Some(outcome) = outcome {
                self.timeline.advance();
                drop(lane);
                return self.answer(job, outcome);
            }
        }
        if job.blocking || is_native || !lane.busy && self.must_reach_stream(&job) {
            return self.run_here(lane, job);
        }
        lane.waiting.push_back(job);
        if !lane.busy {
            self.hand_over(lane);
        }
        Ok(())
    }

    /// Starts every command so far, those in the lane as soon as they leave it.
    pub fn flush(&self) -> Result<()> {
        let mut lane = self.lane.lock();
        lane.flushed = lane.last_ticket;
        drop(lane);
        self.timeline.flush()
    }

    /// Waits for every command so far, and reports one that failed unseen.
    pub fn finish(&self) -> Result<()> {
        self.check_can_move()?;
        let ticket = self.lane.lock().last_ticket;
        let drained = self.wait_until(ticket);
        let lane = &mut *self.lane.lock();
        lane.failures.finish(lane.last_ticket).and(drained)
    }

    /// For a call that is about to wait for the queue.
    pub fn check_can_move(&self) -> Result<()> {
        ensure!(
            !Callback::holds_up(self),
            INVALID_OPERATION,
            "a host task or a native command cannot wait for its own queue"
        );
        Ok(())
    }

    pub fn wait_until(&self, ticket: u64) -> Result<()> {
        if self.timeline.has_completed(ticket) && !self.timeline.is_shared() {
            return Ok(());
        }
        self.lane_moved
            .wait_while(&mut self.lane.lock(), |_| self.timeline.issued() < ticket);
        self.timeline.drain()
    }

    pub fn is_empty(&self) -> Result<bool> {
        let mut lane = self.lane.lock();
        if lane.busy || self.timeline.is_idle() {
            return Ok(!lane.busy);
        }
        if let Some(interop) = self.device.interop().filter(|_| self.timeline.is_shared()) {
            return interop.is_idle(self.timeline.stream()?);
        }
        // A new mark takes a moment to be reached, so polling must keep to one.
        let now = self.timeline.point();
        let mark = match lane.watched.take() {
            Some((mark, point)) if point == now => mark,
            _ => self.timeline.stream()?.mark(false)?,
        };
        lane.watched.insert((mark, now)).0.is_reached()
    }

    /// Lets the program use the stream, behind the commands so far if the caller `may_wait`.
    pub fn share_stream(&self, may_wait: bool) {
        let mut lane = self.lane.lock();
        let ticket = lane.last_ticket;
        if self.timeline.share() && may_wait {
            self.lane_moved
                .wait_while(&mut lane, |_| self.timeline.issued() < ticket);
        }
    }

    /// The thread of this queue's event callbacks.
    pub fn notifier(&self) -> &Serial {
        self.notifier.get_or_init(Serial::default)
    }

    /// The program's next call on a shared stream must come after the job, unless waiting for
    /// that could be waiting for the program.
    fn must_reach_stream(&self, job: &Job) -> bool {
        self.timeline.is_shared()
            && !matches!(job.work, Work::HostTask(..))
            && !job.after.iter().any(|it| it.known_progress().is_in_lane())
    }

    /// Ends a job for a caller who is still here to learn the outcome.
    fn answer(&self, job: Job, outcome: Result<Ending>) -> Result<()> {
        // As in `run`, for a hasty turn.
        let ending = outcome.inspect_err(|_| {
            if job.blocking {
                warn_on_failure(self.timeline.drain());
            }
        })?;
        if let Some(event) = &job.event {
            event.leave_lane(Ok(ending));
        }
        if job.blocking {
            self.timeline.drain()
        } else {
            Ok(())
        }
    }

    /// Runs a job on the caller's thread, or has the lane do so if it is at work.
    fn run_here(self: &Arc<Self>, mut lane: MutexGuard<'_, Lane>, mut job: Job) -> Result<()> {
        if lane.busy {
            let private = || Event::new(self, ur::CommandType::EVENTS_WAIT);
            let event = job.event.get_or_insert_with(private).clone();
            lane.waiting.push_back(job);
            drop(lane);
            return event.wait();
        }
        lane.busy = true;
        let outcome = MutexGuard::unlocked(&mut lane, || self.run(&job));
        self.timeline.advance();
        self.lane_moved.notify_all();
        if lane.waiting.is_empty() {
            lane.busy = false;
            drop(lane);
        } else {
            self.hand_over(lane);
        }
        self.answer(job, outcome)
    }

    fn hand_over(self: &Arc<Self>, mut lane: MutexGuard<'_, Lane>) {
        lane.busy = true;
        drop(lane);
        let queue = self.clone();
        background::spawn(move || queue.work_off_lane());
    }

    fn work_off_lane(&self) {
        let mut next = self.lane.lock().waiting.pop_front();
        while let Some(job) = next {
            let outcome = self.run(&job);
            let Job {
                work,
                after,
                event,
                blocking,
            } = job;
            drop((work, after));

            let mut lane = self.lane.lock();
            if self.timeline.issued() < lane.flushed {
                warn_on_failure(self.timeline.flush());
            }
            if let (Err(error), false) = (&outcome, blocking) {
                lane.failures.note(error, self.timeline.issued() + 1);
                self.has_ever_failed.store(true, Relaxed);
            }
            // The event first, so that whoever sees the queue finished sees it ended too.
            if let Some(event) = &event {
                event.leave_lane(outcome);
            }
            self.timeline.advance();
            next = lane.waiting.pop_front();
            lane.busy = next.is_some();
            drop(lane);
            self.lane_moved.notify_all();
        }
    }

    fn run(&self, job: &Job) -> Result<Ending> {
        job.event.iter().for_each(|event| event.start());
        let admission = self.lane.lock().failures.admit(self.timeline.issued() + 1);
        let turn = Turn::patient(&self.timeline, job.is_timed());
        let outcome = job.attempt(turn, admission).map_err(Stop::into_error);
        // A part of it may have started, and whoever hears of the failure may reuse its memory.
        outcome.inspect_err(|_| warn_on_failure(self.timeline.drain()))
    }
}

impl Job {
    fn is_timed(&self) -> bool {
        self.event.as_ref().is_some_and(|event| event.is_profiled())
    }

    fn attempt(&self, mut turn: Turn<'_>, admission: Result<()>) -> Step<Ending> {
        contain(|| {
            self.after.iter().try_for_each(|event| turn.follow(event))?;
            admission?;
            // SAFETY: the caller of `submit` vouched for the job's pointers.
            unsafe { self.work.run(&mut turn) }?;
            Ok(turn.end(self.event.is_some())?)
        })
    }
}
