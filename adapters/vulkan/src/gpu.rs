//! The logical device.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use ash::{ext, vk};
use ur_api::Result;
use ur_api::backend::{Priority, StreamRole};

use crate::physical::{Family, Physical};
use crate::queue::Queue;
use crate::status::{Checked, failure};
use crate::switches::Switches;

/// The first compute queue is kept for urgent work, where there are several.
const COMPUTE_PRIORITIES: [f32; 4] = [1.0, 0.5, 0.5, 0.5];
/// One transfer queue for each direction, since the bus carries both at once.
const TRANSFER_PRIORITIES: [f32; 2] = [1.0, 1.0];

/// The part of the device that runs a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Compute,
    Upload,
    Download,
}

/// A logical device. Whatever is made from it holds it.
pub struct Gpu {
    raw: ash::Device,
    pub physical: Physical,
    /// The compute queues, and then any transfer queues.
    queues: Vec<Arc<Queue>>,
    compute_queues: usize,
    streams: AtomicUsize,
    submissions: AtomicU32,
    waits: AtomicU32,
}

impl Gpu {
    pub fn new(physical: Physical) -> Result<Arc<Self>> {
        let request = |family: Family, priorities: &'static [f32]| {
            vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family.index)
                .queue_priorities(&priorities[..priorities.len().min(family.queues as usize)])
        };
        let mut requests = vec![request(physical.compute, &COMPUTE_PRIORITIES)];
        let engines = physical
            .transfer
            .filter(|family| family.index != physical.compute.index);
        requests.extend(engines.map(|family| request(family, &TRANSFER_PRIORITIES)));

        let mut extensions = Vec::new();
        if physical.import_alignment.is_some() {
            extensions.push(ext::external_memory_host::NAME.as_ptr());
        }
        if physical.calibrated {
            extensions.push(ext::calibrated_timestamps::NAME.as_ptr());
        }
        let mut features = physical.features;
        let mut features = features.chain(physical.properties.api_version);
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&requests)
            .enabled_extension_names(&extensions)
            .push_next(&mut features);
        // SAFETY: the survey found each of these queues, extensions and features.
        let raw = unsafe {
            physical
                .instance
                .raw
                .create_device(physical.raw, &info, None)
        }
        .of("vkCreateDevice")?;

        let mut gpu = Self {
            raw,
            physical,
            queues: Vec::new(),
            compute_queues: requests[0].queue_count as usize,
            streams: AtomicUsize::new(0),
            submissions: AtomicU32::new(0),
            waits: AtomicU32::new(0),
        };
        for request in requests {
            for index in 0..request.queue_count {
                // SAFETY: the device was created with these queues.
                let queue = unsafe { Queue::new(&gpu, request.queue_family_index, index) }?;
                gpu.queues.push(queue);
            }
        }
        Ok(Arc::new(gpu))
    }

    pub fn switches(&self) -> &Switches {
        &self.physical.instance.switches
    }

    /// The families that may use a buffer.
    pub fn families(&self) -> Vec<u32> {
        let mut families = Vec::from_iter(self.queues.iter().map(|queue| queue.family));
        families.dedup();
        families
    }

    /// The queues of a new stream, by [`Engine`].
    pub fn assign_queues(&self, role: StreamRole) -> [Arc<Queue>; 3] {
        let (compute, transfer) = self.queues.split_at(self.compute_queues);
        let transfer = if transfer.is_empty() {
            compute
        } else {
            transfer
        };
        let (urgent, others) = (&compute[0], &compute[1..]);
        let compute = match role {
            StreamRole::Queue(Priority::Low | Priority::Normal) if !others.is_empty() => {
                &others[self.streams.fetch_add(1, Ordering::Relaxed) % others.len()]
            }
            _ => urgent,
        };
        [compute, &transfer[0], &transfer[transfer.len() - 1]].map(Arc::clone)
    }

    /// # Safety
    /// As for `vkQueueSubmit`.
    pub unsafe fn submit(&self, queue: vk::Queue, work: vk::SubmitInfo<'_>) -> Result<()> {
        let spent = |limit| self.submissions.fetch_add(1, Ordering::Relaxed) >= limit;
        if self.switches().lose_after.is_some_and(spent) {
            return Err(failure("vkQueueSubmit", vk::Result::ERROR_DEVICE_LOST));
        }
        if self.switches().drop_work {
            return Ok(());
        }
        // SAFETY: the same contract.
        unsafe { self.queue_submit(queue, &[work], vk::Fence::null()) }.of("vkQueueSubmit")
    }

    /// # Safety
    /// As for `vkWaitSemaphores`.
    pub unsafe fn wait(&self, info: &vk::SemaphoreWaitInfo<'_>) -> Result<()> {
        let is_starved = |count| self.waits.fetch_add(1, Ordering::Relaxed) < count;
        match self.switches().starve_waits.is_some_and(is_starved) {
            true => Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
            false if self.switches().drop_work => Ok(()),
            // SAFETY: the same contract.
            false => unsafe { self.wait_semaphores(info, u64::MAX) },
        }
        .of("vkWaitSemaphores")
    }
}

impl Deref for Gpu {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.raw
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: everything made from the device held it, and streams finish before they go.
        unsafe {
            // It fails only on a lost device, which is idle too.
            let _ = self.raw.device_wait_idle();
            for queue in &self.queues {
                self.raw.destroy_semaphore(queue.semaphore, None);
            }
            self.raw.destroy_device(None);
        }
    }
}
