//! One command buffer, and all that must last until it has run.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ferrule_jit::vulkan::Shader;
use ur_api::backend::Region;
use ur_api::{Result, clock};

use super::Shared;
use super::clock::Queries;
use super::log::Log;
use super::recording::VulkanRecording;
use super::scratch::Scratch;
use crate::encoder::Encoder;
use crate::gpu::Engine;
use crate::memory::Buffer;
use crate::owned_block::OwnedBlock;
use crate::pipeline::Dispatch;
use crate::queue::{Queue, Signal, Waits};

/// A batch is submitted when it has this many commands, which then share the cost of that.
pub const MOST_COMMANDS: usize = 256;
/// It is also submitted when it has this many bytes to move, so that long work starts at once.
pub const MOST_BYTES: usize = 4 << 20;
const SPARE_LOGS: usize = 16;

/// Where a timed mark finds its time, once its batch has been retired.
pub type Stamp = Arc<OnceLock<u64>>;

/// Its methods need the stream's lock, which also guards the command buffer's pool.
pub struct Batch {
    encoder: Encoder,
    commands: usize,
    bytes: usize,
    /// Whether someone may be waiting for just the commands so far.
    pub marked: bool,
    submitted_at: u64,
    /// What holds the whole batch back.
    pub waits: Waits,
    /// The stacks that its launches use.
    pub stacks: Vec<Arc<OwnedBlock>>,
    scratch: Option<Scratch>,
    log: Option<Log>,
    queries: Option<Queries>,
    stamps: Vec<Stamp>,
    /// What the commands write in memory that is not coherent.
    stale: Vec<(Arc<Buffer>, Range<usize>)>,
}

impl Batch {
    pub fn new(encoder: Encoder) -> Self {
        Self {
            encoder,
            commands: 0,
            bytes: 0,
            marked: false,
            submitted_at: 0,
            waits: Waits::default(),
            stacks: Vec::new(),
            scratch: None,
            log: None,
            queries: None,
            stamps: Vec::new(),
            stale: Vec::new(),
        }
    }

    pub fn begin(&mut self, shared: &Shared, after_work: bool) -> Result<()> {
        (self.commands, self.bytes, self.marked) = (0, 0, false);
        // SAFETY: the batch is new or retired.
        unsafe { self.encoder.begin(&shared.gpu, after_work) }
    }

    pub fn engine(&self) -> Engine {
        self.encoder.engine
    }

    pub fn is_full(&self) -> bool {
        self.commands >= MOST_COMMANDS || self.bytes >= MOST_BYTES
    }

    /// What the batch holds on to while in flight, in commands. NVIDIA's driver takes 24 KiB for
    /// even an empty one.
    pub fn weight(&self) -> usize {
        match self.scratch.is_some() || self.log.is_some() {
            true => MOST_COMMANDS,
            false => self.commands.max(MOST_COMMANDS / 4),
        }
    }

    pub fn has_scratch_room(&self, size: usize) -> bool {
        self.scratch
            .as_ref()
            .is_none_or(|scratch| scratch.has_room(size))
    }

