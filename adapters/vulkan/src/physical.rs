//! Finds the physical devices, and decides which can serve.

use std::ffi::CStr;
use std::sync::Arc;

use ash::{ext, khr, vk};
use ur_api::{Result, ensure, error};

use crate::external::Externals;
use crate::features::Features;
use crate::instance::Instance;
use crate::status::Checked;

/// The offsets within one command must fit the shaders' 32 bits, with room to round up.
const LONGEST_COMMAND: u64 = (4 << 30) - BLOCK_GRAIN;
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
    /// The family that binds memory to sparse buffers.
    pub binding: Option<Family>,
    /// Whether device addresses are the host's own, whatever the device poses as.
    pub runs_on_host: bool,
    /// Of the driver's. A larger block of device memory is a sparse buffer over several.
    pub largest_allocation: u64,
    pub largest_buffer: u64,
    pub largest_block: u64,
    /// The alignment of the host memory that can be imported, if any can.
    pub import_alignment: Option<usize>,
    /// Whether the driver imports nothing, but maps its own memory where it is told to.
    pub places_maps: bool,
    /// Whether the device's clock can be read together with the host's.
    pub calibrated: bool,
    /// Those that the logical device turns on.
    pub features: Features,
    pub externals: Externals,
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
        // SAFETY: the handle is this instance's.
        let extensions = unsafe { instance.raw.enumerate_device_extension_properties(raw) }
            .of("vkEnumerateDeviceExtensionProperties")?;
        let features = Features::of(&instance, raw, properties.api_version, &extensions);
        let missing = features.missing();
        if !missing.is_empty() {
            return Err(lacks(&missing.join(", ")));
        }
        let switches = instance.switches;
        let runs_on_host = properties.device_type == vk::PhysicalDeviceType::CPU;
        if switches.discrete {
            properties.device_type = vk::PhysicalDeviceType::DISCRETE_GPU;
        }
        if let Some(count) = switches.allocations {
            properties.limits.max_memory_allocation_count = count;
        }

        // SAFETY: the handle is this instance's.
        let (families, memory) = unsafe {
            (
                instance
                    .raw
                    .get_physical_device_queue_family_properties(raw),
                instance.raw.get_physical_device_memory_properties(raw),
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
            binding: choose_binding_family(&families, compute)
                .filter(|_| features.core.sparse_binding == vk::TRUE),
            runs_on_host,
            largest_allocation: 0,
            largest_buffer: 0,
            largest_block: 0,
            import_alignment: None,
            places_maps: false,
            calibrated: false,
            features,
            externals: Externals::default(),
            extensions,
        };
        if !physical.is_unified() {
            physical.transfer = transfer.or(switches.discrete.then_some(compute));
        }
        physical.find_largest_sizes();
        physical.import_alignment = physical.find_import_alignment();
        physical.places_maps = physical.import_alignment.is_none() && physical.can_place_maps();
        physical.calibrated = physical.finds_both_clocks();
        physical.externals = Externals::of(&physical);

        Ok(physical)
    }

    /// Whether the device's memory is the host's.
    pub fn is_unified(&self) -> bool {
        self.is_cpu() || self.properties.device_type == vk::PhysicalDeviceType::INTEGRATED_GPU
    }

    pub fn is_cpu(&self) -> bool {
        self.properties.device_type == vk::PhysicalDeviceType::CPU
    }

    /// Whether buffers may be partly bound, and may share memory.
    pub fn has_reservations(&self) -> bool {
        self.binding.is_some()
            && self.features.core.sparse_residency_buffer == vk::TRUE
            && self.features.core.sparse_residency_aliased == vk::TRUE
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

    /// The size to which a pipeline's sub-groups can be pinned, and how many a group may then have.
    /// A driver that is not told may choose another size for each pipeline.
    pub fn pinned_sub_groups(&self) -> Option<(u32, u32)> {
        let control: vk::PhysicalDeviceSubgroupSizeControlProperties =
            (self.features.v13.subgroup_size_control == vk::TRUE).then(|| self.query())?;
        let usual: vk::PhysicalDeviceSubgroupProperties = self.query();
        let varies = control.min_subgroup_size != control.max_subgroup_size;
        (varies
            && control
                .required_subgroup_size_stages
                .contains(vk::ShaderStageFlags::COMPUTE))
        .then_some((usual.subgroup_size, control.max_compute_workgroup_subgroups))
    }

    /// The most bytes that one copy or fill may span.
    pub fn longest_command(&self) -> usize {
        self.largest_allocation.min(LONGEST_COMMAND) as usize
    }

    fn find_largest_sizes(&mut self) {
        let memory: vk::PhysicalDeviceMaintenance3Properties = self.query();
        // An older driver does not tell, and may have 32 bits for a buffer's size.
        self.largest_buffer = memory.max_memory_allocation_size.min(LONGEST_COMMAND);
        if self.properties.api_version >= vk::API_VERSION_1_3 {
            let buffers: vk::PhysicalDeviceMaintenance4Properties = self.query();
            self.largest_buffer = buffers.max_buffer_size;
        }
        let ceiling = self.largest_buffer.min(self.device_heap().1);
        let fit = |size: u64| size.min(ceiling) / BLOCK_GRAIN * BLOCK_GRAIN;
        let clamp = self.instance.switches.allocation_mib;
        let clamp = clamp.map_or(u64::MAX, |mib| (u64::from(mib) << 20).max(BLOCK_GRAIN));
        self.largest_allocation = fit(memory.max_memory_allocation_size.min(clamp));
        let sparse = (self.binding).map_or(0, |_| self.properties.limits.sparse_address_space_size);
        self.largest_block = self.largest_allocation.max(fit(sparse));
    }

    fn find_import_alignment(&self) -> Option<usize> {
        let switches = &self.instance.switches;
        let offered = self.has(ext::external_memory_host::NAME)
            && !(switches.no_host_import || switches.placed_maps);
        let limits: vk::PhysicalDeviceExternalMemoryHostPropertiesEXT =
            offered.then(|| self.query())?;
        Some(limits.min_imported_host_pointer_alignment as usize)
    }

    fn can_place_maps(&self) -> bool {
        let offered = self.has(ext::map_memory_placed::NAME) && self.has(khr::map_memory2::NAME);
        if !offered || self.instance.switches.no_host_import {
            return false;
        }
        let mut placing = vk::PhysicalDeviceMapMemoryPlacedFeaturesEXT::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut placing);
        // SAFETY: the device has the extension, and the chain is alive.
        unsafe { (self.instance.raw).get_physical_device_features2(self.raw, &mut all) };
        let limits: vk::PhysicalDeviceMapMemoryPlacedPropertiesEXT = self.query();
        placing.memory_map_placed == vk::TRUE
            && placing.memory_unmap_reserve == vk::TRUE
            && limits.min_placed_memory_map_alignment <= BLOCK_GRAIN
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
        find_family(families, |_, flags| fits(flags))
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

/// The compute family if it can bind, and else the plainest that can.
fn choose_binding_family(
    families: &[vk::QueueFamilyProperties],
    compute: Family,
) -> Option<Family> {
    let binding = vk::QueueFlags::SPARSE_BINDING;
    find_family(families, |index, flags| {
        index == compute.index && flags.contains(binding)
    })
    .or_else(|| find_family(families, |_, flags| flags == binding))
    .or_else(|| find_family(families, |_, flags| flags.contains(binding)))
}

fn find_family(
    families: &[vk::QueueFamilyProperties],
    fits: impl Fn(u32, vk::QueueFlags) -> bool,
) -> Option<Family> {
    let mut families = (0..).zip(families);
    let (index, family) = families.find(|(index, family)| fits(*index, family.queue_flags))?;
    Some(Family {
        index,
        queues: family.queue_count,
        timestamp_bits: family.timestamp_valid_bits,
    })
}
