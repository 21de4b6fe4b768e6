//! SPIR-V of the OpenCL flavour. Each `.spv` is `spirv-as --target-env spv1.2` of its `.spvasm`.

pub const KERNELS: &[u8] = include_bytes!("kernels.spv");
pub const COUNT: &[u8] = include_bytes!("count.spv");
pub const CALLER: &[u8] = include_bytes!("caller.spv");
pub const LIBRARY: &[u8] = include_bytes!("library.spv");

/// Set for a target that runs these in the stead of its native binaries.
pub const VARIABLE: &str = "FERRULE_MATRIX_SPIRV";

pub fn binary(kernel: &str) -> Option<Vec<u8>> {
    Some(match kernel {
        "count" => COUNT.to_vec(),
        "spin" => include_bytes!("spin.spv").to_vec(),
        _ => KERNELS.to_vec(),
    })
}
