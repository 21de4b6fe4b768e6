//! What a device claims for its kernels works, and what works is claimed.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use kernel_cases::assemble;

use super::portable::portable_kernel;
use crate::client::program::*;
use crate::client::*;
use crate::kernels::spirv::KERNELS;

tests![
    a_compiler_is_claimed_if_programs_build,
    each_extension_works_if_and_only_if_it_is_listed,
    atomics_of_64_bits_work_if_and_only_if_claimed,
    each_order_and_scope_of_atomics_is_claimed_and_works,
    atomics_on_usm_work_as_claimed,
    exact_floats_are_claimed_if_kernels_have_them,
];

/// One sub-group, or part of one, on every device.
const GROUP: usize = 8;

/// An extension, statements of which the last gives a `u32`, and its value for a local id `%l`.
/// `%cell` and `%tile` are the work-item's own eight bytes of global and of local memory.
type Probe = (&'static str, &'static str, fn(u32) -> u32);

#[rustfmt::skip]
const PROBES: &[Probe] = &[
    ("cl_khr_fp16", "ConvertFToU u32 (FMul f16 (ConvertUToF f16 %l) 3:f16)", |l| 3 * l),
    ("cl_khr_fp64", "ConvertFToU u32 (FAdd f64 (ConvertUToF f64 %l) 16777217:f64)", |l| l + 16_777_217),
    ("cl_khr_byte_addressable_store", "Store %cell 256:u32; Store (Bitcast global*u8 %cell) (UConvert u8 %l); Load u32 %cell", |l| 256 + l),
    ("cl_khr_global_int32_base_atomics", "Store %cell %l; %_ = AtomicISub u32 %cell 1:u32 0:u32 -2:u32; Load u32 %cell", |l| l + 2),
    ("cl_khr_global_int32_extended_atomics", "Store %cell %l; %_ = AtomicUMax u32 %cell 1:u32 0:u32 5:u32; Load u32 %cell", |l| l.max(5)),
    ("cl_khr_local_int32_base_atomics", "Store %tile %l; %_ = AtomicIAdd u32 %tile 2:u32 0:u32 2:u32; Load u32 %tile", |l| l + 2),
    ("cl_khr_local_int32_extended_atomics", "Store %tile %l; %_ = AtomicXor u32 %tile 2:u32 0:u32 9:u32; Load u32 %tile", |l| l ^ 9),
    ("cl_khr_int64_base_atomics", "Store %wide -1:u64; %_ = AtomicIAdd u64 %wide 1:u32 0:u32 5:u64; UConvert u32 (UMod u64 (Load u64 %wide) 7:u64)", |_| 4),
    ("cl_khr_int64_extended_atomics", "Store %wide 4294967296:u64; %_ = AtomicUMin u64 %wide 1:u32 0:u32 5:u64; Load u32 %cell", |_| 5),
    ("cl_ext_float_atomics", "%half = Bitcast global*f16 %cell; Store %half 2:f16; %_ = AtomicFAddEXT f16 %half 1:u32 0:u32 5:f16; ConvertFToU u32 (Load f16 %half)", |_| 7),
    ("cl_khr_extended_bit_ops", "BitReverse u32 %l", u32::reverse_bits),
    ("cl_khr_subgroups", "GroupIAdd u32 3:u32 InclusiveScan %l", |l| l * (l + 1) / 2),
    ("cl_khr_subgroup_extended_types", "UConvert u32 (GroupUMax u8 3:u32 Reduce (UConvert u8 %l))", |_| 7),
    ("cl_khr_subgroup_non_uniform_vote", "Select u32 (GroupNonUniformElect bool 3:u32) 1:u32 2:u32", |l| 1 + l.min(1)),
    ("cl_khr_subgroup_ballot", "CompositeExtract u32 (GroupNonUniformBallot u32x4 3:u32 (ULessThan bool %l 3:u32)) 0", |_| 7),
    ("cl_khr_subgroup_non_uniform_arithmetic", "GroupNonUniformBitwiseOr u32 3:u32 Reduce %l", |_| 7),
    ("cl_khr_subgroup_shuffle", "GroupNonUniformShuffleXor u32 3:u32 %l 5:u32", |l| l ^ 5),
    ("cl_khr_subgroup_shuffle_relative", "Select u32 (IEqual bool %l 0:u32) 0:u32 (GroupNonUniformShuffleUp u32 3:u32 %l 1:u32)", |l| l.max(1) - 1),
    ("cl_khr_subgroup_clustered_reduce", "GroupNonUniformUMax u32 3:u32 ClusteredReduce %l 4:u32", |l| l | 3),
    ("cl_khr_subgroup_rotate", "GroupNonUniformRotateKHR u32 3:u32 %l 1:u32 4:u32", |l| l & !3 | (l + 1) & 3),
    ("cl_khr_work_group_uniform_arithmetic", "GroupBitwiseOrKHR u32 2:u32 Reduce %l", |_| 7),
    ("cl_intel_subgroups", "SubgroupShuffleINTEL u32 %l 6:u32", |_| 6),
    ("cl_intel_split_work_group_barrier", "Store %tile %l; ControlBarrierArriveINTEL 2:u32 2:u32 260:u32; ControlBarrierWaitINTEL 2:u32 2:u32 258:u32; Load u32 (Bitcast local*u32 (AccessChain local*u64 %tiles 5:u32))", |_| 5),
];

