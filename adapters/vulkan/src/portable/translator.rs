//! What the translator is told of a device, or why the device cannot run its shaders.

use ash::vk;
use ferrule_jit::vulkan::{Features, Profile};
use ur_api::backend::{Compiler, CompilerIdentity, Dialect};
use ur_api::{Result, bail, ensure};

use crate::physical::{Physical, text};
use crate::pipeline::argument_room;

/// Earlier releases of lavapipe may end a shader's loops early, and say nothing.
const OLDEST_LAVAPIPE: u32 = 26;

#[derive(Clone)]
pub struct Translator(Result<Profile>);

impl Translator {
    pub fn new(physical: &Physical, has_host_window: bool) -> Self {
        Self(check(physical).map(|()| {
            let mut profile = profile(physical);
            profile.features.set(Features::HOST_WINDOW, has_host_window);
            profile
        }))
    }

    pub fn profile(&self) -> Result<Profile> {
        self.0.clone()
    }
}

impl Compiler for Translator {
    fn dialect(&self) -> Dialect {
        Dialect::Vulkan(self.0.as_ref().ok().map(|profile| profile.to_words()))
    }

    /// The dialect holds all that the shaders depend on.
    fn identify(&self) -> Result<CompilerIdentity> {
        self.profile().map(|_| CompilerIdentity {
            name: "Ferrule's translator".into(),
            fingerprint: String::new(),
        })
    }

    fn compile(&self, _: &str, _: &[&str]) -> Result<Vec<u8>> {
        bail!(
            PROGRAM_BUILD_FAILURE,
            "Vulkan takes shaders, not source code"
        )
    }
}

fn check(physical: &Physical) -> Result<()> {
    let driver: vk::PhysicalDeviceDriverProperties = physical.query();
    let release = text(driver.driver_info_as_c_str());
    let major =
        (release.strip_prefix("Mesa ")).and_then(|version| version.split('.').next()?.parse().ok());
    ensure!(
        driver.driver_id != vk::DriverId::MESA_LLVMPIPE || major >= Some(OLDEST_LAVAPIPE),
        PROGRAM_BUILD_FAILURE,
        "SYCL kernels need lavapipe {OLDEST_LAVAPIPE} or later, since an older one may end a loop early"
    );
    let missing = missing(physical);
    ensure!(
        missing.is_empty(),
        PROGRAM_BUILD_FAILURE,
        "SYCL kernels need what the driver lacks: {}",
        missing.join(", ")
    );
    Ok(())
}

/// What every translated shader may use, by the names that Vulkan has for it.
fn missing(physical: &Physical) -> Vec<&'static str> {
    use vk::SubgroupFeatureFlags as Lanes;
    let features = &physical.features;
    let (lanes, floats): (
        vk::PhysicalDeviceSubgroupProperties,
        vk::PhysicalDeviceFloatControlsProperties,
    ) = (physical.query(), physical.query());
    let has_lanes = |wanted| lanes.supported_operations.contains(wanted).into();
    let for_doubles = |has| has | (features.core.shader_float64 ^ vk::TRUE);
    let required = [
        ("shaderInt8", features.v12.shader_int8),
        ("shaderInt16", features.core.shader_int16),
        ("shaderInt64", features.core.shader_int64),
        (
            "storageBuffer16BitAccess",
            features.v11.storage_buffer16_bit_access,
        ),
        ("vulkanMemoryModel", features.v12.vulkan_memory_model),
        (
            "vulkanMemoryModelDeviceScope",
            features.v12.vulkan_memory_model_device_scope,
        ),
        (
            "shaderSubgroupExtendedTypes",
            features.v12.shader_subgroup_extended_types,
        ),
        (
            "sub-group ballots and shuffles",
            has_lanes(Lanes::BALLOT | Lanes::SHUFFLE),
        ),
        (
            "sub-group arithmetic, also in clusters",
            has_lanes(Lanes::ARITHMETIC | Lanes::CLUSTERED),
        ),
        (
            "sub-groups of at most 64",
            (lanes.subgroup_size <= 64).into(),
        ),
        (
            "shaderSignedZeroInfNanPreserveFloat32",
            floats.shader_signed_zero_inf_nan_preserve_float32,
        ),
        (
            "shaderSignedZeroInfNanPreserveFloat64",
            for_doubles(floats.shader_signed_zero_inf_nan_preserve_float64),
        ),
        (
            "shaderRoundingModeRTEFloat32",
            floats.shader_rounding_mode_rte_float32,
        ),
        (
            "shaderRoundingModeRTEFloat64",
            for_doubles(floats.shader_rounding_mode_rte_float64),
        ),
    ];
    let missing = required.into_iter().filter(|&(_, has)| has == vk::FALSE);
    missing.map(|(name, _)| name).collect()
}

