//! Another API's semaphore.

use std::fmt;
use std::fs;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use ash::{khr, vk};
use core_mem::host;
use ur_api::backend::Semaphore;
use ur_api::ur::ExpExternalSemaphoreType;
use ur_api::{Result, ensure};

use crate::gpu::Gpu;
use crate::status::Checked;

const NVIDIA: u32 = 0x10DE;

pub struct VulkanSemaphore {
    pub raw: vk::Semaphore,
    kind: vk::SemaphoreType,
    gpu: Arc<Gpu>,
}

impl VulkanSemaphore {
    pub fn import(
        gpu: &Arc<Gpu>,
        descriptor: BorrowedFd<'_>,
        kind: ExpExternalSemaphoreType,
    ) -> Result<Self> {
        if gpu.physical.properties.vendor_id == NVIDIA {
            check_is_a_drivers(descriptor)?;
        }
        let kind = match kind {
            ExpExternalSemaphoreType::TIMELINE_FD => vk::SemaphoreType::TIMELINE,
            _ => vk::SemaphoreType::BINARY,
        };
        let mut typed = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut typed);
        let semaphore = Self {
            // SAFETY: timeline semaphores are enabled.
            raw: unsafe { gpu.create_semaphore(&info, None) }.of("vkCreateSemaphore")?,
            kind,
            gpu: gpu.clone(),
        };
        let extension = khr::external_semaphore_fd::Device::new(&gpu.physical.instance.raw, gpu);
        host::hand_over(descriptor, |descriptor| {
            let info = vk::ImportSemaphoreFdInfoKHR::default()
                .semaphore(semaphore.raw)
                .handle_type(vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD)
                .fd(descriptor);
            // SAFETY: a device that offers this kind has the extension, and the semaphore is new.
            unsafe { extension.import_semaphore_fd(&info) }.of("vkImportSemaphoreFdKHR")
        })?;
        Ok(semaphore)
    }
}

/// NVIDIA's driver 580 refuses a wrong file too, but from then on it allocates no memory.
fn check_is_a_drivers(descriptor: BorrowedFd<'_>) -> Result<()> {
    let file = fs::read_link(format!("/proc/self/fd/{}", descriptor.as_raw_fd()));
    let file = file.unwrap_or_default();
    let is_in = |start| file.to_string_lossy().starts_with(start);
    ensure!(
        ["/dev/nvidia", "/dev/dri/", "anon_inode:sync"]
            .into_iter()
            .any(is_in),
        INVALID_VALUE,
        "the descriptor is of {file:?}, which is no GPU's semaphore"
    );
    Ok(())
}

impl Semaphore for VulkanSemaphore {
    /// Streams share the device's queues, so one must never wait for a signal that is not on its
    /// way. Vulkan promises that of a binary semaphore's.
    fn is_awaited_on_host(&self) -> bool {
        self.kind == vk::SemaphoreType::TIMELINE
    }

    fn wait(&self, value: u64, timeout: Duration) -> Result<bool> {
        let (semaphores, values) = ([self.raw], [value]);
        let info = vk::SemaphoreWaitInfo::default()
            .semaphores(&semaphores)
            .values(&values);
        // SAFETY: the semaphore is alive, and only a timeline is awaited here.
        match unsafe { self.gpu.wait_semaphores(&info, timeout.as_nanos() as u64) } {
            Err(vk::Result::TIMEOUT) => Ok(false),
            outcome => outcome.of("vkWaitSemaphores").map(|()| true),
        }
    }
}

impl fmt::Debug for VulkanSemaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

impl Drop for VulkanSemaphore {
    fn drop(&mut self) {
        // SAFETY: its commands have ended.
        unsafe { self.gpu.destroy_semaphore(self.raw, None) };
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn an_ordinary_file_is_kept_from_the_driver() {
        for path in ["/dev/null", "/proc/self/exe"] {
            let refusal = check_is_a_drivers(fs::File::open(path).unwrap().as_fd()).unwrap_err();
            assert!(refusal.to_string().contains("no GPU's semaphore"));
        }
    }
}
