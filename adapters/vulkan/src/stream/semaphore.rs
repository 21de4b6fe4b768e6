use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use ash::vk;
use ur_api::Result;

use crate::gpu::Gpu;
use crate::status::{Checked, failure};

/// How long to poll before sleeping in the driver, from which waking takes longer than short work.
const SPIN: Duration = Duration::from_micros(100);

/// A timeline semaphore, which counts the batches of one stream that have ended.
pub struct Semaphore {
    pub raw: vk::Semaphore,
    /// The highest value that the host has seen.
    seen: AtomicU64,
    gpu: Arc<Gpu>,
}

impl Semaphore {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Arc<Self>> {
        let (raw, value) = gpu.take_semaphore()?;
        Ok(Arc::new(Self {
            raw,
            seen: AtomicU64::new(value),
            gpu: gpu.clone(),
        }))
    }

    pub fn seen(&self) -> u64 {
        self.seen.load(Ordering::Acquire)
    }

    pub fn has_reached(&self, value: u64) -> Result<bool> {
        if self.seen() >= value {
            return Ok(true);
        }
        let call = "vkGetSemaphoreCounterValue";
        // SAFETY: the semaphore is alive.
        let now = unsafe { self.gpu.get_semaphore_counter_value(self.raw) }.of(call)?;
        // Some drivers release a lost device's waiters by signalling the last value there is.
        if now == u64::MAX {
            return Err(failure(call, vk::Result::ERROR_DEVICE_LOST));
        }
        self.seen.fetch_max(now, Ordering::AcqRel);
        Ok(now >= value)
    }

    /// Waits for a value whose batch has been submitted.
    pub fn wait(&self, value: u64) -> Result<()> {
        let started = Instant::now();
        while !self.has_reached(value)? {
            // A device that is the CPU needs the core.
            if !self.gpu.physical.is_cpu() && started.elapsed() < SPIN {
                std::hint::spin_loop();
                continue;
            }
            let (semaphores, values) = ([self.raw], [value]);
            let info = vk::SemaphoreWaitInfo::default()
                .semaphores(&semaphores)
                .values(&values);
            // SAFETY: the semaphore is alive.
            unsafe { self.gpu.wait_semaphores(&info, u64::MAX) }.of("vkWaitSemaphores")?;
        }
        Ok(())
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // Its own stream has finished, and each batch that waits for it holds it.
        self.gpu.put_back_semaphore(self.raw, self.seen());
    }
}
