//! What the runtime says of a device.

use std::ffi::c_int;

use ferrule_gpu::ffi::{output, text, text_in};
use ur_api::backend::{ComputeLimits, Description, MemoryLimits, TransferTraits};
use ur_api::{HostPtrPolicy, Owner, Result, ur};

use crate::abi::*;
use crate::api::Api;

const KIB: usize = 1 << 10;

pub fn device(api: &Api, device: c_int) -> Result<Description> {
    // SAFETY: each call writes one value, or a string within the room that it is given.
    let (name, pci_address, uuid, size) = unsafe {
        (
            text(|name, room| call!(api, hipDeviceGetName(name, room, device)))?,
            text(|id, room| call!(api, hipDeviceGetPCIBusId(id, room, device)))?,
            output(|uuid| call!(api, hipDeviceGetUuid(uuid, device)))?,
            output(|size| call!(api, hipDeviceTotalMem(size, device)))? as u64,
        )
    };
    let get = |attribute| {
        // SAFETY: the call writes one integer.
        let value =
            unsafe { output(|value| call!(api, hipDeviceGetAttribute(value, attribute, device))) };
        value.map(|value| value.cast_unsigned() as usize)
    };
    let get_each = |[x, y, z]: [_; 3]| -> Result<_> { Ok([get(x)?, get(y)?, get(z)?]) };
    let maps_host_memory = get(hipDeviceAttributeCanMapHostMemory)? != 0;

    Ok(Description {
        kind: ur::DeviceType::GPU,
        name,
        vendor: "Advanced Micro Devices, Inc.".to_owned(),
        vendor_id: 0x1002,
        uuid: Some(uuid.bytes),
        pci_address: Some(pci_address),
        driver_version: api.version.to_string(),
        architecture: architecture(api, device)?,
        host_pointers: HostPtrPolicy::owned_by(Owner::Adapter, 256),
        memory: MemoryLimits {
            size,
            largest_allocation: size,
            cache_size: get(hipDeviceAttributeL2CacheSize)? as u64,
            error_correction: get(hipDeviceAttributeEccEnabled)? != 0,
            device_usm: true,
            host_usm: maps_host_memory,
            // Where pages cannot migrate, HIP serves managed memory from pinned host memory.
            shared_usm: maps_host_memory,
            ..Default::default()
        },
        compute: ComputeLimits {
            units: get(hipDeviceAttributeMultiprocessorCount)? as u32,
            clock_mhz: get(hipDeviceAttributeClockRate)? as u32 / 1000,
            work_group_size: get(hipDeviceAttributeMaxThreadsPerBlock)?,
            work_item_sizes: get_each([
                hipDeviceAttributeMaxBlockDimX,
                hipDeviceAttributeMaxBlockDimY,
                hipDeviceAttributeMaxBlockDimZ,
            ])?,
            work_groups: get_each([
                hipDeviceAttributeMaxGridDimX,
                hipDeviceAttributeMaxGridDimY,
                hipDeviceAttributeMaxGridDimZ,
            ])?,
            sub_group_size: get(hipDeviceAttributeWarpSize)? as u32,
            local_memory: get(hipDeviceAttributeMaxSharedMemoryPerBlock)? as u64,
            fp16: true,
            fp64: true,
        },
        transfers: TransferTraits {
            // HIP may wait for the whole stream in an upload from pageable memory, however small.
            direct_upload: 0,
            direct_download: 64 * KIB,
            longest_pattern: 1,
            word_fills: true,
            smallest_chunk: 256 * KIB,
            ..Default::default()
        },
        ..Default::default()
    })
}

/// The target id, such as `gfx90a:sramecc+:xnack-`. No attribute tells it.
fn architecture(api: &Api, device: c_int) -> Result<String> {
    let mut properties = hipDeviceProp_t([0; 4096]);
    // SAFETY: there is room for the properties of any release.
    let code = unsafe { (api.get_properties)(&mut properties, device) };
    api.check(api.release.get_properties, code)?;
    Ok(text_in(&properties.0[api.release.architecture..]))
}
