//! `urDeviceGetInfo`, from a backend's description and from what this crate adds to it.

use std::sync::atomic::Ordering::Relaxed;

use core_mem::{image, pool};
use ur_api::backend::Shareable;
use ur_api::routines::Family;
use ur_api::ur::{self, DeviceInfo as Info};
use ur_api::{InfoOut, Result, ext};

use super::bindless::PITCH_ALIGNMENT;
use super::queue::UNSUPPORTED_QUEUE_FLAGS;
use super::{capabilities, platform, unanswered};
use crate::handle::{Object, Ref};
use crate::object::device::Device;
use crate::object::program::Route;
use crate::work::PARAMETER_SPACE;

const IL_VERSIONS: &str =
    "SPIR-V_1.0 SPIR-V_1.1 SPIR-V_1.2 SPIR-V_1.3 SPIR-V_1.4 SPIR-V_1.5 SPIR-V_1.6";

/// Powers that every device has.
const PRESENT: &[Info] = &[
    Info::AVAILABLE,
    Info::ENDIAN_LITTLE,
    Info::PREFERRED_INTEROP_USER_SYNC,
    Info::USM_POOL_SUPPORT,
    Info::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP,
    Info::USM_HOST_ALLOC_REGISTER_SUPPORT_EXP,
    Info::DEVICE_WAIT_SUPPORT_EXP,
    Info::USM_CONTEXT_MEMCPY_SUPPORT_EXP,
    Info::COMMAND_BUFFER_SUPPORT_EXP,
    Info::COMMAND_BUFFER_EVENT_SUPPORT_EXP,
    Info::MULTI_DEVICE_COMPILE_SUPPORT_EXP,
    Info::TIMESTAMP_RECORDING_SUPPORT_EXP,
    Info::ENQUEUE_HOST_TASK_SUPPORT_EXP,
    Info::ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP,
    Info::REUSABLE_EVENTS_SUPPORT_EXP,
    Info::PER_EVENT_PROFILING_SUPPORT_EXP,
    Info::IPC_EVENT_SUPPORT_EXP,
];

/// Powers that no device has.
const ABSENT: &[Info] = &[
    Info::BUILD_ON_SUBDEVICE,
    Info::SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS,
    Info::KERNEL_SET_SPECIALIZATION_CONSTANTS,
    Info::ASYNC_BARRIER,
    Info::MEM_CHANNEL_SUPPORT,
    Info::HOST_PIPE_READ_WRITE_SUPPORT,
    Info::ESIMD_SUPPORT,
    Info::BFLOAT16_CONVERSIONS_NATIVE,
    Info::MIPMAP_SUPPORT_EXP,
    Info::MIPMAP_ANISOTROPY_SUPPORT_EXP,
    Info::MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP,
    Info::CUBEMAP_SUPPORT_EXP,
    Info::CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP,
    Info::BINDLESS_IMAGES_GATHER_SUPPORT_EXP,
    Info::LOW_POWER_EVENTS_SUPPORT_EXP,
    Info::CLOCK_SUB_GROUP_SUPPORT_EXP,
    Info::CLOCK_WORK_GROUP_SUPPORT_EXP,
    Info::CLOCK_DEVICE_SUPPORT_EXP,
    Info::GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP,
    Info::DYNAMIC_LINK_SUPPORT_EXP,
];

pub fn device_get_info(device: Ref<Device>, query: Info, out: InfoOut) -> Result<()> {
    identity(&device, query, out)
}

// Each of these answers its own queries, and passes the rest on.

