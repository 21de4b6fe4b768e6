//! A program's own Vulkan device on the fixture's GPU, which exports buffers and semaphores.

// SAFETY, for every block below: each handle is this device's, each structure outlives its call,
// and nothing is destroyed.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::os::fd::{FromRawFd, OwnedFd};

use ash::{khr, vk};

use crate::client::{DeviceInfo, Fixture, Queried};

pub struct Renderer {
    device: ash::Device,
    instance: ash::Instance,
    queue: vk::Queue,
    memory: vk::PhysicalDeviceMemoryProperties,
}

impl Renderer {
    /// It is never destroyed, since some drivers crash when they are unloaded.
    pub fn beside(f: &Fixture) -> Self {
        let mut uuid = [0u8; 16];
        let _ = f.device.query(
            DeviceInfo::UUID,
            16,
            uuid.as_mut_ptr().cast(),
            std::ptr::null_mut(),
        );
        let found = unsafe { Self::open(uuid) };
        found.unwrap_or_else(|| skip!(machine: "no Vulkan driver exports from this device"))
    }

    unsafe fn open(uuid: [u8; 16]) -> Option<Self> {
        unsafe {
            let entry = Box::leak(Box::new(ash::Entry::load().ok()?));
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&info, None).ok()?;
            let mut all = instance.enumerate_physical_devices().ok()?.into_iter();
            let physical = all.find(|&physical| {
                let mut identity = vk::PhysicalDeviceIDProperties::default();
                let mut properties =
                    vk::PhysicalDeviceProperties2::default().push_next(&mut identity);
                instance.get_physical_device_properties2(physical, &mut properties);
                identity.device_uuid == uuid
            })?;
            let offered = instance
                .enumerate_device_extension_properties(physical)
                .ok()?;
            let is_offered = |name| {
                offered
                    .iter()
                    .any(|each| each.extension_name_as_c_str() == Ok(name))
            };
            let wanted = [
                khr::external_memory_fd::NAME,
                khr::external_semaphore_fd::NAME,
            ];
            let extensions = wanted.into_iter().filter(|name| is_offered(*name));
            let extensions = Vec::from_iter(extensions.map(|name| name.as_ptr()));
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let mut features =
                vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .push_next(&mut features);
            let device = instance.create_device(physical, &info, None).ok()?;
            Some(Self {
                queue: device.get_device_queue(0, 0),
                memory: instance.get_physical_device_memory_properties(physical),
                device,
                instance,
            })
        }
    }

    pub fn buffer(&self, size: usize) -> (vk::Buffer, OwnedFd) {
        let (device, kind) = (&self.device, vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD);
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(kind);
        let info = vk::BufferCreateInfo::default()
            .size(size as u64)
            .usage(vk::BufferUsageFlags::TRANSFER_DST)
            .push_next(&mut external);
        unsafe {
            let buffer = device.create_buffer(&info, None).unwrap();
            let needs = device.get_buffer_memory_requirements(buffer);
            let is_local = |index: &u32| {
                let flags = self.memory.memory_types[*index as usize].property_flags;
                needs.memory_type_bits >> index & 1 == 1
                    && flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
            };
            let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(kind);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index((0..32).find(is_local).unwrap())
                .push_next(&mut export);
            let memory = device.allocate_memory(&info, None).unwrap();
            device.bind_buffer_memory(buffer, memory, 0).unwrap();
            let info = vk::MemoryGetFdInfoKHR::default()
                .memory(memory)
                .handle_type(kind);
            let descriptor =
                khr::external_memory_fd::Device::new(&self.instance, device).get_memory_fd(&info);
            (buffer, OwnedFd::from_raw_fd(descriptor.unwrap()))
        }
    }

    /// Returns when it has ended.
    pub fn fill(&self, buffer: vk::Buffer, word: u32) {
        let device = &self.device;
        unsafe {
            let pool = device
                .create_command_pool(&Default::default(), None)
                .unwrap();
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool)
                .command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info).unwrap();
            device
                .begin_command_buffer(commands[0], &Default::default())
                .unwrap();
            device.cmd_fill_buffer(commands[0], buffer, 0, vk::WHOLE_SIZE, word);
            device.end_command_buffer(commands[0]).unwrap();
            self.run(vk::SubmitInfo::default().command_buffers(&commands));
        }
    }

    pub fn semaphore(&self, is_timeline: bool) -> (vk::Semaphore, OwnedFd) {
        let kind = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(kind);
        let mut typed = vk::SemaphoreTypeCreateInfo::default().semaphore_type(match is_timeline {
            true => vk::SemaphoreType::TIMELINE,
            false => vk::SemaphoreType::BINARY,
        });
        let info = vk::SemaphoreCreateInfo::default()
            .push_next(&mut export)
            .push_next(&mut typed);
        unsafe {
            let semaphore = self.device.create_semaphore(&info, None).unwrap();
            let info = vk::SemaphoreGetFdInfoKHR::default()
                .semaphore(semaphore)
                .handle_type(kind);
            let extension = khr::external_semaphore_fd::Device::new(&self.instance, &self.device);
            (
                semaphore,
                OwnedFd::from_raw_fd(extension.get_semaphore_fd(&info).unwrap()),
            )
        }
    }

    pub fn signal(&self, semaphore: vk::Semaphore, value: u64) {
        let (semaphores, values) = ([semaphore], [value]);
        let mut timeline =
            vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&values);
        self.run(
            vk::SubmitInfo::default()
                .signal_semaphores(&semaphores)
                .push_next(&mut timeline),
        );
    }

    pub fn wait(&self, semaphore: vk::Semaphore, value: u64) {
        let (semaphores, values) = ([semaphore], [value]);
        let mut timeline =
            vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&values);
        let work = vk::SubmitInfo::default()
            .wait_semaphores(&semaphores)
            .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS]);
        self.run(work.push_next(&mut timeline));
    }

    fn run(&self, work: vk::SubmitInfo<'_>) {
        unsafe {
            self.device
                .queue_submit(self.queue, &[work], vk::Fence::null())
                .unwrap();
            self.device.queue_wait_idle(self.queue).unwrap();
        }
    }
}
