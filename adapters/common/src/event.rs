//! The progress of one command, as the program sees it.

use std::mem;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use smallvec::SmallVec;
use ur_api::backend::Mark;
use ur_api::{Error, Result, clock, error, ur};

use crate::abi::args::{EventCallback, UserData};
use crate::abi::handle::{Header, Object, object};
use crate::context::Context;
use crate::queue::{Ending, Point, Queue, Stamp};

pub type WaitList = SmallVec<[Arc<Event>; 2]>;

#[repr(C)]
pub struct Event {
    header: Header,
    pub queue: Arc<Queue>,
    pub command: ur::CommandType,
    /// When it was enqueued, if it is profiled.
    queued_at: Option<u64>,
    state: Mutex<State>,
    left_lane: Condvar,
    /// For an event of a command in a command buffer: that of its latest replay, if it has had one.
    stands_for: Option<Mutex<Option<Arc<Event>>>>,
    /// It came from a native handle, and its queue is one that the program never sees.
    imported: bool,
}
object!(Event, EventHandle, b"FR_event", INVALID_EVENT);

#[derive(Default)]
struct State {
    progress: Progress,
    /// When it was submitted, started and ended, if it is profiled.
    stamps: Option<Box<[Stamp; 3]>>,
    listeners: Vec<Listener>,
    /// The marks whose native handles the program has: one, or one for each replay.
    exposed: Vec<Arc<dyn Mark>>,
}

#[derive(Clone, Default)]
pub enum Progress {
    /// It is waiting in the host lane.
    #[default]
    Queued,
    /// The host is working on it.
    Running,
    /// The driver has it, and it will end with no more help from the host.
    Issued(Arc<dyn Mark>, Point),
    Complete,
    Failed(Error),
}

pub struct Listener {
    pub status: ur::ExecutionInfo,
    pub callback: EventCallback,
    pub data: UserData,
}

