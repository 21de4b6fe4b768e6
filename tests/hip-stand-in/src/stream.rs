//! Streams that run as late as they decently can.
//!
//! A stream's thread does at once only the work that someone waits for, and lets the rest lie for
//! a while. So a caller that forgets to wait sees stale bytes, where hardware would often be quick
//! enough to hide it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::Code;
use crate::call::{Outcome, require};
use crate::device::Gpu;

/// How long work lies when nobody waits for it.
const DAWDLE: Duration = Duration::from_micros(500);
/// How long a thread with no work stays. Thousands alive at once would slow each other down.
const IDLE: Duration = Duration::from_millis(2);
/// The commands in flight at which a caller is held up, as by a full hardware queue.
const BACKLOG: u64 = 16 << 10;

pub type Work = Box<dyn FnOnce() -> Result<(), Code> + Send>;

/// A command that a graph can hold: it checks its operands, each time, and gives the work to do.
pub type Node = Arc<dyn Fn(&'static Gpu) -> Outcome<Work> + Send + Sync>;

pub struct Stream {
    pub gpu: &'static Gpu,
    pub priority: i32,
    /// The commands so far, while it is capturing a graph.
    pub capture: Mutex<Option<Vec<Node>>>,
    state: Mutex<State>,
    has_work: Condvar,
    has_progress: Condvar,
}

/// Positions count commands from the stream's creation.
#[derive(Default)]
struct State {
    queue: VecDeque<Work>,
    queued: u64,
    done: u64,
    /// The furthest position that anyone has waited or polled for.
    wanted: u64,
    /// The nearest position that a sleeper waits for.
    alarm: Option<u64>,
    failure: Option<(u64, Code)>,
    has_thread: bool,
}

impl State {
    fn result_at(&self, position: u64) -> Result<(), Code> {
        match self.failure {
            Some((failed, code)) if failed <= position => Err(code),
            _ => Ok(()),
        }
    }
}

/// The moment when a stream has run so many commands.
#[derive(Clone)]
pub struct Point {
    stream: Arc<Stream>,
    position: u64,
}

impl Point {
    pub fn query(&self) -> Result<(), Code> {
        let mut state = self.stream.state.lock();
        if state.done < self.position {
            self.stream.hurry(&mut state, self.position);
            return Err(Code::NOT_READY);
        }
        state.result_at(self.position)
    }

    pub fn wait(&self) -> Result<(), Code> {
        let mut state = self.stream.state.lock();
        self.stream.wait_until(&mut state, self.position);
        state.result_at(self.position)
    }
}

impl Stream {
    pub fn new(gpu: &'static Gpu, priority: i32) -> Self {
        Self {
            gpu,
            priority,
            capture: Mutex::default(),
            state: Mutex::default(),
            has_work: Condvar::new(),
            has_progress: Condvar::new(),
        }
    }

    /// The point after everything queued so far.
    pub fn end(self: Arc<Self>) -> Outcome<Point> {
        self.require_running()?;
        let position = self.state.lock().queued;
        let stream = self;
        Ok(Point { stream, position })
    }

    pub fn require_running(&self) -> Outcome {
        let is_running = self.capture.lock().is_none();
        require!(is_running, CAPTURE_UNSUPPORTED, "the stream is capturing");
        Ok(())
    }

    /// Queues a command, or adds it to the graph that is being captured.
    pub fn submit(
        self: Arc<Self>,
        doom: Option<Code>,
        node: impl Fn(&'static Gpu) -> Outcome<Work> + Send + Sync + 'static,
    ) -> Outcome {
        self.gpu.require_current()?;
        let work = node(self.gpu)?;
        if let Some(nodes) = &mut *self.capture.lock() {
            nodes.push(Arc::new(node));
            return Ok(());
        }
        self.queue(doom, work).map(drop)
    }

    /// Queues `work`, or in its place a failure with the code `doom`.
    pub fn queue(
        self: Arc<Self>,
        doom: Option<Code>,
        work: impl FnOnce() -> Result<(), Code> + Send + 'static,
    ) -> Outcome<Point> {
        self.gpu.require_current()?;
        self.require_running()?;
        let mut state = self.state.lock();
        if state.queued - state.done >= BACKLOG {
            let half_drained = state.queued - BACKLOG / 2;
            self.wait_until(&mut state, half_drained);
        }
        if !state.has_thread {
            let (stream, thread) = (self.clone(), std::thread::Builder::new());
            let thread = thread.name("hip-stream".into()).stack_size(256 << 10);
            let started = thread.spawn(move || stream.serve());
            started.map_err(|_| Code::OUT_OF_MEMORY)?;
            state.has_thread = true;
        }
        if state.queue.is_empty() {
            self.has_work.notify_one();
        }
        let work = move || doom.map_or_else(work, Err);
        state.queue.push_back(Box::new(work));
        state.queued += 1;
        let position = state.queued;
        drop(state);
        let stream = self;
        Ok(Point { stream, position })
    }

    fn hurry(&self, state: &mut State, position: u64) {
        state.wanted = state.wanted.max(position);
        self.has_work.notify_one();
    }

    fn wait_until(&self, state: &mut MutexGuard<State>, position: u64) {
        while state.done < position {
            self.hurry(state, position);
            state.alarm = Some(state.alarm.map_or(position, |alarm| alarm.min(position)));
            self.has_progress.wait(state);
        }
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            let is_idle = |state: &mut State| state.queue.is_empty();
            self.has_work.wait_while_for(&mut state, is_idle, IDLE);
            if state.queue.is_empty() {
                state.has_thread = false;
                return;
            }
            let unwanted = |state: &mut State| state.wanted <= state.done;
            self.has_work.wait_while_for(&mut state, unwanted, DAWDLE);
            let goal = if unwanted(&mut state) {
                state.queued
            } else {
                state.wanted
            };
            while state.done < goal {
                self.run_next(&mut state);
            }
        }
    }

    fn run_next(&self, state: &mut MutexGuard<State>) {
        let work = state
            .queue
            .pop_front()
            .expect("queued work is in the queue");
        let healthy = state.failure.is_none();
        // The work lets go of its memory in here, before anyone learns that it has ended.
        let result = MutexGuard::unlocked(state, move || {
            RELEASED.wait_while(&mut HELD.lock(), |held| *held);
            if healthy { work() } else { Ok(()) }
        });
        state.done += 1;
        if let Err(code) = result {
            state.failure = Some((state.done, code));
        }
        if state.alarm.is_some_and(|alarm| alarm <= state.done) {
            state.alarm = None;
            self.has_progress.notify_all();
        }
    }
}

static HELD: Mutex<bool> = Mutex::new(false);
static RELEASED: Condvar = Condvar::new();

pub fn hold(held: bool) {
    *HELD.lock() = held;
    RELEASED.notify_all();
}