/// These are tried by `portable::a_kernel_keeps_the_shape_that_it_demands` and by
/// `libsycl::a_failed_assertion_aborts_it_but_no_direct_caller`.
const TRIED_ELSEWHERE: [&str; 2] = [
    "cl_intel_required_subgroup_size",
    "cl_intel_devicelib_assert",
];

/// A kernel whose one argument is `%data`.
pub fn kernel_of(f: &Fixture, declarations: &str, body: &str) -> Kernel {
    let text = format!(
        "EntryPoint 6 %main \"main\"; {declarations}
        Define %main void %data=global*u64; %start: {body}; Return; FunctionEnd"
    );
    portable_kernel(f, &assemble(&text), "main")
}

/// The first `u64` after each of `items` work-items has run the kernel on zeros.
fn total(f: &Fixture, kind: Kind, kernel: &Kernel, items: usize) -> u64 {
    let memory = f.memory(kind, &[0; 8]);
    (f.queue).run(launch(**kernel, Grid::line(items), arguments![&memory]));
    u64::from_ne_bytes(memory.bytes()[..].try_into().unwrap())
}

fn a_compiler_is_claimed_if_programs_build(f: &Fixture) {
    let is_claimed = f.device.flag(DeviceInfo::COMPILER_AVAILABLE);
    assert_eq!(is_claimed, f.device.flag(DeviceInfo::LINKER_AVAILABLE));
    if let Some(binary) = f.try_binary("axpb") {
        let program = f.unbuilt(&binary, null());
        let status = ur!(urProgramBuild(*f.context, *program, null()));
        assert_eq!(is_claimed, status == Status::SUCCESS);
    }
    if f.runs_spirv() {
        portable_kernel(f, KERNELS, "axpb");
        assert!(is_claimed);
    }
}