fn profile(physical: &Physical) -> Profile {
    let (has, limits) = (&physical.features, &physical.properties.limits);
    let (lanes, floats): (
        vk::PhysicalDeviceSubgroupProperties,
        vk::PhysicalDeviceFloatControlsProperties,
    ) = (physical.query(), physical.query());
    let driver: vk::PhysicalDeviceDriverProperties = physical.query();
    let views = has.layout.workgroup_memory_explicit_layout
        & has.layout.workgroup_memory_explicit_layout8_bit_access
        & has.layout.workgroup_memory_explicit_layout16_bit_access;
    let atomics = &has.atomic_float;
    // Vulkan lets `Fma` round twice, and no query tells. This driver was seen to round once.
    let fuses = driver.driver_id == vk::DriverId::NVIDIA_PROPRIETARY;
    // Lavapipe's sub-group is one vector. It also takes a sub-group's barrier for the group's, and
    // abandons the sub-groups that wait there as soon as another one ends.
    let is_lavapipe = driver.driver_id == vk::DriverId::MESA_LLVMPIPE;
    // A shader that names a mode for one width may have to name it for the others.
    let denormals = match floats.denorm_behavior_independence {
        vk::ShaderFloatControlsIndependence::NONE => {
            floats.shader_denorm_preserve_float32 & floats.shader_denorm_preserve_float64
        }
        _ => vk::TRUE,
    };
    let offered = [
        (Features::FLOAT64, has.core.shader_float64),
        (
            Features::BUFFER_INT64_ATOMICS,
            has.v12.shader_buffer_int64_atomics,
        ),
        (
            Features::LOCAL_INT64_ATOMICS,
            has.v12.shader_shared_int64_atomics,
        ),
        (Features::EXPLICIT_LAYOUT, views),
        (
            Features::FLOAT32_ATOMIC_ADD,
            views
                & atomics.shader_buffer_float32_atomic_add
                & atomics.shader_shared_float32_atomic_add,
        ),
        (
            Features::FLOAT64_ATOMIC_ADD,
            views
                & atomics.shader_buffer_float64_atomic_add
                & atomics.shader_shared_float64_atomic_add,
        ),
        (
            Features::MAXIMAL_RECONVERGENCE,
            has.reconvergence.shader_maximal_reconvergence,
        ),
        (Features::FUSED_FMA, fuses.into()),
        (Features::LOCKSTEP, is_lavapipe.into()),
        (Features::IDLE_ACCESSES, is_lavapipe.into()),
        // Without AVX-512 it takes every double above 2²⁴ for a whole number, and 1.5 rounds to 1.
        (Features::MISROUNDS_DOUBLES, is_lavapipe.into()),
        (
            Features::FLOAT32_DENORMALS,
            denormals & floats.shader_denorm_preserve_float32,
        ),
        (
            Features::FLOAT64_DENORMALS,
            denormals & floats.shader_denorm_preserve_float64,
        ),
    ];
    let offered = offered.into_iter().filter(|&(_, has)| has == vk::TRUE);
    // A group is flattened to its first axis.
    let largest =
        (limits.max_compute_work_group_invocations).min(limits.max_compute_work_group_size[0]);
    let pinned = physical
        .pinned_sub_groups()
        .map_or(u32::MAX, |(size, most)| size.saturating_mul(most));
    Profile {
        features: offered.map(|(feature, _)| feature).collect(),
        sub_group_size: lanes.subgroup_size,
        max_group_size: largest.min(pinned),
        local_bytes: limits.max_compute_shared_memory_size,
        push_constant_bytes: argument_room(physical) as u32,
    }
}