fn identity(device: &Device, query: Info, out: InfoOut) -> Result<()> {
    let description = device.description();
    let partition = device.partition.as_ref();
    let schemes: &[_] = match description.partitionable {
        true => &[ur::DevicePartition::EQUALLY, ur::DevicePartition::BY_COUNTS],
        false => &[],
    };
    match query {
        Info::TYPE => out.value(description.kind),
        Info::NAME => out.text(&description.name),
        Info::VENDOR => out.text(&description.vendor),
        Info::VENDOR_ID => out.value(description.vendor_id),
        Info::DEVICE_ID if let Some(id) = description.device_id => out.value(id),
        Info::UUID if let Some(uuid) = description.uuid => out.value(uuid),
        Info::PCI_ADDRESS if let Some(address) = &description.pci_address => out.text(address),
        Info::DRIVER_VERSION => out.text(&description.driver_version),
        Info::VERSION if device.platform.backend == ur::Backend::OPENCL => {
            out.text(platform::VERSION)
        }
        Info::VERSION | Info::BACKEND_RUNTIME_VERSION => out.text(&description.architecture),
        Info::PROFILE => out.text("FULL_PROFILE"),
        Info::IS_INTEGRATED_GPU => {
            out.value(description.kind == ur::DeviceType::GPU && description.memory.unified)
        }
        Info::PLATFORM => out.value(device.platform.handle()),
        Info::REFERENCE_COUNT => out.value(partition.map_or(1, |_| device.references())),
        Info::PARENT_DEVICE => out.value(
            partition
                .map(|partition| partition.parent.handle())
                .unwrap_or_default(),
        ),
        Info::PARTITION_TYPE => out.list(partition.map(|partition| partition.property).as_slice()),
        Info::SUPPORTED_PARTITIONS => out.list(schemes),
        Info::PARTITION_MAX_SUB_DEVICES => {
            out.value(description.compute.units * u32::from(description.partitionable))
        }
        Info::PARTITION_AFFINITY_DOMAIN => out.value(ur::DeviceAffinityDomainFlags::empty()),
        Info::COMPONENT_DEVICES => out.list::<ur::DeviceHandle>(&[]),
        Info::COMPOSITE_DEVICE => out.value(ur::DeviceHandle::NULL),
        _ => memory(device, query, out),
    }
}

fn memory(device: &Device, query: Info, out: InfoOut) -> Result<()> {
    let (memory, physical) = (&device.description().memory, device.physical);
    let base_alignment = if physical.is_the_host() {
        physical.policy.alignment
    } else {
        pool::ALIGNMENT
    };
    match query {
        Info::ADDRESS_BITS => out.value(usize::BITS),
        Info::GLOBAL_MEM_SIZE => out.value(memory.size),
        Info::GLOBAL_MEM_FREE
            if let Ok(Some(free)) =
                physical.driver.call_once(|device| Ok(device.free_memory())) =>
        {
            out.value(free)
        }
        Info::MAX_MEM_ALLOC_SIZE => out.value(memory.largest_allocation),
        Info::MEM_BASE_ADDR_ALIGN => out.value(8 * base_alignment as u32),
        Info::GLOBAL_MEM_CACHE_TYPE => out.value(ur::DeviceMemCacheType::READ_WRITE_CACHE),
        Info::GLOBAL_MEM_CACHELINE_SIZE => out.value(if memory.unified { 64u32 } else { 128 }),
        Info::GLOBAL_MEM_CACHE_SIZE => out.value(memory.cache_size),
        Info::ERROR_CORRECTION_SUPPORT => out.value(memory.error_correction),
        Info::HOST_UNIFIED_MEMORY => out.value(physical.never_stages()),
        Info::VIRTUAL_MEMORY_SUPPORT => out.value(physical.driver.has_virtual_memory()),
        Info::USM_P2P_SUPPORT_EXP => {
            out.value(physical.is_the_host() || physical.driver.has_peers())
        }

        ext::DEVICE_INFO_HOST_PTR_ALIGNMENT => out.value(physical.policy.alignment),
        ext::DEVICE_INFO_HOST_PTR_STAGING => out.value(physical.policy.staging),
        ext::DEVICE_INFO_HOST_PTR_WRITE_BACK => out.value(physical.policy.write_back),
        ext::DEVICE_INFO_SHADOWS_MADE => out.value(physical.counters.shadows_made.load(Relaxed)),
        ext::DEVICE_INFO_WRITE_BACKS => out.value(physical.counters.write_backs.load(Relaxed)),
        ext::DEVICE_INFO_BYTES_WRITTEN_BACK => {
            out.value(physical.counters.bytes_written_back.load(Relaxed))
        }
        ext::DEVICE_INFO_BYTES_STAGED => out.value(physical.stager.bytes_staged()),
        ext::DEVICE_INFO_STAGING_BYTES_PINNED => out.value(physical.stager.bytes_pinned() as u64),
        ext::DEVICE_INFO_BLOCKS_HELD => out.value(physical.pooled(|stats| stats.blocks)),
        ext::DEVICE_INFO_BYTES_IN_USE => out.value(physical.pooled(|stats| stats.used.now)),
        _ => sharing(device, query, out),
    }
}

