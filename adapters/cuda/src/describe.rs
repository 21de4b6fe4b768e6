//! What the driver says of a device.

use cudarc::driver::sys::CUdevice;
use cudarc::driver::sys::CUdevice_attribute::{self, *};
use ferrule_gpu::ffi::{output, text};
use ur_api::backend::{ComputeLimits, Description, MemoryLimits, TransferTraits};
use ur_api::{HostPtrPolicy, Owner, Result, ensure, ur};

use crate::api::Api;
use crate::fill;

const KIB: usize = 1 << 10;

pub fn attribute(api: &Api, device: CUdevice, attribute: CUdevice_attribute) -> Result<usize> {
    // SAFETY: the call writes one integer.
    let value = unsafe { output(|value| api.cuDeviceGetAttribute(value, attribute, device)) }?;
    Ok(value as usize)
}

pub fn device(api: &Api, device: CUdevice) -> Result<Description> {
    let get = |name| attribute(api, device, name);
    // SAFETY: each call writes one value, or a string within the room that it is given.
    let (name, pci_address, uuid, size, version) = unsafe {
        (
            text(|name, room| api.cuDeviceGetName(name, room, device))?,
            text(|id, room| api.cuDeviceGetPCIBusId(id, room, device))?,
            // The first version gives every MIG instance of a GPU the same one.
            output(|uuid| api.cuDeviceGetUuid_v2(uuid, device))?,
            output(|size| api.cuDeviceTotalMem_v2(size, device))? as u64,
            output(|version| api.cuDriverGetVersion(version))?,
        )
    };
    ensure!(
        get(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)? != 0,
        UNSUPPORTED_FEATURE,
        "{name} lacks unified addressing"
    );
    let capability = (
        get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
        get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
    );

    let maps_host_memory = get(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY)? != 0;

    Ok(Description {
        kind: ur::DeviceType::GPU,
        name,
        vendor: "NVIDIA Corporation".to_owned(),
        vendor_id: 0x10de,
        uuid: Some(uuid.bytes.map(|byte| byte as u8)),
        pci_address: Some(pci_address),
        driver_version: format!("CUDA {}.{}", version / 1000, version % 1000 / 10),
        architecture: format!("{}.{}", capability.0, capability.1),
        host_pointers: HostPtrPolicy::owned_by(Owner::Adapter, 256),
        memory: MemoryLimits {
            size,
            largest_allocation: size,
            cache_size: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as u64,
            error_correction: get(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0,
            device_usm: true,
            host_usm: maps_host_memory,
            // Shared USM implies atomics of system scope, which came with Pascal.
            shared_usm: migrates(api, device) || maps_host_memory && capability >= (6, 0),
            ..Default::default()
        },
        compute: ComputeLimits {
            units: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
            clock_mhz: get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? as u32 / 1000,
            work_group_size: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            work_item_sizes: [
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            work_groups: [
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            sub_group_size: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)? as u32,
            local_memory: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?
                .max(get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?)
                as u64,
            fp16: capability >= (5, 3),
            fp64: true,
        },
        transfers: TransferTraits {
            // The driver copies an upload this small into its command queue, without waiting.
            // Larger ones, and all downloads, were measured to be quicker staged.
            direct_upload: 32 * KIB,
            longest_pattern: fill::LONGEST_PATTERN,
            smallest_chunk: 256 * KIB,
            ..Default::default()
        },
        ..Default::default()
    })
}

/// Whether managed pages move on demand. Where they do not, as under WSL2 and on Jetson, the host
/// faults if it touches any managed memory while any kernel runs.
pub fn migrates(api: &Api, device: CUdevice) -> bool {
    attribute(api, device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS).is_ok_and(|it| it != 0)
}
