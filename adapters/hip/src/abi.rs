//! All that Ferrule assumes of `hip_runtime_api.h`, under HIP's own names.
//!
//! `tests/hip-oracle` compiles this file too, with its own `functions!` and `constants!`, and
//! holds each line against AMD's headers. Enumerations are integers, since releases add values.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

use std::ffi::{c_char, c_int, c_uint, c_void};

pub type hipError_t = c_uint;
pub type hipStream_t = *mut ihipStream_t;
pub type hipEvent_t = *mut ihipEvent_t;
pub type hipMemGenericAllocationHandle_t = *mut ihipMemGenericAllocationHandle;
pub type hipModule_t = *mut ihipModule_t;
pub type hipFunction_t = *mut ihipModuleSymbol_t;
pub type hipGraph_t = *mut ihipGraph;
pub type hipGraphExec_t = *mut hipGraphExec;

pub enum ihipStream_t {}
pub enum ihipEvent_t {}
pub enum ihipMemGenericAllocationHandle {}
pub enum ihipModule_t {}
pub enum ihipModuleSymbol_t {}
pub enum ihipGraph {}
pub enum hipGraphExec {}
pub enum hipGraphNode {}

#[repr(C)]
pub struct hipUUID {
    pub bytes: [u8; 16],
}

#[derive(Default)]
#[repr(C)]
pub struct hipPointerAttribute_t {
    pub memoryType: c_uint,
    pub device: c_int,
    pub devicePointer: *mut c_void,
    pub hostPointer: *mut c_void,
    pub isManaged: c_int,
    pub allocationFlags: c_uint,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct hipMemLocation {
    pub r#type: c_uint,
    pub id: c_int,
}

/// As it is from ROCm 6.
#[derive(Default)]
#[repr(C)]
pub struct hipMemAllocationProp {
    pub r#type: c_uint,
    pub requestedHandleType: c_uint,
    pub location: hipMemLocation,
    pub win32HandleMetaData: *mut c_void,
    pub allocFlags: [u16; 2],
}

#[repr(C)]
pub struct hipMemAccessDesc {
    pub location: hipMemLocation,
    pub flags: c_uint,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct hipIpcMemHandle_t {
    pub reserved: [u8; 64],
}

/// As it is from ROCm 6. `handle` is a union, which begins with the descriptor.
#[derive(Default)]
#[repr(C)]
pub struct hipExternalMemoryHandleDesc {
    pub r#type: c_uint,
    pub handle: [usize; 2],
    pub size: u64,
    pub flags: c_uint,
    pub reserved: [c_uint; 16],
}

/// As it is from ROCm 6.
#[derive(Default)]
#[repr(C)]
pub struct hipExternalMemoryBufferDesc {
    pub offset: u64,
    pub size: u64,
    pub flags: c_uint,
    pub reserved: [c_uint; 16],
}

/// Room for the properties of any release. A [`Release`] says where its fields lie.
#[repr(C, align(8))]
pub struct hipDeviceProp_t(pub [u8; 4096]);

pub type GetProperties = unsafe extern "C" fn(*mut hipDeviceProp_t, c_int) -> hipError_t;

/// `hipModuleLaunchCooperativeKernel`, which ROCm has from 5.5.
pub type LaunchCooperatively = unsafe extern "C" fn(
    function: hipFunction_t,
    groups_x: c_uint,
    groups_y: c_uint,
    groups_z: c_uint,
    size_x: c_uint,
    size_y: c_uint,
    size_z: c_uint,
    local_memory: c_uint,
    stream: hipStream_t,
    arguments: *mut *mut c_void,
) -> hipError_t;

/// As it is from ROCm 6. It was 0 in early ROCm 5.
pub const hipIpcMemLazyEnablePeerAccess: c_uint = 1;

/// What differs between major releases of ROCm.
pub struct Release {
    pub hipMemoryTypeHost: c_uint,
    pub hipMemoryTypeDevice: c_uint,
    /// None where virtual memory is a preview, with other layouts.
    pub hipDeviceAttributeVirtualMemoryManagementSupported: Option<c_uint>,
    /// The symbol behind `hipGetDeviceProperties`.
    pub get_properties: &'static str,
    /// The offset of `gcnArchName` in the properties.
    pub architecture: usize,
}

impl Release {
    pub const fn of(major: c_int) -> Option<Self> {
        match major {
            5 => Some(Self {
                hipMemoryTypeHost: 0,
                hipMemoryTypeDevice: 1,
                hipDeviceAttributeVirtualMemoryManagementSupported: None,
                get_properties: "hipGetDeviceProperties",
                architecture: 396,
            }),
            6 | 7 => Some(Self {
                hipMemoryTypeHost: 1,
                hipMemoryTypeDevice: 2,
                hipDeviceAttributeVirtualMemoryManagementSupported: Some(89),
                get_properties: "hipGetDevicePropertiesR0600",
                architecture: 1160,
            }),
            _ => None,
        }
    }
}

functions! {
    fn hipRuntimeGetVersion(version: *mut c_int) -> hipError_t;
    fn hipInit(flags: c_uint) -> hipError_t;
    fn hipGetErrorName(error: hipError_t) -> *const c_char;
    fn hipGetLastError() -> hipError_t;

    fn hipGetDeviceCount(count: *mut c_int) -> hipError_t;
    fn hipGetDevice(device: *mut c_int) -> hipError_t;
    fn hipSetDevice(device: c_int) -> hipError_t;
    fn hipDeviceGetName(name: *mut c_char, room: c_int, device: c_int) -> hipError_t;
    fn hipDeviceGetPCIBusId(address: *mut c_char, room: c_int, device: c_int) -> hipError_t;
    fn hipDeviceGetUuid(uuid: *mut hipUUID, device: c_int) -> hipError_t;
    fn hipDeviceGetAttribute(value: *mut c_int, attribute: c_uint, device: c_int) -> hipError_t;
    fn hipDeviceTotalMem(bytes: *mut usize, device: c_int) -> hipError_t;

    fn hipMalloc(pointer: *mut *mut c_void, size: usize) -> hipError_t;
    fn hipHostMalloc(pointer: *mut *mut c_void, size: usize, flags: c_uint) -> hipError_t;
    fn hipMallocManaged(pointer: *mut *mut c_void, size: usize, flags: c_uint) -> hipError_t;
    fn hipFree(pointer: *mut c_void) -> hipError_t;
    fn hipHostFree(pointer: *mut c_void) -> hipError_t;
    fn hipHostRegister(host: *mut c_void, size: usize, flags: c_uint) -> hipError_t;
    fn hipHostUnregister(host: *mut c_void) -> hipError_t;
    fn hipHostGetDevicePointer(
        address: *mut *mut c_void, host: *mut c_void, flags: c_uint
    ) -> hipError_t;
    fn hipMemGetInfo(free: *mut usize, total: *mut usize) -> hipError_t;
    fn hipMemGetAddressRange(
        start: *mut *mut c_void, size: *mut usize, pointer: *mut c_void
    ) -> hipError_t;
    fn hipPointerGetAttributes(
        attributes: *mut hipPointerAttribute_t, pointer: *const c_void
    ) -> hipError_t;

    fn hipDeviceCanAccessPeer(answer: *mut c_int, device: c_int, peer: c_int) -> hipError_t;
    fn hipDeviceGetP2PAttribute(
        value: *mut c_int, attribute: c_uint, device: c_int, peer: c_int
    ) -> hipError_t;
    fn hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint) -> hipError_t;
    fn hipDeviceDisablePeerAccess(peer: c_int) -> hipError_t;

