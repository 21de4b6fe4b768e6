//! `VkDeviceMemory`: its types, its suballocation, and the limits on it.

mod external;

use std::collections::HashMap;
use std::mem;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use ash::ext::external_memory_host;
use ash::khr::map_memory2;
use ash::vk::{self, MemoryPropertyFlags as Flags};
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};
use parking_lot::Mutex;
use ur_api::{Result, bail, ensure, error};

pub use self::external::Source;
use super::page_size;
use crate::gpu::Gpu;
use crate::status::Checked;

pub const HOST_ALLOCATION: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;

/// The size of the allocations that smaller blocks share.
pub const SLAB: usize = 64 << 20;
/// The allocator keeps an empty slab of each type in use, which the ledger does not see.
const EMPTY_SLABS: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heap {
    Device,
    /// Mapped, and cached if possible, since the host reads it back.
    Staging,
}

pub struct Heaps {
    ledger: Mutex<Ledger>,
    pub gpu: Arc<Gpu>,
}

struct Ledger {
    allocator: Allocator,
    /// The number of backings in each of the driver's allocations.
    tenants: HashMap<vk::DeviceMemory, usize>,
    device_bytes: u64,
}

/// The memory behind one buffer.
pub struct Backing {
    pub memory: vk::DeviceMemory,
    pub offset: u64,
    pub host: Option<NonNull<u8>>,
    pub coherent: bool,
    /// None for memory that is this backing's alone.
    allocation: Option<Allocation>,
    /// Its share of the ledger's.
    device_bytes: u64,
    /// Empty unless it can be exported.
    exported_as: vk::ExternalMemoryHandleTypeFlags,
    /// Whether it is mapped in a reservation, which must outlast it.
    is_placed: bool,
    heaps: Arc<Heaps>,
}