impl Progress {
    pub fn is_in_lane(&self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

impl Event {
    pub fn new(queue: &Arc<Queue>, command: ur::CommandType) -> Arc<Self> {
        Arc::new(Self::queued(queue, command))
    }

    /// The event of a command in a command buffer. It is complete until the first replay.
    pub fn signal(queue: &Arc<Queue>, command: ur::CommandType) -> Arc<Self> {
        let mut event = Self::queued(queue, command);
        event.state.get_mut().progress = Progress::Complete;
        event.stands_for = Some(Mutex::default());
        Arc::new(event)
    }

    /// An event that ends at the program's own mark, or has ended.
    pub fn imported(context: &Arc<Context>, mark: Option<Arc<dyn Mark>>) -> Arc<Self> {
        let device = context.devices[0].clone();
        let queue = Queue::new(context.clone(), device, ur::QueueFlags::empty());
        let mut event = Self::queued(&queue, ur::CommandType::EVENTS_WAIT);
        let issued = |mark| Progress::Issued(mark, queue.timeline.point());
        event.state.get_mut().progress = mark.clone().map_or(Progress::Complete, issued);
        event.state.get_mut().exposed.extend(mark);
        event.imported = true;
        Arc::new(event)
    }

    pub fn own_queue(&self) -> Option<&Arc<Queue>> {
        (!self.imported).then_some(&self.queue)
    }

    /// A mark that is reached when the command ends, and lasts as long as the event. It waits for
    /// the command to leave the host lane.
    pub fn lasting_mark(&self) -> Result<Arc<dyn Mark>> {
        if let Some(replayed) = self.replayed() {
            let mark = replayed.lasting_mark()?;
            let exposed = &mut self.state.lock().exposed;
            if exposed.last().is_none_or(|last| !Arc::ptr_eq(last, &mark)) {
                exposed.push(mark.clone());
            }
            return Ok(mark);
        }
        if let Some(mark) = self.state.lock().exposed.first() {
            return Ok(mark.clone());
        }
        let mark = match self.wait_for_host() {
            Progress::Issued(mark, _) => mark,
            Progress::Failed(error) => return Err(error),
            _ => self.queue.timeline.hardware.reached_mark()?,
        };
        let exposed = &mut self.state.lock().exposed;
        if exposed.is_empty() {
            exposed.push(mark);
        }
        Ok(exposed[0].clone())
    }

    pub fn stand_for(&self, replayed: Arc<Self>) {
        if let Some(latest) = &self.stands_for {
            *latest.lock() = Some(replayed);
        }
    }

    /// The event that tells this one's progress at the moment, if that is another.
    pub fn replayed(&self) -> Option<Arc<Self>> {
        self.stands_for.as_ref()?.lock().clone()
    }

    fn queued(queue: &Arc<Queue>, command: ur::CommandType) -> Self {
        let profiled = queue.flags.contains(ur::QueueFlags::PROFILING_ENABLE)
            || command == ur::CommandType::TIMESTAMP_RECORDING_EXP;
        Self {
            header: queue.header().child::<Self>(),
            queue: queue.clone(),
            command,
            queued_at: profiled.then(clock::now),
            state: Mutex::default(),
            left_lane: Condvar::new(),
            stands_for: None,
            imported: false,
        }
    }

    pub fn is_profiled(&self) -> bool {
        self.queued_at.is_some()
    }

    pub fn start(&self) {
        self.state.lock().progress = Progress::Running;
    }

    /// Notes that the host has done its part of the command.
    pub fn leave_lane(self: &Arc<Self>, outcome: Result<Ending>) {
        let mut state = self.state.lock();
        (state.progress, state.stamps) = match outcome {
            Ok(Ending {
                pending: Some((mark, point)),
                stamps,
            }) => (Progress::Issued(mark, point), stamps),
            Ok(Ending {
                pending: None,
                stamps,
            }) => (Progress::Complete, stamps),
            Err(error) => (Progress::Failed(error), None),
        };
        let listeners = mem::take(&mut state.listeners);
        drop(state);
        self.left_lane.notify_all();
        self.notify(listeners);
    }

    /// What is known without asking the driver.
    pub fn known_progress(&self) -> Progress {
        self.state.lock().progress.clone()
    }

    pub fn progress(&self) -> Progress {
        if let Some(replayed) = self.replayed() {
            return replayed.progress();
        }
        match self.known_progress() {
            Progress::Issued(mark, point) => match self.ask(point, || mark.is_reached()) {
                Ok(false) => Progress::Issued(mark, point),
                outcome => self.conclude(point, outcome.map(drop)),
            },
            progress => progress,
        }
    }

    /// Waits until the command has left the host lane.
    pub fn wait_for_host(&self) -> Progress {
        let mut state = self.state.lock();
        self.left_lane
            .wait_while(&mut state, |state| state.progress.is_in_lane());
        state.progress.clone()
    }

    /// Refuses a wait by the very task that holds the command up.
    pub fn check_can_end(&self) -> Result<()> {
        if let Some(replayed) = self.replayed() {
            return replayed.check_can_end();
        }
        let refusal = self.queue.check_can_move();
        refusal.or_else(|error| match self.known_progress().is_in_lane() {
            true => Err(error),
            false => Ok(()),
        })
    }

    pub fn wait(&self) -> Result<()> {
        if let Some(replayed) = self.replayed() {
            return replayed.wait();
        }
        let progress = match self.wait_for_host() {
            Progress::Issued(mark, point) => {
                let outcome = self.ask(point, || mark.wait().map(|()| true));
                self.conclude(point, outcome.map(drop))
            }
            progress => progress,
        };
        match progress {
            Progress::Failed(error) => Err(error),
            _ => Ok(()),
        }
    }

    /// Notes that the program has been told of the command's failure.
    pub fn note_heard(&self) {
        match self.replayed() {
            Some(replayed) => replayed.note_heard(),
            None => self.queue.note_heard(),
        }
    }

    /// When it was queued, submitted, started and ended, which waits for the end.
    pub fn times(&self) -> Result<[u64; 4]> {
        if let Some(replayed) = self.replayed() {
            return replayed.times();
        }
        let unavailable = |why: &str| error!(PROFILING_INFO_NOT_AVAILABLE, "{why}");
        let mut latest = self
            .queued_at
            .ok_or_else(|| unavailable("the queue does not profile"))?;
        self.check_can_end()?;
        self.wait()
            .map_err(|cause| unavailable(&format!("the command failed: {cause}")))?;
        self.queue.timeline.hardware.check_open()?;
        let mut times = [latest; 4];
        let mut state = self.state.lock();
        for (time, stamp) in times[1..]
            .iter_mut()
            .zip(state.stamps.iter_mut().flat_map(|it| it.iter_mut()))
        {
            // A device's clock is mapped onto the host's only roughly, so keep them in order.
            latest = latest.max(stamp.time()?);
            (*time, *stamp) = (latest, Stamp::Host(latest));
        }
        Ok(times)
    }

    pub fn listen(self: &Arc<Self>, listener: Listener) {
        let mut state = self.state.lock();
        if state.progress.is_in_lane() {
            return state.listeners.push(listener);
        }
        drop(state);
        self.notify(vec![listener]);
    }

    /// Whether the command has ended. The driver is spared if a later one was seen to end, unless
    /// the mark also stands for work of the program's own, which the timeline does not count.
    fn ask(&self, point: Point, driver: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let timeline = &self.queue.timeline;
        if timeline.has_passed(point) && !self.imported && !timeline.is_shared() {
            return Ok(true);
        }
        timeline.hardware.check_open().and_then(|()| driver())
    }

    fn conclude(&self, point: Point, outcome: Result<()>) -> Progress {
        let progress = match outcome {
            Ok(()) => {
                self.queue.timeline.reached(point);
                Progress::Complete
            }
            Err(error) => Progress::Failed(error),
        };
        self.state.lock().progress = progress.clone();
        progress
    }

    /// Calls back from a thread that holds no lock, so that a callback may call in again.
    fn notify(self: &Arc<Self>, mut listeners: Vec<Listener>) {
        if listeners.is_empty() {
            return;
        }
        // The later a status, the lower its value.
        listeners.sort_by_key(|listener| std::cmp::Reverse(listener.status.0));
        let event = self.clone();
        self.queue.notifier().push(move || {
            for Listener {
                status,
                callback,
                data,
            } in listeners
            {
                if status == ur::ExecutionInfo::COMPLETE {
                    // A failed command ends too, and the callback can ask how.
                    let _ = event.wait();
                }
                // SAFETY: the program gave this callback for this event.
                unsafe { callback(event.handle(), status, data.pointer()) };
            }
        });
    }
}