    fn hipMemGetAllocationGranularity(
        size: *mut usize, properties: *const hipMemAllocationProp, which: c_uint
    ) -> hipError_t;
    fn hipMemAddressReserve(
        start: *mut *mut c_void, size: usize, alignment: usize, hint: *mut c_void, flags: u64
    ) -> hipError_t;
    fn hipMemAddressFree(start: *mut c_void, size: usize) -> hipError_t;
    fn hipMemCreate(
        handle: *mut hipMemGenericAllocationHandle_t, size: usize,
        properties: *const hipMemAllocationProp, flags: u64
    ) -> hipError_t;
    fn hipMemRelease(handle: hipMemGenericAllocationHandle_t) -> hipError_t;
    fn hipMemMap(
        start: *mut c_void, size: usize, offset: usize,
        handle: hipMemGenericAllocationHandle_t, flags: u64
    ) -> hipError_t;
    fn hipMemUnmap(start: *mut c_void, size: usize) -> hipError_t;
    fn hipMemSetAccess(
        start: *mut c_void, size: usize, access: *const hipMemAccessDesc, count: usize
    ) -> hipError_t;

    fn hipIpcGetMemHandle(handle: *mut hipIpcMemHandle_t, start: *mut c_void) -> hipError_t;
    fn hipIpcOpenMemHandle(
        start: *mut *mut c_void, handle: hipIpcMemHandle_t, flags: c_uint
    ) -> hipError_t;
    fn hipIpcCloseMemHandle(start: *mut c_void) -> hipError_t;
    fn hipMemExportToShareableHandle(
        descriptor: *mut c_void, handle: hipMemGenericAllocationHandle_t, kind: c_uint, flags: u64
    ) -> hipError_t;
    fn hipMemImportFromShareableHandle(
        handle: *mut hipMemGenericAllocationHandle_t, descriptor: *mut c_void, kind: c_uint
    ) -> hipError_t;
    fn hipImportExternalMemory(
        memory: *mut *mut c_void, description: *const hipExternalMemoryHandleDesc
    ) -> hipError_t;
    fn hipExternalMemoryGetMappedBuffer(
        start: *mut *mut c_void, memory: *mut c_void, part: *const hipExternalMemoryBufferDesc
    ) -> hipError_t;
    fn hipDestroyExternalMemory(memory: *mut c_void) -> hipError_t;

