//! The logical device and its queues.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use ash::{ext, vk};
use parking_lot::Mutex;
use ur_api::Result;
use ur_api::backend::{Priority, StreamRole};

use crate::physical::{Family, Physical};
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
    compute: Vec<Arc<Queue>>,
    transfer: Vec<Arc<Queue>>,
    /// Timeline semaphores that no stream is using, and their values. They last as long as the device,
    /// because Mesa's software timelines touch an awaited one after the waiting batch has ended.
    semaphores: Mutex<Vec<(vk::Semaphore, u64)>>,
    streams: AtomicUsize,
    submissions: AtomicU32,
    waits: AtomicU32,
}

/// A queue, which any number of streams share.
pub struct Queue {
    raw: Mutex<vk::Queue>,
    pub family: u32,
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

        let queues = |request: &vk::DeviceQueueCreateInfo<'_>| -> Vec<_> {
            let family = request.queue_family_index;
            // SAFETY: the device was created with these queues.
            let get = |index| Mutex::new(unsafe { raw.get_device_queue(family, index) });
            let queue = |index| {
                Arc::new(Queue {
                    raw: get(index),
                    family,
                })
            };
            (0..request.queue_count).map(queue).collect()
        };
        let compute = queues(&requests[0]);
        let transfer = requests.get(1).map_or_else(|| compute.clone(), queues);
        Ok(Arc::new(Self {
            raw,
            physical,
            compute,
            transfer,
            semaphores: Mutex::default(),
            streams: AtomicUsize::new(0),
            submissions: AtomicU32::new(0),
            waits: AtomicU32::new(0),
        }))
    }

    pub fn switches(&self) -> &Switches {
        &self.physical.instance.switches
    }

    /// The families that may use a buffer.
    pub fn families(&self) -> Vec<u32> {
        let mut families = vec![self.compute[0].family, self.transfer[0].family];
        families.dedup();
        families
    }

    /// The queues of a new stream, by [`Engine`].
    pub fn assign_queues(&self, role: StreamRole) -> [Arc<Queue>; 3] {
        let (urgent, others) = (&self.compute[0], &self.compute[1..]);
        let compute = match role {
            StreamRole::Queue(Priority::Low | Priority::Normal) if !others.is_empty() => {
                &others[self.streams.fetch_add(1, Ordering::Relaxed) % others.len()]
            }
            _ => urgent,
        };
        [
            compute,
            &self.transfer[0],
            &self.transfer[self.transfer.len() - 1],
        ]
        .map(Arc::clone)
    }

    /// A timeline semaphore, and the value that it stands at.
    pub fn take_semaphore(&self) -> Result<(vk::Semaphore, u64)> {
        if let Some(idle) = self.semaphores.lock().pop() {
            return Ok(idle);
        }
        let mut timeline =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
        // SAFETY: timeline semaphores are enabled.
        let raw = unsafe { self.create_semaphore(&info, None) }.of("vkCreateSemaphore")?;
        Ok((raw, 0))
    }

    pub fn put_back_semaphore(&self, raw: vk::Semaphore, value: u64) {
        self.semaphores.lock().push((raw, value));
    }

    /// # Safety
    /// As for `vkQueueSubmit`.
    pub unsafe fn submit(&self, queue: &Queue, work: vk::SubmitInfo<'_>) -> Result<()> {
        let spent = |limit| self.submissions.fetch_add(1, Ordering::Relaxed) >= limit;
        if self.switches().drop_work {
            return Ok(());
        }
        if self.switches().lose_after.is_some_and(spent) {
            return Err(failure("vkQueueSubmit", vk::Result::ERROR_DEVICE_LOST));
        }
        let queue = queue.raw.lock();
        // SAFETY: the lock gives this thread the queue, and the caller answers for the work.
        unsafe { self.queue_submit(*queue, &[work], vk::Fence::null()) }.of("vkQueueSubmit")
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
            for &(semaphore, _) in self.semaphores.get_mut().iter() {
                self.raw.destroy_semaphore(semaphore, None);
            }
            self.raw.destroy_device(None);
        }
    }
}
