//! Vulkan's semaphores, on CUDA's streams.

use std::mem;
use std::os::fd::BorrowedFd;

use core_mem::host;
use cudarc::driver::sys::{self, CUexternalSemaphoreHandleType::*, CUstream};
use ferrule_gpu::ffi::{Handle, output};
use ferrule_gpu::{External, Semaphores};
use ur_api::Result;
use ur_api::ur::ExpExternalSemaphoreType;

use crate::api::Api;

pub struct CudaSemaphores(pub &'static Api);

// SAFETY, for every block below: the trait's contract covers each handle, each pointer is to a local
// of the right type, and what is zeroed holds only integers and pointers.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Semaphores<Handle<CUstream>> for CudaSemaphores {
    fn import(
        &self,
        descriptor: BorrowedFd<'_>,
        kind: ExpExternalSemaphoreType,
    ) -> Result<External> {
        let type_ = match kind {
            ExpExternalSemaphoreType::TIMELINE_FD => {
                CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
            }
            _ => CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
        };
        host::hand_over(descriptor, |descriptor| unsafe {
            let mut description = sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
                type_,
                handle: mem::zeroed(),
                flags: 0,
                reserved: [0; 16],
            };
            description.handle.fd = descriptor;
            let semaphore = output(|out| self.0.cuImportExternalSemaphore(out, &description))?;
            Ok(External(semaphore as usize))
        })
    }

    unsafe fn destroy(&self, semaphore: External) -> Result<()> {
        unsafe { self.0.cuDestroyExternalSemaphore(semaphore.0 as _) }
    }

    unsafe fn wait(&self, stream: Handle<CUstream>, semaphore: External, value: u64) -> Result<()> {
        unsafe {
            let mut wait: sys::CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS = mem::zeroed();
            wait.params.fence.value = value;
            (self.0).cuWaitExternalSemaphoresAsync(&(semaphore.0 as _), &wait, 1, stream.0)
        }
    }

    unsafe fn signal(
        &self,
        stream: Handle<CUstream>,
        semaphore: External,
        value: u64,
    ) -> Result<()> {
        unsafe {
            let mut signal: sys::CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = mem::zeroed();
            signal.params.fence.value = value;
            (self.0).cuSignalExternalSemaphoresAsync(&(semaphore.0 as _), &signal, 1, stream.0)
        }
    }
}
