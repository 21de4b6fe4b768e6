//! A device and its memory.

// SAFETY, for every block below: the backend's method has the contract of the one that calls it.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::mem;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use ur_api::Result;
use ur_api::backend::*;

use super::program::LayerRecorder;
use super::stream::LayerStream;
use super::{Over, admit, admit_hungry, enter_block, remove_block};

pub const NAME: &str = "device";

type LayerDevice = Over<Arc<dyn Device>>;

pub fn over(device: Arc<dyn Device>) -> Arc<dyn Device> {
    Arc::new(Over::new(NAME, device))
}

impl Device for LayerDevice {
    fn description(&self) -> &Description {
        self.inner.description()
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Block> {
        admit_hungry("allocate", size)?;
        (self.inner.allocate(kind, size)).inspect(|block| enter_block(block, size))
    }

    unsafe fn import(&self, host: NonNull<u8>, size: usize, read_only: bool) -> Result<Block> {
        admit_hungry("import", 0)?;
        unsafe { self.inner.import(host, size, read_only) }.inspect(|block| enter_block(block, 0))
    }

    unsafe fn free(&self, block: Block) -> Result<()> {
        remove_block(&block);
        unsafe { self.inner.free(block) }.and(admit("free"))
    }

    fn reaches(&self, owner: &dyn Device, kind: MemoryKind) -> bool {
        self.inner.reaches(Self::beneath(owner), kind)
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        self.inner.virtual_memory().and(Some(self))
    }

    fn create_stream(&self, role: StreamRole) -> Result<Box<dyn Stream>> {
        admit_hungry("create_stream", 0)?;
        let stream = self.inner.create_stream(role)?;
        Ok(Box::new(LayerStream::new(stream, self.description())))
    }

    fn load_program(&self, binaries: &[&[u8]]) -> Result<Arc<dyn Program>> {
        admit_hungry("load_program", 0)?;
        let program = self.inner.load_program(binaries)?;
        Ok(Arc::new(Over::new("program", program)))
    }

    fn compiler(&self) -> Option<Box<dyn Compiler>> {
        Some(Box::new(Over::new("compiler", self.inner.compiler()?)))
    }

    fn record(&self) -> Result<Box<dyn Recorder>> {
        admit_hungry("record", 0)?;
        Ok(Box::new(LayerRecorder(self.inner.record()?)))
    }
}

impl LayerDevice {
    fn mappings(&self) -> &dyn VirtualMemory {
        self.inner.virtual_memory().expect("it was offered")
    }
}

/// Counts something that the backend knows by a number, until [`end`].
fn begin(name: &'static str) {
    mem::forget(Over::new(name, ()));
}

fn end(name: &'static str) -> Result<()> {
    drop(Over { inner: (), name });
    admit(name)
}

impl VirtualMemory for LayerDevice {
    fn granularity(&self) -> Result<Granularity> {
        admit("granularity").and(self.mappings().granularity())
    }

    fn reserve(&self, hint: usize, size: usize) -> Result<usize> {
        admit("reserve")?;
        (self.mappings().reserve(hint, size)).inspect(|_| begin("reservation"))
    }

    unsafe fn unreserve(&self, range: Range<usize>) -> Result<()> {
        unsafe { self.mappings().unreserve(range) }.and(end("reservation"))
    }

    fn create(&self, size: usize) -> Result<Physical> {
        admit_hungry("create", size)?;
        (self.mappings().create(size)).inspect(|_| begin("physical memory"))
    }

    unsafe fn destroy(&self, memory: Physical) -> Result<()> {
        unsafe { self.mappings().destroy(memory) }.and(end("physical memory"))
    }

    unsafe fn map(&self, range: Range<usize>, memory: Physical, offset: usize) -> Result<()> {
        admit("map")?;
        unsafe { self.mappings().map(range, memory, offset) }.inspect(|()| begin("mapping"))
    }

    unsafe fn unmap(&self, range: Range<usize>) -> Result<()> {
        unsafe { self.mappings().unmap(range) }.and(end("mapping"))
    }

    unsafe fn protect(&self, range: Range<usize>, protection: Protection) -> Result<()> {
        admit("protect")?;
        unsafe { self.mappings().protect(range, protection) }
    }

    fn place(&self, address: usize) -> Result<Place> {
        self.mappings().place(address)
    }
}
