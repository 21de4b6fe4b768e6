//! The program's view of one command.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use ur_api::backend::Mark;
use ur_api::{Result, ur};

use super::context::Context;
use super::device::Device;
use super::ipc::SharedEvent;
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
    Reusable(Box<Reusable>),
}

/// An event that the program made, which stands for the latest barrier to have signalled it.
pub struct Reusable {
    pub kind: Reuse,
    /// With the number of its signal, if the event is shared.
    latest: Mutex<(u64, Arc<Command>)>,
}

pub enum Reuse {
    Plain,
    Profiled,
    Exportable(Arc<SharedEvent>),
    /// From another process's handle.
    Opened(Arc<SharedEvent>),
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

    /// An event that is complete until its first signal.
    pub fn reusable(context: &Arc<Context>, device: &Arc<Device>, kind: Reuse) -> Arc<Self> {
        let queue = Queue::new(context.clone(), device.clone(), ur::QueueFlags::empty());
        let source = Source::Reusable(Box::new(Reusable {
            kind,
            latest: Mutex::new((0, queue.commands.import(None))),
        }));
        let event = Self::with(queue, ur::CommandType::EVENTS_WAIT_WITH_BARRIER, source);
        let handle = Arc::as_ptr(&event).addr();
        context.adapter().exposed.reusable.note(handle, &event);
        event
    }

    pub fn as_reusable(&self) -> Option<&Reusable> {
        match &self.source {
            Source::Reusable(reusable) => Some(reusable),
            _ => None,
        }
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
        (!matches!(self.source, Source::Imported(_) | Source::Reusable(_))).then_some(&self.queue)
    }

    /// The command that it tells of at present.
    pub fn command(&self) -> Arc<Command> {
        match &self.source {
            Source::Enqueued(command) | Source::Imported(command) => command.clone(),
            Source::Signal(latest) => latest.lock().clone(),
            Source::Reusable(reusable) => reusable.command(&self.queue),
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
        let is_signal = matches!(self.source, Source::Signal(_) | Source::Reusable(_));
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

impl Reusable {
    pub fn shared(&self) -> Option<&Arc<SharedEvent>> {
        match &self.kind {
            Reuse::Plain | Reuse::Profiled => None,
            Reuse::Exportable(shared) | Reuse::Opened(shared) => Some(shared),
        }
    }

    /// `number` is that of the signal, or 0 if the event is not shared.
    pub fn stand_for(&self, number: u64, barrier: Arc<Command>) {
        let mut latest = self.latest.lock();
        if number >= latest.0 {
            *latest = (number, barrier);
        }
    }

    #[cold]
    fn command(&self, queue: &Queue) -> Arc<Command> {
        let mut latest = self.latest.lock();
        if let Some(shared) = self.shared().cloned()
            && let number = shared.latest()
            && number > latest.0
        {
            let command = match shared.has_succeeded(number) {
                true => queue.commands.import(None),
                false => queue.commands.import_remote(move || shared.wait(number)),
            };
            *latest = (number, command);
        }
        latest.1.clone()
    }
}
