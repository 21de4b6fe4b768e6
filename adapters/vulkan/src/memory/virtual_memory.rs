//! Virtual memory. A reservation is a sparse buffer, and a mapping is a bind to a part of it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use parking_lot::RwLock;
use ur_api::backend::{Granularity, MemoryKind, Physical, Place, Protection, VirtualMemory};
use ur_api::{Result, ensure, error};

use super::buffer::{Binding, Buffer, Handle};
use super::pieces::Pieces;
use super::{Memory, page_size};
use crate::gpu::Gpu;

/// The size of a GPU's large pages.
const RECOMMENDED: usize = 2 << 20;

pub struct Reservations {
    granule: usize,
    memory_types: u32,
    /// The size and the buffer of each, by its address.
    all: RwLock<BTreeMap<usize, (usize, Arc<Buffer>)>>,
}

impl Reservations {
    pub fn new(gpu: &Arc<Gpu>) -> Option<Self> {
        let possible = gpu.physical.has_reservations();
        // Buffers of the same flags and usage have the same alignment and memory types.
        let sample = possible.then(|| Handle::new(gpu, page_size(), Binding::Reserved))?;
        let needs = sample.ok()?.requirements();
        Some(Self {
            granule: page_size().max(needs.alignment as usize),
            memory_types: needs.memory_type_bits,
            all: RwLock::default(),
        })
    }
}

impl Memory {
    pub fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        self.reservations.is_some().then_some(self)
    }

    fn reservations(&self) -> Result<&Reservations> {
        let missing = || error!(UNSUPPORTED_FEATURE, "the driver has no sparse buffers");
        self.reservations.as_ref().ok_or_else(missing)
    }

    pub(super) fn physical_requirements(&self, size: usize) -> Result<vk::MemoryRequirements> {
        let reservations = self.reservations()?;
        Ok(vk::MemoryRequirements {
            size: size as u64,
            alignment: reservations.granule as u64,
            memory_type_bits: reservations.memory_types,
        })
    }

    /// The reservation that holds an address, and the offset of that in it.
    fn reservation(&self, address: usize) -> Result<(Arc<Buffer>, usize)> {
        let all = self.reservations()?.all.read();
        let before = all.range(..=address).next_back();
        let (start, (_, buffer)) = before
            .filter(|(start, (size, _))| address - *start < *size)
            .ok_or_else(|| {
                error!(
                    UNSUPPORTED_FEATURE,
                    "{address:#x} was reserved on another device, which cannot map this one's memory"
                )
            })?;
        Ok((buffer.clone(), address - start))
    }
}

impl VirtualMemory for Memory {
    fn granularity(&self) -> Result<Granularity> {
        let least = self.reservations()?.granule;
        Ok(Granularity {
            least,
            recommended: least.max(RECOMMENDED),
        })
    }

    fn reserve(&self, _hint: usize, size: usize) -> Result<usize> {
        let (gpu, Reservations { granule, all, .. }) = (&self.heaps.gpu, self.reservations()?);
        // A gap follows each, so that no command runs on from one buffer into the next.
        let (padded, largest) = (size + granule, gpu.physical.largest_buffer);
        ensure!(
            padded as u64 <= largest,
            OUT_OF_RESOURCES,
            "{size} addresses do not fit the driver's largest buffer, {largest}"
        );
        // SAFETY: the buffer is sparse.
        let make = || Ok(unsafe { Handle::new(gpu, padded, Binding::Reserved)?.into_buffer() });
        let buffer = self.at_unique_address(padded, make)?;
        let address = buffer.address;
        ensure!(
            address.is_multiple_of(*granule),
            ADAPTER_SPECIFIC,
            "the driver put a sparse buffer at {address:#x}, which is not a multiple of {granule}"
        );
        all.write().insert(address, (size, Arc::new(buffer)));
        Ok(address)
    }

    unsafe fn unreserve(&self, range: Range<usize>) -> Result<()> {
        self.reservations()?.all.write().remove(&range.start);
        Ok(())
    }

    fn create(&self, size: usize) -> Result<Physical> {
        let pieces = Pieces::new(&self.heaps, self.physical_requirements(size)?)?;
        Ok(pieces.into_physical(size))
    }

    unsafe fn destroy(&self, memory: Physical) -> Result<()> {
        // SAFETY: the handle is the box that `create` made, and the caller is done with it.
        drop(unsafe { Box::from_raw(memory.handle as *mut Pieces) });
        Ok(())
    }

    unsafe fn map(&self, range: Range<usize>, memory: Physical, offset: usize) -> Result<()> {
        let (buffer, at) = self.reservation(range.start)?;
        // SAFETY: the handle is a live box from `create`. The caller has checked that the range is
        // whole granules of both the memory and the reservation.
        unsafe {
            let pieces = Pieces::of(&memory);
            let binds = pieces.binds(offset as u64..(offset + range.len()) as u64, at as u64);
            self.heaps.gpu.bind_sparse(buffer.raw(), &binds)
        }
    }

    unsafe fn unmap(&self, range: Range<usize>) -> Result<()> {
        let (buffer, at) = self.reservation(range.start)?;
        let nothing = vk::SparseMemoryBind::default()
            .resource_offset(at as u64)
            .size(range.len() as u64);
        // SAFETY: the range is whole granules of the buffer, which no command is using.
        unsafe { self.heaps.gpu.bind_sparse(buffer.raw(), &[nothing]) }
    }

    /// Vulkan has no page protection. Copies and fills are held to the access above the backend.
    unsafe fn protect(&self, _range: Range<usize>, _protection: Protection) -> Result<()> {
        Ok(())
    }

    fn place(&self, address: usize) -> Result<Place> {
        let (buffer, offset) = self.reservation(address)?;
        Ok(buffer.start(MemoryKind::Device).advance(offset))
    }
}