    fn hipDeviceGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int) -> hipError_t;
    fn hipStreamCreateWithPriority(
        stream: *mut hipStream_t, flags: c_uint, priority: c_int
    ) -> hipError_t;
    fn hipStreamDestroy(stream: hipStream_t) -> hipError_t;
    fn hipStreamSynchronize(stream: hipStream_t) -> hipError_t;
    fn hipStreamQuery(stream: hipStream_t) -> hipError_t;
    fn hipGetStreamDeviceId(stream: hipStream_t) -> c_int;
    fn hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: c_uint) -> hipError_t;

    fn hipEventCreateWithFlags(event: *mut hipEvent_t, flags: c_uint) -> hipError_t;
    fn hipEventDestroy(event: hipEvent_t) -> hipError_t;
    fn hipEventRecord(event: hipEvent_t, stream: hipStream_t) -> hipError_t;
    fn hipEventQuery(event: hipEvent_t) -> hipError_t;
    fn hipEventSynchronize(event: hipEvent_t) -> hipError_t;
    fn hipEventElapsedTime(ms: *mut f32, start: hipEvent_t, end: hipEvent_t) -> hipError_t;

    fn hipMemcpyAsync(
        to: *mut c_void, from: *const c_void, size: usize, kind: c_uint, stream: hipStream_t
    ) -> hipError_t;
    fn hipMemcpy2DAsync(
        to: *mut c_void, to_pitch: usize, from: *const c_void, from_pitch: usize,
        width: usize, height: usize, kind: c_uint, stream: hipStream_t
    ) -> hipError_t;
    fn hipMemsetD8Async(to: *mut c_void, value: u8, count: usize, stream: hipStream_t) -> hipError_t;
    fn hipMemsetD16Async(
        to: *mut c_void, value: u16, count: usize, stream: hipStream_t
    ) -> hipError_t;
    fn hipMemsetD32Async(
        to: *mut c_void, value: c_int, count: usize, stream: hipStream_t
    ) -> hipError_t;
    fn hipMemset2DAsync(
        to: *mut c_void, pitch: usize, value: c_int, width: usize, height: usize, stream: hipStream_t
    ) -> hipError_t;
    fn hipMemPrefetchAsync(
        start: *const c_void, size: usize, device: c_int, stream: hipStream_t
    ) -> hipError_t;
    fn hipMemAdvise(start: *const c_void, size: usize, advice: c_uint, device: c_int) -> hipError_t;

    fn hipModuleLoadData(module: *mut hipModule_t, image: *const c_void) -> hipError_t;
    fn hipModuleUnload(module: hipModule_t) -> hipError_t;
    fn hipModuleGetFunction(
        function: *mut hipFunction_t, module: hipModule_t, name: *const c_char
    ) -> hipError_t;
    fn hipModuleGetGlobal(
        start: *mut *mut c_void, size: *mut usize, module: hipModule_t, name: *const c_char
    ) -> hipError_t;
    fn hipModuleLaunchKernel(
        function: hipFunction_t, groups_x: c_uint, groups_y: c_uint, groups_z: c_uint,
        size_x: c_uint, size_y: c_uint, size_z: c_uint, local_memory: c_uint,
        stream: hipStream_t, arguments: *mut *mut c_void, extra: *mut *mut c_void
    ) -> hipError_t;
    fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
        groups: *mut c_int, function: hipFunction_t, items: c_int, local_memory: usize
    ) -> hipError_t;

    fn hipStreamBeginCapture(stream: hipStream_t, mode: c_uint) -> hipError_t;
    fn hipStreamEndCapture(stream: hipStream_t, graph: *mut hipGraph_t) -> hipError_t;
    fn hipGraphInstantiate(
        instance: *mut hipGraphExec_t, graph: hipGraph_t,
        culprit: *mut *mut hipGraphNode, log: *mut c_char, room: usize
    ) -> hipError_t;
    fn hipGraphCreate(graph: *mut hipGraph_t, flags: c_uint) -> hipError_t;
    fn hipGraphDestroy(graph: hipGraph_t) -> hipError_t;
    fn hipGraphLaunch(instance: hipGraphExec_t, stream: hipStream_t) -> hipError_t;
    fn hipGraphExecDestroy(instance: hipGraphExec_t) -> hipError_t;
}

