//! The program's view of one command.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use ur_api::backend::Mark;
use ur_api::{Result, ur};

use super::context::Context;
use super::queue::Queue;
use crate::handle::callback::{EventCallback, UserData};
use crate::handle::{Header, Object, object};
use crate::schedule::{Command, Moment};

pub type EventList = SmallVec<[Arc<Event>; 2]>;

#[repr(C)]
pub struct Event {
    header: Header,
    pub command_type: ur::CommandType,
    source: Source,
    /// The marks whose native handles the program has: one, or one for each replay.
    exposed: Mutex<Vec<Arc<dyn Mark>>>,
    /// Last, so that the marks are dropped before their streams.
    pub queue: Arc<Queue>,
}
object!(Event, EventHandle, b"FR_event", INVALID_EVENT);

enum Source {
    Enqueued(Arc<Command>),
    /// It came from a native handle, and its queue is one that the program never sees.
    Imported(Arc<Command>),
    /// A command in a command buffer, which stands for its latest replay.
    Signal(Mutex<Arc<Command>>),
}

impl Event {
    pub fn new(
        queue: &Arc<Queue>,
        command_type: ur::CommandType,
        command: Arc<Command>,
    ) -> Arc<Self> {
        Self::with(queue.clone(), command_type, Source::Enqueued(command))
    }

    /// The event of a command in a command buffer. It is complete until the first replay.
    pub fn signal(queue: &Arc<Queue>, command_type: ur::CommandType) -> Arc<Self> {
        let complete = Mutex::new(queue.commands.import(None));
        Self::with(queue.clone(), command_type, Source::Signal(complete))
    }

    /// An event that ends at the program's own mark, or has ended.
    pub fn imported(context: &Arc<Context>, mark: Option<Arc<dyn Mark>>) -> Arc<Self> {
        let device = context.devices[0].clone();
        let queue = Queue::new(context.clone(), device, ur::QueueFlags::empty());
        let source = Source::Imported(queue.commands.import(mark.clone()));
        let event = Self::with(queue, ur::CommandType::EVENTS_WAIT, source);
        event.exposed.lock().extend(mark);
        event
    }

    fn with(queue: Arc<Queue>, command_type: ur::CommandType, source: Source) -> Arc<Self> {
        Arc::new(Self {
            header: queue.header().child::<Self>(),
            command_type,
            source,
            exposed: Mutex::default(),
            queue,
        })
    }

    pub fn own_queue(&self) -> Option<&Arc<Queue>> {
        (!matches!(self.source, Source::Imported(_))).then_some(&self.queue)
    }

    /// The command that it tells of at present.
    pub fn command(&self) -> Arc<Command> {
        match &self.source {
            Source::Enqueued(command) | Source::Imported(command) => command.clone(),
            Source::Signal(latest) => latest.lock().clone(),
        }
    }

    /// Has a signal tell of another replay.
    pub fn stand_for(&self, replay: Arc<Command>) {
        if let Source::Signal(latest) = &self.source {
            *latest.lock() = replay;
        }
    }

    /// A mark that is reached when the command ends, and lasts as long as the event. It waits for
    /// the command to reach the driver.
    pub fn lasting_mark(&self) -> Result<Arc<dyn Mark>> {
        let is_signal = matches!(self.source, Source::Signal(_));
        if let Some(mark) = self.exposed.lock().first().filter(|_| !is_signal) {
            return Ok(mark.clone());
        }
        let mark = self.command().end_mark()?;
        let mark = mark.map_or_else(|| self.queue.device.physical.reached_mark(), Ok)?;
        let mut exposed = self.exposed.lock();
        match exposed.last() {
            Some(last) if !is_signal || Arc::ptr_eq(last, &mark) => Ok(last.clone()),
            _ => Ok(exposed.push_mut(mark).clone()),
        }
    }

    pub fn set_callback(
        self: &Arc<Self>,
        status: ur::ExecutionInfo,
        callback: EventCallback,
        data: UserData,
    ) -> Result<()> {
        let moment = match status {
            ur::ExecutionInfo::COMPLETE => Moment::Ended,
            ur::ExecutionInfo::RUNNING => Moment::Started,
            _ => Moment::Submitted,
        };
        let event = self.clone();
        // SAFETY: the program gave this callback, with this data, for this event.
        let call = move || unsafe { callback(event.handle(), status, data.pointer()) };
        (self.queue.commands).call_back(&self.command(), moment, call)
    }
}
