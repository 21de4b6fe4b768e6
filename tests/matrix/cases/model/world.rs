//! The objects that the random operations work on, each with the bytes that it should hold.
//!
//! Operations touch only parts of an object and all of it is compared, so the rest are guard bytes.

use std::sync::Mutex;

use fastrand::Rng;

use super::schedule::Schedule;
use crate::cases::faults::Layer;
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
    pub queues: Vec<Queue>,
    /// Each world has a plot of it.
    buffer: Buffer,
    /// Some world's recent command, which another's may wait for.
    pub news: Mutex<Event>,
    _home: HostMemory,
}

impl Common {
    pub fn new(f: &Fixture, size: usize) -> Self {
        let home = HostMemory::zeroed(1, size);
        Self {
            queues: Schedule::queues(f, &[f.device]),
            buffer: f.buffer_over(&home),
            news: Mutex::new(f.queue.submit(command::marker(), &[])),
            _home: home,
        }
    }
}

pub struct World<'f> {
    pub rng: Rng,
    pub allocations: Vec<Allocation<'f>>,
    pub families: Vec<Family>,
    pub fixture: &'f Fixture,
    pub schedule: Schedule<'f>,
    pub may_fail: bool,
    largest: usize,
    /// Commands that are gathered for one replay, on the first device.
    recording: Option<CommandBuffer>,
    /// Kept until the world settles, as their release would wait for them.
    replayed: Vec<CommandBuffer>,
    /// The sources of uploads, kept until the world settles.
    uploaded: Vec<Vec<u8>>,
    /// With the origin of this world's plot.
    common: Option<(&'f Common, usize)>,
}

impl<'f> World<'f> {
    pub fn new(fixture: &'f Fixture, devices: &[DeviceHandle], seed: u64, largest: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut world = Self {
            schedule: Schedule::new(fixture, devices, rng.fork()),
            may_fail: Layer::is_installed(),
            rng,
            allocations: Vec::new(),
            families: Vec::new(),
            fixture,
            largest,
            recording: None,
            replayed: Vec::new(),
            uploaded: Vec::new(),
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
        self.schedule.share(common);
        self.common = Some((common, origin));
    }

    /// Takes effect after the earlier commands: from a queue, or with its neighbours from a command buffer.
    pub fn enqueue(&mut self, command: Command) {
        let chance = if self.recording.is_some() { 90 } else { 10 };
        if command.can_append() && !self.schedule.is_failing() && self.rng.u8(..100) < chance {
            let new = || self.fixture.command_buffer(Order::Linear);
            self.recording.get_or_insert_with(new).append(command, &[]);
        } else {
            self.replay();
            self.schedule.submit(command);
        }
    }

    pub fn replay(&mut self) {
        if let Some(recording) = self.recording.take() {
            narrate!("replay what was recorded");
            recording.finalize();
            self.schedule.submit_to_first_device(recording.replay());
            self.replayed.push(recording);
        }
    }

    pub fn settle(&mut self) {
        self.replay();
        self.schedule.wait();
        self.replayed.clear();
        self.uploaded.clear();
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
            .filter(|_| !self.families.iter().any(|family| family.is_plot));
        let (parent, host) = match plot {
            Some((common, origin)) => {
                narrate!("take {} bytes of the common buffer", model.len());
                self.settle();
                let part = common.buffer.part(origin, model.len());
                self.schedule.queue().write(&part, 0, &model);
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
        self.schedule.open_gate();
        drop(old);
        self.add_allocation(kind);
    }

    /// The host waits for none of it, and the size stays, so the memory may be reused early.
    pub fn replace_allocation_in_order(&mut self) {
        let index = self.rng.usize(..ALLOCATIONS);
        let Memory { kind, size, .. } = self.allocations[index].memory;
        if kind == Kind::Pageable {
            return;
        }
        narrate!("free and allocate {size} bytes of {kind:?} in a queue's order");
        self.replay();
        let (old, mut start) = (self.allocations.swap_remove(index), Ptr::NULL);
        self.schedule.submit_to_first_device(old.memory.into_free());
        let allocation = pool::allocation(kind, UsmPoolHandle::NULL, size, &raw mut start);
        self.schedule.submit_to_first_device(allocation);
        let (memory, model) = (self.fixture.adopt(kind, start, size), self.bytes(size));
        let source = model.clone();
        self.enqueue(command::copy(start, Ptr::of(&source), size));
        self.uploaded.push(source);
        self.allocations.push(Allocation { memory, model });
    }

    pub fn replace_family(&mut self) {
        self.replay();
        let old = self.families.swap_remove(self.rng.usize(..BUFFERS));
        self.schedule.open_gate();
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
                &self.schedule.queue().read(buffer),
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