impl Heaps {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Arc<Self>> {
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: gpu.physical.instance.raw.clone(),
            device: ash::Device::clone(gpu),
            physical_device: gpu.physical.raw,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: AllocationSizes::new(SLAB as u64, SLAB as u64),
        });
        let ledger = Ledger {
            allocator: allocator.map_err(|why| error!(ADAPTER_SPECIFIC, "{why}"))?,
            tenants: HashMap::new(),
            device_bytes: 0,
        };
        Ok(Arc::new(Self {
            ledger: Mutex::new(ledger),
            gpu: gpu.clone(),
        }))
    }

    pub fn allocate(
        self: &Arc<Self>,
        heap: Heap,
        needs: vk::MemoryRequirements,
    ) -> Result<Backing> {
        let physical = &self.gpu.physical;
        let (_, capacity) = physical.device_heap();
        let allowed = needs.memory_type_bits;
        let memory_type = match heap {
            Heap::Device => self.find_device_type(allowed),
            Heap::Staging => self.find_host_type(allowed, Flags::HOST_VISIBLE),
        }?;
        // Whole pages can be reserved on the host, and whole atoms flushed, without a neighbour's.
        let grain = physical
            .properties
            .limits
            .non_coherent_atom_size
            .max(page_size() as u64);
        let size = needs.size.next_multiple_of(grain);
        let request = AllocationCreateDesc {
            name: "",
            requirements: vk::MemoryRequirements {
                size,
                alignment: needs.alignment.max(grain),
                memory_type_bits: 1 << memory_type,
            },
            location: MemoryLocation::Unknown,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };

        let mut ledger = self.ledger.lock();
        ledger.check_count(self.allocation_limit())?;
        // Some drivers grant more than the heap holds, and fail only when it is touched.
        let fits = heap != Heap::Device || ledger.device_bytes + size <= capacity;
        let allocated = match fits {
            true => ledger.allocate(request),
            false => Err(AllocationError::OutOfMemory),
        };
        let allocation = match (allocated, heap) {
            (Ok(allocation), _) => allocation,
            (Err(AllocationError::OutOfMemory), Heap::Device) => bail!(
                OUT_OF_DEVICE_MEMORY,
                "no room for {size} bytes of device memory: {} of {capacity} are held",
                ledger.device_bytes
            ),
            (Err(why), Heap::Device) => {
                bail!(OUT_OF_DEVICE_MEMORY, "cannot allocate {size} bytes: {why}")
            }
            (Err(why), Heap::Staging) => {
                bail!(OUT_OF_HOST_MEMORY, "cannot pin {size} bytes: {why}")
            }
        };
        // SAFETY: the memory is only bound and flushed, within this allocation.
        let memory = unsafe { allocation.memory() };
        *ledger.tenants.entry(memory).or_default() += 1;
        let device_bytes = if heap == Heap::Device { size } else { 0 };
        ledger.device_bytes += device_bytes;
        Ok(Backing {
            memory,
            offset: allocation.offset(),
            host: allocation.mapped_ptr().map(NonNull::cast),
            coherent: allocation
                .memory_properties()
                .contains(Flags::HOST_COHERENT),
            allocation: Some(allocation),
            device_bytes,
            exported_as: Default::default(),
            is_placed: false,
            heaps: self.clone(),
        })
    }

    /// Imports host memory as a coherent type, since its owner may touch it between any two commands.
    ///
    /// # Safety
    /// The device can import, the range has its alignment, and it outlives the backing.
    pub unsafe fn import(
        self: &Arc<Self>,
        host: NonNull<u8>,
        needs: vk::MemoryRequirements,
    ) -> Result<Backing> {
        let gpu = &self.gpu;
        let range = host.addr().get()..host.addr().get() + needs.size as usize;
        if gpu.switches().anonymous_imports && core_mem::host::is_file_backed(&range) {
            let refusal = crate::status::failure("vkAllocateMemory", vk::Result::ERROR_UNKNOWN);
            return Err(cannot_pin(needs.size, &refusal));
        }
        let pointer = host.as_ptr().cast();
        let extension = external_memory_host::Device::new(&gpu.physical.instance.raw, gpu);
        let query = extension.fp().get_memory_host_pointer_properties_ext;
        let mut types = vk::MemoryHostPointerPropertiesEXT::default();
        // SAFETY: the caller answers for the extension and the pointer.
        unsafe { query(gpu.handle(), HOST_ALLOCATION, pointer, &mut types) }
            .result()
            .of("vkGetMemoryHostPointerPropertiesEXT")?;
        let allowed = needs.memory_type_bits & types.memory_type_bits;
        let memory_type = self.find_host_type(allowed, Flags::HOST_COHERENT)?;
        let mut import = vk::ImportMemoryHostPointerInfoEXT::default()
            .handle_type(HOST_ALLOCATION)
            .host_pointer(pointer);
        let info = vk::MemoryAllocateInfo::default().push_next(&mut import);
        // SAFETY: the caller answers for the range.
        let mut backing = unsafe { self.dedicate(info, memory_type, needs.size) }?;
        backing.host = Some(host);
        Ok(backing)
    }

    /// Coherent memory that is mapped at `host`.
    ///
    /// # Safety
    /// The device places maps. The range is reserved, starts a granule, and outlives the backing.
    pub unsafe fn allocate_placed(
        self: &Arc<Self>,
        host: NonNull<u8>,
        needs: vk::MemoryRequirements,
    ) -> Result<Backing> {
        let memory_type = self.find_host_type(needs.memory_type_bits, Flags::HOST_COHERENT)?;
        // SAFETY: nothing is imported.
        let mut backing = unsafe { self.dedicate(Default::default(), memory_type, needs.size) }?;
        let mut place = vk::MemoryMapPlacedInfoEXT::default().placed_address(host.as_ptr().cast());
        let info = vk::MemoryMapInfoKHR::default()
            .flags(vk::MemoryMapFlags::PLACED_EXT)
            .memory(backing.memory)
            .size(vk::WHOLE_SIZE)
            .push_next(&mut place);
        let map = self.mapper().fp().map_memory2_khr;
        // SAFETY: the memory is visible to the host and unmapped, and the caller answers for the range.
        unsafe { map(self.gpu.handle(), &info, &mut ptr::null_mut()) }
            .result()
            .of("vkMapMemory2KHR")?;
        (backing.host, backing.is_placed) = (Some(host), true);
        Ok(backing)
    }

    /// Mapped and coherent memory for the host to write and the device to read: its own if possible.
    pub fn allocate_near_device(
        self: &Arc<Self>,
        needs: vk::MemoryRequirements,
    ) -> Result<Backing> {
        let with = |flags| {
            let fits = |memory_type: &vk::MemoryType| memory_type.property_flags.contains(flags);
            let memory_type = self.find_type(needs.memory_type_bits, fits)?;
            // SAFETY: nothing is imported.
            unsafe { self.dedicate(Default::default(), memory_type, needs.size) }
        };
        let mut backing = with(Flags::HOST_COHERENT | Flags::DEVICE_LOCAL)
            .or_else(|_| with(Flags::HOST_COHERENT))?;
        let (memory, flags) = (backing.memory, vk::MemoryMapFlags::empty());
        // SAFETY: coherent memory is visible to the host, and this is not mapped yet.
        let host = unsafe { self.gpu.map_memory(memory, 0, vk::WHOLE_SIZE, flags) };
        backing.host = NonNull::new(host.of("vkMapMemory")?.cast());
        Ok(backing)
    }

    /// An allocation of a coherent type, for one backing alone. It may exceed the driver's largest,
    /// which is only where it may start to refuse. NVIDIA's binds no host memory to a sparse buffer.
    ///
    /// # Safety
    /// Whatever `info` imports has `size` bytes, and outlives the backing.
    unsafe fn dedicate(
        self: &Arc<Self>,
        info: vk::MemoryAllocateInfo<'_>,
        memory_type: u32,
        size: u64,
    ) -> Result<Backing> {
        let gpu = &self.gpu;
        let heap = gpu.physical.memory.memory_types[memory_type as usize].heap_index;
        let capacity = gpu.physical.memory.memory_heaps[heap as usize].size;
        ensure!(
            size <= capacity,
            OUT_OF_HOST_MEMORY,
            "cannot pin {size} bytes: the driver's heap has {capacity}"
        );
        self.ledger.lock().check_count(self.allocation_limit())?;
        // SAFETY: the caller answers for what is imported.
        unsafe { self.allocate_alone(info, memory_type, size) }
            .map_err(|why| cannot_pin(size, &why))
    }

    /// # Safety
    /// As for [`Self::dedicate`].
    unsafe fn allocate_alone(
        self: &Arc<Self>,
        info: vk::MemoryAllocateInfo<'_>,
        memory_type: u32,
        size: u64,
    ) -> Result<Backing> {
        let mut addressed =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = info
            .allocation_size(size)
            .memory_type_index(memory_type)
            .push_next(&mut addressed);
        let mut ledger = self.ledger.lock();
        ledger.check_count(self.allocation_limit())?;
        // SAFETY: the caller answers for what is imported.
        let memory = unsafe { self.gpu.allocate_memory(&info, None) }.of("vkAllocateMemory")?;
        ledger.tenants.insert(memory, 1);
        Ok(Backing {
            memory,
            offset: 0,
            host: None,
            coherent: true,
            allocation: None,
            device_bytes: 0,
            exported_as: Default::default(),
            is_placed: false,
            heaps: self.clone(),
        })
    }

    fn mapper(&self) -> map_memory2::Device {
        map_memory2::Device::new(&self.gpu.physical.instance.raw, &self.gpu)
    }

    /// Whether less than half of the driver's count of allocations is spent.
    pub fn has_allocations_to_spare(&self) -> bool {
        self.ledger.lock().tenants.len() < self.allocation_limit() / 2
    }

    fn allocation_limit(&self) -> usize {
        self.gpu
            .physical
            .properties
            .limits
            .max_memory_allocation_count as usize
    }

    fn find_device_type(&self, allowed: u32) -> Result<u32> {
        let (heap, _) = self.gpu.physical.device_heap();
        self.find_type(allowed, |memory_type| {
            memory_type.heap_index as usize == heap
        })
    }

    fn find_host_type(&self, allowed: u32, required: Flags) -> Result<u32> {
        let with = |flags| {
            self.find_type(allowed, |memory_type| {
                memory_type.property_flags.contains(required | flags)
            })
        };
        with(Flags::HOST_CACHED | Flags::HOST_COHERENT)
            .or_else(|_| with(Flags::HOST_CACHED))
            .or_else(|_| with(Flags::empty()))
    }

    /// Drivers list the plainest and fastest types first.
    fn find_type(&self, allowed: u32, fits: impl Fn(&vk::MemoryType) -> bool) -> Result<u32> {
        let mut types = (0..).zip(self.gpu.physical.memory.memory_types_as_slice());
        let found =
            types.find(|&(index, memory_type)| allowed >> index & 1 == 1 && fits(memory_type));
        let (index, _) = found.ok_or_else(|| {
            error!(
                UNSUPPORTED_FEATURE,
                "the driver has no suitable memory type"
            )
        })?;
        Ok(index)
    }
}

