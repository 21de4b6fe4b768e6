//! Blocks of each kind of memory. A USM pointer is its buffer's real device address, unless it
//! lies in the host window.

mod addresses;
mod buffer;
mod heaps;
mod high_addresses;
mod host_usm;
mod mapping;
mod parts;
mod pieces;
mod sharing;
mod virtual_memory;
mod window;
mod zones;

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use ur_api::backend::MemoryKind;
use ur_api::{Result, bail, ensure};

use self::addresses::{Addresses, Spacer};
use self::buffer::{Binding, Handle};
pub use self::buffer::{Buffer, RESERVATION_FLAGS, USAGE};
use self::heaps::{Backing, Heap, Heaps};
use self::high_addresses::HighAddresses;
use self::host_usm::HostUsm;
use self::mapping::{Claim, Mapping};
pub use self::parts::for_each_part;
use self::pieces::Pieces;
use self::virtual_memory::Reservations;
pub use self::window::HostWindow;
use self::window::Window;
use crate::gpu::Gpu;
pub use core_mem::host::page_size;

pub struct Memory {
    heaps: Arc<Heaps>,
    addresses: Addresses,
    high_addresses: Option<HighAddresses>,
    host_usm: HostUsm,
    reservations: Option<Reservations>,
}

impl Memory {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let mut memory = Self {
            heaps: Heaps::new(gpu)?,
            addresses: Addresses::new(),
            high_addresses: gpu.switches().high_addresses.then(HighAddresses::default),
            host_usm: HostUsm::Absent,
            reservations: Reservations::new(gpu),
        };
        memory.host_usm = memory.find_host_usm();
        Ok(memory)
    }

    pub fn offers_host_usm(&self) -> bool {
        !matches!(self.host_usm, HostUsm::Absent)
    }

    /// What kernels must translate pointers by, on a device that needs it.
    pub fn host_window(&self) -> Option<HostWindow> {
        self.window().map(Window::for_kernels)
    }

    /// The address by which a shader reaches what the program's `pointer` points at.
    pub fn device_address(&self, pointer: u64) -> u64 {
        (self.window()).map_or(pointer, |window| window.device_address(pointer))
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
            !self.exceeds_one_allocation(whole) && self.heaps.has_allocations_to_spare(),
            OUT_OF_RESOURCES,
            "importing {size} bytes would strain the driver's limits"
        );
        // SAFETY: the range is aligned, and the caller keeps it mapped.
        let buffer = unsafe { self.over_host_memory(host, whole) }?;
        ensure!(
            !(self.window()).is_some_and(|window| window.shadows(buffer.address, whole)),
            OUT_OF_RESOURCES,
            "the device address of {host:p} lies among the host's addresses for USM"
        );
        Ok(buffer)
    }

    fn window(&self) -> Option<&Window> {
        match &self.host_usm {
            HostUsm::Windowed(window) => Some(window),
            HostUsm::Absent | HostUsm::Mirrored => None,
        }
    }

    fn staging(&self, size: usize) -> Result<Buffer> {
        let mut buffer = self.in_heap(Heap::Staging, size)?;
        if self.heaps.gpu.switches().incoherent {
            buffer.simulate_cache(size)?;
        }
        Ok(buffer)
    }

    fn device_usm(&self, size: usize) -> Result<Buffer> {
        self.at_unique_address(size, || match self.exceeds_one_allocation(size) {
            true => self.in_pieces(size),
            false => self.in_heap(Heap::Device, size),
        })
    }

    /// Device memory, whose range is reserved on the host so that no other pointer can equal it.
    fn at_unique_address(&self, size: usize, make: impl Fn() -> Result<Buffer>) -> Result<Buffer> {
        let make = || {
            let mut buffer = make()?;
            if let Some(addresses) = &self.high_addresses {
                addresses.relocate(&mut buffer, size);
            }
            Ok(buffer)
        };
        let spacer = |span| self.device_spacer(span);
        self.addresses.settle(size, make, spacer, |buffer| {
            // A CPU's buffer is a mapping of the driver's own.
            let is_mapped = self.heaps.gpu.physical.runs_on_host && buffer.lease.is_none();
            if is_mapped || is_at_its_address(buffer) {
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

    /// # Safety
    /// As for [`Heaps::import`].
    unsafe fn over_host_memory(&self, host: NonNull<u8>, size: usize) -> Result<Buffer> {
        self.whole(size, Binding::Imported, |needs| {
            ensure_room(needs, size)?;
            // SAFETY: the caller answers for the range, which is large enough.
            unsafe { self.heaps.import(host, needs.size(size as u64)) }
        })
    }

    fn exceeds_one_allocation(&self, size: usize) -> bool {
        size as u64 > self.heaps.gpu.physical.largest_allocation
    }

    /// A buffer over one backing, which `back` makes to its requirements.
    fn whole(
        &self,
        size: usize,
        binding: Binding,
        back: impl FnOnce(vk::MemoryRequirements) -> Result<Backing>,
    ) -> Result<Buffer> {
        let handle = Handle::new(&self.heaps.gpu, size, binding)?;
        let backing = back(handle.requirements())?;
        // SAFETY: the backing was made to the buffer's requirements.
        unsafe { handle.bind(backing) }
    }

    fn in_heap(&self, heap: Heap, size: usize) -> Result<Buffer> {
        let back = |needs| self.heaps.allocate(heap, needs);
        self.whole(size, Binding::Allocated, back)
    }

    fn in_pieces(&self, size: usize) -> Result<Buffer> {
        let handle = Handle::new(&self.heaps.gpu, size, Binding::Sparse)?;
        let pieces = Pieces::new(&self.heaps, handle.requirements())?;
        // SAFETY: the buffer is sparse, and the pieces were made to its requirements.
        unsafe { handle.bind_pieces(pieces) }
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

/// For a buffer over host addresses, which end where it does.
fn ensure_room(needs: vk::MemoryRequirements, size: usize) -> Result<()> {
    ensure!(
        needs.size <= size as u64,
        UNSUPPORTED_SIZE,
        "the driver wants {} bytes behind a buffer of {size}",
        needs.size
    );
    Ok(())
}

/// Whether the device address is already the host's for the same bytes, as on a CPU.
fn is_at_its_address(buffer: &Buffer) -> bool {
    buffer
        .host
        .is_some_and(|host| host.addr().get() == buffer.address)
}
