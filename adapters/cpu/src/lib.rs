//! The host's own cores as a device. Every kind of memory is ordinary memory, and a command has
//! ended when it is submitted.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! It knows nothing of handles or queues, and sees SPIR-V only as the shared object made from it.

mod describe;
mod exported;
mod launch;
mod products;
mod program;
mod root_barrier;
mod semaphore;
mod sharing;
mod stream;
mod virtual_memory;

use std::ops::Range;
use std::sync::Arc;

use core_mem::host::{self, Pages, Team};
use ur_api::backend::{
    Backend, Block, Compiler, Cooperative, Description, Device, Kernel, Libraries, MemoryKind,
    Place, Program, Sharing, Stream, StreamRole, VirtualMemory,
};
use ur_api::{Result, bail, error};

use program::CpuProgram;
use stream::CpuStream;

ferrule_adapter::adapter!(Cpu);

struct Cpu {
    description: Description,
    /// One for each compute unit.
    cores: Vec<usize>,
    team: Arc<Team>,
}

impl Backend for Cpu {
    const NAME: &str = "cpu";

    fn open() -> Vec<Result<Arc<dyn Device>>> {
        let cores = host::process_cores()
            .map_err(|cause| error!(DEVICE_NOT_FOUND, "reading the CPU affinity: {cause}"));
        vec![cores.map(|cores| Self::on(cores, describe::host()))]
    }
}

impl Cpu {
    fn on(cores: Vec<usize>, mut description: Description) -> Arc<dyn Device> {
        description.compute.units = cores.len() as u32;
        let team = Arc::new(ferrule_adapter::team(Self::NAME, cores.clone()));
        Arc::new(Self {
            description,
            cores,
            team,
        })
    }
}

impl Device for Cpu {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Block> {
        let pages = Pages::new(size)?.into_raw();
        Ok(Block {
            start: Place {
                host: Some(pages),
                ..Place::new(kind, pages.as_ptr())
            },
            size,
        })
    }

    unsafe fn free(&self, block: Block) -> Result<()> {
        if let Some(start) = block.start.host {
            exported::forget(&block);
            // SAFETY: `allocate` made the block from these pages.
            drop(unsafe { Pages::from_raw(start, block.size) });
        }
        Ok(())
    }

    unsafe fn discard(&self, block: &Block) {
        if let Some(start) = block.start.host {
            // SAFETY: `allocate` made the block from these pages, and the pool gives up its bytes.
            unsafe {
                exported::make_private(block);
                Pages::discard(start, block.size);
            }
        }
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        Some(&virtual_memory::HostMappings)
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(&sharing::HostSharing)
    }

    fn cooperative(&self) -> Option<&dyn Cooperative> {
        Some(self)
    }

    fn libraries(&self) -> Option<&dyn Libraries> {
        Some(&products::HostLibraries)
    }

    fn free_memory(&self) -> Option<u64> {
        Some(describe::free_memory())
    }

    fn create_stream(&self, _: StreamRole) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CpuStream {
            team: self.team.clone(),
        }))
    }

    fn compiler(&self) -> Option<Box<dyn Compiler>> {
        Some(Box::<ferrule_jit::Cc>::default())
    }

    fn load_program(&self, binaries: &[&[u8]]) -> Result<Arc<dyn Program>> {
        match binaries {
            [object] => Ok(Arc::new(CpuProgram::load(object)?)),
            _ => bail!(PROGRAM_BUILD_FAILURE, "shared objects cannot be linked"),
        }
    }

    fn partition(&self, units: Range<u32>) -> Result<Arc<dyn Device>> {
        let cores = &self.cores[units.start as usize..units.end as usize];
        Ok(Self::on(cores.to_vec(), self.description.clone()))
    }
}

impl Cooperative for Cpu {
    fn resident_groups(&self, _: &dyn Kernel, _: usize, _: usize) -> Result<usize> {
        // Each is a thread, so a few more than there are cores still make progress.
        Ok(self.cores.len().max(32))
    }
}
