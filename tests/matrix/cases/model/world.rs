//! The objects that the random operations work on, each with the bytes that it should hold.
//!
//! Operations touch only parts of an object and all of it is compared, so the rest are guard bytes.

use std::sync::Mutex;

use fastrand::Rng;

use crate::client::*;

const ALLOCATIONS: usize = 8;
const BUFFERS: usize = 5;

pub struct Allocation<'f> {
    pub memory: Memory<'f>,
    pub model: Vec<u8>,
}

/// A buffer and its sub-buffers.
pub struct Family {
    /// Each with its origin in the parent, which may itself have been released.
    pub views: Vec<(Buffer, usize)>,
    pub host: Option<HostMemory>,
    pub model: Vec<u8>,
    /// Whether it is this world's plot of the common buffer.
    is_plot: bool,
}

/// What the worlds of several threads share, besides their context.
pub struct Common {
    queues: Vec<Queue>,
    /// Each world has a plot of it.
    buffer: Buffer,
    /// Some world's recent command, which another's may wait for.
    news: Mutex<Event>,
    _home: HostMemory,
}

impl Common {
    pub fn new(f: &Fixture, size: usize) -> Self {
        let home = HostMemory::zeroed(1, size);
        Self {
            queues: queues(f, &[f.device]),
            buffer: f.buffer_over(&home),
            news: Mutex::new(f.queue.submit(command::marker(), &[])),
            _home: home,
        }
    }
}

/// Those at even places are in order.
fn queues(f: &Fixture, devices: &[DeviceHandle]) -> Vec<Queue> {
    let flags = [
        QueueFlags::empty(),
        QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE,
    ];
    let pair = |&device| flags.map(|flags| f.queue_on(device, flags));
    devices.iter().flat_map(pair).collect()
}

pub struct World<'f> {
    pub rng: Rng,
    pub allocations: Vec<Allocation<'f>>,
    pub families: Vec<Family>,
    fixture: &'f Fixture,
    largest: usize,
    queues: Vec<Queue>,
    /// The latest command, and which queue it went to.
    last: (Event, usize),
    /// Commands that are gathered for one replay, on the first device.
    recording: Option<CommandBuffer>,
    /// Kept until the world settles, as their release would wait for them.
    replayed: Vec<CommandBuffer>,
    /// With the origin of this world's plot.
    common: Option<(&'f Common, usize)>,
}

impl<'f> World<'f> {
    pub fn new(fixture: &'f Fixture, devices: &[DeviceHandle], seed: u64, largest: usize) -> Self {
        let queues = queues(fixture, devices);
        let last = (queues[0].submit(command::marker(), &[]), 0);
        let rng = Rng::with_seed(seed);
        let mut world = Self {
            rng,
            allocations: Vec::new(),
            families: Vec::new(),
            fixture,
            largest,
            queues,
            last,
            recording: None,
            replayed: Vec::new(),
            common: None,
        };
        for kind in fixture.kinds().into_iter().cycle().take(ALLOCATIONS) {
            world.add_allocation(kind);
        }
        (0..BUFFERS).for_each(|_| world.add_family());
        world
    }

    /// The plot at `origin` has room for the largest buffer.
    pub fn join(&mut self, common: &'f Common, origin: usize) {
        self.queues.extend(common.queues.iter().cloned());
        self.common = Some((common, origin));
    }

    /// Runs after the last command: from a queue, or with its neighbours from a command buffer.
    pub fn enqueue(&mut self, command: Command) {
        let chance = if self.recording.is_some() { 90 } else { 10 };
        if command.can_append() && self.rng.u8(..100) < chance {
            let new = || self.fixture.command_buffer(Order::Linear);
            self.recording.get_or_insert_with(new).append(command, &[]);
        } else {
            self.replay();
            self.submit(command, self.queues.len());
        }
    }

    fn replay(&mut self) {
        if let Some(recording) = self.recording.take() {
            narrate!("replay what was recorded");
            recording.finalize();
            self.submit(recording.replay(), 2);
            self.replayed.push(recording);
        }
    }

