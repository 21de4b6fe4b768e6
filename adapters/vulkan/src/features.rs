//! The features that the adapter needs, and those that it turns on for programs' sake.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use rspirv::spirv::Capability;

use crate::instance::Instance;

#[derive(Clone, Copy, Default)]
pub struct Features {
    pub core: vk::PhysicalDeviceFeatures,
    pub v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Features<'static>,
    pub layout: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>,
    pub atomic_float: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    pub reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    /// Whether the device has each of [`EXTENSIONS`].
    offered: [bool; 3],
}

/// Those that the last three structures belong to.
const EXTENSIONS: [&CStr; 3] = [
    khr::workgroup_memory_explicit_layout::NAME,
    ext::shader_atomic_float::NAME,
    khr::shader_maximal_reconvergence::NAME,
];

/// Names each feature that is turned on where it exists, with the capabilities that it allows.
macro_rules! features {
    ($($set:ident.$feature:ident $(=> $($capability:ident)|+)?,)+) => {
        impl Features {
            fn wanted(&self) -> Self {
                let mut wanted = Self { offered: self.offered, ..Self::default() };
                $(wanted.$set.$feature = self.$set.$feature;)+
                wanted
            }

            pub fn allow(&self, capability: Capability) -> bool {
                match capability {
                    $($($(Capability::$capability)|+ => self.$set.$feature == vk::TRUE,)?)+
                    Capability::Shader | Capability::Matrix => true,
                    _ => false,
                }
            }
        }
    };
}

features! {
    core.sparse_binding,
    core.sparse_residency_buffer,
    core.sparse_residency_aliased,
    core.shader_float64 => Float64,
    core.shader_int16 => Int16,
    core.shader_int64 => Int64,
    v11.storage_buffer16_bit_access => StorageBuffer16BitAccess,
    v11.storage_push_constant16 => StoragePushConstant16,
    v11.variable_pointers_storage_buffer => VariablePointersStorageBuffer,
    v11.variable_pointers => VariablePointers,
    v12.timeline_semaphore,
    v12.host_query_reset,
    v12.scalar_block_layout,
    v12.shader_subgroup_extended_types,
    v12.shader_shared_int64_atomics,
    v12.buffer_device_address => PhysicalStorageBufferAddresses,
    v12.storage_buffer8_bit_access => StorageBuffer8BitAccess,
    v12.storage_push_constant8 => StoragePushConstant8,
    v12.shader_buffer_int64_atomics => Int64Atomics,
    v12.shader_float16 => Float16,
    v12.shader_int8 => Int8,
    v12.vulkan_memory_model => VulkanMemoryModel,
    v12.vulkan_memory_model_device_scope => VulkanMemoryModelDeviceScope,
    v13.maintenance4,
    v13.shader_zero_initialize_workgroup_memory,
    v13.subgroup_size_control,
    layout.workgroup_memory_explicit_layout,
    layout.workgroup_memory_explicit_layout8_bit_access,
    layout.workgroup_memory_explicit_layout16_bit_access,
    atomic_float.shader_buffer_float32_atomic_add,
    atomic_float.shader_shared_float32_atomic_add,
    atomic_float.shader_buffer_float64_atomic_add,
    atomic_float.shader_shared_float64_atomic_add,
    reconvergence.shader_maximal_reconvergence,
}

impl Features {
    /// Those of a device of Vulkan 1.2 or later.
    pub fn of(
        instance: &Instance,
        device: vk::PhysicalDevice,
        version: u32,
        extensions: &[vk::ExtensionProperties],
    ) -> Self {
        let is_offered = |name| {
            extensions
                .iter()
                .any(|offered| offered.extension_name_as_c_str() == Ok(name))
        };
        let mut has = Self {
            offered: EXTENSIONS.map(|name| is_offered(name) && !instance.switches.plain),
            ..Self::default()
        };
        let mut all = has.chain(version);
        // SAFETY: the handle is this instance's, and its version has each structure of the chain.
        unsafe { instance.raw.get_physical_device_features2(device, &mut all) };
        has.core = all.features;
        if instance.switches.no_addresses {
            has.v12.buffer_device_address = vk::FALSE;
        }
        if instance.switches.no_doubles {
            has.core.shader_float64 = vk::FALSE;
        }
        has.wanted()
    }

    /// Those to turn on with these features.
    pub fn extensions(&self) -> impl Iterator<Item = &'static CStr> {
        (EXTENSIONS.into_iter().zip(self.offered)).filter_map(|(name, has)| has.then_some(name))
    }

    /// Links the structures that `version` has. It may be called once on each copy.
    pub fn chain(&mut self, version: u32) -> vk::PhysicalDeviceFeatures2<'_> {
        let all = vk::PhysicalDeviceFeatures2::default().features(self.core);
        let mut all = all.push_next(&mut self.v11).push_next(&mut self.v12);
        let optional: [&mut dyn vk::ExtendsPhysicalDeviceFeatures2; 3] = [
            &mut self.layout,
            &mut self.atomic_float,
            &mut self.reconvergence,
        ];
        for (features, _) in optional
            .into_iter()
            .zip(self.offered)
            .filter(|(_, has)| *has)
        {
            all = all.push_next(features);
        }
        match version {
            vk::API_VERSION_1_3.. => all.push_next(&mut self.v13),
            _ => all,
        }
    }

    pub fn missing(&self) -> Vec<&'static str> {
        let required = [
            ("timelineSemaphore", self.v12.timeline_semaphore),
            ("bufferDeviceAddress", self.v12.buffer_device_address),
            (
                "storageBuffer8BitAccess",
                self.v12.storage_buffer8_bit_access,
            ),
            ("hostQueryReset", self.v12.host_query_reset),
        ];
        let missing = required.into_iter().filter(|&(_, has)| has == vk::FALSE);
        missing.map(|(name, _)| name).collect()
    }
}