constants! {
    hipSuccess: hipError_t = 0;
    hipErrorInvalidValue: hipError_t = 1;
    hipErrorOutOfMemory: hipError_t = 2;
    hipErrorDeinitialized: hipError_t = 4;
    hipErrorECCNotCorrectable: hipError_t = 214;
    hipErrorNotFound: hipError_t = 500;
    hipErrorNotReady: hipError_t = 600;
    hipErrorIllegalAddress: hipError_t = 700;
    hipErrorLaunchOutOfResources: hipError_t = 701;
    hipErrorLaunchTimeOut: hipError_t = 702;
    hipErrorPeerAccessAlreadyEnabled: hipError_t = 704;
    hipErrorPeerAccessNotEnabled: hipError_t = 705;
    hipErrorContextIsDestroyed: hipError_t = 709;
    hipErrorAssert: hipError_t = 710;
    hipErrorLaunchFailure: hipError_t = 719;
    hipErrorNotSupported: hipError_t = 801;

    hipDeviceAttributeEccEnabled: c_uint = 0;
    hipDeviceAttributeCanMapHostMemory: c_uint = 3;
    hipDeviceAttributeClockRate: c_uint = 5;
    hipDeviceAttributeL2CacheSize: c_uint = 19;
    hipDeviceAttributeMaxBlockDimX: c_uint = 26;
    hipDeviceAttributeMaxBlockDimY: c_uint = 27;
    hipDeviceAttributeMaxBlockDimZ: c_uint = 28;
    hipDeviceAttributeMaxGridDimX: c_uint = 29;
    hipDeviceAttributeMaxGridDimY: c_uint = 30;
    hipDeviceAttributeMaxGridDimZ: c_uint = 31;
    hipDeviceAttributeMaxThreadsPerBlock: c_uint = 56;
    hipDeviceAttributeCooperativeLaunch: c_uint = 10;
    hipDeviceAttributeMultiprocessorCount: c_uint = 63;
    hipDeviceAttributeMaxSharedMemoryPerBlock: c_uint = 74;
    hipDeviceAttributeWarpSize: c_uint = 87;

    hipMemAdviseSetReadMostly: c_uint = 1;
    hipMemAdviseUnsetReadMostly: c_uint = 2;
    hipMemAdviseSetPreferredLocation: c_uint = 3;
    hipMemAdviseUnsetPreferredLocation: c_uint = 4;
    hipMemAdviseSetAccessedBy: c_uint = 5;
    hipMemAdviseUnsetAccessedBy: c_uint = 6;

    hipMemAccessFlagsProtNone: c_uint = 0;
    hipMemAccessFlagsProtRead: c_uint = 1;
    hipMemAccessFlagsProtReadWrite: c_uint = 3;
    hipMemAllocationGranularityMinimum: c_uint = 0;
    hipMemAllocationGranularityRecommended: c_uint = 1;
    hipMemAllocationTypePinned: c_uint = 1;
    hipMemLocationTypeDevice: c_uint = 1;
    hipMemHandleTypeNone: c_uint = 0;
    hipMemHandleTypePosixFileDescriptor: c_uint = 1;
    hipExternalMemoryHandleTypeOpaqueFd: c_uint = 1;

    hipDevP2PAttrNativeAtomicSupported: c_uint = 2;
    hipHostRegisterPortable: c_uint = 1;
    hipHostRegisterMapped: c_uint = 2;
    hipCpuDeviceId: c_int = -1;
    hipHostMallocPortable: c_uint = 1;
    hipHostMallocMapped: c_uint = 2;
    hipHostMallocCoherent: c_uint = 0x4000_0000;
    hipMemAttachGlobal: c_uint = 1;
    hipMemcpyHostToHost: c_uint = 0;
    hipMemcpyHostToDevice: c_uint = 1;
    hipMemcpyDeviceToHost: c_uint = 2;
    hipMemcpyDeviceToDevice: c_uint = 3;
    hipMemcpyDefault: c_uint = 4;
    hipStreamNonBlocking: c_uint = 1;
    hipStreamCaptureModeRelaxed: c_uint = 2;
    hipEventDefault: c_uint = 0;
    hipEventDisableTiming: c_uint = 2;
}
