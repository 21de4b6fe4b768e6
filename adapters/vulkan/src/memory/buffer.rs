//! A `VkBuffer` over the whole of a block.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;
use ur_api::backend::{Block, MemoryKind, Place, Region, Shareable};
use ur_api::{Result, error};

use super::heaps::{Backing, HOST_ALLOCATION};
use super::high_addresses::Lease;
use super::mapping::{Mapping, Pages};
use super::pieces::Pieces;
use super::window::Slot;
use crate::gpu::Gpu;
use crate::status::Checked;

/// The usual sparse block, to which drivers round a sparse buffer's size.
const SPARSE_GRAIN: u64 = 64 << 10;

pub const USAGE: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(
    vk::BufferUsageFlags::TRANSFER_SRC.as_raw()
        | vk::BufferUsageFlags::TRANSFER_DST.as_raw()
        | vk::BufferUsageFlags::STORAGE_BUFFER.as_raw()
        | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS.as_raw(),
);
pub const RESERVATION_FLAGS: vk::BufferCreateFlags = vk::BufferCreateFlags::from_raw(
    vk::BufferCreateFlags::SPARSE_BINDING.as_raw()
        | vk::BufferCreateFlags::SPARSE_RESIDENCY.as_raw()
        | vk::BufferCreateFlags::SPARSE_ALIASED.as_raw(),
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Allocated,
    /// Over the host's memory.
    Imported,
    /// Over memory that is shared as a descriptor of this kind.
    External(vk::ExternalMemoryHandleTypeFlags),
    /// Bound to several allocations, or never, if it only occupies addresses.
    Sparse,
    /// Partly bound, to memory that may be bound elsewhere too.
    Reserved,
}

/// A buffer with no memory yet.
pub struct Handle {
    raw: vk::Buffer,
    size: usize,
    /// Its share of the device's sparse addresses.
    sparse_bytes: u64,
    gpu: Arc<Gpu>,
}

/// A buffer and all that stands behind it, in the order in which they must go.
pub struct Buffer {
    handle: Handle,
    /// None for a sparse buffer.
    backing: Option<Backing>,
    /// The memory of a sparse buffer, unless it is a reservation.
    pieces: Pieces,
    /// What the block holds of the host's address space.
    pub mappings: Vec<Mapping>,
    /// Where the program's pointers lead, if not to the device address.
    pub slot: Option<Slot>,
    /// Where the host sees the bytes. It is the backing's own address, but for USM and in tests.
    pub host: Option<NonNull<u8>>,
    pub address: usize,
    /// What holds that address, where a test has made it up.
    pub lease: Option<Arc<Lease>>,
    /// Whether it is in no pool, and is shared with another process or API.
    pub is_shared: bool,
}

