//! CUDA's calls that share memory with other processes and APIs.

use std::mem;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};

use core_mem::host;
use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute::*, CUmemAllocationHandleType};
use ferrule_gpu::ffi::output;
use ferrule_gpu::{Exports, External};
use ur_api::backend::{Physical, Shareable};
use ur_api::ur::ExpExternalMemType;
use ur_api::{Result, error};

use crate::api::Api;
use crate::describe::attribute;
use crate::virtual_memory::CudaMappings;

const DESCRIPTOR: CUmemAllocationHandleType =
    CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

pub struct CudaExports {
    api: &'static Api,
    /// None unless physical memory can be exported as a descriptor.
    mappings: Option<CudaMappings>,
    has_ipc: bool,
}

impl CudaExports {
    pub fn new(api: &'static Api, device: CUdevice, mappings: Option<CudaMappings>) -> Self {
        let has = |name| attribute(api, device, name).is_ok_and(|value| value != 0);
        let has_descriptors = has(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
        Self {
            api,
            mappings: mappings.filter(|_| has_descriptors),
            // Tegra has no `cuIpc*` for memory.
            has_ipc: !has(CU_DEVICE_ATTRIBUTE_INTEGRATED),
        }
    }
}

// SAFETY, for every block below: the trait's contract covers each address and handle, each pointer
// is to a local of the right type, and what is zeroed holds only integers and pointers.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Exports for CudaExports {
    fn offers(&self, what: Shareable) -> bool {
        match what {
            Shareable::Blocks => self.has_ipc,
            Shareable::Import(ExpExternalMemType::OPAQUE_FD) => true,
            Shareable::Physical | Shareable::Export(ExpExternalMemType::OPAQUE_FD) => {
                self.mappings.is_some()
            }
            _ => false,
        }
    }

    unsafe fn ipc_handle(&self, block: usize) -> Result<[u8; 64]> {
        let mut handle = sys::CUipcMemHandle { reserved: [0; 64] };
        unsafe { self.api.cuIpcGetMemHandle(&mut handle, block as u64) }?;
        Ok(handle.reserved.map(|byte| byte as u8))
    }

    fn ipc_open(&self, handle: [u8; 64]) -> Result<usize> {
        let reserved = handle.map(|byte| byte as _);
        let handle = sys::CUipcMemHandle { reserved };
        let flags = sys::CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;
        let start = unsafe { output(|start| self.api.cuIpcOpenMemHandle_v2(start, handle, flags)) };
        Ok(start? as usize)
    }

    unsafe fn ipc_close(&self, block: usize) -> Result<()> {
        unsafe { self.api.cuIpcCloseMemHandle(block as u64) }
    }

    fn create_physical(&self, size: usize) -> Result<Physical> {
        let missing = || error!(UNSUPPORTED_FEATURE, "the driver exports no descriptors");
        (self.mappings.ok_or_else(missing)?).create_as(size, DESCRIPTOR)
    }

    unsafe fn export_physical(&self, memory: Physical) -> Result<OwnedFd> {
        let (api, handle) = (self.api, memory.handle);
        unsafe {
            let export = |out: *mut RawFd| {
                api.cuMemExportToShareableHandle(out.cast(), handle, DESCRIPTOR, 0)
            };
            Ok(host::adopt_descriptor(output(export)?))
        }
    }

    fn import_physical(&self, descriptor: BorrowedFd<'_>, size: usize) -> Result<Physical> {
        let (api, number) = (self.api, descriptor.as_raw_fd() as usize as _);
        let handle = unsafe {
            output(|handle| api.cuMemImportFromShareableHandle(handle, number, DESCRIPTOR))
        }?;
        Ok(Physical { handle, size })
    }

    fn import_external(&self, descriptor: BorrowedFd<'_>, size: usize) -> Result<External> {
        host::hand_over(descriptor, |descriptor| unsafe {
            let mut description = sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
                type_: sys::CUexternalMemoryHandleType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                handle: mem::zeroed(),
                size: size as u64,
                flags: 0,
                reserved: [0; 16],
            };
            description.handle.fd = descriptor;
            let memory = output(|memory| self.api.cuImportExternalMemory(memory, &description))?;
            Ok(External(memory as usize))
        })
    }

    unsafe fn map_external(&self, External(memory): External, size: usize) -> Result<usize> {
        let whole = sys::CUDA_EXTERNAL_MEMORY_BUFFER_DESC {
            offset: 0,
            size: size as u64,
            flags: 0,
            reserved: [0; 16],
        };
        let start = unsafe {
            output(|start| (self.api).cuExternalMemoryGetMappedBuffer(start, memory as _, &whole))
        };
        Ok(start? as usize)
    }

    unsafe fn destroy_external(&self, External(memory): External) -> Result<()> {
        unsafe { self.api.cuDestroyExternalMemory(memory as _) }
    }
}
