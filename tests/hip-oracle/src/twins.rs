//! Which type of ours stands for each of `hip-sys`'s.

use std::ffi::{c_uint, c_void};
use std::mem::offset_of;

use hip_sys::hiprt;

use crate::abi;

pub trait Twin {
    type Ours;
}

pub fn theirs<T: Twin>(_: T::Ours) -> T {
    unreachable!("only the types matter")
}

pub fn ours<T: Twin>(_: T) -> T::Ours {
    unreachable!("only the types matter")
}

impl<T: Twin> Twin for *mut T {
    type Ours = *mut T::Ours;
}

impl<T: Twin> Twin for *const T {
    type Ours = *const T::Ours;
}

macro_rules! twins {
    ($($theirs:ty => $ours:ty,)*) => {$(
        impl Twin for $theirs {
            type Ours = $ours;
        }
        const _: () = assert!(size_of::<$theirs>() == size_of::<$ours>(), stringify!($theirs));
    )*};
}

twins! {
    c_void => c_void,
    i8 => i8,
    u8 => u8,
    u16 => u16,
    i32 => i32,
    u32 => u32,
    u64 => u64,
    usize => usize,
    f32 => f32,
    hiprt::hipError_t => c_uint,
    hiprt::hipDeviceAttribute_t => c_uint,
    hiprt::hipMemcpyKind => c_uint,
    hiprt::hipMemoryAdvise => c_uint,
    hiprt::hipStreamCaptureMode => c_uint,
    hiprt::hipDeviceP2PAttr => c_uint,
    hiprt::hipMemAllocationGranularity_flags => c_uint,
    hiprt::hipMemAllocationProp => abi::hipMemAllocationProp,
    hiprt::hipMemAccessDesc => abi::hipMemAccessDesc,
    hiprt::ihipMemGenericAllocationHandle => abi::ihipMemGenericAllocationHandle,
    hiprt::hipMemAllocationHandleType => c_uint,
    hiprt::hipIpcMemHandle_t => abi::hipIpcMemHandle_t,
    hiprt::hipUUID => abi::hipUUID,
    hiprt::hipPointerAttribute_t => abi::hipPointerAttribute_t,
    hiprt::ihipStream_t => abi::ihipStream_t,
    hiprt::ihipEvent_t => abi::ihipEvent_t,
    hiprt::ihipModule_t => abi::ihipModule_t,
    hiprt::ihipModuleSymbol_t => abi::ihipModuleSymbol_t,
    hiprt::ihipGraph => abi::ihipGraph,
    hiprt::hipGraphExec => abi::hipGraphExec,
    hiprt::hipGraphNode => abi::hipGraphNode,
}

// These two grew in ROCm 6, the first release on which they are used. The check in C has their sizes.
impl Twin for hiprt::hipExternalMemoryHandleDesc {
    type Ours = abi::hipExternalMemoryHandleDesc;
}

impl Twin for hiprt::hipExternalMemoryBufferDesc {
    type Ours = abi::hipExternalMemoryBufferDesc;
}

/// `hip-sys`'s constants and enumerators, in one namespace as in C.
#[allow(non_upper_case_globals)]
pub mod values {
    pub use hip_sys::hiprt::{
        hipDeviceAttribute_t::*, hipDeviceP2PAttr::*, hipError_t::*,
        hipExternalMemoryHandleType_enum::*, hipMemAccessFlags::*,
        hipMemAllocationGranularity_flags::*, hipMemAllocationHandleType::*,
        hipMemAllocationType::*, hipMemLocationType::*, hipMemcpyKind::*, hipMemoryAdvise::*,
        hipStreamCaptureMode::*, *,
    };

    /// bindgen drops this macro for its cast. The check in C reads it from the header.
    pub const hipCpuDeviceId: i32 = -1;

    /// It repeats another enumerator's value, so it is not a variant.
    pub const hipDeviceAttributeEccEnabled: hipDeviceAttribute_t =
        hipDeviceAttribute_t::hipDeviceAttributeEccEnabled;
}

const _: () = {
    use hiprt::hipMemoryType::{hipMemoryTypeDevice, hipMemoryTypeHost};

    let release = abi::Release::of(hiprt::HIP_VERSION_MAJOR as i32).unwrap();
    assert!(release.hipMemoryTypeHost == hipMemoryTypeHost as c_uint);
    assert!(release.hipMemoryTypeDevice == hipMemoryTypeDevice as c_uint);
    assert!(release.architecture == offset_of!(hiprt::hipDeviceProp_t, gcnArchName));
    assert!(size_of::<abi::hipDeviceProp_t>() >= size_of::<hiprt::hipDeviceProp_t>());
};
