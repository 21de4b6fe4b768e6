//! The device's few queues, which any number of streams share.
//!
//! Each has one timeline semaphore, which counts its submissions. NVIDIA's driver takes 0.3 ms and
//! more to make a semaphore, so a stream has none of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use ash::vk;
use parking_lot::Mutex;
use ur_api::Result;

use crate::gpu::Gpu;
use crate::status::{Checked, failure};

/// How long to poll before sleeping in the driver. Waking from that can take 0.2 ms.
const SPIN: Duration = Duration::from_millis(2);
const RETRIES: usize = 500;
const RETRY_PAUSE: Duration = Duration::from_millis(10);

pub struct Queue {
    /// With how many submissions it has had.
    raw: Mutex<(vk::Queue, u64)>,
    pub family: u32,
    /// The device destroys it.
    pub semaphore: vk::Semaphore,
    /// The semaphore's highest value that the host has seen.
    seen: AtomicU64,
}

/// The end of one submission.
#[derive(Clone)]
pub struct Signal {
    queue: Arc<Queue>,
    value: u64,
}

/// What a submission does with another API's semaphore, and at which value.
#[derive(Clone, Copy)]
pub enum External {
    Wait(vk::Semaphore, u64),
    Signal(vk::Semaphore, u64),
}

/// Signals to wait for: only the latest of each queue's.
#[derive(Default)]
pub struct Waits(Vec<Signal>);

impl Waits {
    pub fn add(&mut self, signal: Signal) {
        if !self.0.iter().any(|known| known.implies(&signal)) {
            self.0.retain(|known| !signal.implies(known));
            self.0.push(signal);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl Queue {
    /// # Safety
    /// The device was created with this queue, and nothing else uses it.
    pub unsafe fn new(gpu: &Gpu, family: u32, index: u32) -> Result<Arc<Self>> {
        let mut timeline =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
        // SAFETY: timeline semaphores are enabled, and the caller answers for the queue.
        unsafe {
            Ok(Arc::new(Self {
                raw: Mutex::new((gpu.get_device_queue(family, index), 0)),
                family,
                semaphore: gpu.create_semaphore(&info, None).of("vkCreateSemaphore")?,
                seen: AtomicU64::new(0),
            }))
        }
    }

    /// # Safety
    /// `commands` is ended, suits the family, and lasts with all that it names until the signal.
    pub unsafe fn submit(
        self: &Arc<Self>,
        gpu: &Gpu,
        commands: vk::CommandBuffer,
        after: &Waits,
    ) -> Result<Signal> {
        // SAFETY: the same contract.
        unsafe { self.submit_with(gpu, &[commands], after, None) }
    }

    /// # Safety
    /// As for [`Self::submit`], and another API's semaphore lasts until the signal too.
    pub unsafe fn submit_with(
        self: &Arc<Self>,
        gpu: &Gpu,
        commands: &[vk::CommandBuffer],
        after: &Waits,
        external: Option<External>,
    ) -> Result<Signal> {
        let pair = |signal: &Signal| (signal.queue.semaphore, signal.value);
        let mut waits: (Vec<_>, Vec<_>) = after.0.iter().map(pair).unzip();
        let (raw, submissions) = &mut *self.raw.lock();
        let mut signals = (vec![self.semaphore], vec![*submissions + 1]);
        match external {
            Some(External::Wait(semaphore, value)) => waits.extend([(semaphore, value)]),
            Some(External::Signal(semaphore, value)) => signals.extend([(semaphore, value)]),
            None => {}
        }
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.0.len()];
        let mut timeline = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&waits.1)
            .signal_semaphore_values(&signals.1);
        let work = vk::SubmitInfo::default()
            .wait_semaphores(&waits.0)
            .wait_dst_stage_mask(&stages)
            .command_buffers(commands)
            .signal_semaphores(&signals.0)
            .push_next(&mut timeline);
        // SAFETY: the lock gives this thread the queue, and the caller answers for the work.
        unsafe { gpu.submit(*raw, work) }?;
        *submissions += 1;
        Ok(Signal {
            queue: self.clone(),
            value: *submissions,
        })
    }

    /// Binds are in no order with submissions, so they keep off the semaphore and are awaited here.
    ///
    /// # Safety
    /// The family binds sparse memory, and the binds suit the buffer.
    pub unsafe fn bind_sparse(
        &self,
        gpu: &Gpu,
        buffer: vk::Buffer,
        binds: &[vk::SparseMemoryBind],
    ) -> Result<()> {
        let buffers = [vk::SparseBufferMemoryBindInfo::default()
            .buffer(buffer)
            .binds(binds)];
        let info = [vk::BindSparseInfo::default().buffer_binds(&buffers)];
        // SAFETY: the lock gives this thread the queue, and the caller answers for the binds. The
        // fence goes once they have ended, or have failed.
        unsafe {
            let fence = (gpu.create_fence(&Default::default(), None)).of("vkCreateFence")?;
            let queued = gpu.queue_bind_sparse(self.raw.lock().0, &info, fence);
            let wait = || (gpu.wait_for_fences(&[fence], true, u64::MAX)).of("vkWaitForFences");
            let outcome = (queued.of("vkQueueBindSparse")).and_then(|()| persist(wait));
            gpu.destroy_fence(fence, None);
            outcome
        }
    }
}

impl Signal {
    /// Whether `other` has come whenever this has.
    fn implies(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.queue, &other.queue) && self.value >= other.value
    }

    pub fn has_come(&self, gpu: &Gpu) -> Result<bool> {
        let Self { queue, value } = self;
        if queue.seen.load(Ordering::Acquire) >= *value {
            return Ok(true);
        }
        let call = "vkGetSemaphoreCounterValue";
        // SAFETY: the semaphore lasts as long as the device.
        let now = unsafe { gpu.get_semaphore_counter_value(queue.semaphore) }.of(call)?;
        // Some drivers release a lost device's waiters by signalling the last value there is.
        if now == u64::MAX {
            return Err(failure(call, vk::Result::ERROR_DEVICE_LOST));
        }
        queue.seen.fetch_max(now, Ordering::AcqRel);
        Ok(now >= *value)
    }

    pub fn wait(&self, gpu: &Gpu) -> Result<()> {
        persist(|| self.try_wait(gpu))
    }

    fn try_wait(&self, gpu: &Gpu) -> Result<()> {
        let (started, mut granted) = (Instant::now(), 0);
        while !self.has_come(gpu)? {
            // A device that is the CPU needs the core.
            if !gpu.physical.is_cpu() && started.elapsed() < SPIN {
                std::hint::spin_loop();
                continue;
            }
            let (semaphores, values) = ([self.queue.semaphore], [self.value]);
            let info = vk::SemaphoreWaitInfo::default()
                .semaphores(&semaphores)
                .values(&values);
            // SAFETY: the semaphore lasts as long as the device.
            unsafe { gpu.wait(&info) }?;
            // On a lost device the wait may succeed, for a value that will never come.
            granted += 1;
            if granted == RETRIES {
                return Err(failure("vkWaitSemaphores", vk::Result::ERROR_DEVICE_LOST));
            }
        }
        Ok(())
    }
}

/// A wait that lacked memory leaves the device at work on what the caller would free next.
fn persist(wait: impl Fn() -> Result<()>) -> Result<()> {
    for _ in 0..RETRIES {
        match wait() {
            Err(error) if error.is_out_of_memory() => thread::sleep(RETRY_PAUSE),
            outcome => return outcome,
        }
    }
    wait()
}
