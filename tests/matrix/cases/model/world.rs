//! The objects that the random operations work on, each with the bytes that it should hold.
//!
//! Operations touch only parts of an object and all of it is compared, so the rest are guard bytes.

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
}

impl<'f> World<'f> {
    pub fn new(fixture: &'f Fixture, devices: &[DeviceHandle], seed: u64, largest: usize) -> Self {
        // Queues at even places are in order.
        let flags = [
            QueueFlags::empty(),
            QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE,
        ];
        let queues: Vec<_> = devices
            .iter()
            .flat_map(|&device| flags.map(|flags| fixture.queue_on(device, flags)))
            .collect();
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
        };
        for kind in fixture.kinds().into_iter().cycle().take(ALLOCATIONS) {
            world.add_allocation(kind);
        }
        (0..BUFFERS).for_each(|_| world.add_family());
        world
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
            case!("replay what was recorded");
            recording.finalize();
            self.submit(recording.replay(), 2);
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
        let waits = [*self.last.0];
        let event = self.queues[index].submit(command, &waits[usize::from(follows_anyway)..]);
        self.last = (event, index);
    }

    pub fn settle(&mut self) {
        self.replay();
        self.last.0.wait();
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
        case!("allocate {} bytes of {kind:?}", model.len());
        self.allocations.push(Allocation {
            memory: self.fixture.memory(kind, &model),
            model,
        });
    }

    fn add_family(&mut self) {
        let (f, model) = (self.fixture, self.contents());
        let misalignment = self
            .rng
            .choice([None, None, Some(0), Some(1), Some(64), Some(PAGE - 3)])
            .flatten();
        case!(
            "create a buffer of {} bytes, over host memory at {misalignment:?}",
            model.len()
        );
        let host = misalignment.map(|misalignment| HostMemory::new(misalignment, &model));
        let pinned = if self.rng.bool() {
            MemFlags::ALLOC_HOST_POINTER
        } else {
            MemFlags::empty()
        };
        let parent = match &host {
            Some(host) => f.buffer_over(host),
            None => f.create_buffer(
                MemFlags::ALLOC_COPY_HOST_POINTER | pinned,
                model.len(),
                Ptr::of(&model),
            ),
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
        self.families.push(Family { views, host, model });
    }

    pub fn replace_allocation(&mut self) {
        self.replay();
        let old = self.allocations.swap_remove(self.rng.usize(..ALLOCATIONS));
        let kind = old.memory.kind;
        case!("free {kind:?}");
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
        case!("verify");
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
        case!("release a buffer of {} bytes", self.model.len());
        drop(self.views);
        if let Some(host) = self.host {
            assert_bytes(host.bytes(), &self.model);
        }
    }
}
