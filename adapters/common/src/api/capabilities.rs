//! The answers of `urDeviceGetInfo` that say what a kernel may do. Each follows from what builds
//! the device's kernels: our translator, or else the driver alone.

use ferrule_jit::Target;
use ur_api::ur::{
    self, DeviceFpCapabilityFlags as Float, DeviceInfo as Info,
    DeviceUsmAccessCapabilityFlags as Usm, MemoryOrderCapabilityFlags as Order,
    MemoryScopeCapabilityFlags as Scope,
};
use ur_api::{InfoOut, Result};

use crate::driver::libsycl;
use crate::object::device::Device;

const INT64_ATOMICS: &[&str] = &["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"];

/// The OpenCL extensions whose SPIR-V instructions the translator has for every target.
const TRANSLATED: &[&str] = &[
    "cl_khr_byte_addressable_store",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_ext_float_atomics",
    "cl_khr_extended_bit_ops",
    "cl_khr_subgroups",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_rotate",
    "cl_khr_work_group_uniform_arithmetic",
    "cl_intel_subgroups",
    "cl_intel_required_subgroup_size",
    "cl_intel_split_work_group_barrier",
    // Without it, libsycl may link a fallback of its own.
    "cl_intel_devicelib_assert",
];

/// As many images and as many samplers fit among a kernel's arguments.
const IMAGE_ARGUMENTS: u32 = 48;

const BINDLESS_HANDLES: &[Info] = &[
    Info::BINDLESS_IMAGES_SUPPORT_EXP,
    Info::BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP,
    Info::BINDLESS_IMAGES_1D_USM_SUPPORT_EXP,
    Info::BINDLESS_IMAGES_2D_USM_SUPPORT_EXP,
    Info::BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP,
    Info::BINDLESS_SAMPLED_IMAGE_FETCH_1D_SUPPORT_EXP,
    Info::BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP,
    Info::BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP,
    Info::BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP,
    Info::IMAGE_ARRAY_SUPPORT_EXP,
    Info::BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP,
    Info::BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP,
    Info::BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP,
];

