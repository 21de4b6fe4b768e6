//! Keeps what a driver has compiled in Ferrule's cache on disk, with an entry for each pipeline.

use std::time::Instant;

use ash::vk;
use ferrule_jit::{Cache, Key};
use ferrule_trace::log;
use ur_api::Result;

use crate::gpu::Gpu;
use crate::status::Checked;

/// The driver's cache object for one pipeline.
pub struct PipelineCache<'a> {
    /// Null if there is no cache on disk.
    pub raw: vk::PipelineCache,
    /// Where to store it, unless it was found there.
    missed: Option<(&'static Cache, Key)>,
    opened: Instant,
    gpu: &'a Gpu,
}

impl<'a> PipelineCache<'a> {
    pub fn open(gpu: &'a Gpu, code: &[u32], constants: &[(u32, u32)]) -> Result<Self> {
        let mut this = Self {
            raw: vk::PipelineCache::null(),
            missed: None,
            opened: Instant::now(),
            gpu,
        };
        let Some(disk) = Cache::shared() else {
            return Ok(this);
        };
        let device = &gpu.physical.properties;
        let identity = [device.vendor_id, device.device_id, device.driver_version];
        let constants = constants.iter().flat_map(|&(id, value)| [id, value]);
        let words = identity
            .into_iter()
            .chain(constants)
            .chain(code.iter().copied());
        let words: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
        let key = Key::of([&device.pipeline_cache_uuid[..], &words].into_iter());
        let found = disk.find_pipeline(key);
        let info = vk::PipelineCacheCreateInfo::default()
            .initial_data(found.as_deref().unwrap_or_default());
        // SAFETY: the data are what this driver gave, as the entry's key and digest show.
        this.raw = unsafe { gpu.create_pipeline_cache(&info, None) }.of("vkCreatePipelineCache")?;
        this.missed = found.is_none().then_some((disk, key));
        Ok(this)
    }

    /// Stores the pipeline that has been built with it, if that is new. Nothing depends on success.
    pub fn keep(self) {
        if let Some((disk, key)) = self.missed
            // SAFETY: the cache object is alive.
            && let Ok(data) = unsafe { self.gpu.get_pipeline_cache_data(self.raw) }
        {
            log::debug!("built the pipeline {key} in {:.0?}", self.opened.elapsed());
            disk.keep_pipeline(key, &data);
        }
    }
}

impl Drop for PipelineCache<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours or null, and no pipeline needs it once it is built.
        unsafe { self.gpu.destroy_pipeline_cache(self.raw, None) };
    }
}