// SAFETY: the host pointers are only names here. Who may touch the bytes is settled above.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Handle {
    pub fn new(gpu: &Arc<Gpu>, size: usize, binding: Binding) -> Result<Self> {
        use vk::{BufferCreateFlags as Flags, ExternalMemoryHandleTypeFlags as Kind};
        let (flags, kind) = match binding {
            Binding::Allocated => (Flags::empty(), Kind::empty()),
            Binding::Imported => (Flags::empty(), HOST_ALLOCATION),
            Binding::External(kind) => (Flags::empty(), kind),
            Binding::Sparse => (Flags::SPARSE_BINDING, Kind::empty()),
            Binding::Reserved if gpu.physical.externals.offer(Shareable::Physical) => {
                (RESERVATION_FLAGS, Kind::OPAQUE_FD)
            }
            Binding::Reserved => (RESERVATION_FLAGS, Kind::empty()),
        };
        let mut handle = Self {
            raw: vk::Buffer::null(),
            size,
            sparse_bytes: 0,
            gpu: gpu.clone(),
        };
        if !flags.is_empty() {
            handle.take_sparse_addresses(size as u64)?;
        }
        let mut info = vk::BufferCreateInfo::default()
            .flags(flags)
            .size(size as u64)
            .usage(USAGE);
        let families = gpu.families();
        if families.len() > 1 {
            info = info
                .sharing_mode(vk::SharingMode::CONCURRENT)
                .queue_family_indices(&families);
        }
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(kind);
        if !kind.is_empty() {
            info = info.push_next(&mut external);
        }
        // SAFETY: `info` and all that it points at are alive.
        handle.raw = unsafe { gpu.create_buffer(&info, None) }.of("vkCreateBuffer")?;
        Ok(handle)
    }

    /// Going past the driver's limit is undefined.
    fn take_sparse_addresses(&mut self, size: u64) -> Result<()> {
        let limit = (self.gpu.physical.properties.limits).sparse_address_space_size;
        let size = size.next_multiple_of(SPARSE_GRAIN);
        let add = |taken: u64| taken.checked_add(size).filter(|&sum| sum <= limit);
        let outcome = self.gpu.sparse_bytes.fetch_update(Relaxed, Relaxed, add);
        outcome.map_err(|taken| {
            error!(
                OUT_OF_DEVICE_MEMORY,
                "no room for {size} sparse addresses: {taken} of the driver's {limit} are taken"
            )
        })?;
        self.sparse_bytes = size;
        Ok(())
    }

    pub fn requirements(&self) -> vk::MemoryRequirements {
        // SAFETY: the buffer is alive.
        unsafe { self.gpu.get_buffer_memory_requirements(self.raw) }
    }

    /// # Safety
    /// The buffer is bound or sparse.
    pub unsafe fn address(&self) -> usize {
        let info = vk::BufferDeviceAddressInfo::default().buffer(self.raw);
        // SAFETY: as the caller promises.
        unsafe { self.gpu.get_buffer_device_address(&info) as usize }
    }

    /// # Safety
    /// The backing meets the buffer's requirements.
    pub unsafe fn bind(self, backing: Backing) -> Result<Buffer> {
        // SAFETY: as the caller promises.
        let mut buffer = unsafe {
            self.gpu
                .bind_buffer_memory(self.raw, backing.memory, backing.offset)
                .of("vkBindBufferMemory")?;
            self.into_buffer()
        };
        (buffer.host, buffer.backing) = (backing.host, Some(backing));
        Ok(buffer)
    }

    /// # Safety
    /// The buffer is sparse, and the pieces meet its requirements.
    pub unsafe fn bind_pieces(self, pieces: Pieces) -> Result<Buffer> {
        let binds = pieces.binds(0..self.requirements().size, 0);
        // SAFETY: as the caller promises.
        let mut buffer = unsafe {
            self.gpu.bind_sparse(self.raw, &binds)?;
            self.into_buffer()
        };
        buffer.pieces = pieces;
        Ok(buffer)
    }

    /// # Safety
    /// The buffer is bound or sparse.
    pub unsafe fn into_buffer(self) -> Buffer {
        Buffer {
            // SAFETY: as the caller promises.
            address: unsafe { self.address() },
            handle: self,
            backing: None,
            pieces: Pieces::default(),
            mappings: Vec::new(),
            slot: None,
            host: None,
            lease: None,
            is_shared: false,
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: no unfinished command uses a buffer that is dropped.
        unsafe { self.gpu.destroy_buffer(self.raw, None) };
        self.gpu.sparse_bytes.fetch_sub(self.sparse_bytes, Relaxed);
    }
}

impl Buffer {
    /// Hands the buffer over. Each place in the block then points back at it.
    pub fn into_block(self, kind: MemoryKind, size: usize) -> Block {
        let buffer = Arc::new(self);
        let start = buffer.start(kind);
        // The block holds this reference.
        let _ = Arc::into_raw(buffer);
        Block { start, size }
    }

    /// Its first byte, which points back at it.
    pub fn start(self: &Arc<Self>, kind: MemoryKind) -> Place {
        let in_window = self.slot.as_ref().map(|slot| slot.start().addr().get());
        Place {
            kind,
            address: in_window.unwrap_or(self.address),
            host: self.host.filter(|_| kind != MemoryKind::Device),
            block: Arc::as_ptr(self) as u64,
            offset: 0,
        }
    }

    /// # Safety
    /// The block came from [`Self::into_block`].
    pub unsafe fn from_block(block: Block) -> Arc<Self> {
        // SAFETY: the block held this reference.
        unsafe { Arc::from_raw(block.start.block as *const Self) }
    }

    /// # Safety
    /// The place lies in a block that outlives the result.
    pub unsafe fn at<'a>(place: Place) -> &'a Self {
        // SAFETY: the block holds a reference.
        unsafe { &*(place.block as *const Self) }
    }

