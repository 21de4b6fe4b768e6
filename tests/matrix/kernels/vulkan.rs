//! Compute shaders, a module each. Vulkan has no device globals, so there is no `count`.
//! The adapter's own tests check that each `.spv` is what its `.comp` compiles to.

macro_rules! modules {
    ($kernel:expr; $($name:literal),+) => {
        match $kernel {
            $($name => Some(include_bytes!(concat!("vulkan/", $name, ".spv")).to_vec()),)+
            _ => None,
        }
    };
}

pub fn binary(kernel: &str) -> Option<Vec<u8>> {
    modules!(kernel; "axpb", "flip", "locate", "echo", "follow", "churn", "reverse", "spin", "rigid", "bound", "tally")
}
