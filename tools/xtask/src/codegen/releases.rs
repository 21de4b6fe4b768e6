//! The oneAPI releases that adapters serve beside 2026.2, and a rule for each way in which their
//! headers differ from it.
//!
//! To support the next release:
//!
//! 1. Add it to `OTHERS`, with the version of its `intel-sycl-rt` wheel.
//! 2. Run `cargo xtask codegen target/venv/include`, which lists each difference that has no rule.
//! 3. Write the rules. A shared structure that has changed needs new code instead.
//! 4. Add it to `SEEN` and `REFUSAL` in `tests/abi/handshake.rs`.
//! 5. Test it with its own loader, since headers do not show everything. Name an environment that
//!    has it, dpctl and pytest in `FERRULE_TEST_OTHER_VENVS`, and run
//!    `cargo test --workspace --test clients -- --ignored releases::`.

pub struct Release {
    /// What messages call its table layout.
    pub name: &'static str,
    /// The version of `intel-sycl-rt` whose headers are read: the last that has this layout.
    pub wheel: &'static str,
    pub rules: &'static [&'static [Rule]],
}

pub enum Rule {
    /// The function goes to the entry point of this name in `adapters/common/src/face/adapted`,
    /// and refuses if there is none.
    Call(&'static str, &'static str),
    /// A type that 2026.2 lacks, and that such an entry point needs.
    Type(&'static str),
    /// Some of this enumeration's values differ. A constant of this name pairs them with 2026.2's.
    Renumbered(&'static str, &'static str),
    /// Enumerators that begin so are not in 2026.2, and need no code.
    Harmless(&'static str),
    /// The release's loader has a slot before this function's that its headers do not list.
    GapBefore(&'static str),
}

use Rule::{Call, GapBefore, Harmless, Renumbered, Type};

/// The release whose ABI is used inside.
pub const CURRENT: &str = "2026.2";

pub const OTHERS: &[Release] = &[
    Release {
        name: "2025.3",
        wheel: "2025.3.3",
        rules: &[BEFORE_2026_2, ONLY_2025_3],
    },
    // 2026.1.0 kept this layout, and added the device queries that 2026.2 renumbers.
    Release {
        name: "2026.0",
        wheel: "2026.1.0",
        rules: &[BEFORE_2026_2, ONLY_2026_0_AND_1],
    },
    Release {
        name: "2026.1",
        wheel: "2026.1.2",
        rules: &[BEFORE_2026_2, ONLY_2026_0_AND_1],
    },
];

const BEFORE_2026_2: &[Rule] = &[
    Call("urKernelSetArgValue", "set_value"),
    Call("urKernelSetArgLocal", "set_local"),
    Call("urKernelSetArgPointer", "set_pointer"),
    Call("urKernelSetArgSampler", "set_sampler"),
    Call("urKernelSetArgMemObj", "set_mem"),
    // The signature is the same, but it takes the arguments that were set ahead.
    Call("urCommandBufferAppendKernelLaunchExp", "append_launch"),
    // These name the functions for Intel's tracing layer, and never reach an adapter.
    Harmless("UR_FUNCTION_"),
    Harmless("UR_PHYSICAL_MEM_FLAG_TBD"),
];

const ONLY_2025_3: &[Rule] = &[
    Call("urEnqueueKernelLaunch", "launch_with_property_list"),
    Type("ur_kernel_launch_property_id_t"),
    Type("ur_kernel_launch_property_value_t"),
    Type("ur_kernel_launch_property_t"),
    Call("urProgramBuildExp", "build_without_flags"),
    Call("urProgramCompileExp", "compile_without_flags"),
    Call("urProgramLinkExp", "link_without_flags"),
    Call("urBindlessImagesImageCopyExp", "copy_image_by_pixels"),
    // The getters' addresses show it, and no function of the loader calls it.
    GapBefore("urEnqueueNativeCommandExp"),
    // It is now called `HOST_TO_DEVICE`.
    Harmless("UR_USM_MIGRATION_FLAG_DEFAULT"),
];

const ONLY_2026_0_AND_1: &[Rule] = &[
    Call("urEnqueueKernelLaunch", "launch"),
    Call("urDeviceGetInfo", "renumbered_device_info"),
    Renumbered("ur_device_info_t", "DEVICE_INFO_2026_1"),
];

impl Release {
    pub fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        self.rules.iter().copied().flatten()
    }
}
