//! The answers of `urDeviceGetInfo` that say what a kernel may do. Each follows from what builds
//! the device's kernels: our translator, or else the driver alone.

use ur_api::backend::Compiler;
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

/// Passes a query of another kind to `otherwise`.
pub(super) fn answer(
    device: &Device,
    query: Info,
    out: InfoOut,
    otherwise: fn(Info, InfoOut) -> Result<()>,
) -> Result<()> {
    let (physical, description) = (device.physical, device.description());
    let (compute, memory) = (&description.compute, &description.memory);
    let translates = physical.compiler.is_some();
    // A driver alone may flush denormals, and promises less of division and of `fma`.
    let float = |offered: bool, exact_division: Float| match offered {
        true if translates => {
            (Float::all() - Float::SOFT_FLOAT - Float::CORRECTLY_ROUNDED_DIVIDE_SQRT)
                | exact_division
        }
        true => Float::ROUND_TO_NEAREST | Float::INF_NAN,
        false => Float::empty(),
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
    orders.set(Order::SEQ_CST, translates);
    fence_scopes.set(Scope::SYSTEM, translates);
    let mut atomic_scopes = fence_scopes;
    if !memory.shared_usm {
        // Such a GPU is too old to have atomics of that scope.
        atomic_scopes.remove(Scope::SYSTEM);
    }

    match query {
        Info::COMPILER_AVAILABLE | Info::LINKER_AVAILABLE => out.value(builds_programs(device)),
        Info::USE_NATIVE_ASSERT => out.value(translates),
        // Images can be made and copied, but no kernel can use one, and libsycl has no other use.
        Info::IMAGE_SUPPORT | Info::IMAGE_SRGB => out.value(!libsycl::is_caller()),
        Info::ATOMIC_64 => out.value(has_int64_atomics(device)),
        Info::ATOMIC_MEMORY_ORDER_CAPABILITIES | Info::ATOMIC_FENCE_ORDER_CAPABILITIES => {
            out.value(orders)
        }
        Info::ATOMIC_MEMORY_SCOPE_CAPABILITIES => out.value(atomic_scopes),
        Info::ATOMIC_FENCE_SCOPE_CAPABILITIES => out.value(fence_scopes),
        Info::SINGLE_FP_CONFIG => out.value(float(true, Float::CORRECTLY_ROUNDED_DIVIDE_SQRT)),
        Info::HALF_FP_CONFIG => out.value(float(compute.fp16, Float::empty())),
        Info::DOUBLE_FP_CONFIG => out.value(float(compute.fp64, Float::empty())),
        Info::USM_HOST_SUPPORT => out.value(usm(memory.host_usm, Usm::CONCURRENT_ACCESS)),
        Info::USM_DEVICE_SUPPORT => out.value(usm(memory.device_usm, Usm::empty())),
        Info::USM_SINGLE_SHARED_SUPPORT => out.value(usm(memory.shared_usm, shared)),
        Info::USM_CROSS_SHARED_SUPPORT | Info::USM_SYSTEM_SHARED_SUPPORT => {
            out.value(usm(physical.is_the_host(), Usm::empty()))
        }
        Info::SUB_GROUP_SIZES_INTEL => out.list(&sub_group_sizes(device)?),
        Info::MAX_NUM_SUB_GROUPS => {
            let smallest = sub_group_sizes(device)?.into_iter().min();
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
        Some(compiler) => compiler.identify().is_ok(),
        // The driver builds its own kind of program, of which libsycl has none.
        None => !libsycl::is_caller(),
    }
}

fn has_int64_atomics(device: &Device) -> bool {
    let physical = device.physical;
    physical.compiler.is_some() || physical.driver.atomics().int64 && builds_programs(device)
}

/// What translates this caller's kernels. libsycl brings no SPIR-V to a native platform.
fn translator(device: &Device) -> Option<&dyn Compiler> {
    let gets_spirv = device.platform.backend == ur::Backend::OPENCL || !libsycl::is_caller();
    device.physical.compiler.as_deref().filter(|_| gets_spirv)
}

fn sub_group_sizes(device: &Device) -> Result<Vec<u32>> {
    match translator(device) {
        Some(compiler) => ferrule_jit::sub_group_sizes(compiler.dialect()),
        None => Ok(vec![device.description().compute.sub_group_size.max(1)]),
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