/// Passes a query of another kind to `otherwise`.
pub(super) fn answer(
    device: &Device,
    query: Info,
    out: InfoOut,
    otherwise: fn(Info, InfoOut) -> Result<()>,
) -> Result<()> {
    let (physical, description) = (device.physical, device.description());
    let (compute, memory) = (&description.compute, &description.memory);
    let (target, translates) = (physical.target(), physical.target().is_some());
    // A driver alone may flush denormals, and promises less of division and of `fma`.
    let float = |offered: bool, bits: u32| match target {
        _ if !offered => Float::empty(),
        Some(target) => {
            let mut has = Float::all() - Float::SOFT_FLOAT;
            has.set(Float::CORRECTLY_ROUNDED_DIVIDE_SQRT, bits == 32);
            has.set(Float::DENORM, target.keeps_denormals(bits));
            has
        }
        None => Float::ROUND_TO_NEAREST | Float::INF_NAN,
    };
    let usm = |offered: bool, with_kernels: Usm| match offered {
        true if physical.is_the_host() => Usm::all(),
        true if translates => Usm::ACCESS | Usm::ATOMIC_ACCESS | with_kernels,
        true => Usm::ACCESS,
        false => Usm::empty(),
    };
    let mut shared = Usm::CONCURRENT_ACCESS;
    shared.set(
        Usm::ATOMIC_CONCURRENT_ACCESS,
        physical.driver.atomics().shared_with_host,
    );
    let (mut orders, mut fence_scopes) = (Order::all(), Scope::all());
    let is_strongest = target.is_some_and(Target::has_strongest_ordering);
    orders.set(Order::SEQ_CST, is_strongest);
    fence_scopes.set(Scope::SYSTEM, is_strongest);
    let mut atomic_scopes = fence_scopes;
    if !memory.shared_usm {
        // Such a GPU is too old to have atomics of that scope.
        atomic_scopes.remove(Scope::SYSTEM);
    }

    match query {
        Info::COMPILER_AVAILABLE | Info::LINKER_AVAILABLE => out.value(builds_programs(device)),
        Info::USE_NATIVE_ASSERT => out.value(translates),
        // Any device's images can be made and copied, but libsycl has no use for only that.
        Info::IMAGE_SUPPORT | Info::IMAGE_SRGB => {
            out.value(takes_images(device) || !libsycl::is_caller())
        }
        Info::MAX_READ_IMAGE_ARGS
        | Info::MAX_WRITE_IMAGE_ARGS
        | Info::MAX_READ_WRITE_IMAGE_ARGS
        | Info::MAX_SAMPLERS => out.value(IMAGE_ARGUMENTS * u32::from(takes_images(device))),
        _ if BINDLESS_HANDLES.contains(&query) => out.value(takes_images(device)),
        Info::ATOMIC_64 => out.value(has_int64_atomics(device)),
        Info::ATOMIC_MEMORY_ORDER_CAPABILITIES | Info::ATOMIC_FENCE_ORDER_CAPABILITIES => {
            out.value(orders)
        }
        Info::ATOMIC_MEMORY_SCOPE_CAPABILITIES => out.value(atomic_scopes),
        Info::ATOMIC_FENCE_SCOPE_CAPABILITIES => out.value(fence_scopes),
        Info::SINGLE_FP_CONFIG => out.value(float(true, 32)),
        Info::HALF_FP_CONFIG => out.value(float(compute.fp16, 16)),
        Info::DOUBLE_FP_CONFIG => out.value(float(compute.fp64, 64)),
        Info::USM_HOST_SUPPORT => out.value(usm(memory.host_usm, Usm::CONCURRENT_ACCESS)),
        Info::USM_DEVICE_SUPPORT => out.value(usm(memory.device_usm, Usm::empty())),
        Info::USM_SINGLE_SHARED_SUPPORT => out.value(usm(memory.shared_usm, shared)),
        Info::USM_CROSS_SHARED_SUPPORT | Info::USM_SYSTEM_SHARED_SUPPORT => {
            out.value(usm(physical.is_the_host(), Usm::empty()))
        }
        Info::SUB_GROUP_SIZES_INTEL => out.list(&sub_group_sizes(device)),
        Info::MAX_NUM_SUB_GROUPS => {
            let smallest = sub_group_sizes(device).into_iter().min();
            out.value(compute.work_group_size as u32 / smallest.unwrap_or(1))
        }
        Info::EXTENSIONS => out.text(&extensions(device).join(" ")),
        _ => otherwise(query, out),
    }
}

/// Whether the programs that this caller brings to the device's platform can be built.
fn builds_programs(device: &Device) -> bool {
    match &device.physical.compiler {
        _ if device.platform.backend != ur::Backend::OPENCL => true,
        Some(compiler) if device.physical.target().is_some() => compiler.identify().is_ok(),
        // The driver builds its own kind of program, of which libsycl has none.
        _ => !libsycl::is_caller(),
    }
}

fn has_int64_atomics(device: &Device) -> bool {
    match device.physical.target() {
        Some(target) => target.has_int64_atomics(),
        None => device.physical.driver.atomics().int64 && builds_programs(device),
    }
}

pub(super) fn takes_images(device: &Device) -> bool {
    translator(device).is_some()
}

/// What this caller's kernels are translated for. libsycl brings no SPIR-V to a native platform.
fn translator(device: &Device) -> Option<Target> {
    let gets_spirv = device.platform.backend == ur::Backend::OPENCL || !libsycl::is_caller();
    device.physical.target().filter(|_| gets_spirv)
}

fn sub_group_sizes(device: &Device) -> Vec<u32> {
    match translator(device) {
        Some(target) => target.sub_group_sizes().collect(),
        None => vec![device.description().compute.sub_group_size.max(1)],
    }
}

fn extensions(device: &Device) -> Vec<&'static str> {
    let compute = &device.description().compute;
    let groups: [(bool, &[&str]); 4] = [
        (compute.fp16, &["cl_khr_fp16"]),
        (compute.fp64, &["cl_khr_fp64"]),
        (has_int64_atomics(device), INT64_ATOMICS),
        (translator(device).is_some(), TRANSLATED),
    ];
    let offered = groups.into_iter().filter(|(is_offered, _)| *is_offered);
    offered.flat_map(|(_, names)| names).copied().collect()
}
