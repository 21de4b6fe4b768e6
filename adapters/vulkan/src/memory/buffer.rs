//! A `VkBuffer` over the whole of a block.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use ur_api::Result;
use ur_api::backend::{Block, MemoryKind, Place};

use super::heaps::{Backing, HOST_ALLOCATION};
use super::high_addresses::Lease;
use super::mapping::{Mapping, Pages};
use crate::gpu::Gpu;
use crate::status::Checked;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Allocated,
    Imported,
    /// Never bound: it only occupies addresses.
    Sparse,
}

/// A buffer with no memory yet.
pub struct Handle {
    raw: vk::Buffer,
    gpu: Arc<Gpu>,
}

/// A buffer and all that stands behind it, in the order in which they must go.
pub struct Buffer {
    handle: Handle,
    backing: Backing,
    /// What the block holds of the host's address space.
    pub mappings: Vec<Mapping>,
    /// Where the host sees the bytes. It is the backing's own address, but for USM and in tests.
    pub host: Option<NonNull<u8>>,
    pub address: usize,
    /// What holds that address, where a test has made it up.
    pub lease: Option<Arc<Lease>>,
}

// SAFETY: the host pointers are only names here. Who may touch the bytes is settled above.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Handle {
    pub fn new(gpu: &Arc<Gpu>, size: usize, binding: Binding) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::STORAGE_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS;
        let mut info = vk::BufferCreateInfo::default()
            .size(size as u64)
            .usage(usage);
        let families = gpu.families();
        if families.len() > 1 {
            info = info
                .sharing_mode(vk::SharingMode::CONCURRENT)
                .queue_family_indices(&families);
        }
        let mut external =
            vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST_ALLOCATION);
        let info = match binding {
            Binding::Allocated => info,
            Binding::Imported => info.push_next(&mut external),
            Binding::Sparse => info.flags(vk::BufferCreateFlags::SPARSE_BINDING),
        };
        // SAFETY: `info` and all that it points at are alive.
        let raw = unsafe { gpu.create_buffer(&info, None) }.of("vkCreateBuffer")?;
        Ok(Self {
            raw,
            gpu: gpu.clone(),
        })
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
        let address = unsafe {
            self.gpu
                .bind_buffer_memory(self.raw, backing.memory, backing.offset)
                .of("vkBindBufferMemory")?;
            self.address()
        };
        Ok(Buffer {
            handle: self,
            host: backing.host,
            backing,
            mappings: Vec::new(),
            address,
            lease: None,
        })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: no unfinished command uses a buffer that is dropped.
        unsafe { self.gpu.destroy_buffer(self.raw, None) };
    }
}

impl Buffer {
    /// Hands the buffer over. Each place in the block then points back at it.
    pub fn into_block(self, kind: MemoryKind, size: usize) -> Block {
        let start = Place {
            kind,
            address: self.address,
            host: self.host.filter(|_| kind != MemoryKind::Device),
            block: Arc::into_raw(Arc::new(self)) as u64,
            offset: 0,
        };
        Block { start, size }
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

    pub fn raw(&self) -> vk::Buffer {
        self.handle.raw
    }

    /// The driver's allocation that holds the buffer, and how far into it the buffer starts.
    pub fn place_in_allocation(&self) -> (vk::DeviceMemory, usize) {
        (self.backing.memory, self.backing.offset as usize)
    }

    pub fn is_coherent(&self) -> bool {
        self.backing.coherent
    }

    /// Gives the host a copy of its own, as a cache that is not coherent would.
    pub fn simulate_cache(&mut self, size: usize) -> Result<()> {
        let cache = Pages::new(size)?.map()?;
        self.host = Some(cache.start());
        self.mappings.push(cache);
        self.backing.coherent = false;
        Ok(())
    }

    /// Shows the device what the host wrote, in memory that is not coherent.
    ///
    /// # Safety
    /// The range lies in the buffer, which is mapped, and nobody else is using its atoms.
    pub unsafe fn flush(&self, range: Range<usize>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            copy_if_apart(self.host, self.backing.host, &range);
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
            copy_if_apart(self.backing.host, self.host, &range);
            self.handle
                .gpu
                .invalidate_mapped_memory_ranges(&[self.atoms(range)])
        }
        .of("vkInvalidateMappedMemoryRanges")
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
        vk::MappedMemoryRange::default()
            .memory(self.backing.memory)
            .offset(self.backing.offset + start)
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