fn each_extension_works_if_and_only_if_it_is_listed(f: &Fixture) {
    let listed = f.device.text(DeviceInfo::EXTENSIONS);
    let listed = BTreeSet::from_iter(listed.split_whitespace());
    if !f.translates_spirv() {
        let of_the_hardware = |name: &&str| name.contains("_fp") || name.contains("_int64_");
        return assert!(listed.iter().all(of_the_hardware), "{listed:?}");
    }
    let tried = PROBES.iter().map(|(name, ..)| *name).chain(TRIED_ELSEWHERE);
    assert_eq!(listed, tried.collect());
    if !f.runs_spirv() {
        return;
    }

    let mut body = "%id = CopyObject u64 @LocalInvocationId.0; %l = UConvert u32 %id
        %wide = PtrAccessChain global*u64 %data %id; %cell = Bitcast global*u32 %wide
        %tile = Bitcast local*u32 (AccessChain local*u64 %tiles %id)"
        .to_owned();
    for (row, (_, code, _)) in (1..).zip(PROBES) {
        let code = code.replace("%_", &format!("%unused{row}"));
        let (before, value) = code.rsplit_once(';').unwrap_or(("", &code));
        let slot = format!("PtrAccessChain global*u64 %wide {}:u64", row * GROUP);
        body += &format!("; {before}; Store ({slot}) (UConvert u64 ({value}))");
    }
    let tiles = format!("%tiles = Variable local*u64[{GROUP}] Workgroup");
    let kernel = kernel_of(f, &tiles, &body);
    let memory = f.allocate(Kind::Device, 8 * GROUP * (1 + PROBES.len()));
    let grid = Grid::new(&[], &[GROUP], &[GROUP]);
    f.queue.push(launch(*kernel, grid, arguments![&memory]));
    let values = words(&memory.bytes());
    for ((name, _, expected), row) in PROBES.iter().zip(values.chunks(2 * GROUP).skip(1)) {
        let expected = (0..GROUP as u32).flat_map(|id| [expected(id), 0]);
        assert_eq!(row, Vec::from_iter(expected), "{name}");
    }
}

fn atomics_of_64_bits_work_if_and_only_if_claimed(f: &Fixture) {
    let is_claimed = f.device.flag(DeviceInfo::ATOMIC_64);
    let extensions = f.device.text(DeviceInfo::EXTENSIONS);
    for name in ["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"] {
        assert_eq!(extensions.contains(name), is_claimed, "{name}");
    }
    let Some(shader) = f.try_binary("tally") else {
        // The probes of those extensions try a translated kernel's.
        return assert_eq!(is_claimed, f.translates_spirv());
    };
    let program = f.unbuilt(&shader, null());
    let status = ur!(urProgramBuild(*f.context, *program, null()));
    assert_eq!(is_claimed, status == Status::SUCCESS);
    if is_claimed {
        let kernel = program.kernel("tally");
        assert_eq!(total(f, Kind::Device, &kernel, 4096), 4096 * 0x1_0000_0001);
    }
}

fn each_order_and_scope_of_atomics_is_claimed_and_works(f: &Fixture) {
    use {MemoryOrderCapabilityFlags as Order, MemoryScopeCapabilityFlags as Scope};

    // Vulkan's memory model lacks the strongest order and the widest scope, and takes the next.
    let has_all = f.translates_spirv() && !f.is_on("vulkan");
    for name in [
        DeviceInfo::ATOMIC_MEMORY_ORDER_CAPABILITIES,
        DeviceInfo::ATOMIC_FENCE_ORDER_CAPABILITIES,
    ] {
        assert_eq!(f.device.info::<Order>(name).is_all(), has_all);
    }
    for name in [
        DeviceInfo::ATOMIC_MEMORY_SCOPE_CAPABILITIES,
        DeviceInfo::ATOMIC_FENCE_SCOPE_CAPABILITIES,
    ] {
        assert_eq!(f.device.info::<Scope>(name).is_all(), has_all);
    }
    if !f.runs_spirv() {
        return;
    }
    // SPIR-V's five scopes and five orders. Only the two widest scopes may share a word among groups.
    let mut body = "%own = Variable private*u64 Function; Store %own 0:u64".to_owned();
    for (scope, order) in (0..5).flat_map(|scope| [0, 2, 4, 8, 16].map(|order| (scope, order))) {
        let (word, how) = (
            if scope < 2 { "%data" } else { "%own" },
            format!("{scope}:u32 {}:u32", order | 512),
        );
        body += &format!("; %old{scope}_{order} = AtomicIAdd u64 {word} {how} 1:u64");
        body += &format!("; MemoryBarrier {how}");
    }
    body += "; %last = AtomicIAdd u64 %data 1:u32 0:u32 (Load u64 %own)";
    assert_eq!(
        total(f, Kind::Device, &kernel_of(f, "", &body), 4096),
        25 * 4096
    );
}

