//! Compute pipelines, built-in or a program's. All take their arguments as push constants.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use ur_api::Result;
use ur_api::backend::Launch;

use crate::gpu::Gpu;
use crate::physical::Physical;
use crate::pipeline_cache::PipelineCache;
use crate::status::Checked;

/// The most push constants that are ever used, in bytes.
pub const MOST_ARGUMENTS: usize = 256;

pub fn argument_room(physical: &Physical) -> usize {
    MOST_ARGUMENTS.min(physical.properties.limits.max_push_constants_size as usize)
}

/// One run of a kernel's pipeline.
pub struct Dispatch {
    pub pipeline: Arc<Pipeline>,
    pub groups: [u32; 3],
    /// The push constants are the first `size` of these.
    pub arguments: [u8; MOST_ARGUMENTS],
    pub size: usize,
}

impl Dispatch {
    pub fn new(pipeline: Arc<Pipeline>, launch: &Launch<'_>) -> Self {
        Self {
            pipeline,
            groups: launch.groups.map(|count| count as u32),
            arguments: [0; MOST_ARGUMENTS],
            size: 0,
        }
    }
}

pub struct Pipeline {
    pub raw: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    module: vk::ShaderModule,
    gpu: Arc<Gpu>,
}

impl Pipeline {
    /// `constants` are the ids and values of 32-bit specialisation constants.
    ///
    /// # Safety
    /// The code is valid for the device, and its entry point binds no descriptor.
    pub unsafe fn new(
        gpu: &Arc<Gpu>,
        code: &[u32],
        entry: &CStr,
        constants: &[(u32, u32)],
    ) -> Result<Self> {
        // SAFETY: the same contract.
        unsafe { Self::build(gpu, code, entry, constants, None, vk::PipelineCache::null()) }
    }

    /// For a shader from the translator, which counts on the size of its sub-groups. What the driver
    /// makes of it is kept on disk.
    ///
    /// # Safety
    /// As for [`Self::new`], and a group has no more sub-groups than the device can pin.
    pub unsafe fn translated(
        gpu: &Arc<Gpu>,
        code: &[u32],
        constants: &[(u32, u32)],
    ) -> Result<Self> {
        let cache = PipelineCache::open(gpu, code, constants)?;
        let size = gpu.physical.pinned_sub_groups().map(|(size, _)| size);
        // SAFETY: the same contract.
        let pipeline = unsafe { Self::build(gpu, code, c"main", constants, size, cache.raw) }?;
        cache.keep();
        Ok(pipeline)
    }

    unsafe fn build(
        gpu: &Arc<Gpu>,
        code: &[u32],
        entry: &CStr,
        constants: &[(u32, u32)],
        sub_group_size: Option<u32>,
        cache: vk::PipelineCache,
    ) -> Result<Self> {
        let mut pipeline = Self {
            raw: vk::Pipeline::null(),
            layout: vk::PipelineLayout::null(),
            module: vk::ShaderModule::null(),
            gpu: gpu.clone(),
        };
        let arguments = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
            .size(argument_room(&gpu.physical) as u32)];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&arguments);
        // SAFETY: the range is within the device's limit.
        pipeline.layout =
            unsafe { gpu.create_pipeline_layout(&layout, None) }.of("vkCreatePipelineLayout")?;
        let module = vk::ShaderModuleCreateInfo::default().code(code);
        // SAFETY: the caller answers for the code.
        pipeline.module =
            unsafe { gpu.create_shader_module(&module, None) }.of("vkCreateShaderModule")?;

        let entry_of = |(index, &(constant_id, _)): (u32, _)| vk::SpecializationMapEntry {
            constant_id,
            offset: index * 4,
            size: 4,
        };
        let entries: Vec<_> = (0u32..).zip(constants).map(entry_of).collect();
        let values: Vec<_> = constants
            .iter()
            .flat_map(|(_, value)| value.to_ne_bytes())
            .collect();
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&values);
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(pipeline.module)
            .name(entry)
            .specialization_info(&constants);
        let mut pinned = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = sub_group_size {
            pinned.required_subgroup_size = size;
            stage = stage.push_next(&mut pinned);
        }
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(pipeline.layout);
        // SAFETY: `info` and all that it names are alive.
        let built = unsafe { gpu.create_compute_pipelines(cache, &[info], None) };
        pipeline.raw = built
            .map_err(|(_, result)| result)
            .of("vkCreateComputePipelines")?[0];
        Ok(pipeline)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: each handle is ours or null, and the commands that used them have ended.
        unsafe {
            self.gpu.destroy_pipeline(self.raw, None);
            self.gpu.destroy_shader_module(self.module, None);
            self.gpu.destroy_pipeline_layout(self.layout, None);
        }
    }
}
