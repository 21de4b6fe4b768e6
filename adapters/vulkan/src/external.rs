//! Which of a physical device's objects can be shared as file descriptors.

use std::ffi::CStr;

use ash::vk::{
    self, ExternalMemoryFeatureFlags as Features, ExternalMemoryHandleTypeFlags as Kind,
};
use ash::{ext, khr};
use ur_api::backend::Shareable;
use ur_api::ur::{ExpExternalMemType, ExpExternalSemaphoreType};

use crate::memory::{RESERVATION_FLAGS, USAGE};
use crate::physical::Physical;

const EXTENSIONS: [&CStr; 3] = [
    khr::external_memory_fd::NAME,
    ext::external_memory_dma_buf::NAME,
    khr::external_semaphore_fd::NAME,
];

#[derive(Default)]
pub struct Externals {
    /// Those that the logical device turns on.
    pub extensions: Vec<&'static CStr>,
    opaque: Features,
    dma_buf: Features,
    /// Of opaque memory that is bound to a reservation.
    reserved: Features,
    binary_semaphores: bool,
    timeline_semaphores: bool,
}

impl Externals {
    pub fn of(physical: &Physical) -> Self {
        let [memory, dma_buf, semaphores] = EXTENSIONS.map(|name| physical.has(name));
        let buffers = |is_offered, flags, kind| match is_offered {
            true => buffer_features(physical, flags, kind),
            false => Features::empty(),
        };
        let (plain, has_reservations) =
            (vk::BufferCreateFlags::empty(), physical.has_reservations());
        Self {
            extensions: Vec::from_iter(EXTENSIONS.into_iter().filter(|name| physical.has(name))),
            opaque: buffers(memory, plain, Kind::OPAQUE_FD),
            dma_buf: buffers(dma_buf, plain, Kind::DMA_BUF_EXT),
            reserved: buffers(
                memory && has_reservations,
                RESERVATION_FLAGS,
                Kind::OPAQUE_FD,
            ),
            binary_semaphores: semaphores && imports(physical, vk::SemaphoreType::BINARY),
            timeline_semaphores: semaphores && imports(physical, vk::SemaphoreType::TIMELINE),
        }
    }

    pub fn offer(&self, what: Shareable) -> bool {
        let of = |kind| match kind {
            ExpExternalMemType::OPAQUE_FD => self.opaque,
            ExpExternalMemType::DMA_BUF => self.dma_buf,
            _ => Features::empty(),
        };
        let both_ways = Features::EXPORTABLE | Features::IMPORTABLE;
        match what {
            Shareable::Blocks => self.opaque.contains(both_ways),
            Shareable::Physical => self.reserved.contains(both_ways),
            Shareable::Export(kind) => of(kind).contains(Features::EXPORTABLE),
            Shareable::Import(kind) => of(kind).contains(Features::IMPORTABLE),
            Shareable::Semaphore(ExpExternalSemaphoreType::OPAQUE_FD) => self.binary_semaphores,
            Shareable::Semaphore(ExpExternalSemaphoreType::TIMELINE_FD) => self.timeline_semaphores,
            _ => false,
        }
    }
}

/// Nothing, if the memory would have to be dedicated to its buffer on both sides.
fn buffer_features(physical: &Physical, flags: vk::BufferCreateFlags, kind: Kind) -> Features {
    let info = vk::PhysicalDeviceExternalBufferInfo::default()
        .flags(flags)
        .usage(USAGE)
        .handle_type(kind);
    let (instance, mut found) = (&physical.instance.raw, Default::default());
    // SAFETY: the handle is this instance's, and Vulkan 1.2 has the query.
    unsafe {
        instance.get_physical_device_external_buffer_properties(physical.raw, &info, &mut found)
    };
    match found.external_memory_properties.external_memory_features {
        features if features.contains(Features::DEDICATED_ONLY) => Features::empty(),
        features => features,
    }
}

fn imports(physical: &Physical, kind: vk::SemaphoreType) -> bool {
    let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
    let info = vk::PhysicalDeviceExternalSemaphoreInfo::default()
        .handle_type(vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD)
        .push_next(&mut kind);
    let (instance, mut found) = (&physical.instance.raw, Default::default());
    // SAFETY: the handle is this instance's, and Vulkan 1.2 has the query.
    unsafe {
        instance.get_physical_device_external_semaphore_properties(physical.raw, &info, &mut found)
    };
    (found.external_semaphore_features).contains(vk::ExternalSemaphoreFeatureFlags::IMPORTABLE)
}
