//! HIP's calls that share memory with other processes and APIs. None of them closes a descriptor.

use std::ffi::{c_uint, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};

use core_mem::host;
use ferrule_gpu::ffi::output;
use ferrule_gpu::{Exports, External};
use ur_api::backend::{Physical, Shareable};
use ur_api::ur::{ExpExternalMemType, Status};
use ur_api::{Result, error};

use crate::abi::*;
use crate::api::Api;
use crate::virtual_memory::HipMappings;

const DESCRIPTOR: c_uint = hipMemHandleTypePosixFileDescriptor;

pub struct HipExports {
    api: &'static Api,
    /// None unless physical memory can be exported as a descriptor.
    mappings: Option<HipMappings>,
}

impl HipExports {
    pub fn new(api: &'static Api, mappings: Option<HipMappings>) -> Self {
        let mappings = mappings.filter(|_| api.version.is_at_least(6, 2));
        Self { api, mappings }
    }
}

// SAFETY, for every block below: the trait's contract covers each address and handle, and each
// pointer is to a local of the right type.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Exports for HipExports {
    fn offers(&self, what: Shareable) -> bool {
        const OPAQUE: ExpExternalMemType = ExpExternalMemType::OPAQUE_FD;
        match what {
            Shareable::Blocks => true,
            Shareable::Physical | Shareable::Export(OPAQUE) | Shareable::Import(OPAQUE) => {
                self.mappings.is_some()
            }
            _ => false,
        }
    }

    unsafe fn ipc_handle(&self, block: usize) -> Result<[u8; 64]> {
        let mut handle = hipIpcMemHandle_t { reserved: [0; 64] };
        unsafe { call!(self.api, hipIpcGetMemHandle(&mut handle, block as _)) }?;
        Ok(handle.reserved)
    }

    fn ipc_open(&self, reserved: [u8; 64]) -> Result<usize> {
        let (api, handle) = (self.api, hipIpcMemHandle_t { reserved });
        let open =
            |flags| unsafe { output(|out| call!(api, hipIpcOpenMemHandle(out, handle, flags))) };
        let start = match open(hipIpcMemLazyEnablePeerAccess) {
            Err(error) if error.status() == Status::INVALID_VALUE && api.version.major() == 5 => {
                open(0)
            }
            outcome => outcome,
        };
        Ok(start?.addr())
    }

    unsafe fn ipc_close(&self, block: usize) -> Result<()> {
        unsafe { call!(self.api, hipIpcCloseMemHandle(block as _)) }
    }

    fn create_physical(&self, size: usize) -> Result<Physical> {
        let missing = || error!(UNSUPPORTED_FEATURE, "exporting memory needs ROCm 6.2");
        (self.mappings.ok_or_else(missing)?).create_as(size, DESCRIPTOR)
    }

    unsafe fn export_physical(&self, memory: Physical) -> Result<OwnedFd> {
        let (api, handle) = (self.api, memory.handle as _);
        unsafe {
            let export = |out: *mut RawFd| {
                call!(
                    api,
                    hipMemExportToShareableHandle(out.cast(), handle, DESCRIPTOR, 0)
                )
            };
            Ok(host::adopt_descriptor(output(export)?))
        }
    }

    fn import_physical(&self, descriptor: BorrowedFd<'_>, size: usize) -> Result<Physical> {
        let (api, mut number) = (self.api, descriptor.as_raw_fd());
        // Earlier releases take the descriptor's address.
        let argument: *mut c_void = match api.version.is_at_least(7, 1) {
            true => number as usize as _,
            false => (&raw mut number).cast(),
        };
        let handle = unsafe {
            output(|out| {
                call!(
                    api,
                    hipMemImportFromShareableHandle(out, argument, DESCRIPTOR)
                )
            })
        }? as u64;
        Ok(Physical { handle, size })
    }

    fn import_external(&self, descriptor: BorrowedFd<'_>, size: usize) -> Result<External> {
        let description = hipExternalMemoryHandleDesc {
            r#type: hipExternalMemoryHandleTypeOpaqueFd,
            handle: [descriptor.as_raw_fd() as usize, 0],
            size: size as u64,
            ..Default::default()
        };
        let memory =
            unsafe { output(|out| call!(self.api, hipImportExternalMemory(out, &description))) };
        Ok(External(memory? as usize))
    }

    unsafe fn map_external(&self, External(memory): External, size: usize) -> Result<usize> {
        let (api, memory) = (self.api, memory as _);
        let whole = hipExternalMemoryBufferDesc {
            size: size as u64,
            ..Default::default()
        };
        let start = unsafe {
            output(|out| call!(api, hipExternalMemoryGetMappedBuffer(out, memory, &whole)))
        };
        Ok(start?.addr())
    }

    unsafe fn destroy_external(&self, External(memory): External) -> Result<()> {
        unsafe { call!(self.api, hipDestroyExternalMemory(memory as _)) }
    }
}
