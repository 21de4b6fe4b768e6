//! Buffers, sub-buffers and images: windows onto a [`Storage`].

mod adopted;
mod descriptor;
mod replica;
mod storage;

use std::sync::Arc;

use core_mem::flags::Access;
use core_mem::image::Layout;
use core_mem::region::{self, Span};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use ur_api::{Result, ensure, error};

pub use adopted::Adopted;
pub use descriptor::{describe_image, describe_sampler};
pub use storage::{HostAccess, Storage};

use crate::handle::{Header, Object, object};

#[repr(C)]
pub struct Mem {
    header: Header,
    pub storage: Arc<Storage>,
    offset: usize,
    pub size: usize,
    pub access: Access,
    /// None for a buffer.
    layout: Option<Layout>,
    /// By their address, and then from the oldest.
    mappings: Mutex<FxHashMap<usize, SmallVec<[Mapping; 1]>>>,
}
object!(Mem, MemHandle, b"FRmemobj", INVALID_MEM_OBJECT);

/// A live map.
#[derive(Clone, Copy)]
pub struct Mapping {
    pub address: usize,
    /// In the storage.
    pub span: Span,
    pub writes: bool,
}

impl Mem {
    /// The caller must pass the new object to [`Self::close`] when the program has done with it.
    pub fn new(storage: Arc<Storage>, offset: usize, size: usize, access: Access) -> Arc<Self> {
        Self::open(storage, offset, size, access, None)
    }

    pub fn image(storage: Arc<Storage>, layout: Layout, access: Access) -> Arc<Self> {
        Self::open(storage, 0, layout.bytes(), access, Some(layout))
    }

    fn open(
        storage: Arc<Storage>,
        offset: usize,
        size: usize,
        access: Access,
        layout: Option<Layout>,
    ) -> Arc<Self> {
        storage.open();
        Arc::new(Self {
            header: storage.context.header().child::<Self>(),
            storage,
            offset,
            size,
            access,
            layout,
            mappings: Mutex::default(),
        })
    }

    /// `origin` and `size` lie within this buffer.
    pub fn sub_buffer(&self, origin: usize, size: usize, access: Access) -> Arc<Self> {
        Self::new(self.storage.clone(), self.offset + origin, size, access)
    }

    pub fn close(&self) -> Result<()> {
        self.storage.close()
    }

    pub fn as_image(&self) -> Option<&Layout> {
        self.layout.as_ref()
    }

    pub fn layout(&self) -> Result<&Layout> {
        self.as_image().ok_or_else(|| {
            error!(
                INVALID_MEM_OBJECT,
                "the memory object is a buffer, not an image"
            )
        })
    }

    pub fn check_is_buffer(&self) -> Result<()> {
        ensure!(
            self.layout.is_none(),
            INVALID_MEM_OBJECT,
            "the memory object is an image, not a buffer"
        );
        Ok(())
    }

    /// Checks a span of this buffer, and places it in the storage.
    pub fn locate(&self, span: Span) -> Result<Span> {
        self.check_is_buffer()?;
        region::check_within(&span, self.size, "a buffer")?;
        Ok(span.at(self.offset + span.start))
    }

    /// All of it, in the storage.
    pub fn span(&self) -> Span {
        let pixels = self.layout.as_ref().map(Layout::whole);
        pixels.unwrap_or(Span::line(self.offset, self.size))
    }

    pub fn add_mapping(&self, mapping: Mapping) {
        let mut mappings = self.mappings.lock();
        mappings.entry(mapping.address).or_default().push(mapping);
    }

    /// Forgets the latest map that gave this address.
    pub fn take_mapping(&self, address: usize) -> Result<Mapping> {
        let mut mappings = self.mappings.lock();
        let mut there = mappings.remove(&address).unwrap_or_default();
        let latest = there.pop();
        if !there.is_empty() {
            mappings.insert(address, there);
        }
        latest.ok_or_else(|| error!(INVALID_VALUE, "no live map of hMem gave {address:#x}"))
    }
}