    /// Pinned bytes that last until the batch ends.
    pub fn scratch(&mut self, shared: &Shared) -> Result<&mut Scratch> {
        Ok(match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(shared.spares.take(&shared.memory)?),
        })
    }

    /// The address of the batch's log, and the tag there of a launch of this shader.
    pub fn log(&mut self, shared: &Shared, shader: &Arc<Shader>) -> Result<(u64, u64)> {
        let log = match &mut self.log {
            Some(log) => log,
            none => none.insert(
                shared
                    .logs
                    .lock()
                    .pop()
                    .map_or_else(|| Log::new(&shared.memory), Ok)?,
            ),
        };
        Ok(log.admit(shader))
    }

    /// # Safety
    /// Both regions lie in blocks that outlive the batch's run.
    pub unsafe fn copy(&mut self, shared: &Shared, to: &Region, from: &Region) -> Result<()> {
        // SAFETY: the batch is open, and the caller answers for the blocks.
        unsafe {
            flush_if_incoherent(from)?;
            self.prepare_to_write(to)?;
            self.encoder.copy(&shared.gpu, &shared.shaders, to, from)
        }
    }

    /// # Safety
    /// The region lies in a block that outlives the batch's run.
    pub unsafe fn fill(&mut self, shared: &Shared, to: &Region, pattern: &[u8]) -> Result<()> {
        // SAFETY: the batch is open, and the caller answers for the block.
        unsafe {
            self.prepare_to_write(to)?;
            self.encoder.fill(&shared.gpu, &shared.shaders, to, pattern)
        }
    }

    /// # Safety
    /// The kernel, and the memory that it touches, outlive the batch's run.
    pub unsafe fn launch(&mut self, shared: &Shared, dispatch: &Dispatch) {
        // SAFETY: the batch is open, and the caller answers for the rest.
        unsafe { self.encoder.launch(&shared.gpu, dispatch) }
    }

    /// # Safety
    /// The recording, and what it names, outlive the batch's run.
    pub unsafe fn replay(&mut self, shared: &Shared, recording: &VulkanRecording) {
        // SAFETY: the batch is open, and the caller answers for the rest.
        unsafe { self.encoder.execute(&shared.gpu, recording.commands) };
    }

    /// Counts a command that works on `bytes` bytes.
    pub fn count(&mut self, bytes: usize) {
        self.commands += 1;
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub fn timestamp(&mut self, shared: &Shared) -> Result<Stamp> {
        if shared.clock.is_some() {
            let queries = match &self.queries {
                Some(queries) => queries,
                None => self
                    .queries
                    .insert(Queries::new(&shared.gpu, MOST_COMMANDS as u32)?),
            };
            // SAFETY: the batch is open and not full, so the query exists and is unused.
            unsafe {
                self.encoder
                    .timestamp(&shared.gpu, queries.raw, self.stamps.len() as u32)
            };
        }
        self.count(0);
        let stamp = Stamp::default();
        self.stamps.push(stamp.clone());
        Ok(stamp)
    }

    pub fn submit(&mut self, shared: &Shared, queue: &Arc<Queue>) -> Result<Signal> {
        self.submitted_at = clock::now();
        // SAFETY: the batch is open, and it keeps what the work names until it is retired.
        unsafe {
            self.encoder.end(&shared.gpu)?;
            queue.submit(&shared.gpu, self.encoder.commands, &self.waits)
        }
    }

    /// Collects the results and lets go of the rest. `latest` is the stream's last timestamp.
    ///
    /// # Safety
    /// The batch has ended.
    pub unsafe fn retire(&mut self, shared: &Shared, latest: &mut u64) -> Result<()> {
        self.waits.clear();
        self.stacks.clear();
        if let Some(scratch) = self.scratch.take() {
            shared.spares.put_back(scratch);
        }
        for (buffer, range) in self.stale.drain(..) {
            // SAFETY: a command of this batch named the range, and has ended.
            unsafe { buffer.invalidate(range) }?;
        }
        // SAFETY: the batch has ended.
        unsafe { self.read_stamps(shared, latest) }?;
        let Some(mut log) = self.log.take() else {
            return Ok(());
        };
        // SAFETY: only this batch's launches wrote to it.
        unsafe { log.drain() }?;
        let mut spare = shared.logs.lock();
        if spare.len() < SPARE_LOGS {
            spare.push(log);
        }
        Ok(())
    }

    /// # Safety
    /// The batch has ended.
    unsafe fn read_stamps(&mut self, shared: &Shared, latest: &mut u64) -> Result<()> {
        if self.stamps.is_empty() {
            return Ok(());
        }
        let ticks = match &self.queries {
            // SAFETY: the batch wrote a query for each stamp.
            Some(queries) => unsafe { queries.take(self.stamps.len()) }?,
            None => Vec::new(),
        };
        for (index, stamp) in self.stamps.drain(..).enumerate() {
            *latest = match &shared.clock {
                Some(clock) => clock.time(ticks[index], self.submitted_at.max(*latest))?,
                None => clock::now(),
            };
            stamp.get_or_init(|| *latest);
        }
        Ok(())
    }

    unsafe fn prepare_to_write(&mut self, to: &Region) -> Result<()> {
        // SAFETY: the block is alive. Flushing keeps the host's dirty lines from landing later.
        unsafe {
            if let Some(range) = flush_if_incoherent(to)? {
                self.stale.push((Buffer::retain(to.start), range));
            }
        }
        Ok(())
    }
}

/// Returns the range that needed it. Only staging memory can, and it has one user at a time.
unsafe fn flush_if_incoherent(region: &Region) -> Result<Option<Range<usize>>> {
    // SAFETY: the caller's region lies in a live block.
    let buffer = unsafe { Buffer::at(region.start) };
    if region.start.host.is_none() || buffer.is_coherent() {
        return Ok(None);
    }
    let range = region.start.offset..region.start.offset + region.span();
    // SAFETY: the block is mapped, and holds the range.
    unsafe { buffer.flush(range.clone()) }?;
    Ok(Some(range))
}