fn atomics_on_usm_work_as_claimed(f: &Fixture) {
    use DeviceUsmAccessCapabilityFlags as Usm;
    const ITEMS: usize = 1 << 14;

    let add = "%old = AtomicIAdd u64 %data 0:u32 0:u32 1:u64";
    let kernel = f.runs_spirv().then(|| kernel_of(f, "", add));
    for (kind, name) in [
        (Kind::Device, DeviceInfo::USM_DEVICE_SUPPORT),
        (Kind::Host, DeviceInfo::USM_HOST_SUPPORT),
        (Kind::Shared, DeviceInfo::USM_SINGLE_SHARED_SUPPORT),
    ] {
        let claimed: Usm = f.device.info(name);
        case!("{kind:?} USM, with {claimed:?}");
        let has_atomics = f.supports(kind) && f.translates_spirv();
        assert_eq!(claimed.contains(Usm::ATOMIC_ACCESS), has_atomics);
        let Some(kernel) = kernel.as_ref().filter(|_| has_atomics) else {
            continue;
        };
        assert_eq!(total(f, kind, kernel, ITEMS), ITEMS as u64);
        if kind == Kind::Device || !claimed.contains(Usm::CONCURRENT_ACCESS) {
            continue;
        }

        // Meanwhile the host counts in the same word if it may, and else in the next.
        let (memory, mut added) = (f.memory(kind, &[0; 16]), 0);
        // SAFETY: they are two aligned words of USM that the host can reach, and outlive their use.
        let words = unsafe { &*memory.start.raw().cast::<[AtomicU64; 2]>() };
        let ours = usize::from(!claimed.contains(Usm::ATOMIC_CONCURRENT_ACCESS));
        let command = launch(**kernel, Grid::line(ITEMS), arguments![&memory]);
        let event = f.queue.submit(command, &[]);
        while added < 10_000 && !event.is_complete() {
            words[ours].fetch_add(1, SeqCst);
            added += 1;
        }
        event.wait();
        let mut expected = [ITEMS as u64, 0];
        expected[ours] += added;
        assert_eq!(words.each_ref().map(|word| word.load(SeqCst)), expected);
    }
}

/// `portable::instructions` checks denormals, `fma`, division and each rounding mode to the bit.
fn exact_floats_are_claimed_if_kernels_have_them(f: &Fixture) {
    use DeviceFpCapabilityFlags as Float;

    let least = Float::ROUND_TO_NEAREST | Float::INF_NAN;
    let exact = least | Float::DENORM | Float::FMA | Float::ROUND_TO_ZERO | Float::ROUND_TO_INF;
    let expected = match f.translates_spirv() {
        true => [exact | Float::CORRECTLY_ROUNDED_DIVIDE_SQRT, exact],
        false => [least; 2],
    };
    // On Vulkan the driver decides about denormals.
    let optional = match f.translates_spirv() && f.is_on("vulkan") {
        true => Float::DENORM,
        false => Float::empty(),
    };
    let single: Float = f.device.info(DeviceInfo::SINGLE_FP_CONFIG);
    assert_eq!(single | optional, expected[0]);
    for name in [DeviceInfo::HALF_FP_CONFIG, DeviceInfo::DOUBLE_FP_CONFIG] {
        let claimed: Float = f.device.info(name);
        assert!(
            claimed | optional == expected[1] || claimed.is_empty(),
            "{name:?} is {claimed:?}"
        );
    }
}
