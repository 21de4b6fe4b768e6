//! The driver's functions, typed by `cudarc` but called through a table of our own: its wrappers
//! panic on a missing symbol, and return a Rust enum that lacks a newer driver's codes.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use cudarc::driver::sys::{self, *};
use libloading::Library;
use ur_api::ur::Status;
use ur_api::{Error, Result, error};

macro_rules! functions {
    (
        $($name:ident($($argument:ident: $type:ty),*);)*
        @newer $($newer:ident($($newer_argument:ident: $newer_type:ty),*);)*
    ) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
            $($newer: Option<unsafe extern "C" fn($($newer_type),*) -> u32>,)*
            _library: Library,
        }

        #[cfg(test)]
        pub const REQUIRED: &[&str] = &[$(stringify!($name)),*];

        $(const _: unsafe fn($($type),*) -> CUresult = sys::$name;)*

        #[allow(non_snake_case, clippy::too_many_arguments, dead_code)]
        impl Api {
            pub fn resolve(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: each type is the one that CUDA documents, with an integer for the result.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name))?,)*
                        $($newer: library.get(stringify!($newer)).ok().map(|symbol| *symbol),)*
                        _library: library,
                    })
                }
            }

            $(pub unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                // SAFETY: the caller keeps the driver's contract.
                self.check(stringify!($name), unsafe { (self.$name)($($argument),*) })
            })*

            $(pub unsafe fn $newer(&self, $($newer_argument: $newer_type),*) -> Result<()> {
                let lacking = || error!(UNSUPPORTED_FEATURE, "{} needs a newer driver", stringify!($newer));
                let function = self.$newer.ok_or_else(lacking)?;
                // SAFETY: the caller keeps the driver's contract.
                self.check(stringify!($newer), unsafe { function($($newer_argument),*) })
            })*
        }
    };
}

