//! Finds the physical devices, and decides which can serve.

use std::ffi::CStr;
use std::sync::Arc;

use ash::{ext, vk};
use ur_api::{Result, ensure, error};

use crate::features::Features;
use crate::instance::Instance;
use crate::status::Checked;

/// Offsets within a block must fit the shaders' 32 bits, with room to round up.
const LARGEST_BLOCK: u64 = (4 << 30) - BLOCK_GRAIN;
/// Pools round their requests up to this, which must not take one past the limit.
const BLOCK_GRAIN: u64 = 2 << 20;

/// A physical device that has all that the adapter needs.
pub struct Physical {
    pub instance: Arc<Instance>,
    pub raw: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub compute: Family,
    /// The copy engines, on a device that has to cross a bus.
    pub transfer: Option<Family>,
    pub largest_block: u64,
    /// The alignment of the host memory that can be imported, if any can.
    pub import_alignment: Option<usize>,
    /// Whether the device's clock can be read together with the host's.
    pub calibrated: bool,
    /// Those that the logical device turns on.
    pub features: Features,
    extensions: Vec<vk::ExtensionProperties>,
}

#[derive(Clone, Copy)]
pub struct Family {
    pub index: u32,
    pub queues: u32,
    pub timestamp_bits: u32,
}

/// Every physical device, real GPUs first, or why it cannot be used.
pub fn survey(instance: Arc<Instance>) -> Result<Vec<Result<Physical>>> {
    // SAFETY: the instance is alive.
    let mut devices = match unsafe { instance.raw.enumerate_physical_devices() } {
        // How the loader says that none of its drivers found hardware.
        Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
        result => result.of("vkEnumeratePhysicalDevices")?,
    };
    ensure!(
        !devices.is_empty(),
        DEVICE_NOT_FOUND,
        "no Vulkan driver found a device"
    );
    if instance.switches.twice {
        devices = devices.into_iter().flat_map(|raw| [raw; 2]).collect();
    }
    // SAFETY: the handle is this instance's.
    let properties = |raw| unsafe { instance.raw.get_physical_device_properties(raw) };
    devices.sort_by_key(|&raw| match properties(raw).device_type {
        vk::PhysicalDeviceType::DISCRETE_GPU => 0,
        vk::PhysicalDeviceType::CPU => 2,
        _ => 1,
    });
    let examine = |raw| Physical::examine(instance.clone(), raw, properties(raw));
    Ok(devices.into_iter().map(examine).collect())
}

pub fn text(chars: Result<&CStr, impl Sized>) -> String {
    chars.unwrap_or_default().to_string_lossy().into_owned()
}

impl Physical {
    fn examine(
        instance: Arc<Instance>,
        raw: vk::PhysicalDevice,
        mut properties: vk::PhysicalDeviceProperties,
    ) -> Result<Self> {
        let name = text(properties.device_name_as_c_str());
        let lacks = |what: &str| error!(DEVICE_NOT_AVAILABLE, "{name} lacks {what}");
        if properties.api_version < vk::API_VERSION_1_2 {
            return Err(lacks("Vulkan 1.2; install a newer driver"));
        }
        let features = Features::of(&instance, raw, properties.api_version);
        let missing = features.missing();
        if !missing.is_empty() {
            return Err(lacks(&missing.join(", ")));
        }
        let switches = instance.switches;
        if switches.discrete {
            properties.device_type = vk::PhysicalDeviceType::DISCRETE_GPU;
        }
        if let Some(count) = switches.allocations {
            properties.limits.max_memory_allocation_count = count;
        }

        // SAFETY: the handle is this instance's.
        let (families, memory, extensions) = unsafe {
            (
                instance
                    .raw
                    .get_physical_device_queue_family_properties(raw),
                instance.raw.get_physical_device_memory_properties(raw),
                instance.raw.enumerate_device_extension_properties(raw),
            )
        };
        let (compute, transfer) =
            choose_families(&families).ok_or_else(|| lacks("a compute queue"))?;
        let mut physical = Self {
            instance,
            raw,
            properties,
            memory,
            compute,
            transfer: None,
            largest_block: 0,
            import_alignment: None,
            calibrated: false,
            features,
            extensions: extensions.of("vkEnumerateDeviceExtensionProperties")?,
        };
        if !physical.is_unified() {
            physical.transfer = transfer.or(switches.discrete.then_some(compute));
        }
        physical.largest_block = physical.find_largest_block();
        physical.import_alignment = physical.find_import_alignment();
        physical.calibrated = physical.finds_both_clocks();

        Ok(physical)
    }

    /// Whether the device's memory is the host's.
    pub fn is_unified(&self) -> bool {
        self.is_cpu() || self.properties.device_type == vk::PhysicalDeviceType::INTEGRATED_GPU
    }

