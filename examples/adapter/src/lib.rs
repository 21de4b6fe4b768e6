//! A complete adapter, for a simulated discrete accelerator. `docs/internals/writing-an-adapter.md`
//! walks through it.
//!
//! As on a real card, the host cannot touch the device's memory, the device cannot touch pageable
//! memory, and commands run later, elsewhere. Only the traits of [`ur_api::backend`] are here:
//! handles, checks, pools, staging, buffers and events come from `ferrule_adapter`.

mod engine;
mod memory;
mod stream;

use std::sync::Arc;

use ur_api::backend::{
    Backend, Block, ComputeLimits, Description, Device, MemoryKind, MemoryLimits, Stream,
    StreamRole, TransferTraits,
};
use ur_api::{HostPtrPolicy, Owner, Result, ur};

use memory::Memory;
use stream::Ring;

ferrule_adapter::adapter!(Example);
ferrule_adapter::export_tables!(tables);

const CARDS: usize = 2;
const MEMORY_SIZE: usize = 2 << 30;

struct Example;

impl Backend for Example {
    const NAME: &str = "example";

    /// A real adapter loads its driver here, and returns an error that says why if it cannot.
    fn open() -> Vec<Result<Arc<dyn Device>>> {
        (0..CARDS).map(Card::open).collect()
    }
}

struct Card {
    description: Description,
    memory: Memory,
}

impl Card {
    fn open(index: usize) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(Self {
            description: describe(index),
            memory: Memory::new(MEMORY_SIZE),
        }))
    }
}

impl Device for Card {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Block> {
        self.memory.allocate(kind, size)
    }

    unsafe fn free(&self, block: Block) -> Result<()> {
        // SAFETY: the caller promises that the block is this card's, and idle.
        unsafe { self.memory.free(block) };
        Ok(())
    }

    fn free_memory(&self) -> Option<u64> {
        Some(self.memory.free_bytes() as u64)
    }

    /// A ring starts each command at once, so it suits every role.
    fn create_stream(&self, _: StreamRole) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Ring::start()?))
    }
}

fn describe(index: usize) -> Description {
    Description {
        kind: ur::DeviceType::GPU,
        name: format!("Simulated card {index}"),
        vendor: "Ferrule".into(),
        driver_version: env!("CARGO_PKG_VERSION").into(),
        // The card never works in host memory, so the adapter keeps such buffers in step with it.
        host_pointers: HostPtrPolicy::owned_by(Owner::Adapter, 256),
        memory: MemoryLimits {
            size: MEMORY_SIZE as u64,
            largest_allocation: MEMORY_SIZE as u64 / 2,
            unified: false,
            device_usm: true,
            host_usm: true,
            shared_usm: true,
            ..Default::default()
        },
        compute: ComputeLimits {
            units: 1,
            work_group_size: 1,
            work_item_sizes: [1; 3],
            work_groups: [1; 3],
            sub_group_size: 1,
            ..Default::default()
        },
        // With the rest left at zero, all pageable memory is staged before a stream sees it.
        transfers: TransferTraits {
            longest_pattern: engine::LONGEST_PATTERN,
            smallest_chunk: 256 << 10,
            ..Default::default()
        },
        ..Default::default()
    }
}
