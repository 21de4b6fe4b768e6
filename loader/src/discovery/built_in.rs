//! The adapters that cargo features have linked in.

use ur_api::ur::Tables;

type BuiltIn = (&'static str, fn() -> &'static Tables);

const BUILT_IN: &[BuiltIn] = &[
    #[cfg(feature = "cpu")]
    ("cpu", ferrule_cpu::tables),
    #[cfg(feature = "cuda")]
    ("cuda", ferrule_cuda::tables),
    #[cfg(feature = "hip")]
    ("hip", ferrule_hip::tables),
    #[cfg(feature = "vulkan")]
    ("vulkan", ferrule_vulkan::tables),
];

pub fn tables(name: &str) -> Option<&'static Tables> {
    let (_, tables) = BUILT_IN.iter().find(|(own, _)| *own == name)?;
    Some(tables())
}

pub fn has(name: &str) -> bool {
    BUILT_IN.iter().any(|(own, _)| *own == name)
}
