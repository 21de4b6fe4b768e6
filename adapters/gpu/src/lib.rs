//! The backend that CUDA and HIP share. [`Gpu`] turns a [`Driver`] into a device.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! It knows what the two have in common, and no type, number or symbol of either.

mod driver;
mod elf;
pub mod ffi;
mod graph;
mod interop;
mod libraries;
mod mark;
mod peers;
mod program;
mod semaphore;
mod sharing;
mod stream;
mod virtual_memory;

use std::any::Any;
use std::collections::HashSet;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use ferrule_trace::log;
use parking_lot::Mutex;
use ur_api::Result;
use ur_api::backend::{
    Atomics, Block, Compiler, Description, Device, Interop, Libraries, MemoryKind, Peers, Place,
    Priority, Program, Recorder, Sharing, Stream, StreamRole, VirtualMemory,
};

pub use driver::{
    Advice, Driver, Exports, External, Function, Graph, Graphs, Grid, Location, Module, Modules,
    Routines, Semaphores, Template,
};
pub use elf::elf_size;

use graph::GpuRecorder;
use mark::Events;
use program::GpuProgram;
use stream::GpuStream;
pub use stream::ours;

pub struct Gpu<D: Driver> {
    shared: Arc<Shared<D>>,
    /// Where our own allocations start. The program may not adopt them.
    blocks: Mutex<HashSet<usize>>,
    /// A bit for each device whose memory it has been given access to.
    peers: AtomicU64,
}

/// What a device's streams and marks keep alive.
struct Shared<D: Driver> {
    driver: D,
    description: Description,
    events: Events<D>,
}

impl<D: Driver> Gpu<D> {
    pub fn device(driver: D, description: Description) -> Arc<dyn Device> {
        let shared = Arc::new(Shared {
            driver,
            description,
            events: Events::default(),
        });
        Arc::new(Self {
            shared,
            blocks: Mutex::default(),
            peers: AtomicU64::new(0),
        })
    }
}

impl<D: Driver> Shared<D> {
    /// Calls the driver with this device current.
    fn with<T>(&self, call: impl FnOnce(&D) -> Result<T>) -> Result<T> {
        let _current = self.driver.enter()?;
        call(&self.driver)
    }

    /// For a wait or a release, which its handle is enough for. To skip one because the device
    /// cannot be made current would let memory be reused under a command, or leak it.
    fn regardless<T>(&self, call: impl FnOnce(&D) -> Result<T>) -> Result<T> {
        let _current = self.driver.enter().ok();
        call(&self.driver)
    }

    /// For destructors, which have nobody to tell of a failure.
    fn clean_up(&self, call: impl FnOnce(&D) -> Result<()>) {
        if let Err(error) = self.regardless(call) {
            log::warn!("{error}");
        }
    }
}

impl<D: Driver> Device for Gpu<D> {
    fn description(&self) -> &Description {
        &self.shared.description
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Block> {
        let pointer = self.shared.with(|driver| driver.allocate(kind, size))?;
        self.blocks.lock().insert(pointer.addr());
        Ok(Block {
            start: Place::new(kind, pointer),
            size,
        })
    }

    unsafe fn import(&self, host: NonNull<u8>, size: usize, read_only: bool) -> Result<Block> {
        // SAFETY: the caller keeps the range mapped.
        let register = |driver: &D| unsafe { driver.register(host, size, read_only) };
        let start = Place {
            address: self.shared.with(register)?,
            ..Place::new(MemoryKind::Imported, host.as_ptr())
        };
        Ok(Block { start, size })
    }

    unsafe fn free(&self, block: Block) -> Result<()> {
        self.blocks.lock().remove(&block.start.address);
        // SAFETY: our caller passes a block of this device that no unfinished command uses.
        self.shared
            .regardless(|driver| unsafe { driver.free(block.start) })
    }

    fn identify(&self, address: usize) -> Option<Place> {
        let kind = self.shared.driver.identify(address)?;
        Some(Place::new(kind, address as *mut u8))
    }

    fn reaches(&self, owner: &dyn Device, kind: MemoryKind) -> bool {
        (owner as &dyn Any)
            .downcast_ref()
            .is_some_and(|owner| match kind {
                MemoryKind::Host | MemoryKind::Shared | MemoryKind::Imported => true,
                MemoryKind::Device => self.has_access_to(owner),
                MemoryKind::Pageable | MemoryKind::Staging => false,
            })
    }

    fn peers(&self) -> Option<&dyn Peers> {
        Some(self)
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        self.shared.driver.virtual_memory().and(Some(self))
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    fn cooperative(&self) -> Option<&dyn ur_api::backend::Cooperative> {
        let modules = self.shared.driver.modules()?;
        modules.launches_cooperatively().then_some(self)
    }

    fn free_memory(&self) -> Option<u64> {
        self.shared.with(D::free_memory).ok()
    }

    fn load_program(&self, binaries: &[&[u8]]) -> Result<Arc<dyn Program>> {
        Ok(Arc::new(GpuProgram::load(&self.shared, binaries)?))
    }

    fn compiler(&self) -> Option<Box<dyn Compiler>> {
        self.shared.driver.compiler(&self.shared.description)
    }

    fn libraries(&self) -> Option<&dyn Libraries> {
        self.shared.driver.routines().and(Some(self))
    }

    fn atomics(&self) -> Atomics {
        self.shared.driver.atomics()
    }

    fn record(&self) -> Result<Box<dyn Recorder>> {
        Ok(Box::new(GpuRecorder::new(&self.shared)?))
    }

    fn interop(&self) -> Option<&dyn Interop> {
        Some(self)
    }

    fn create_stream(&self, role: StreamRole) -> Result<Box<dyn Stream>> {
        let priority = match role {
            StreamRole::Queue(priority) => priority,
            StreamRole::Staging => Priority::Normal,
        };
        Ok(Box::new(GpuStream::new(self.shared.clone(), priority)?))
    }
}