impl Ledger {
    /// Going past the driver's limit is undefined, where exhaustion makes the pools shrink.
    fn check_count(&self, limit: usize) -> Result<()> {
        ensure!(
            self.tenants.len() + EMPTY_SLABS < limit,
            OUT_OF_DEVICE_MEMORY,
            "the driver allows only {limit} allocations"
        );
        Ok(())
    }

    fn allocate(
        &mut self,
        request: AllocationCreateDesc<'_>,
    ) -> Result<Allocation, AllocationError> {
        // A block may still fit where a whole slab does not. A null buffer dedicates it to none.
        self.allocator.allocate(&request).or_else(|_| {
            self.allocator.allocate(&AllocationCreateDesc {
                allocation_scheme: AllocationScheme::DedicatedBuffer(vk::Buffer::null()),
                ..request
            })
        })
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        let mut ledger = self.heaps.ledger.lock();
        match ledger.tenants.remove(&self.memory) {
            Some(tenants @ 2..) => ledger.tenants.insert(self.memory, tenants - 1),
            _ => None,
        };
        ledger.device_bytes -= self.device_bytes;
        match mem::take(&mut self.allocation) {
            Some(allocation) => {
                // It fails only for an allocation that is not this allocator's.
                let _ = ledger.allocator.free(allocation);
            }
            // SAFETY: the memory is this backing's alone, and its buffer is gone. It is placed only
            // on a device that can leave the addresses reserved.
            None => unsafe {
                let gpu = &self.heaps.gpu;
                if self.is_placed {
                    let info = vk::MemoryUnmapInfoKHR::default()
                        .flags(vk::MemoryUnmapFlagsKHR::RESERVE_EXT)
                        .memory(self.memory);
                    // Should it fail, freeing unmaps the memory.
                    let _ = (self.heaps.mapper().fp().unmap_memory2_khr)(gpu.handle(), &info);
                }
                gpu.free_memory(self.memory, None);
            },
        }
    }
}

fn cannot_pin(size: u64, why: &ur_api::Error) -> ur_api::Error {
    error!(OUT_OF_HOST_MEMORY, "cannot pin {size} bytes: {why}")
}
