//! What a build yields. These types are the cache's format: to change one is a new version.

use std::iter::zip;

use ferrule_compiler::{Param, ParamKind, ParamUse, Translation};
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
    pub refusals: Vec<Refusal>,
}

/// A kernel that could not be translated, and so is not in the binary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub kernel: String,
    /// It names the kernel and the instruction.
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// What the binary calls it.
    pub symbol: String,
    /// A [`Grid`](crate::Grid) follows them.
    pub parameters: Vec<Parameter>,
    pub local_bytes: u64,
    pub private_bytes: u64,
    pub required_group: Option<[u32; 3]>,
    pub largest_group: Option<[u32; 3]>,
    pub required_sub_group: Option<u32>,
    /// Accesses through an address that was loaded from memory, or whose origin is otherwise
    /// unknown. They may be to any allocation, even one that a parameter is said only to read.
    pub indirect: Access,
    /// Accesses to the program's own variables. Printing counts as a write, so that prints keep
    /// their order.
    pub globals: Access,
    /// If not, a launch may be rounded up to whole groups, and the work-items past its end do not run.
    pub needs_whole_groups: bool,
    /// Whether it may wait for every group of the launch, which must then be cooperative.
    pub has_root_barrier: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub size: u64,
    /// Whether it is an offset into the launch's local memory.
    pub is_local: bool,
    /// Each eight bytes of it that may be the base of an access to global memory, in order. A plain
    /// pointer has one at offset 0, or none if the kernel never follows it.
    pub pointers: Vec<PointerUse>,
    /// Accesses whose base comes from this parameter, at an offset that is not known.
    pub anywhere: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PointerUse {
    pub offset: u32,
    pub access: Access,
}

/// The most that a kernel may do to some memory. Each includes those before it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Access {
    #[default]
    None,
    Read,
    /// Every atomic operation counts as a write.
    Write,
}

impl From<ferrule_compiler::Access> for Access {
    fn from(access: ferrule_compiler::Access) -> Self {
        match access {
            ferrule_compiler::Access::None => Self::None,
            ferrule_compiler::Access::Read => Self::Read,
            ferrule_compiler::Access::Write => Self::Write,
        }
    }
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
        let pointer = |pointer: &ferrule_compiler::PointerUse| PointerUse {
            offset: pointer.offset,
            access: pointer.access.into(),
        };
        let parameter = |(param, used): (&Param, &ParamUse)| Parameter {
            size: param.size,
            is_local: param.kind == ParamKind::Local,
            pointers: used.pointers.iter().map(pointer).collect(),
            anywhere: used.anywhere.into(),
        };
        let kernel = |kernel: ferrule_compiler::Kernel| Kernel {
            name: kernel.name,
            symbol: kernel.symbol,
            parameters: zip(&kernel.params, &kernel.memory.params)
                .map(parameter)
                .collect(),
            local_bytes: kernel.static_local_bytes,
            private_bytes: kernel.private_bytes,
            required_group: kernel.required_group_size,
            largest_group: kernel.max_group_size,
            required_sub_group: kernel.required_sub_group_size,
            indirect: kernel.memory.indirect.into(),
            globals: kernel.memory.globals.into(),
            needs_whole_groups: kernel.needs_whole_groups,
            has_root_barrier: kernel.has_root_barrier,
        };
        let refusal = |refusal: ferrule_compiler::Refusal| Refusal {
            kernel: refusal.kernel,
            reason: refusal.error.to_string(),
        };
        let global = |global: ferrule_compiler::Global| Global {
            name: global.name,
            symbol: global.symbol,
            size: global.size,
        };
        Self {
            kernels: translation.kernels.into_iter().map(kernel).collect(),
            globals: translation.globals.into_iter().map(global).collect(),
            code,
            refusals: translation.refusals.into_iter().map(refusal).collect(),
        }
    }
}
