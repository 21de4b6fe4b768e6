//! Commands that are recorded once, in a secondary command buffer that batches then run.

use std::fmt;
use std::sync::Arc;

use ash::vk;
use ferrule_jit::vulkan::Input;
use ur_api::backend::{Command, Launch, Recorder, Recording};
use ur_api::{Result, bail, ensure};

use super::Shared;
use super::launch::AnyKernel;
use super::scratch::Scratch;
use crate::encoder::Encoder;
use crate::gpu::Engine;
use crate::pipeline::Dispatch;
use crate::portable::{Addresses, PortableKernel};
use crate::status::Checked;

pub struct VulkanRecorder {
    encoder: Encoder,
    recording: VulkanRecording,
}

pub struct VulkanRecording {
    pub commands: vk::CommandBuffer,
    pool: vk::CommandPool,
    /// The arguments that do not fit the push constants.
    spilled: Vec<Scratch>,
    shared: Arc<Shared>,
}

impl VulkanRecorder {
    pub fn new(shared: Arc<Shared>) -> Result<Self> {
        let gpu = shared.gpu.clone();
        let info =
            vk::CommandPoolCreateInfo::default().queue_family_index(gpu.physical.compute.index);
        let mut recording = VulkanRecording {
            commands: vk::CommandBuffer::null(),
            // SAFETY: the device has this family.
            pool: unsafe { gpu.create_command_pool(&info, None) }.of("vkCreateCommandPool")?,
            spilled: Vec::new(),
            shared,
        };
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(recording.pool)
            .level(vk::CommandBufferLevel::SECONDARY)
            .command_buffer_count(1);
        // SAFETY: the pool is this recording's alone.
        recording.commands =
            unsafe { gpu.allocate_command_buffers(&info) }.of("vkAllocateCommandBuffers")?[0];

        let inherited = vk::CommandBufferInheritanceInfo::default();
        let info = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
            .inheritance_info(&inherited);
        // SAFETY: the buffer is new.
        unsafe { gpu.begin_command_buffer(recording.commands, &info) }
            .of("vkBeginCommandBuffer")?;
        Ok(Self {
            encoder: Encoder::new(recording.commands, Engine::Compute),
            recording,
        })
    }

    fn dispatch(&mut self, launch: &Launch<'_>) -> Result<Dispatch> {
        let VulkanRecording {
            shared, spilled, ..
        } = &mut self.recording;
        let kernel = match AnyKernel::of(launch)? {
            AnyKernel::Native(kernel) => return kernel.dispatch(&shared.memory, launch),
            AnyKernel::Portable(kernel) => kernel,
        };
        ensure!(
            !kernel.shader.takes(Input::Log)
                && kernel.stack_bytes.is_none()
                && !PortableKernel::is_part(launch),
            UNSUPPORTED_FEATURE,
            "{kernel:?} needs a log, a stack or several submissions, which a recording lacks"
        );
        let (mut addresses, size) = (Addresses::default(), kernel.spill_size());
        if size > 0 {
            let scratch = match spilled.pop_if(|last| last.has_room(size)) {
                Some(last) => last,
                None => shared.spares.take(&shared.memory)?,
            };
            addresses.spilled = spilled
                .push_mut(scratch)
                .publish(size, kernel.spill(launch, addresses))?;
        }
        Ok(kernel.dispatch(kernel.pipeline(launch)?, launch, addresses))
    }
}

impl Recorder for VulkanRecorder {
    unsafe fn add(&mut self, command: &Command<'_>) -> Result<()> {
        let Shared { gpu, shaders, .. } = &*self.recording.shared.clone();
        // SAFETY: the pool is ours, and the caller keeps what the command names.
        unsafe {
            match command {
                Command::Copy { to, from } => self.encoder.copy(gpu, shaders, to, from),
                Command::Fill { to, pattern } => self.encoder.fill(gpu, shaders, to, pattern),
                Command::Launch(launch) => {
                    (self.dispatch(launch)).map(|dispatch| self.encoder.launch(gpu, &dispatch))
                }
                Command::Prefetch { .. } | Command::Advise { .. } => Ok(()),
                _ => bail!(UNSUPPORTED_FEATURE, "Vulkan cannot record {command:?}"),
            }
        }
    }

    fn finish(self: Box<Self>) -> Result<Arc<dyn Recording>> {
        let recording = self.recording;
        // SAFETY: the buffer is recording.
        unsafe { recording.shared.gpu.end_command_buffer(recording.commands) }
            .of("vkEndCommandBuffer")?;
        Ok(Arc::new(recording))
    }
}

impl Recording for VulkanRecording {}

impl fmt::Debug for VulkanRecording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.commands.fmt(f)
    }
}

impl Drop for VulkanRecording {
    fn drop(&mut self) {
        // SAFETY: every replay has ended.
        unsafe { self.shared.gpu.destroy_command_pool(self.pool, None) };
    }
}