fn sharing(device: &Device, query: Info, out: InfoOut) -> Result<()> {
    let (opaque, binary) = (
        ur::ExpExternalMemType::OPAQUE_FD,
        ur::ExpExternalSemaphoreType::OPAQUE_FD,
    );
    let what = match query {
        Info::IPC_MEMORY_SUPPORT_EXP => Shareable::Blocks,
        Info::IPC_PHYSICAL_MEMORY_SUPPORT_EXP => Shareable::Physical,
        Info::MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP => Shareable::Export(opaque),
        Info::EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP => Shareable::Import(opaque),
        Info::EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP => Shareable::Semaphore(binary),
        Info::COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP => return out.value(device.has_native_graphs()),
        _ => return compute(device, query, out),
    };
    out.value(device.physical.driver.offers(what))
}

fn compute(device: &Device, query: Info, out: InfoOut) -> Result<()> {
    let compute = &device.description().compute;
    match query {
        Info::MAX_COMPUTE_UNITS | Info::NUM_COMPUTE_UNITS => out.value(compute.units),
        Info::MAX_CLOCK_FREQUENCY => out.value(compute.clock_mhz),
        Info::MAX_WORK_ITEM_DIMENSIONS => out.value(3u32),
        Info::MAX_WORK_ITEM_SIZES => out.value(compute.work_item_sizes),
        Info::MAX_WORK_GROUP_SIZE => out.value(compute.work_group_size),
        Info::MAX_WORK_GROUPS_3D => out.value(device.most_groups()),
        Info::MAX_WORK_GROUPS => out.value(device.most_groups()[0]),
        Info::KERNEL_LAUNCH_CAPABILITIES => {
            let mut offered = ur::KernelLaunchPropertiesFlags::WORK_GROUP_MEMORY;
            let cooperative = device.driver.launches_cooperatively();
            offered.set(ur::KernelLaunchPropertiesFlags::COOPERATIVE, cooperative);
            out.value(offered)
        }
        Info::LOCAL_MEM_SIZE => out.value(compute.local_memory),
        Info::LOCAL_MEM_TYPE if device.physical.is_the_host() => {
            out.value(ur::DeviceLocalMemType::GLOBAL)
        }
        Info::LOCAL_MEM_TYPE => out.value(ur::DeviceLocalMemType::LOCAL),
        Info::PREFERRED_VECTOR_WIDTH_HALF | Info::NATIVE_VECTOR_WIDTH_HALF => {
            out.value(u32::from(compute.fp16))
        }
        Info::PREFERRED_VECTOR_WIDTH_DOUBLE | Info::NATIVE_VECTOR_WIDTH_DOUBLE => {
            out.value(u32::from(compute.fp64))
        }
        ext::DEVICE_INFO_TUNING => out.list(&device.physical.tuning),
        _ => programs(device, query, out),
    }
}

fn programs(device: &Device, query: Info, out: InfoOut) -> Result<()> {
    let compiler = device.physical.compiler.as_deref();
    let identity = || compiler.map(|compiler| compiler.identify());
    let route = |family| Route::of(device.physical, family).name.unwrap_or_default();
    match query {
        Info::GLOBAL_VARIABLE_SUPPORT => out.value(device.physical.target().is_some()),
        Info::IL_VERSION => out.text(device.physical.target().map_or("", |_| IL_VERSIONS)),
        Info::PROGRAM_SET_SPECIALIZATION_CONSTANTS => out.value(device.specialises()),
        ext::DEVICE_INFO_COMPILER => match identity() {
            Some(Ok(found)) => out.text(&found.name),
            _ => out.text(""),
        },
        ext::DEVICE_INFO_COMPILER_DIAGNOSIS => match identity() {
            Some(Ok(_)) => out.text(""),
            Some(Err(missing)) => out.text(&missing.to_string()),
            None => out.text("this adapter cannot run SPIR-V of the OpenCL flavour"),
        },
        ext::DEVICE_INFO_PRODUCTS => out.text(&route(Family::Product)),
        ext::DEVICE_INFO_TRANSFORMS => out.text(&route(Family::Transform)),
        ext::DEVICE_INFO_FACTORISATIONS => out.text(&route(Family::Factorisation)),
        ext::DEVICE_INFO_ROUTINES_DIAGNOSIS => {
            let diagnosis = |family: &Family| Route::of(device.physical, *family).diagnosis;
            let causes = Family::ALL.iter().filter_map(diagnosis);
            let mut lines: Vec<_> = causes.map(|cause| cause.to_string()).collect();
            lines.dedup();
            out.text(&lines.join("\n"))
        }
        _ => capabilities::answer(device, query, out, alike_on_every_device),
    }
}

