//! Writes commands into a command buffer, with no more barriers than their order needs.
//! It does not know when, or how often, the buffer is submitted.

use std::borrow::Cow;
use std::mem;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use ur_api::Result;
use ur_api::backend::{MemoryKind, Region};

use crate::gpu::{Engine, Gpu};
use crate::hazards::Hazards;
use crate::memory::{Buffer, for_each_part};
use crate::pipeline::{self, Pipeline};
use crate::shaders::{Dispatch, Shaders};
use crate::status::Checked;

/// The state of a command buffer that is being recorded.
///
/// Each `unsafe` method needs the buffer's pool to itself, and regions that lie in live blocks.
pub struct Encoder {
    pub commands: vk::CommandBuffer,
    pub engine: Engine,
    hazards: Hazards,
    bound: vk::Pipeline,
}

impl Encoder {
    pub fn new(commands: vk::CommandBuffer, engine: Engine) -> Self {
        Self {
            commands,
            engine,
            hazards: Hazards::default(),
            bound: vk::Pipeline::null(),
        }
    }

    /// Starts afresh. `after_work` says that earlier work on the same queue may still be running.
    pub unsafe fn begin(&mut self, gpu: &Gpu, after_work: bool) -> Result<()> {
        self.bound = vk::Pipeline::null();
        self.hazards.clear();
        if after_work {
            self.hazards.admit_unknown();
        }
        let info = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the buffer is idle, and its pool lets it be reset.
        unsafe { gpu.begin_command_buffer(self.commands, &info) }.of("vkBeginCommandBuffer")
    }

    /// Ends by showing the host what was written, which a semaphore alone does not.
    pub unsafe fn end(&mut self, gpu: &Gpu) -> Result<()> {
        // SAFETY: the buffer is recording.
        unsafe {
            self.barrier(gpu, Stage::HOST, Access::HOST_READ | Access::HOST_WRITE);
            gpu.end_command_buffer(self.commands)
                .of("vkEndCommandBuffer")
        }
    }

    pub unsafe fn copy(
        &mut self,
        gpu: &Gpu,
        shaders: &Shaders,
        to: &Region,
        from: &Region,
    ) -> Result<()> {
        let limit = gpu.physical.longest_command();
        // SAFETY: the buffer is recording, and the blocks are alive.
        unsafe {
            self.admit(gpu, to, Some(from));
            let operands = [to, from].map(|region| Buffer::on_device(region));
            for_each_part(operands, limit, |[to, from], _| {
                if self.engine == Engine::Compute && copies_by_shader(gpu, &to, &from) {
                    return self.run_built_in(gpu, shaders, &Dispatch::copy(&to, &from));
                }
                let range = vk::BufferCopy {
                    src_offset: from.start.offset as u64,
                    dst_offset: to.start.offset as u64,
                    size: to.bytes() as u64,
                };
                let (source, target) = (Buffer::at(from.start).raw(), Buffer::at(to.start).raw());
                gpu.cmd_copy_buffer(self.commands, source, target, &[range]);
                Ok(())
            })
        }
    }

    pub unsafe fn fill(
        &mut self,
        gpu: &Gpu,
        shaders: &Shaders,
        to: &Region,
        pattern: &[u8],
    ) -> Result<()> {
        let limit = gpu.physical.longest_command();
        // SAFETY: the buffer is recording, and the block is alive.
        unsafe {
            self.admit(gpu, to, None);
            for_each_part([Buffer::on_device(to)], limit, |[to], before| {
                let pattern = match pattern.split_at(before % pattern.len()) {
                    ([], whole) => Cow::from(whole),
                    (done, rest) => Cow::from([rest, done].concat()),
                };
                let Some(word) = driver_fill_word(&to, &pattern) else {
                    return self.run_built_in(gpu, shaders, &Dispatch::fill(&to, &pattern));
                };
                let (target, offset) = (Buffer::at(to.start).raw(), to.start.offset as u64);
                gpu.cmd_fill_buffer(self.commands, target, offset, to.bytes() as u64, word);
                Ok(())
            })
        }
    }

    pub unsafe fn launch(&mut self, gpu: &Gpu, dispatch: &pipeline::Dispatch) {
        let conflict = self.hazards.admit_unknown();
        let arguments = &dispatch.arguments[..dispatch.size];
        // SAFETY: the buffer is recording, and the kernel keeps the pipeline until the launch ends.
        unsafe {
            self.barrier_if(gpu, conflict);
            self.dispatch(gpu, &dispatch.pipeline, arguments, dispatch.groups);
        }
    }

    /// Runs a secondary command buffer, which must outlive this one's run.
    pub unsafe fn execute(&mut self, gpu: &Gpu, secondary: vk::CommandBuffer) {
        let conflict = self.hazards.admit_unknown();
        // SAFETY: this buffer is recording, and the other may be in use any number of times.
        unsafe {
            self.barrier_if(gpu, conflict);
            gpu.cmd_execute_commands(self.commands, &[secondary]);
        }
        self.bound = vk::Pipeline::null();
    }

