//! Streams. Commands gather in batches, and each batch is one submission.
//!
//! Streams share the device's few queues. They cannot deadlock there, since a batch is submitted
//! only after every batch that it waits for.

mod batch;
mod batcher;
mod clock;
mod launch;
mod log;
mod recording;
mod scratch;
mod timeline;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use ur_api::backend::{
    Command, Mark, MemoryKind, Place, Recording, Region, Semaphore, Stream, StreamRole,
};
use ur_api::{Result, bail, error};

pub use self::batch::Stamp;
use self::batch::{Batch, MOST_BYTES};
use self::clock::Clock;
use self::log::Log;
pub use self::recording::VulkanRecorder;
use self::scratch::Spares;
use self::timeline::{Point, Timeline};
use crate::encoder::copy_engine;
use crate::gpu::{Engine, Gpu};
use crate::memory::Memory;
use crate::owned_block::OwnedBlock;
use crate::queue::{External, Waits};
use crate::semaphore::VulkanSemaphore;
use crate::shaders::Shaders;

/// The most pageable bytes that a stream copies by itself, without the staging pipeline.
pub const DIRECT_TRANSFER: usize = 64 << 10;

/// What the streams of a device have in common.
pub struct Shared {
    pub gpu: Arc<Gpu>,
    pub memory: Memory,
    shaders: Shaders,
    spares: Spares,
    /// Empty ones, which no batch is using.
    logs: Mutex<Vec<Log>>,
    clock: Option<Clock>,
}

impl Shared {
    pub fn new(gpu: Arc<Gpu>, memory: Memory) -> Self {
        Self {
            memory,
            shaders: Shaders::new(&gpu),
            spares: Spares::default(),
            logs: Mutex::default(),
            clock: Clock::new(&gpu),
            gpu,
        }
    }
}

pub struct VulkanStream {
    timeline: Arc<Timeline>,
    shared: Arc<Shared>,
    role: StreamRole,
    stack: Mutex<Weak<OwnedBlock>>,
}

impl VulkanStream {
    pub fn new(shared: Arc<Shared>, role: StreamRole) -> Self {
        Self {
            timeline: Timeline::new(&shared, role),
            shared,
            role,
            stack: Mutex::default(),
        }
    }

    /// Records work on `bytes` bytes. Long work must not delay a mark that came before it.
    fn record(
        &self,
        engine: Engine,
        bytes: usize,
        write: impl FnOnce(&mut Batch) -> Result<()>,
    ) -> Result<()> {
        let suits = |open: &Batch| !open.marked || bytes < MOST_BYTES;
        self.timeline.batcher()?.record(engine, suits, |batch| {
            write(batch).map(|()| batch.count(bytes))
        })
    }

    unsafe fn copy(&self, to: &Region, from: &Region) -> Result<()> {
        // Changing engines ends the batch, so it is left to copies that would end it anyway.
        let worthwhile = self.role == StreamRole::Staging || to.bytes() >= MOST_BYTES;
        let engine = copy_engine(&self.shared.gpu, to, from).filter(|_| worthwhile);
        // SAFETY: the caller keeps both blocks.
        let write = |batch: &mut Batch| unsafe { batch.copy(&self.shared, to, from) };
        self.record(engine.unwrap_or(Engine::Compute), to.bytes(), write)
    }

    unsafe fn replay(&self, recording: &dyn Recording) -> Result<()> {
        let Some(recording) = (recording as &dyn Any).downcast_ref() else {
            bail!(INVALID_VALUE, "{recording:?} is not a Vulkan recording");
        };
        // A recording is a batch of work already, so it starts at once.
        self.record(Engine::Compute, MOST_BYTES, |batch| {
            // SAFETY: the caller keeps the recording.
            unsafe { batch.replay(&self.shared, recording) };
            Ok(())
        })
    }

    /// Makes a submission of its own, after the stream's earlier ones and before its later ones.
    unsafe fn use_semaphore(&self, external: External) -> Result<()> {
        let mut after = Waits::default();
        self.end(false)?
            .pending()?
            .into_iter()
            .for_each(|end| after.add(end));
        let mut batcher = self.timeline.batcher()?;
        let queue = batcher.queue(Engine::Compute);
        // SAFETY: the caller keeps the semaphore until the stream has passed this point.
        let signal = unsafe { queue.submit_with(&self.shared.gpu, &[], &after, Some(external)) }?;
        batcher.wait_for(signal)
    }