    /// # Safety
    /// The place lies in a live block.
    pub unsafe fn retain(place: Place) -> Arc<Self> {
        // SAFETY: the block holds a reference, and this is another.
        unsafe {
            Arc::increment_strong_count(place.block as *const Self);
            Arc::from_raw(place.block as *const Self)
        }
    }

    /// The same region, by the addresses that a shader can follow.
    ///
    /// # Safety
    /// The region lies in a live block.
    pub unsafe fn on_device(region: &Region) -> Region {
        // SAFETY: as the caller promises.
        let address = unsafe { Self::at(region.start) }.address + region.start.offset;
        region.at(Place {
            address,
            ..region.start
        })
    }

    pub fn is_sparse(&self) -> bool {
        self.backing.is_none()
    }

    /// Whether its bytes may have other addresses too.
    pub fn may_be_aliased(&self) -> bool {
        self.is_shared || self.is_sparse() && self.pieces.is_empty()
    }

    pub fn size(&self) -> usize {
        self.handle.size
    }

    pub fn export(&self) -> Result<OwnedFd> {
        let too_large = || {
            error!(
                UNSUPPORTED_SIZE,
                "{} bytes are more than the driver can share in one allocation",
                self.size()
            )
        };
        self.backing.as_ref().ok_or_else(too_large)?.export()
    }

    pub fn raw(&self) -> vk::Buffer {
        self.handle.raw
    }

    /// The driver's allocation that holds the buffer, and how far into it the buffer starts.
    pub fn place_in_allocation(&self) -> (vk::DeviceMemory, usize) {
        let place = |backing: &Backing| (backing.memory, backing.offset as usize);
        self.backing.as_ref().map(place).unwrap_or_default()
    }

    pub fn is_coherent(&self) -> bool {
        self.backing.as_ref().is_none_or(|backing| backing.coherent)
    }

    /// Gives the host a copy of its own, as a cache that is not coherent would.
    pub fn simulate_cache(&mut self, size: usize) -> Result<()> {
        let cache = Pages::new(size)?.map()?;
        self.host = Some(cache.start());
        self.mappings.push(cache);
        if let Some(backing) = &mut self.backing {
            backing.coherent = false;
        }
        Ok(())
    }

    /// Shows the device what the host wrote, in memory that is not coherent.
    ///
    /// # Safety
    /// The range lies in the buffer, which is mapped, and nobody else is using its atoms.
    pub unsafe fn flush(&self, range: Range<usize>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            copy_if_apart(self.host, self.mapped_by_driver(), &range);
            self.handle
                .gpu
                .flush_mapped_memory_ranges(&[self.atoms(range)])
        }
        .of("vkFlushMappedMemoryRanges")
    }

    /// Shows the host what the device wrote, in memory that is not coherent.
    ///
    /// # Safety
    /// As for [`Self::flush`].
    pub unsafe fn invalidate(&self, range: Range<usize>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            copy_if_apart(self.mapped_by_driver(), self.host, &range);
            self.handle
                .gpu
                .invalidate_mapped_memory_ranges(&[self.atoms(range)])
        }
        .of("vkInvalidateMappedMemoryRanges")
    }

    fn mapped_by_driver(&self) -> Option<NonNull<u8>> {
        self.backing.as_ref()?.host
    }

    fn atoms(&self, range: Range<usize>) -> vk::MappedMemoryRange<'static> {
        let atom = self
            .handle
            .gpu
            .physical
            .properties
            .limits
            .non_coherent_atom_size;
        let start = range.start as u64 / atom * atom;
        let (memory, offset) = self.place_in_allocation();
        vk::MappedMemoryRange::default()
            .memory(memory)
            .offset(offset as u64 + start)
            .size((range.end as u64).next_multiple_of(atom) - start)
    }
}

/// Moves bytes through a simulated cache.
unsafe fn copy_if_apart(from: Option<NonNull<u8>>, to: Option<NonNull<u8>>, range: &Range<usize>) {
    if let Some((from, to)) = from.zip(to).filter(|(from, to)| from != to) {
        // SAFETY: both mappings hold the range.
        unsafe {
            from.add(range.start)
                .copy_to_nonoverlapping(to.add(range.start), range.len())
        };
    }
}
