//! What a translation yields: source, and all that is needed to launch what it defines.

use serde::{Deserialize, Serialize};

use crate::cpu::Scratch;
use crate::facts::MAY_LEAVE_DEVICE;
use crate::vulkan::Shaders;
use crate::{Error, Facts};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Translation {
    /// ASCII, with no `#include`. Compile it with [`compiler_flags`](crate::Target::compiler_flags).
    pub source: String,
    /// What Vulkan gets instead of source.
    pub shaders: Option<Shaders>,
    /// In the order of [`kernel_names`](crate::Program::kernel_names), less those that are refused.
    pub kernels: Vec<Kernel>,
    pub refusals: Vec<Refusal>,
    pub globals: Vec<Global>,
}

/// A kernel that could not be translated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub kernel: String,
    pub error: Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The name in the module.
    pub name: String,
    /// The name of the function in the source.
    pub symbol: String,
    pub params: Vec<Param>,
    /// Local memory that the kernel declares for itself, in bytes. The launch need not ask for it.
    pub static_local_bytes: u64,
    /// The private variables of one work-item, in bytes.
    pub private_bytes: u64,
    /// The only group size that it may be launched with, if it names one.
    pub required_group_size: Option<[u32; 3]>,
    /// The most that a group may measure in each dimension, if it says.
    pub max_group_size: Option<[u32; 3]>,
    /// The sub-group size that it requires, if any. A target that cannot give it refuses the kernel.
    pub required_sub_group_size: Option<u32>,
    /// The sub-group size that it runs with. Sub-groups are runs of consecutive linear local ids.
    pub sub_group_size: u32,
    /// If not, the last group along an axis may reach past the [global size](crate::Grid::size).
    pub needs_whole_groups: bool,
    /// Whether it may wait for every group of the launch, which must then all run at once.
    pub has_root_barrier: bool,
    /// The memory that it needs on the CPU. Empty for other targets.
    pub scratch: Scratch,
    pub memory: MemoryUse,
    /// Empty unless it is a [variant](crate::Program::specialise).
    pub assumed: Assumed,
}

/// What a variant needs of its launches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assumed {
    pub guard: Facts,
    /// The variables of the plain program whose addresses it takes as its last parameters, by their names.
    pub globals: Vec<String>,
    /// Each group that it is launched with runs 2 to this power of the range's, along the first axis.
    /// The launch's [`Grid`](crate::Grid) counts the former.
    pub merged_log2: u32,
}

impl Assumed {
    pub(crate) fn is_variant(&self) -> bool {
        self.guard != Facts::default()
    }

    pub(crate) fn stays_on_device(&self) -> bool {
        self.guard.get(MAY_LEAVE_DEVICE, 1) == Some(0)
    }
}

/// The global memory that a kernel may use. It may say too much, but never too little.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemoryUse {
    /// One for each parameter.
    pub params: Vec<ParamUse>,
    /// Through addresses of unknown origin, which may be in any allocation, an argument's included.
    pub indirect: Access,
    /// Of the program's own variables. Printing counts as a write.
    pub globals: Access,
}

/// The accesses whose base comes from one parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ParamUse {
    /// In order of offset.
    pub pointers: Vec<PointerUse>,
    /// Those whose base is at an offset that is not known.
    pub anywhere: Access,
}

/// Eight bytes of a parameter that may be the base of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointerUse {
    pub offset: u32,
    pub access: Access,
}

/// Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    #[default]
    None,
    Read,
    /// Every atomic operation counts as a write.
    Write,
}

/// A kernel's parameter, as the launch passes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    pub kind: ParamKind,
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamKind {
    /// The bytes of a scalar, vector or struct.
    Value,
    /// An address in global or constant memory.
    Pointer,
    /// A `u64` offset into the launch's dynamic local memory. Make it a multiple of 128.
    Local,
    /// The bytes of an [`Image`](crate::Image).
    Image,
    /// A [`Sampler`](crate::Sampler), as a `u64`.
    Sampler,
}

/// A variable in global memory that the host may read and write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    /// The name that the host knows it by.
    pub name: String,
    /// Its unmangled, exported name in the source.
    pub symbol: String,
    pub size: u64,
}
