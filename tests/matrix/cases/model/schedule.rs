//! Chooses each command's queue and wait list, such that the commands take effect in their order.
//!
//! Between queues that takes events. Within a run of commands on one out-of-order queue the wait
//! lists are random, and only conflicts over memory keep the order.

use fastrand::Rng;

use super::world::Common;
use crate::client::command::*;
use crate::client::*;

pub struct Schedule<'f> {
    /// While it is shut, one command of the run waits for it and others may pass that one.
    gate: Option<Gate>,
    rng: Rng,
    /// Those at even places are in order. The world's own come first, and then the common ones.
    queues: Vec<Queue>,
    own_queues: usize,
    gate_queue: Queue,
    /// The queue of the latest command.
    current: usize,
    /// It ends after every command before the run.
    base: Event,
    /// The commands since then, which are all on the current queue, an out-of-order one.
    run: Vec<Event>,
    /// While commands are meant to fail: those that will, each with its queue.
    failing: Vec<(Event, usize)>,
    common: Option<&'f Common>,
}

impl<'f> Schedule<'f> {
    /// One of each kind on each device.
    pub fn queues(f: &Fixture, devices: &[DeviceHandle]) -> Vec<Queue> {
        let pair = |&device| [IN_ORDER, OUT_OF_ORDER].map(|flags| f.queue_on(device, flags));
        devices.iter().flat_map(pair).collect()
    }

    pub fn new(f: &Fixture, devices: &[DeviceHandle], rng: Rng) -> Self {
        let queues = Self::queues(f, devices);
        Self {
            gate: None,
            rng,
            own_queues: queues.len(),
            gate_queue: f.new_queue(IN_ORDER),
            current: 0,
            base: queues[0].submit(marker(), &[]),
            run: Vec::new(),
            failing: Vec::new(),
            common: None,
            queues,
        }
    }

    pub fn share(&mut self, common: &'f Common) {
        self.queues.extend(common.queues.iter().cloned());
        self.common = Some(common);
    }

    /// The queue of the latest command.
    pub fn queue(&self) -> &Queue {
        &self.queues[self.current]
    }

    pub fn submit(&mut self, command: Command) {
        match self.is_failing() {
            true => self.submit_failing(command),
            false => self.submit_among(self.queues.len(), command),
        }
    }

    pub fn submit_to_first_device(&mut self, command: Command) {
        self.submit_among(2, command);
    }

    /// Submits to one of the first `queues`. The host does not wait.
    fn submit_among(&mut self, queues: usize, command: Command) {
        let chance_to_stay = if self.run.is_empty() { 50 } else { 85 };
        let index = match self.rng.u8(..100) < chance_to_stay {
            true => self.current % queues,
            false => self.rng.usize(..queues),
        };
        if index != self.current {
            self.end_run();
        }
        let is_in_order = index.is_multiple_of(2);
        let follows_anyway = is_in_order && index == self.current;
        let mut waits = Vec::from_iter((!follows_anyway).then_some(*self.base));
        if !is_in_order {
            waits.extend(self.random_dependencies());
        }
        let swap = |common: &Common| {
            std::mem::replace(&mut *common.news.lock().unwrap(), self.base.clone())
        };
        let news = self.common.filter(|_| self.rng.u8(..32) == 0).map(swap);
        waits.extend(news.as_deref());

        narrate!("on queue {index}, after {} events", waits.len());
        let event = self.queues[index].submit(command, &waits);
        self.current = index;
        match is_in_order {
            true => self.base = event,
            false => self.run.push(event),
        }
    }

    /// Some of the run, and now and then a gate.
    fn random_dependencies(&mut self) -> Vec<EventHandle> {
        let count = self.rng.choice([0, 0, 0, 1, 2]).unwrap();
        let mut waits = (self.rng).choose_multiple(self.run.iter().map(|event| **event), count);
        if self.rng.u8(..12) == 0 {
            narrate!("behind a gate");
            waits.push(*self.gate.insert(self.gate_queue.gate()).event);
        }
        waits
    }

    /// Makes `base` stand for every command so far.
    fn end_run(&mut self) {
        if !self.run.is_empty() {
            let all = Vec::from_iter(self.run.iter().map(|event| **event));
            let waits = if self.rng.bool() { &all[..] } else { &[] };
            let join = if self.rng.bool() { marker() } else { barrier() };
            self.base = self.queue().submit(join, waits);
            self.run.clear();
        }
    }

    /// For before any call that may wait.
    pub fn open_gate(&mut self) {
        self.gate = None;
    }

    pub fn wait(&mut self) {
        self.end_run();
        self.open_gate();
        self.base.wait();
    }

    pub fn is_failing(&self) -> bool {
        !self.failing.is_empty()
    }

    /// Submits a command that will fail. All that follow depend on it, until [`Self::end_failure`].
    pub fn begin_failure(&mut self, doomed: Command) {
        self.end_run();
        let (index, gate) = (self.rng.usize(..2), self.gate_queue.gate());
        let event = self.queues[index].submit(doomed, &[*self.base, *gate.event]);
        self.failing.push((event, index));
        self.gate = Some(gate);
    }

    /// A common queue would pass the failure on to other worlds.
    fn submit_failing(&mut self, command: Command) {
        let index = self.rng.usize(..self.own_queues);
        let (cause, queue) = self.rng.choice(&self.failing).unwrap();
        let follows_anyway = index.is_multiple_of(2) && index == *queue;
        let waits = Vec::from_iter((!follows_anyway).then_some(**cause));
        let event = self.queues[index].submit(command, &waits);
        self.failing.push((event, index));
    }

    /// Lets the failure happen, and hears of it on each queue that it reaches.
    pub fn end_failure(&mut self) {
        self.open_gate();
        let failing = std::mem::take(&mut self.failing);
        for (event, _) in failing.iter().rev() {
            gives!(IN_EVENT_LIST_EXEC_STATUS, urEventWait(1, &event.0));
            assert!(
                self.base.is_complete(),
                "a failure came before what it waited for"
            );
        }
        for (index, queue) in self.queues[..self.own_queues].iter().enumerate() {
            let was_reached = failing.iter().any(|(_, queue)| *queue == index);
            assert_eq!(ur!(urQueueFinish(**queue)) != Status::SUCCESS, was_reached);
        }
    }
}