    /// Writes the time at which the earlier commands end, and before which no later one starts.
    pub unsafe fn timestamp(&mut self, gpu: &Gpu, pool: vk::QueryPool, query: u32) {
        // SAFETY: the buffer is recording, and the caller has reset the query.
        unsafe { gpu.cmd_write_timestamp(self.commands, Stage::BOTTOM_OF_PIPE, pool, query) };
        self.hazards.admit_unknown();
    }

    /// Puts a barrier before a copy or a fill, if it needs one.
    unsafe fn admit(&mut self, gpu: &Gpu, to: &Region, from: Option<&Region>) {
        // SAFETY: the buffer is recording, and the blocks are alive.
        unsafe {
            // Two mappings may show the same memory, so their addresses prove nothing.
            let is_mapped = |region: &Region| Buffer::at(region.start).may_be_aliased();
            let conflict = match is_mapped(to) || from.is_some_and(is_mapped) {
                true => self.hazards.admit_unknown(),
                false => self.hazards.admit(to, from),
            };
            self.barrier_if(gpu, conflict);
        }
    }

    unsafe fn run_built_in(
        &mut self,
        gpu: &Gpu,
        shaders: &Shaders,
        dispatch: &Dispatch,
    ) -> Result<()> {
        let pipeline = shaders.get(dispatch.shader)?;
        // SAFETY: the arguments are the shader's.
        unsafe { self.dispatch(gpu, pipeline, dispatch.arguments(), [dispatch.groups, 1, 1]) };
        Ok(())
    }

    unsafe fn dispatch(
        &mut self,
        gpu: &Gpu,
        pipeline: &Pipeline,
        arguments: &[u8],
        [x, y, z]: [u32; 3],
    ) {
        // SAFETY: the buffer is recording for a compute queue, and the arguments fit the layout.
        unsafe {
            if mem::replace(&mut self.bound, pipeline.raw) != pipeline.raw {
                gpu.cmd_bind_pipeline(self.commands, vk::PipelineBindPoint::COMPUTE, pipeline.raw);
            }
            if !arguments.is_empty() {
                let stage = vk::ShaderStageFlags::COMPUTE;
                gpu.cmd_push_constants(self.commands, pipeline.layout, stage, 0, arguments);
            }
            gpu.cmd_dispatch(self.commands, x, y, z);
        }
    }

    unsafe fn barrier_if(&self, gpu: &Gpu, needed: bool) {
        if needed {
            let (stages, reads, writes) = self.scope();
            // SAFETY: the buffer is recording.
            unsafe { self.barrier(gpu, stages, reads | writes) };
        }
    }

    unsafe fn barrier(&self, gpu: &Gpu, before: Stage, access: Access) {
        let (after, _, writes) = self.scope();
        let memory = [vk::MemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(access)];
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the buffer is recording, and its queue has these stages.
        unsafe { gpu.cmd_pipeline_barrier(self.commands, after, before, flags, &memory, &[], &[]) };
    }

    /// The stages that this engine's commands run in, and how they read and write.
    fn scope(&self) -> (Stage, Access, Access) {
        match self.engine {
            Engine::Compute => (
                Stage::TRANSFER | Stage::COMPUTE_SHADER,
                Access::TRANSFER_READ | Access::SHADER_READ,
                Access::TRANSFER_WRITE | Access::SHADER_WRITE,
            ),
            Engine::Upload | Engine::Download => (
                Stage::TRANSFER,
                Access::TRANSFER_READ,
                Access::TRANSFER_WRITE,
            ),
        }
    }
}

/// The copy engine that could take a copy: one that is contiguous and crosses the bus.
pub fn copy_engine(gpu: &Gpu, to: &Region, from: &Region) -> Option<Engine> {
    if gpu.physical.transfer.is_none() || !to.is_contiguous() || !from.is_contiguous() {
        return None;
    }
    match [to, from].map(|region| region.start.kind == MemoryKind::Device) {
        [true, false] => Some(Engine::Upload),
        [false, true] => Some(Engine::Download),
        _ => None,
    }
}

/// On a GPU the shader keeps its speed at any alignment, where the driver's own copy does not.
fn copies_by_shader(gpu: &Gpu, to: &Region, from: &Region) -> bool {
    !gpu.physical.is_cpu() || !to.is_contiguous() || !from.is_contiguous()
}

/// The word for `vkCmdFillBuffer`, where that can do the fill. It is the cheaper to record.
fn driver_fill_word(to: &Region, pattern: &[u8]) -> Option<u32> {
    let aligned = to.is_contiguous() && (to.start.offset | to.bytes()).is_multiple_of(4);
    let word = || u32::from_ne_bytes([0, 1, 2, 3].map(|at| pattern[at % pattern.len()]));
    (aligned && matches!(pattern.len(), 1 | 2 | 4)).then(word)
}