    /// Submits to one of the first `queues`, often not the last one used. The host does not wait.
    fn submit(&mut self, command: Command, queues: usize) {
        let index = if self.rng.bool() {
            self.last.1 % queues
        } else {
            self.rng.usize(..queues)
        };
        let follows_anyway = index == self.last.1 && index % 2 == 0;
        let mut waits = Vec::from_iter((!follows_anyway).then_some(*self.last.0));
        let news = self
            .common
            .filter(|_| self.rng.u8(..32) == 0)
            .map(|(it, _)| std::mem::replace(&mut *it.news.lock().unwrap(), self.last.0.clone()));
        waits.extend(news.as_deref());
        let event = self.queues[index].submit(command, &waits);
        self.last = (event, index);
    }

    pub fn settle(&mut self) {
        self.replay();
        self.last.0.wait();
        self.replayed.clear();
    }

    pub fn bytes(&mut self, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        self.rng.fill(&mut bytes);
        bytes
    }

    fn contents(&mut self) -> Vec<u8> {
        let size = self.rng.usize(self.largest / 8..=self.largest);
        let whole_pages = self.rng.u8(..4) == 0;
        self.bytes(if whole_pages {
            size.next_multiple_of(PAGE)
        } else {
            size
        })
    }

    fn add_allocation(&mut self, kind: Kind) {
        let model = self.contents();
        narrate!("allocate {} bytes of {kind:?}", model.len());
        self.allocations.push(Allocation {
            memory: self.fixture.memory(kind, &model),
            model,
        });
    }

    fn add_family(&mut self) {
        let model = self.contents();
        let plot = self
            .common
            .filter(|_| !self.families.iter().any(|it| it.is_plot));
        let (parent, host) = match plot {
            Some((common, origin)) => {
                narrate!("take {} bytes of the common buffer", model.len());
                self.settle();
                let part = common.buffer.part(origin, model.len());
                self.queues[0].write(&part, 0, &model);
                (part, None)
            }
            None => self.new_buffer(&model),
        };
        let mut views = vec![(parent.clone(), 0)];
        for _ in 0..2 {
            let origin = self.rng.usize(..model.len() / 2);
            views.push((
                parent.part(origin, self.rng.usize(1..=model.len() - origin)),
                origin,
            ));
        }
        if self.rng.u8(..4) == 0 {
            views.remove(0);
        }
        self.families.push(Family {
            views,
            host,
            model,
            is_plot: plot.is_some(),
        });
    }

    fn new_buffer(&mut self, bytes: &[u8]) -> (Buffer, Option<HostMemory>) {
        let (f, size) = (self.fixture, bytes.len());
        let misalignment = self
            .rng
            .choice([None, None, Some(0), Some(1), Some(64), Some(PAGE - 3)])
            .flatten();
        narrate!("create a buffer of {size} bytes, over host memory at {misalignment:?}");
        let host = misalignment.map(|misalignment| HostMemory::new(misalignment, bytes));
        let pinned = if self.rng.bool() {
            MemFlags::ALLOC_HOST_POINTER
        } else {
            MemFlags::empty()
        };
        let copied = MemFlags::ALLOC_COPY_HOST_POINTER | pinned;
        let buffer = match &host {
            Some(host) => f.buffer_over(host),
            None => f.create_buffer(copied, size, Ptr::of(bytes)),
        };
        (buffer, host)
    }

    pub fn replace_allocation(&mut self) {
        self.replay();
        let old = self.allocations.swap_remove(self.rng.usize(..ALLOCATIONS));
        let kind = old.memory.kind;
        narrate!("free {kind:?}");
        // Freeing USM waits for its commands by itself.
        if kind == Kind::Pageable {
            self.settle();
        }
        drop(old);
        self.add_allocation(kind);
    }

    pub fn replace_family(&mut self) {
        self.replay();
        let old = self.families.swap_remove(self.rng.usize(..BUFFERS));
        old.release();
        self.add_family();
    }

    pub fn verify(&mut self) {
        narrate!("verify");
        self.settle();
        for allocation in &self.allocations {
            assert_bytes(&allocation.memory.bytes(), &allocation.model);
        }
        for family in &self.families {
            let (buffer, origin) = &family.views[0];
            assert_bytes(
                &self.queues[self.last.1].read(buffer),
                &family.model[*origin..][..buffer.size()],
            );
        }
    }

    pub fn end(mut self) {
        self.verify();
        self.families.into_iter().for_each(Family::release);
    }
}

impl Family {
    /// Commands that use the buffer may still be queued.
    fn release(self) {
        narrate!("release a buffer of {} bytes", self.model.len());
        drop(self.views);
        if let Some(host) = self.host {
            assert_bytes(host.bytes(), &self.model);
        }
    }
}
