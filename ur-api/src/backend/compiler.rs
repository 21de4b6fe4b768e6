//! What lets a device run portable SPIR-V, which reaches its backend as source code.

use crate::Result;

/// The language that SPIR-V is translated to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    C,
    Cuda,
    Hip {
        wavefront: u32,
    },
    /// Internal to Ferrule: the encoded profile of a device, or `None` if it is not fit for kernels.
    #[doc(hidden)]
    Vulkan(Option<[u32; 5]>),
}

/// Turns source code into a binary for one device's [`load_program`](super::Device::load_program).
pub trait Compiler: Send + Sync {
    fn dialect(&self) -> Dialect;

    /// Finds the compiler, but neither loads nor starts it. The error says what to install.
    fn identify(&self) -> Result<CompilerIdentity>;

    /// The message of an error is the build log.
    fn compile(&self, source: &str, flags: &[&str]) -> Result<Vec<u8>>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompilerIdentity {
    /// For people, such as the compiler's path.
    pub name: String,
    /// Differs wherever the same source may give another binary: it covers the device too.
    pub fingerprint: String,
}
