//! Blocks of each kind of memory. A USM pointer is its buffer's real device address.

mod addresses;
mod buffer;
mod heaps;
mod high_addresses;
mod mapping;
mod zones;

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use ur_api::backend::MemoryKind;
use ur_api::{Result, bail, ensure};

use self::addresses::{Addresses, Spacer};
pub use self::buffer::Buffer;
use self::buffer::{Binding, Handle};
use self::heaps::{Heap, Heaps};
use self::high_addresses::HighAddresses;
pub use self::mapping::page_size;
use self::mapping::{Claim, Mapping, Pages};
use crate::gpu::Gpu;

pub struct Memory {
    heaps: Arc<Heaps>,
    addresses: Addresses,
    high_addresses: Option<HighAddresses>,
}

impl Memory {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self {
            heaps: Heaps::new(gpu)?,
            addresses: Addresses::new(),
            high_addresses: gpu.switches().high_addresses.then(HighAddresses::default),
        })
    }

    /// Only trying tells: a driver may import no shared mapping, or use addresses out of the host's reach.
    pub fn offers_host_usm(&self) -> bool {
        self.host_usm(page_size()).is_ok()
    }

    pub fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Buffer> {
        let largest = self.heaps.gpu.physical.largest_block;
        ensure!(
            size as u64 <= largest,
            OUT_OF_DEVICE_MEMORY,
            "{size} bytes are more than the driver's largest allocation, {largest}"
        );
        match kind {
            MemoryKind::Device => self.device_usm(size),
            MemoryKind::Host | MemoryKind::Shared => self.host_usm(size),
            MemoryKind::Staging => self.staging(size),
            MemoryKind::Pageable | MemoryKind::Imported => {
                bail!(
                    INVALID_VALUE,
                    "{kind:?} memory is the program's to allocate"
                )
            }
        }
    }

    /// Uses the program's memory in place.
    ///
    /// # Safety
    /// The range stays mapped until the buffer is dropped.
    pub unsafe fn import(&self, host: NonNull<u8>, size: usize) -> Result<Buffer> {
        let gpu = &self.heaps.gpu;
        let alignment = self.import_alignment()?;
        ensure!(
            !gpu.switches().refuse_imports,
            UNSUPPORTED_FEATURE,
            "the driver refused {host:p}"
        );
        // The rest of the last page is mapped too, and no command ever names it.
        let whole = size.next_multiple_of(alignment);
        ensure!(
            host.addr().get().is_multiple_of(alignment)
                && whole <= size.next_multiple_of(page_size()),
            UNSUPPORTED_ALIGNMENT,
            "{size} bytes at {host:p} are not aligned to {alignment}"
        );
        ensure!(
            whole as u64 <= gpu.physical.largest_block && self.heaps.has_allocations_to_spare(),
            OUT_OF_RESOURCES,
            "importing {size} bytes would strain the driver's limits"
        );
        // SAFETY: the range is aligned, and the caller keeps it mapped.
        unsafe { self.over_host_memory(host, whole) }
    }

    fn staging(&self, size: usize) -> Result<Buffer> {
        let mut buffer = self.in_heap(Heap::Staging, size)?;
        if self.heaps.gpu.switches().incoherent {
            buffer.simulate_cache(size)?;
        }
        Ok(buffer)
    }

    /// Device memory, whose range is reserved on the host so that no other pointer can equal it.
    fn device_usm(&self, size: usize) -> Result<Buffer> {
        let make = || {
            let mut buffer = self.in_heap(Heap::Device, size)?;
            if let Some(addresses) = &self.high_addresses {
                addresses.relocate(&mut buffer, size);
            }
            Ok(buffer)
        };
        let spacer = |span| self.device_spacer(span);
        self.addresses.settle(size, make, spacer, |buffer| {
            if is_at_its_address(buffer) {
                return Ok(true);
            }
            match Mapping::reserve(buffer.address, size)? {
                Claim::Granted(range) => buffer.mappings.push(range),
                Claim::OutOfReach => return Ok(self.addresses.claim_zones(buffer, size)),
                Claim::Taken => return Ok(false),
            }
            Ok(true)
        })
    }

    /// Host memory, mapped once for the driver to import, and again at the address that it got.
    fn host_usm(&self, size: usize) -> Result<Buffer> {
        let size = size.next_multiple_of(self.import_alignment()?);
        let pages = Pages::new(size)?;
        let make = || self.over_mapping(pages.map()?, size);
        let spacer = |span| self.host_spacer(span);
        self.addresses.settle(size, make, spacer, |buffer| {
            if is_at_its_address(buffer) {
                return Ok(true);
            }
            match pages.map_at(buffer.address)? {
                Claim::Granted(view) => {
                    buffer.host = Some(view.start());
                    buffer.mappings.push(view);
                    Ok(true)
                }
                Claim::Taken => Ok(false),
                Claim::OutOfReach => bail!(
                    UNSUPPORTED_FEATURE,
                    "the host cannot map the device address {:#x}",
                    buffer.address
                ),
            }
        })
    }

    /// A sparse buffer with nothing bound.
    fn device_spacer(&self, span: usize) -> Option<Spacer> {
        if let Some(addresses) = &self.high_addresses {
            return Some(addresses.spacer(span));
        }
        let gpu = &self.heaps.gpu;
        let possible = gpu.physical.features.core.sparse_binding == vk::TRUE
            && span as u64 <= gpu.physical.largest_block;
        let handle = possible
            .then(|| Handle::new(gpu, span, Binding::Sparse))?
            .ok()?;
        Some(Spacer {
            // SAFETY: the buffer is sparse.
            address: unsafe { handle.address() },
            holder: Box::new(handle),
        })
    }

    /// An import of a few pages many times over, since host memory has addresses of its own.
    fn host_spacer(&self, span: usize) -> Option<Spacer> {
        const PAGES: usize = 2 << 20;
        let possible = span as u64 <= self.heaps.gpu.physical.largest_block;
        let pages = possible.then(|| Pages::new(PAGES))?.ok()?;
        let buffer = self
            .over_mapping(pages.map_repeated(span).ok()?, span)
            .ok()?;
        Some(Spacer {
            address: buffer.address,
            holder: Box::new(buffer),
        })
    }

    fn over_mapping(&self, mapping: Mapping, size: usize) -> Result<Buffer> {
        // SAFETY: the mapping is whole pages, and the buffer keeps it.
        let mut buffer = unsafe { self.over_host_memory(mapping.start(), size) }?;
        buffer.mappings.push(mapping);
        Ok(buffer)
    }

    fn in_heap(&self, heap: Heap, size: usize) -> Result<Buffer> {
        let handle = Handle::new(&self.heaps.gpu, size, Binding::Allocated)?;
        let backing = self.heaps.allocate(heap, handle.requirements())?;
        // SAFETY: the backing was made to the buffer's requirements.
        unsafe { handle.bind(backing) }
    }

    /// # Safety
    /// As for [`Heaps::import`].
    unsafe fn over_host_memory(&self, host: NonNull<u8>, size: usize) -> Result<Buffer> {
        let handle = Handle::new(&self.heaps.gpu, size, Binding::Imported)?;
        let needs = handle.requirements();
        ensure!(
            needs.size <= size as u64,
            UNSUPPORTED_SIZE,
            "the driver wants {} bytes behind a buffer of {size}",
            needs.size
        );
        // SAFETY: the caller answers for the range, which is large enough and of an allowed type.
        unsafe { handle.bind(self.heaps.import(host, size, needs.memory_type_bits)?) }
    }

    fn import_alignment(&self) -> Result<usize> {
        match self.heaps.gpu.physical.import_alignment {
            Some(alignment) => Ok(alignment),
            None => bail!(
                UNSUPPORTED_FEATURE,
                "the driver lacks VK_EXT_external_memory_host"
            ),
        }
    }
}

/// Whether the device address is already the host's for the same bytes, as on a CPU.
fn is_at_its_address(buffer: &Buffer) -> bool {
    buffer
        .host
        .is_some_and(|host| host.addr().get() == buffer.address)
}
