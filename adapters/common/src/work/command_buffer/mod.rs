//! Command buffers: checked work, kept to be run many times.
//!
//! Commands run in the order that they were appended, which satisfies every sync point. Each run
//! of commands between two events becomes one command on the queue.

mod replay;

use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use ur_api::backend;
use ur_api::ur::{self, CommandType};
use ur_api::{Result, ensure};

pub use replay::Replay;

use crate::handle::{Header, Object, object};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::{Event, EventList};
use crate::object::program::Kernel;
use crate::object::queue::Queue;
use crate::schedule::{Command, Request, WaitList};
use crate::work::{Argument, NativeGraph, NdRange, Work};

#[repr(C)]
pub struct CommandBuffer {
    header: Header,
    /// Nothing is enqueued here. It names the context and the device, and owns the signal events.
    pub queue: Arc<Queue>,
    pub is_updatable: bool,
    pub is_in_order: bool,
    pub is_profiled: bool,
    pub state: Mutex<State>,
}
object!(
    CommandBuffer,
    ExpCommandBufferHandle,
    b"FRcmdbuf",
    INVALID_COMMAND_BUFFER_EXP
);

/// The program's name for one command. It lasts as long as its buffer.
#[repr(C)]
pub struct CommandName {
    header: Header,
    pub buffer: Weak<CommandBuffer>,
    pub index: usize,
}
object!(
    CommandName,
    ExpCommandBufferCommandHandle,
    b"FRcmdnam",
    INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP
);

#[derive(Default)]
pub struct State {
    pub nodes: Vec<Node>,
    pub is_finalized: bool,
    names: Vec<Arc<CommandName>>,
    /// Empty until it is finalized, and again after an update.
    stages: Vec<(Range<usize>, Arc<Replay>)>,
    /// The end of the latest submission, which the next one follows on whatever queue.
    latest: Option<Arc<Command>>,
    /// The driver's graph, once the program has asked for it. It runs before the nodes.
    graph: Option<Box<dyn backend::NativeGraph>>,
    /// What that held when the buffer was finalized.
    prologue: Option<Arc<Work>>,
}

pub struct Node {
    pub work: Arc<Work>,
    pub after: EventList,
    pub signal: Option<Arc<Event>>,
    /// What an update starts from.
    pub launch: Option<LaunchSpec>,
}

#[derive(Clone)]
pub struct LaunchSpec {
    pub kernel: Arc<Kernel>,
    /// The kernels that an update may choose among.
    pub choices: Vec<Arc<Kernel>>,
    pub range: NdRange,
    pub arguments: Vec<Argument>,
}

impl LaunchSpec {
    pub fn work(&self, device: &Arc<Device>) -> Result<Work> {
        Work::launch(
            self.kernel.clone(),
            device,
            self.range,
            &self.arguments,
            Default::default(),
        )
    }
}

impl CommandBuffer {
    pub fn new(
        context: Arc<Context>,
        device: Arc<Device>,
        desc: &ur::ExpCommandBufferDesc,
    ) -> Arc<Self> {
        Arc::new(Self {
            header: context.header().child::<Self>(),
            queue: Queue::new(context, device, ur::QueueFlags::empty()),
            is_updatable: desc.is_updatable != 0,
            is_in_order: desc.is_in_order != 0,
            is_profiled: desc.enable_profiling != 0,
            state: Mutex::default(),
        })
    }

    pub fn context(&self) -> &Context {
        &self.queue.context
    }

    pub fn name(self: &Arc<Self>, state: &mut State, index: usize) -> Arc<CommandName> {
        let header = self.header.child::<CommandName>();
        let name = Arc::new(CommandName {
            header,
            buffer: Arc::downgrade(self),
            index,
        });
        state.names.push(name.clone());
        name
    }

    pub fn finalize(&self) -> Result<()> {
        let mut state = self.state.lock();
        ensure!(
            !state.is_finalized,
            INVALID_OPERATION,
            "the command buffer is already finalized"
        );
        state.prologue = self.instantiate(&state)?.map(Arc::new);
        state.is_finalized = true;
        state.stages = self.plan(&state);
        Ok(())
    }

