use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use ash::vk;
use ur_api::Result;

use crate::gpu::Gpu;
use crate::status::{Checked, failure};

/// How long to poll before sleeping in the driver, from which waking takes longer than short work.
const SPIN: Duration = Duration::from_micros(100);
const RETRIES: usize = 500;
const RETRY_PAUSE: Duration = Duration::from_millis(10);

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
        // A wait that lacked memory leaves the device at work on what the caller would free next.
        for _ in 0..RETRIES {
            match self.try_wait(value) {
                Err(error) if error.is_out_of_memory() => thread::sleep(RETRY_PAUSE),
                outcome => return outcome,
            }
        }
        self.try_wait(value)
    }

    fn try_wait(&self, value: u64) -> Result<()> {
        let (started, mut granted) = (Instant::now(), 0);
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
            unsafe { self.gpu.wait(&info) }?;
            // On a lost device the wait may succeed, for a value that will never come.
            granted += 1;
            if granted == RETRIES {
                return Err(failure("vkWaitSemaphores", vk::Result::ERROR_DEVICE_LOST));
            }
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