    pub fn is_cpu(&self) -> bool {
        self.properties.device_type == vk::PhysicalDeviceType::CPU
    }

    pub fn has(&self, extension: &CStr) -> bool {
        let mut names = self
            .extensions
            .iter()
            .map(|extension| extension.extension_name_as_c_str());
        names.any(|name| name == Ok(extension))
    }

    /// Reads one structure of properties, which the device's version or an extension must offer.
    pub fn query<T: vk::ExtendsPhysicalDeviceProperties2 + Default>(&self) -> T {
        let mut wanted = T::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut wanted);
        // SAFETY: the handle is this instance's, and the chain is alive.
        unsafe {
            self.instance
                .raw
                .get_physical_device_properties2(self.raw, &mut all)
        };
        wanted
    }

    /// The index and size of the heap that device memory comes from: the largest local one.
    pub fn device_heap(&self) -> (usize, u64) {
        let heaps = self.memory.memory_heaps_as_slice().iter().enumerate();
        let local =
            heaps.filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let sizes = local.map(|(index, heap)| (index, heap.size));
        sizes.max_by_key(|&(_, size)| size).unwrap_or_default()
    }

    /// The bytes of that heap that the driver would still grant, if it tells.
    pub fn budget(&self) -> Option<u64> {
        if !self.has(ext::memory_budget::NAME) {
            return None;
        }
        let mut heaps = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut heaps);
        // SAFETY: the device has the extension, and the chain is alive.
        unsafe {
            self.instance
                .raw
                .get_physical_device_memory_properties2(self.raw, &mut all)
        };
        let (heap, _) = self.device_heap();
        Some(heaps.heap_budget[heap].saturating_sub(heaps.heap_usage[heap]))
    }

    fn find_largest_block(&self) -> u64 {
        let memory: vk::PhysicalDeviceMaintenance3Properties = self.query();
        let mut largest = memory.max_memory_allocation_size.min(self.device_heap().1);
        if self.properties.api_version >= vk::API_VERSION_1_3 {
            let buffers: vk::PhysicalDeviceMaintenance4Properties = self.query();
            largest = largest.min(buffers.max_buffer_size);
        }
        largest.min(LARGEST_BLOCK) / BLOCK_GRAIN * BLOCK_GRAIN
    }

    fn find_import_alignment(&self) -> Option<usize> {
        let offered =
            self.has(ext::external_memory_host::NAME) && !self.instance.switches.no_host_import;
        let limits: vk::PhysicalDeviceExternalMemoryHostPropertiesEXT =
            offered.then(|| self.query())?;
        Some(limits.min_imported_host_pointer_alignment as usize)
    }

    fn finds_both_clocks(&self) -> bool {
        let Instance {
            entry,
            raw,
            switches,
            ..
        } = &*self.instance;
        if !self.has(ext::calibrated_timestamps::NAME) || switches.uncalibrated {
            return false;
        }
        let clocks = ext::calibrated_timestamps::Instance::new(entry, raw);
        // SAFETY: the device has the extension.
        let domains = unsafe { clocks.get_physical_device_calibrateable_time_domains(self.raw) };
        domains.is_ok_and(|domains| CLOCKS.iter().all(|clock| domains.contains(clock)))
    }
}

pub const CLOCKS: [vk::TimeDomainEXT; 2] = [
    vk::TimeDomainEXT::DEVICE,
    vk::TimeDomainEXT::CLOCK_MONOTONIC,
];

/// The family for shaders, and one of copy engines whose timestamps compare with its own.
fn choose_families(families: &[vk::QueueFamilyProperties]) -> Option<(Family, Option<Family>)> {
    use vk::QueueFlags as Flags;
    let find = |wanted: Flags, unwanted: Flags| {
        let fits = |flags: Flags| flags.contains(wanted) && !flags.intersects(unwanted);
        let index = families
            .iter()
            .position(|family| fits(family.queue_flags))?;
        Some(Family {
            index: index as u32,
            queues: families[index].queue_count,
            timestamp_bits: families[index].timestamp_valid_bits,
        })
    };
    // A family without graphics does not queue behind the desktop.
    let compute =
        find(Flags::COMPUTE, Flags::GRAPHICS).or_else(|| find(Flags::COMPUTE, Flags::empty()))?;
    let others = Flags::COMPUTE
        | Flags::GRAPHICS
        | Flags::VIDEO_DECODE_KHR
        | Flags::VIDEO_ENCODE_KHR
        | Flags::OPTICAL_FLOW_NV;
    let transfer = find(Flags::TRANSFER, others);
    Some((
        compute,
        transfer.filter(|family| family.timestamp_bits == compute.timestamp_bits),
    ))
}
