//! What a build yields. These types are the cache's format: to change one is a new version.

use ferrule_compiler::{ParamKind, Translation};
use serde::{Deserialize, Serialize};

/// For the CPU, a kernel's symbol with this after it names four `u64`: the fields of its
/// [`Scratch`](ferrule_compiler::cpu::Scratch), in order.
pub const SCRATCH_SUFFIX: &str = "_scratch";

/// A native binary, and what only the SPIR-V could tell of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Executable {
    pub kernels: Vec<Kernel>,
    pub globals: Vec<Global>,
    pub code: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// What the binary calls it.
    pub symbol: String,
    /// The global offset follows them, as three `u64`.
    pub parameters: Vec<Parameter>,
    pub local_bytes: u64,
    pub private_bytes: u64,
    pub required_group: Option<[u32; 3]>,
    pub largest_group: Option<[u32; 3]>,
    pub required_sub_group: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub size: u64,
    /// Whether it is an offset into the launch's local memory.
    pub is_local: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Global {
    pub name: String,
    /// What the binary calls it.
    pub symbol: String,
    pub size: u64,
}

impl Executable {
    pub(crate) fn new(translation: Translation, code: Vec<u8>) -> Self {
        let parameter = |it: &ferrule_compiler::Param| Parameter {
            size: it.size,
            is_local: it.kind == ParamKind::Local,
        };
        let kernel = |it: ferrule_compiler::Kernel| Kernel {
            name: it.name,
            symbol: it.symbol,
            parameters: it.params.iter().map(parameter).collect(),
            local_bytes: it.static_local_bytes,
            private_bytes: it.private_bytes,
            required_group: it.required_group_size,
            largest_group: it.max_group_size,
            required_sub_group: it.required_sub_group_size,
        };
        let global = |it: ferrule_compiler::Global| Global {
            name: it.name,
            symbol: it.symbol,
            size: it.size,
        };
        Self {
            kernels: translation.kernels.into_iter().map(kernel).collect(),
            globals: translation.globals.into_iter().map(global).collect(),
            code,
        }
    }
}
