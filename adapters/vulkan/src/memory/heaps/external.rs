//! `VkDeviceMemory` that is exported as a file descriptor, or imported from one.

use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use ash::khr::external_memory_fd;
use ash::vk::{self, ExternalMemoryHandleTypeFlags as Kind};
use core_mem::host;
use ur_api::{Result, ensure};

use super::{Backing, Heaps};
use crate::status::Checked;

/// A CPU's driver keeps a descriptor open for each exportable allocation.
const MOST_EXPORTS_ON_HOST: usize = 128;

#[derive(Clone, Copy)]
pub enum Source<'a> {
    New,
    Imported(BorrowedFd<'a>),
}

impl Heaps {
    pub fn has_exports_to_spare(&self) -> bool {
        let is_crowded = || self.ledger.lock().tenants.len() >= MOST_EXPORTS_ON_HOST;
        self.has_allocations_to_spare() && !(self.gpu.physical.runs_on_host && is_crowded())
    }

    /// For a kind that the device offers. An opaque descriptor does not tell its memory type, so
    /// both sides take the first one of the device's own heap.
    pub fn allocate_external(
        self: &Arc<Self>,
        needs: vk::MemoryRequirements,
        kind: Kind,
        source: Source<'_>,
    ) -> Result<Backing> {
        let (allowed, info) = (needs.memory_type_bits, vk::MemoryAllocateInfo::default());
        let Source::Imported(descriptor) = source else {
            let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(kind);
            let (info, memory_type) =
                (info.push_next(&mut export), self.find_device_type(allowed)?);
            // SAFETY: nothing is imported.
            let mut backing = unsafe { self.allocate_alone(info, memory_type, needs.size) }?;
            backing.count_as_device_memory(needs.size)?;
            backing.exported_as = kind;
            return Ok(backing);
        };
        let memory_type = match kind {
            Kind::OPAQUE_FD => self.find_device_type(allowed),
            _ => self.find_type(allowed & self.types_of(descriptor, kind)?, |_| true),
        }?;
        host::hand_over(descriptor, |descriptor| {
            let mut import = vk::ImportMemoryFdInfoKHR::default()
                .handle_type(kind)
                .fd(descriptor);
            // SAFETY: the driver checks the descriptor, and holds a reference to its memory.
            unsafe { self.allocate_alone(info.push_next(&mut import), memory_type, needs.size) }
        })
    }

    fn types_of(&self, descriptor: BorrowedFd<'_>, kind: Kind) -> Result<u32> {
        let (descriptor, mut found) = (descriptor.as_raw_fd(), Default::default());
        // SAFETY: a device that offers this kind has the extension, and the kind is not opaque.
        unsafe {
            self.descriptors()
                .get_memory_fd_properties(kind, descriptor, &mut found)
        }
        .of("vkGetMemoryFdPropertiesKHR")?;
        Ok(found.memory_type_bits)
    }

    fn descriptors(&self) -> external_memory_fd::Device {
        external_memory_fd::Device::new(&self.gpu.physical.instance.raw, &self.gpu)
    }
}

impl Backing {
    pub fn export(&self) -> Result<OwnedFd> {
        ensure!(
            !self.exported_as.is_empty(),
            UNSUPPORTED_FEATURE,
            "the driver had no exportable allocation to spare for this memory"
        );
        let info = vk::MemoryGetFdInfoKHR::default()
            .memory(self.memory)
            .handle_type(self.exported_as);
        // SAFETY: the memory was made to be exported so, and the descriptor is a new one.
        unsafe {
            let descriptor = self.heaps.descriptors().get_memory_fd(&info);
            Ok(host::adopt_descriptor(descriptor.of("vkGetMemoryFdKHR")?))
        }
    }

    /// Some drivers grant more than the heap holds, and fail only when it is touched.
    fn count_as_device_memory(&mut self, size: u64) -> Result<()> {
        let (_, capacity) = self.heaps.gpu.physical.device_heap();
        let mut ledger = self.heaps.ledger.lock();
        ensure!(
            ledger.device_bytes + size <= capacity,
            OUT_OF_DEVICE_MEMORY,
            "no room for {size} bytes of device memory: {} of {capacity} are held",
            ledger.device_bytes
        );
        ledger.device_bytes += size;
        self.device_bytes = size;
        Ok(())
    }
}
