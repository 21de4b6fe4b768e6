//! The logical device.

use std::ffi::CStr;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};

use ash::{ext, khr, vk};
use ur_api::backend::{Priority, StreamRole};
use ur_api::{Result, error};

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
    /// Binds sparse memory. It is one of those only where its family has none to spare.
    binder: Option<Arc<Queue>>,
    /// The sizes of the live sparse buffers.
    pub sparse_bytes: AtomicU64,
    streams: AtomicUsize,
    submissions: AtomicU32,
    waits: AtomicU32,
}

impl Gpu {
    pub fn new(physical: Physical) -> Result<Arc<Self>> {
        let request = |family: Family, priorities: &[f32]| {
            let count = priorities.len().min(family.queues as usize);
            (family.index, priorities[..count].to_vec())
        };
        let mut priorities = vec![request(physical.compute, &COMPUTE_PRIORITIES)];
        let compute_queues = priorities[0].1.len();
        let engines = physical
            .transfer
            .filter(|family| family.index != physical.compute.index);
        priorities.extend(engines.map(|family| request(family, &TRANSFER_PRIORITIES)));
        let spare = (physical.binding).and_then(|family| add_queue(&mut priorities, family));
        let requests = Vec::from_iter(priorities.iter().map(|(family, priorities)| {
            vk::DeviceQueueCreateInfo::default()
                .queue_family_index(*family)
                .queue_priorities(priorities)
        }));

        let mut extensions = Vec::from_iter(physical.features.extensions().map(CStr::as_ptr));
        if physical.import_alignment.is_some() {
            extensions.push(ext::external_memory_host::NAME.as_ptr());
        }
        if physical.places_maps {
            extensions.push(khr::map_memory2::NAME.as_ptr());
            extensions.push(ext::map_memory_placed::NAME.as_ptr());
        }
        if physical.calibrated {
            extensions.push(ext::calibrated_timestamps::NAME.as_ptr());
        }
        extensions.extend(
            physical
                .externals
                .extensions
                .iter()
                .map(|name| name.as_ptr()),
        );
        let mut features = physical.features;
        let mut features = features.chain(physical.properties.api_version);
        let mut placing = vk::PhysicalDeviceMapMemoryPlacedFeaturesEXT::default()
            .memory_map_placed(true)
            .memory_unmap_reserve(true);
        if physical.places_maps {
            features = features.push_next(&mut placing);
        }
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
            compute_queues,
            binder: None,
            sparse_bytes: AtomicU64::new(0),
            streams: AtomicUsize::new(0),
            submissions: AtomicU32::new(0),
            waits: AtomicU32::new(0),
        };
        if gpu.switches().no_queues {
            return Ok(Arc::new(gpu));
        }
        for request in requests {
            for index in 0..request.queue_count {
                // SAFETY: the device was created with these queues.
                let queue = unsafe { Queue::new(&gpu, request.queue_family_index, index) }?;
                match spare == Some((queue.family, index)) {
                    true => gpu.binder = Some(queue),
                    false => gpu.queues.push(queue),
                }
            }
        }
        if let (None, Some(family)) = (spare, gpu.physical.binding) {
            let mut queues = gpu.queues.iter();
            gpu.binder = queues.rfind(|queue| queue.family == family.index).cloned();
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

    /// Returns when the binds have been made.
    ///
    /// # Safety
    /// As for `vkQueueBindSparse`.
    pub unsafe fn bind_sparse(
        &self,
        buffer: vk::Buffer,
        binds: &[vk::SparseMemoryBind],
    ) -> Result<()> {
        let missing = || error!(UNSUPPORTED_FEATURE, "no queue binds sparse memory");
        let binder = self.binder.as_ref().ok_or_else(missing)?;
        // SAFETY: the queue's family binds, and the caller answers for the rest.
        unsafe { binder.bind_sparse(self, buffer, binds) }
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

/// Asks for one more queue of a family that has one, so that a bind need not wait behind a kernel.
/// Gives the family and the index of that queue.
fn add_queue(priorities: &mut Vec<(u32, Vec<f32>)>, family: Family) -> Option<(u32, u32)> {
    if priorities.iter().all(|(index, _)| *index != family.index) {
        priorities.push((family.index, Vec::new()));
    }
    let (_, queues) = (priorities.iter_mut()).find(|(index, _)| *index == family.index)?;
    let index = queues.len() as u32;
    (index < family.queues).then(|| {
        queues.push(1.0);
        (family.index, index)
    })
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
            let is_shared = |binder| self.queues.iter().any(|queue| Arc::ptr_eq(queue, binder));
            let spare = self.binder.iter().filter(|&binder| !is_shared(binder));
            for queue in self.queues.iter().chain(spare) {
                self.raw.destroy_semaphore(queue.semaphore, None);
            }
            self.raw.destroy_device(None);
        }
    }
}