functions! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuGetErrorString(code: CUresult, text: *mut *const c_char);

    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, room: c_int, device: CUdevice);
    cuDeviceGetPCIBusId(id: *mut c_char, room: c_int, device: CUdevice);
    cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut CUdeviceptr, size: usize);
    cuMemAllocManaged(address: *mut CUdeviceptr, size: usize, flags: c_uint);
    cuMemHostAlloc(pointer: *mut *mut c_void, size: usize, flags: c_uint);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemGetAddressRange_v2(start: *mut CUdeviceptr, size: *mut usize, address: CUdeviceptr);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemHostRegister_v2(host: *mut c_void, size: usize, flags: c_uint);
    cuMemHostUnregister(host: *mut c_void);
    cuMemHostGetDevicePointer_v2(address: *mut CUdeviceptr, host: *mut c_void, flags: c_uint);
    cuPointerGetAttributes(count: c_uint, attributes: *mut CUpointer_attribute, values: *mut *mut c_void, address: CUdeviceptr);

    cuDeviceGetP2PAttribute(value: *mut c_int, attribute: CUdevice_P2PAttribute, device: CUdevice, peer: CUdevice);
    cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint);
    cuCtxDisablePeerAccess(peer: CUcontext);

    cuMemGetAllocationGranularity(size: *mut usize, properties: *const CUmemAllocationProp, which: CUmemAllocationGranularity_flags);
    cuMemAddressReserve(start: *mut CUdeviceptr, size: usize, alignment: usize, hint: CUdeviceptr, flags: u64);
    cuMemAddressFree(start: CUdeviceptr, size: usize);
    cuMemCreate(handle: *mut CUmemGenericAllocationHandle, size: usize, properties: *const CUmemAllocationProp, flags: u64);
    cuMemRelease(handle: CUmemGenericAllocationHandle);
    cuMemMap(start: CUdeviceptr, size: usize, offset: usize, handle: CUmemGenericAllocationHandle, flags: u64);
    cuMemUnmap(start: CUdeviceptr, size: usize);
    cuMemSetAccess(start: CUdeviceptr, size: usize, access: *const CUmemAccessDesc, count: usize);

    cuIpcGetMemHandle(handle: *mut CUipcMemHandle, start: CUdeviceptr);
    cuIpcOpenMemHandle_v2(start: *mut CUdeviceptr, handle: CUipcMemHandle, flags: c_uint);
    cuIpcCloseMemHandle(start: CUdeviceptr);
    cuMemExportToShareableHandle(descriptor: *mut c_void, handle: CUmemGenericAllocationHandle, kind: CUmemAllocationHandleType, flags: u64);
    cuMemImportFromShareableHandle(handle: *mut CUmemGenericAllocationHandle, descriptor: *mut c_void, kind: CUmemAllocationHandleType);
    cuImportExternalMemory(memory: *mut CUexternalMemory, description: *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC);
    cuExternalMemoryGetMappedBuffer(start: *mut CUdeviceptr, memory: CUexternalMemory, part: *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC);
    cuDestroyExternalMemory(memory: CUexternalMemory);
    cuImportExternalSemaphore(semaphore: *mut CUexternalSemaphore, description: *const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC);
    cuDestroyExternalSemaphore(semaphore: CUexternalSemaphore);
    cuWaitExternalSemaphoresAsync(semaphores: *const CUexternalSemaphore, values: *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, count: c_uint, stream: CUstream);
    cuSignalExternalSemaphoresAsync(semaphores: *const CUexternalSemaphore, values: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, count: c_uint, stream: CUstream);

    cuStreamCreateWithPriority(stream: *mut CUstream, flags: c_uint, priority: c_int);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamQuery(stream: CUstream);
    cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventQuery(event: CUevent);
    cuEventSynchronize(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, from: CUevent, to: CUevent);

    cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, size: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, size: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, size: usize, stream: CUstream);
    cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream);
    cuMemsetD8Async(to: CUdeviceptr, byte: u8, size: usize, stream: CUstream);
    cuMemsetD2D8Async(to: CUdeviceptr, pitch: usize, byte: u8, width: usize, height: usize, stream: CUstream);
    cuMemPrefetchAsync(start: CUdeviceptr, size: usize, to: CUdevice, stream: CUstream);
    cuMemAdvise(start: CUdeviceptr, size: usize, advice: CUmem_advise, device: CUdevice);

    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuLaunchCooperativeKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: CUstream, parameters: *mut *mut c_void
    );
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int, function: CUfunction, threads: c_int, shared_bytes: usize);
    cuModuleLoadDataEx(module: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void);
    cuModuleUnload(module: CUmodule);
    cuModuleGetGlobal_v2(address: *mut CUdeviceptr, size: *mut usize, module: CUmodule, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuLinkCreate_v2(count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void, linker: *mut CUlinkState);
    cuLinkAddData_v2(
        linker: CUlinkState, kind: CUjitInputType, data: *mut c_void, size: usize,
        name: *const c_char, count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void
    );
    cuLinkComplete(linker: CUlinkState, image: *mut *mut c_void, size: *mut usize);
    cuLinkDestroy(linker: CUlinkState);

    cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuGraphInstantiateWithFlags(instance: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
    cuGraphDestroy(graph: CUgraph);
    cuGraphLaunch(instance: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(instance: CUgraphExec);

    // From CUDA 12.4.
    @newer
    cuModuleGetFunctionCount(count: *mut c_uint, module: CUmodule);
    cuModuleEnumerateFunctions(functions: *mut CUfunction, count: c_uint, module: CUmodule);
    cuFuncGetName(name: *mut *const c_char, function: CUfunction);
    cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, size: *mut usize);
}

impl Api {
    fn check(&self, call: &str, code: u32) -> Result<()> {
        if code == 0 {
            Ok(())
        } else {
            Err(self.error(call, code))
        }
    }

    #[cold]
    fn error(&self, call: &str, code: u32) -> Error {
        let mut text = ptr::null();
        // SAFETY: C takes any integer for an enum, and the driver gives a static string or null.
        let text = unsafe {
            type Describe = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
            std::mem::transmute::<unsafe extern "C" fn(CUresult, _) -> _, Describe>(
                self.cuGetErrorString,
            )(code, &mut text);
            if text.is_null() {
                c"unknown error"
            } else {
                CStr::from_ptr(text)
            }
        };
        let message = format!("{call}: {} (CUDA error {code})", text.to_string_lossy());
        match Error::from_driver(status(call, code), code as i32, message) {
            error if is(&error, CUresult::CUDA_ERROR_ASSERT) => error.into_failed_assertion(),
            error => error,
        }
    }
}

pub fn is(error: &Error, code: CUresult) -> bool {
    error.driver_code() == code as i32
}

fn status(call: &str, code: u32) -> Status {
    use CUresult::*;

    // After any of these, every call on the context fails.
    const FATAL: [CUresult; 15] = [
        CUDA_ERROR_DEINITIALIZED,
        CUDA_ERROR_CONTEXT_IS_DESTROYED,
        CUDA_ERROR_MPS_CLIENT_TERMINATED,
        CUDA_ERROR_EXTERNAL_DEVICE,
        CUDA_ERROR_NVLINK_UNCORRECTABLE,
        CUDA_ERROR_ECC_UNCORRECTABLE,
        CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_LAUNCH_TIMEOUT,
        CUDA_ERROR_ASSERT,
        CUDA_ERROR_HARDWARE_STACK_ERROR,
        CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_INVALID_ADDRESS_SPACE,
        CUDA_ERROR_INVALID_PC,
        CUDA_ERROR_LAUNCH_FAILED,
    ];
    // `CONTAINED` and `TENSOR_MEMORY_LEAK`, which are newer than the bindings.
    const NEWER_FATAL: [u32; 2] = [226, 721];
    let is = |known: CUresult| code == known as u32;
    match code {
        _ if is(CUDA_ERROR_OUT_OF_MEMORY) && call.starts_with("cuMemHost") => {
            Status::OUT_OF_HOST_MEMORY
        }
        _ if is(CUDA_ERROR_OUT_OF_MEMORY) => Status::OUT_OF_DEVICE_MEMORY,
        _ if is(CUDA_ERROR_INVALID_VALUE) => Status::INVALID_VALUE,
        _ if is(CUDA_ERROR_NOT_SUPPORTED) => Status::UNSUPPORTED_FEATURE,
        _ if is(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) => Status::OUT_OF_RESOURCES,
        _ if is(CUDA_ERROR_DEVICE_UNAVAILABLE) => Status::DEVICE_NOT_AVAILABLE,
        _ if FATAL.into_iter().any(is) || NEWER_FATAL.contains(&code) => Status::DEVICE_LOST,
        _ => Status::ADAPTER_SPECIFIC,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The codes after which CUDA 13's `cuda.h` says that the process must be relaunched.
    #[test]
    fn every_sticky_error_is_a_lost_device() {
        for code in [
            226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911,
        ] {
            assert_eq!(
                status("cuLaunchKernel", code),
                Status::DEVICE_LOST,
                "{code}"
            );
        }
        assert_eq!(status("cuLaunchKernel", 701), Status::OUT_OF_RESOURCES);
    }
}