    /// The driver's handle of a graph that the program may fill.
    pub fn native_graph(&self) -> Result<ur::NativeHandle> {
        self.check_has_graphs()?;
        let mut state = self.state.lock();
        let graph = match &mut state.graph {
            Some(graph) => graph,
            none => none.insert(
                self.queue
                    .device
                    .driver
                    .interop(|interop| interop.create_graph())?,
            ),
        };
        Ok(graph.handle())
    }

    pub fn check_has_graphs(&self) -> Result<()> {
        ensure!(
            self.queue.device.has_native_graphs(),
            UNSUPPORTED_FEATURE,
            "only the cuda platform, and the hip platform from ROCm 6, have graphs"
        );
        Ok(())
    }

    /// What the program has put in its graph so far, if it has one.
    pub fn instantiate(&self, state: &State) -> Result<Option<Work>> {
        let Some(graph) = &state.graph else {
            return Ok(None);
        };
        Ok(Some(Work::Graph(NativeGraph {
            recording: self.queue.device.driver.call(|_| graph.instantiate())?,
            context: self.queue.context.clone(),
        })))
    }

    /// Returns the event of the whole submission.
    ///
    /// # Safety
    /// The pointers in its commands stay valid until they end.
    pub unsafe fn submit(&self, queue: &Arc<Queue>, after: &EventList) -> Result<Arc<Event>> {
        let state = &mut *self.state.lock();
        ensure!(
            state.is_finalized,
            INVALID_OPERATION,
            "the command buffer is not finalized"
        );
        if state.stages.is_empty() {
            state.stages = self.plan(state);
        }
        let mut after: WaitList = after.iter().map(|event| event.command()).collect();
        after.extend(state.latest.clone().filter(|latest| latest.check().is_ok()));

        let mut stages = state.stages.iter().peekable();
        loop {
            let (nodes, work) = match stages.next() {
                Some((nodes, replay)) => {
                    (&state.nodes[nodes.clone()], Work::Replay(replay.clone()))
                }
                None => (&[][..], Work::Nothing),
            };
            let awaited = nodes.iter().take(1).flat_map(|node| &node.after);
            after.extend(awaited.map(|event| event.command()));
            let request = Request {
                after,
                has_event: true,
                is_profiled: queue.is_profiled(),
                ..Request::default()
            };
            // SAFETY: our caller keeps the pointers valid.
            let command = unsafe { work.enqueue(queue, request) }?;
            let command = command.expect("the request asks for an event");
            if let Some(signal) = nodes.last().and_then(|node| node.signal.as_ref()) {
                signal.stand_for(command.clone());
            }
            state.latest = Some(command.clone());
            if stages.peek().is_none() {
                return Ok(Event::new(
                    queue,
                    CommandType::ENQUEUE_COMMAND_BUFFER_EXP,
                    command,
                ));
            }
            after = WaitList::from_iter([command]);
        }
    }

    /// Waits for its submissions, which run one after another, unless they wait for the caller.
    pub fn wait(&self) -> Result<()> {
        let latest = self.state.lock().latest.clone();
        let latest = latest.filter(|latest| Command::check_can_end([latest]).is_ok());
        latest.map_or(Ok(()), |latest| latest.wait())
    }

    fn plan(&self, state: &State) -> Vec<(Range<usize>, Arc<Replay>)> {
        let prologue = state.prologue.iter();
        let prologue = prologue.map(|graph| (0..0, Replay::new(&self.queue, vec![graph.clone()])));
        let mut start = 0;
        let runs = state
            .nodes
            .chunk_by(|node, next| node.signal.is_none() && next.after.is_empty());
        let stage = |run: &[Node]| {
            start += run.len();
            let works = run.iter().map(|node| node.work.clone()).collect();
            (start - run.len()..start, Replay::new(&self.queue, works))
        };
        prologue.chain(runs.map(stage)).collect()
    }
}

impl State {
    /// Submissions that are under way keep the old work.
    pub fn replace(&mut self, index: usize, launch: LaunchSpec, work: Work) {
        let node = &mut self.nodes[index];
        (node.work, node.launch) = (Arc::new(work), Some(launch));
        self.stages.clear();
    }
}