    fn end(&self, timed: bool) -> Result<Point> {
        let mut batcher = self.timeline.batcher()?;
        batcher.take_up_waits()?;
        let engine = batcher.engine();
        let stamp =
            timed.then(|| batcher.record(engine, |_| true, |batch| batch.timestamp(&self.shared)));
        let stamp = stamp.transpose()?;
        if let Some(batch) = batcher.open_batch() {
            batch.marked = true;
        }
        Ok(Point {
            timeline: self.timeline.clone(),
            batch: batcher.end(),
            stamp,
        })
    }

    unsafe fn upload(&self, to: &Region, from: Place) -> Result<()> {
        let size = to.bytes();
        let write = |batch: &mut Batch| {
            let scratch = batch.scratch(&self.shared)?.carve(size);
            batch.count(size);
            // SAFETY: the caller answers for the source and the block, and the scratch is the batch's.
            unsafe {
                host(from)?.copy_to_nonoverlapping(host(scratch)?, size);
                batch.copy(&self.shared, to, &Region::packed(scratch, to.extent))
            }
        };
        let suits = |open: &Batch| open.has_scratch_room(size);
        self.timeline
            .batcher()?
            .record(Engine::Compute, suits, write)
    }

    unsafe fn download(&self, to: Place, from: &Region) -> Result<()> {
        let mut scratch = self.shared.spares.take(&self.shared.memory)?;
        let place = scratch.carve(from.bytes());
        // SAFETY: the caller answers for the block and the destination, and the scratch is ours.
        unsafe {
            self.copy(&Region::packed(place, from.extent), from)?;
            self.finish()?;
            host(place)?.copy_to_nonoverlapping(host(to)?, from.bytes());
        }
        self.shared.spares.put_back(scratch);
        Ok(())
    }
}

fn host(place: Place) -> Result<NonNull<u8>> {
    place
        .host
        .ok_or_else(|| error!(INVALID_NULL_POINTER, "{place:?} has no host address"))
}

fn raw_semaphore(semaphore: &dyn Semaphore) -> Result<ash::vk::Semaphore> {
    match (semaphore as &dyn Any).downcast_ref::<VulkanSemaphore>() {
        Some(semaphore) => Ok(semaphore.raw),
        None => bail!(INVALID_VALUE, "{semaphore:?} is not a Vulkan semaphore"),
    }
}

impl Stream for VulkanStream {
    unsafe fn submit(&self, command: &Command<'_>) -> Result<()> {
        let pageable = |region: &Region| region.start.kind == MemoryKind::Pageable;
        // SAFETY: the caller keeps the memory, and pageable memory comes short and contiguous.
        unsafe {
            match command {
                Command::Copy { to, from } if pageable(from) => self.upload(to, from.start),
                Command::Copy { to, from } if pageable(to) => self.download(to.start, from),
                Command::Copy { to, from } => self.copy(to, from),
                Command::Fill { to, pattern } => {
                    self.record(Engine::Compute, to.bytes(), |batch| {
                        batch.fill(&self.shared, to, pattern)
                    })
                }
                Command::Launch(launch) => self.launch(launch),
                Command::Replay(recording) => self.replay(*recording),
                Command::Wait(semaphore, value) => {
                    self.use_semaphore(External::Wait(raw_semaphore(*semaphore)?, *value))
                }
                Command::Signal(semaphore, value) => {
                    self.use_semaphore(External::Signal(raw_semaphore(*semaphore)?, *value))
                }
                // Shared memory stays on the host, so there is nothing to move.
                Command::Prefetch { .. } | Command::Advise { .. } => Ok(()),
                _ => bail!(UNSUPPORTED_FEATURE, "Vulkan cannot run {command:?}"),
            }
        }?;
        match self.role {
            StreamRole::Staging => self.flush(),
            StreamRole::Queue(_) => Ok(()),
        }
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Mark>> {
        Ok(Arc::new(self.end(timed)?))
    }

    fn wait_for(&self, mark: &dyn Mark) -> Result<()> {
        let Some(point) = (mark as &dyn Any).downcast_ref::<Point>() else {
            bail!(INVALID_EVENT, "the mark is not from a Vulkan stream");
        };
        // Asking submits the mark's batch, before this stream is locked.
        let Some(signal) = point.pending()? else {
            return Ok(());
        };
        self.timeline.batcher()?.wait_for(signal)
    }

    fn flush(&self) -> Result<()> {
        self.timeline.flush()
    }

    fn finish(&self) -> Result<()> {
        self.timeline.finish()
    }
}
