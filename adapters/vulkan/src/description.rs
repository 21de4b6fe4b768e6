//! Vulkan's properties, in the backend's terms.

use ash::{amd, ext, nv, vk};
use ur_api::backend::{ComputeLimits, Description, MemoryLimits, TransferTraits};
use ur_api::{HostPtrPolicy, Owner, ur};

use crate::memory::{self, Memory};
use crate::physical::{Physical, text};
use crate::shaders;
use crate::stream::DIRECT_TRANSFER;

pub fn describe(physical: &Physical, memory: &Memory) -> Description {
    let properties = &physical.properties;
    let identity: vk::PhysicalDeviceVulkan11Properties = physical.query();
    let driver: vk::PhysicalDeviceDriverProperties = physical.query();
    let driver_name = text(driver.driver_name_as_c_str());
    let alignment = physical.import_alignment.unwrap_or_else(memory::page_size);
    let host_usm = memory.offers_host_usm();
    Description {
        kind: match physical.is_cpu() {
            true => ur::DeviceType::CPU,
            false => ur::DeviceType::GPU,
        },
        name: text(properties.device_name_as_c_str()),
        vendor: vendor(properties.vendor_id)
            .unwrap_or(&driver_name)
            .to_owned(),
        vendor_id: properties.vendor_id,
        device_id: Some(properties.device_id),
        uuid: Some(identity.device_uuid),
        pci_address: pci_address(physical),
        driver_version: text(driver.driver_info_as_c_str()),
        architecture: format!(
            "vulkan{}.{}",
            vk::api_version_major(properties.api_version),
            vk::api_version_minor(properties.api_version)
        ),
        host_pointers: HostPtrPolicy::owned_by(Owner::Adapter, alignment),
        memory: MemoryLimits {
            size: physical.device_heap().1,
            largest_allocation: physical.largest_block,
            unified: physical.is_unified(),
            device_usm: true,
            host_usm,
            shared_usm: host_usm,
            ..Default::default()
        },
        compute: compute_limits(physical, identity.subgroup_size),
        transfers: TransferTraits {
            direct_upload: DIRECT_TRANSFER,
            direct_download: DIRECT_TRANSFER,
            longest_pattern: shaders::longest_pattern(physical),
            smallest_chunk: 1 << 20,
            ..Default::default()
        },
        ..Default::default()
    }
}

fn vendor(id: u32) -> Option<&'static str> {
    Some(match id {
        0x1002 => "Advanced Micro Devices, Inc.",
        0x1010 => "Imagination Technologies",
        0x10de => "NVIDIA Corporation",
        0x13b5 => "Arm",
        0x5143 => "Qualcomm",
        0x8086 => "Intel Corporation",
        0x10005 => "Mesa",
        _ => return None,
    })
}

fn pci_address(physical: &Physical) -> Option<String> {
    let offered = physical.has(ext::pci_bus_info::NAME);
    let pci: vk::PhysicalDevicePCIBusInfoPropertiesEXT = offered.then(|| physical.query())?;
    Some(format!(
        "{:04x}:{:02x}:{:02x}.{:x}",
        pci.pci_domain, pci.pci_bus, pci.pci_device, pci.pci_function
    ))
}

fn compute_limits(physical: &Physical, sub_group_size: u32) -> ComputeLimits {
    let limits = &physical.properties.limits;
    let features = &physical.features;
    ComputeLimits {
        units: compute_units(physical),
        work_group_size: limits.max_compute_work_group_invocations as usize,
        work_item_sizes: limits.max_compute_work_group_size.map(|size| size as usize),
        work_groups: limits
            .max_compute_work_group_count
            .map(|count| count as usize),
        sub_group_size,
        local_memory: limits.max_compute_shared_memory_size.into(),
        fp16: features.v12.shader_float16 == vk::TRUE,
        fp64: features.core.shader_float64 == vk::TRUE,
        ..Default::default()
    }
}

/// Only vendors' extensions tell.
pub fn compute_units(physical: &Physical) -> u32 {
    if physical.has(nv::shader_sm_builtins::NAME) {
        let cores: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV = physical.query();
        cores.shader_sm_count
    } else if physical.has(amd::shader_core_properties2::NAME) {
        let cores: vk::PhysicalDeviceShaderCoreProperties2AMD = physical.query();
        cores.active_compute_unit_count
    } else if physical.is_cpu() {
        std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
    } else {
        1
    }
}
