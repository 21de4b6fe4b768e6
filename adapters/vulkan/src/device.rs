use std::ptr::NonNull;
use std::sync::Arc;

use ferrule_jit::vulkan;
use rspirv::spirv::Capability;
use ur_api::backend::{
    Atomics, Block, Compiler, Description, Device, MemoryKind, Program, Recorder, Sharing, Stream,
    StreamRole, VirtualMemory,
};
use ur_api::{Error, Result};

use crate::description::describe;
use crate::gpu::Gpu;
use crate::memory::{Buffer, Memory};
use crate::physical::{Physical, text};
use crate::portable::{PortableProgram, Translator};
use crate::program::VulkanProgram;
use crate::stream::{Shared, VulkanRecorder, VulkanStream};

pub struct VulkanDevice {
    description: Description,
    translator: Translator,
    shared: Arc<Shared>,
}

impl VulkanDevice {
    pub fn open(physical: Physical) -> Result<Self> {
        let name = text(physical.properties.device_name_as_c_str());
        let named = |why: Error| {
            Error::from_driver(why.status(), why.driver_code(), format!("{name}: {why}"))
        };
        let gpu = Gpu::new(physical).map_err(named)?;
        let memory = Memory::new(&gpu).map_err(named)?;
        Ok(Self {
            description: describe(&gpu.physical, &memory),
            translator: Translator::new(&gpu.physical, memory.host_window().is_some()),
            shared: Arc::new(Shared::new(gpu, memory)),
        })
    }

    pub fn memory(&self) -> &Memory {
        &self.shared.memory
    }
}

impl Device for VulkanDevice {
    fn description(&self) -> &Description {
        &self.description
    }

    fn atomics(&self) -> Atomics {
        let mut atomics = Atomics::default();
        atomics.int64 = (self.shared.gpu.physical.features).allow(Capability::Int64Atomics);
        atomics
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Block> {
        let exportable = (kind == MemoryKind::Device).then(|| self.memory().exportable_block(size));
        let buffer =
            (exportable.flatten()).map_or_else(|| self.memory().allocate(kind, size), Ok)?;
        Ok(buffer.into_block(kind, size))
    }

    unsafe fn import(&self, host: NonNull<u8>, size: usize, _read_only: bool) -> Result<Block> {
        // SAFETY: the caller keeps the range mapped.
        let buffer = unsafe { self.memory().import(host, size) }?;
        Ok(buffer.into_block(MemoryKind::Imported, size))
    }

    unsafe fn free(&self, block: Block) -> Result<()> {
        // SAFETY: the block is one of ours, and no command uses it.
        drop(unsafe { Buffer::from_block(block) });
        Ok(())
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        self.memory().virtual_memory()
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self.memory())
    }

    fn free_memory(&self) -> Option<u64> {
        self.shared.gpu.physical.budget()
    }

    fn load_program(&self, binaries: &[&[u8]]) -> Result<Arc<dyn Program>> {
        Ok(match binaries {
            [binary] if vulkan::is_packed(binary) => {
                let shaders = vulkan::unpack(binary)?;
                Arc::new(PortableProgram::load(
                    &self.shared,
                    &self.translator,
                    shaders,
                )?)
            }
            _ => Arc::new(VulkanProgram::load(&self.shared.gpu, binaries)?),
        })
    }

    fn compiler(&self) -> Option<Box<dyn Compiler>> {
        Some(Box::new(self.translator.clone()))
    }

    fn record(&self) -> Result<Box<dyn Recorder>> {
        Ok(Box::new(VulkanRecorder::new(self.shared.clone())?))
    }

    fn create_stream(&self, role: StreamRole) -> Result<Box<dyn Stream>> {
        Ok(Box::new(VulkanStream::new(self.shared.clone(), role)))
    }
}
