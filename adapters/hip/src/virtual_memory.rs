//! HIP's virtual memory management.

use std::ffi::{c_int, c_uint, c_void};
use std::ops::Range;

use ferrule_gpu::ffi::output;
use ur_api::Result;
use ur_api::backend::{Granularity, Physical, Protection, VirtualMemory};

use crate::abi::*;
use crate::api::Api;

#[derive(Clone, Copy)]
pub struct HipMappings {
    api: &'static Api,
    location: hipMemLocation,
}

impl HipMappings {
    pub fn new(api: &'static Api, id: c_int) -> Option<Self> {
        let name = api
            .release
            .hipDeviceAttributeVirtualMemoryManagementSupported?;
        // SAFETY: the call writes one integer.
        let supported =
            unsafe { output(|value| call!(api, hipDeviceGetAttribute(value, name, id))) };
        let r#type = hipMemLocationTypeDevice;
        let location = hipMemLocation { r#type, id };
        (supported.ok()? != 0).then_some(Self { api, location })
    }

    /// Memory that can be exported as a handle of this kind.
    pub fn create_as(&self, size: usize, kind: c_uint) -> Result<Physical> {
        let (api, mut properties) = (self.api, self.properties());
        properties.requestedHandleType = kind;
        // SAFETY: the call reads the properties, and writes one handle.
        let handle =
            unsafe { output(|handle| call!(api, hipMemCreate(handle, size, &properties, 0))) }?;
        let handle = handle as u64;
        Ok(Physical { handle, size })
    }

    fn properties(&self) -> hipMemAllocationProp {
        hipMemAllocationProp {
            r#type: hipMemAllocationTypePinned,
            location: self.location,
            ..Default::default()
        }
    }
}

// SAFETY, for every block below: the trait's contract covers each range and handle, and each
// pointer is to a local of the right type.
#[allow(clippy::undocumented_unsafe_blocks)]
impl VirtualMemory for HipMappings {
    fn granularity(&self) -> Result<Granularity> {
        let (api, properties) = (self.api, self.properties());
        let get = |which| unsafe {
            output(|granularity| {
                call!(
                    api,
                    hipMemGetAllocationGranularity(granularity, &properties, which)
                )
            })
        };
        Ok(Granularity {
            least: get(hipMemAllocationGranularityMinimum)?,
            recommended: get(hipMemAllocationGranularityRecommended)?,
        })
    }

    fn reserve(&self, hint: usize, size: usize) -> Result<usize> {
        let (api, hint, alignment) = (self.api, hint as *mut c_void, self.granularity()?.least);
        let start = unsafe {
            output(|address| call!(api, hipMemAddressReserve(address, size, alignment, hint, 0)))
        };
        Ok(start?.addr())
    }

    unsafe fn unreserve(&self, range: Range<usize>) -> Result<()> {
        unsafe { call!(self.api, hipMemAddressFree(range.start as _, range.len())) }
    }

    fn create(&self, size: usize) -> Result<Physical> {
        self.create_as(size, hipMemHandleTypeNone)
    }

    unsafe fn destroy(&self, memory: Physical) -> Result<()> {
        unsafe { call!(self.api, hipMemRelease(memory.handle as _)) }
    }

    unsafe fn map(&self, range: Range<usize>, memory: Physical, offset: usize) -> Result<()> {
        let (start, size, handle) = (range.start as _, range.len(), memory.handle as _);
        unsafe { call!(self.api, hipMemMap(start, size, offset, handle, 0)) }
    }

    unsafe fn unmap(&self, range: Range<usize>) -> Result<()> {
        unsafe { call!(self.api, hipMemUnmap(range.start as _, range.len())) }
    }

    unsafe fn protect(&self, range: Range<usize>, protection: Protection) -> Result<()> {
        let access = hipMemAccessDesc {
            location: self.location,
            flags: match protection {
                Protection::NoAccess => hipMemAccessFlagsProtNone,
                Protection::ReadOnly => hipMemAccessFlagsProtRead,
                Protection::ReadWrite => hipMemAccessFlagsProtReadWrite,
            },
        };
        let (start, size) = (range.start as _, range.len());
        unsafe { call!(self.api, hipMemSetAccess(start, size, &access, 1)) }
    }
}
