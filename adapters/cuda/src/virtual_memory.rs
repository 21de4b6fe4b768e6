//! CUDA's virtual memory management.

use std::ops::Range;
use std::ptr;

use cudarc::driver::sys::CUmemAllocationGranularity_flags::*;
use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute, CUmemAccess_flags};
use ferrule_gpu::ffi::output;
use ur_api::Result;
use ur_api::backend::{Granularity, Physical, Protection, VirtualMemory};

use crate::api::Api;
use crate::describe::attribute;

#[derive(Clone, Copy)]
pub struct CudaMappings {
    api: &'static Api,
    device: CUdevice,
}

impl CudaMappings {
    pub fn new(api: &'static Api, device: CUdevice) -> Option<Self> {
        let name = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED;
        (attribute(api, device, name).ok()? != 0).then_some(Self { api, device })
    }

    /// Memory that can be exported as a handle of this kind.
    pub fn create_as(&self, size: usize, kind: sys::CUmemAllocationHandleType) -> Result<Physical> {
        let properties = sys::CUmemAllocationProp {
            requestedHandleTypes: kind,
            ..self.properties()
        };
        // SAFETY: the call reads the properties, and writes one handle.
        let handle =
            unsafe { output(|handle| self.api.cuMemCreate(handle, size, &properties, 0)) }?;
        Ok(Physical { handle, size })
    }

    fn location(&self) -> sys::CUmemLocation {
        sys::CUmemLocation {
            type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id: self.device,
        }
    }

    fn properties(&self) -> sys::CUmemAllocationProp {
        sys::CUmemAllocationProp {
            type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            requestedHandleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: self.location(),
            win32HandleMetaData: ptr::null_mut(),
            // SAFETY: it holds only integers.
            allocFlags: unsafe { std::mem::zeroed() },
        }
    }
}

// SAFETY, for every block below: the trait's contract covers each range and handle, and each
// pointer is to a local of the right type.
#[allow(clippy::undocumented_unsafe_blocks)]
impl VirtualMemory for CudaMappings {
    fn granularity(&self) -> Result<Granularity> {
        let (api, properties) = (self.api, self.properties());
        let get = |which| unsafe {
            output(|granularity| api.cuMemGetAllocationGranularity(granularity, &properties, which))
        };
        Ok(Granularity {
            least: get(CU_MEM_ALLOC_GRANULARITY_MINIMUM)?,
            recommended: get(CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)?,
        })
    }

    fn reserve(&self, hint: usize, size: usize) -> Result<usize> {
        let (api, alignment) = (self.api, self.granularity()?.least);
        let start = unsafe {
            output(|address| api.cuMemAddressReserve(address, size, alignment, hint as u64, 0))
        };
        Ok(start? as usize)
    }

    unsafe fn unreserve(&self, range: Range<usize>) -> Result<()> {
        unsafe { self.api.cuMemAddressFree(range.start as u64, range.len()) }
    }

    fn create(&self, size: usize) -> Result<Physical> {
        self.create_as(
            size,
            sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
        )
    }

    unsafe fn destroy(&self, memory: Physical) -> Result<()> {
        unsafe { self.api.cuMemRelease(memory.handle) }
    }

    unsafe fn map(&self, range: Range<usize>, memory: Physical, offset: usize) -> Result<()> {
        let (start, size) = (range.start as u64, range.len());
        unsafe { self.api.cuMemMap(start, size, offset, memory.handle, 0) }
    }

    unsafe fn unmap(&self, range: Range<usize>) -> Result<()> {
        unsafe { self.api.cuMemUnmap(range.start as u64, range.len()) }
    }

    unsafe fn protect(&self, range: Range<usize>, protection: Protection) -> Result<()> {
        let access = sys::CUmemAccessDesc {
            location: self.location(),
            flags: match protection {
                Protection::NoAccess => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_NONE,
                Protection::ReadOnly => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READ,
                Protection::ReadWrite => CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
            },
        };
        let (start, size) = (range.start as u64, range.len());
        unsafe { self.api.cuMemSetAccess(start, size, &access, 1) }
    }
}