fn alike_on_every_device(query: Info, out: InfoOut) -> Result<()> {
    match query {
        Info::QUEUE_PROPERTIES | Info::QUEUE_ON_HOST_PROPERTIES => {
            out.value(ur::QueueFlags::all() - UNSUPPORTED_QUEUE_FLAGS)
        }
        Info::PROFILING_TIMER_RESOLUTION => out.value(1000usize),
        Info::EXECUTION_CAPABILITIES => out.value(ur::DeviceExecCapabilityFlags::KERNEL),
        Info::BUILT_IN_KERNELS => out.text(""),
        Info::MAX_PARAMETER_SIZE => out.value(PARAMETER_SPACE),
        Info::COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP => {
            out.value(ur::DeviceCommandBufferUpdateCapabilityFlags::all())
        }
        Info::PRINTF_BUFFER_SIZE => out.value(1usize << 20),
        Info::MAX_CONSTANT_BUFFER_SIZE => out.value(64u64 << 10),
        Info::MAX_CONSTANT_ARGS => out.value(8u32),
        Info::MAX_COMPUTE_QUEUE_INDICES
        | Info::PREFERRED_VECTOR_WIDTH_CHAR
        | Info::PREFERRED_VECTOR_WIDTH_SHORT
        | Info::PREFERRED_VECTOR_WIDTH_INT
        | Info::PREFERRED_VECTOR_WIDTH_LONG
        | Info::PREFERRED_VECTOR_WIDTH_LONG_LONG
        | Info::PREFERRED_VECTOR_WIDTH_FLOAT
        | Info::NATIVE_VECTOR_WIDTH_CHAR
        | Info::NATIVE_VECTOR_WIDTH_SHORT
        | Info::NATIVE_VECTOR_WIDTH_INT
        | Info::NATIVE_VECTOR_WIDTH_LONG
        | Info::NATIVE_VECTOR_WIDTH_LONG_LONG
        | Info::NATIVE_VECTOR_WIDTH_FLOAT => out.value(1u32),
        Info::QUEUE_ON_DEVICE_PROPERTIES
        | Info::_2D_BLOCK_ARRAY_CAPABILITIES_EXP
        | Info::MIPMAP_MAX_ANISOTROPY_EXP => out.value(0u32),
        Info::IMAGE2D_MAX_WIDTH
        | Info::IMAGE2D_MAX_HEIGHT
        | Info::IMAGE_MAX_BUFFER_SIZE
        | Info::MAX_IMAGE_LINEAR_WIDTH_EXP
        | Info::MAX_IMAGE_LINEAR_HEIGHT_EXP => out.value(image::LONGEST_SIDE),
        Info::IMAGE3D_MAX_WIDTH | Info::IMAGE3D_MAX_HEIGHT | Info::IMAGE3D_MAX_DEPTH => {
            out.value(image::LONGEST_3D_SIDE)
        }
        Info::IMAGE_MAX_ARRAY_SIZE => out.value(image::MOST_LAYERS),
        Info::IMAGE_PITCH_ALIGN_EXP => out.value(PITCH_ALIGNMENT as u32),
        Info::MAX_IMAGE_LINEAR_PITCH_EXP => out.value(i32::MAX as usize),
        _ if PRESENT.contains(&query) => out.value(true),
        _ if ABSENT.contains(&query) => out.value(false),
        _ => unanswered(query),
    }
}
