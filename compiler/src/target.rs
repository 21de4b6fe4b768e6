//! The dialects, and how each is launched.

use crate::vulkan::{Features, Profile};

/// What to translate for.
///
/// On CUDA and HIP a kernel is an `extern "C" __global__` function. It takes the kernel's
/// [parameters](crate::Param) in order, and then a [`Grid`](crate::Grid) by value.
/// x, y and z are SPIR-V's dimensions 0, 1 and 2. For the others, see [`cpu`](crate::cpu) and
/// [`vulkan`](crate::vulkan).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// GNU C, for gcc or clang.
    C,
    /// For NVRTC, and compute capability 6.0 or later.
    Cuda,
    /// For hipRTC. `wavefront` is 32 or 64, as the device has it.
    Hip { wavefront: u32 },
    /// Compute shaders, which need no other compiler than the driver.
    Vulkan(Profile),
}

impl Target {
    /// The size of a sub-group in kernels that require none.
    pub(crate) const fn sub_group_size(self) -> u32 {
        match self {
            Self::C => crate::cpu::SUB_GROUP_SIZE,
            Self::Cuda => 32,
            Self::Hip { wavefront } => wavefront,
            Self::Vulkan(profile) => profile.sub_group_size,
        }
    }

    /// The sub-group sizes that a kernel may require, in rising order. On a GPU they are the even
    /// parts of a warp.
    pub fn sub_group_sizes(self) -> impl Iterator<Item = u32> {
        let largest = match self {
            Self::C => crate::cpu::LARGEST_SUB_GROUP,
            _ => self.sub_group_size(),
        };
        (0..=largest.checked_ilog2().unwrap_or(0)).map(|power| 1 << power)
    }

    /// Whether floats of this many bits keep their denormals.
    pub fn keeps_denormals(self, bits: u32) -> bool {
        match (self, bits) {
            (Self::Vulkan(profile), 32) => profile.has(Features::FLOAT32_DENORMALS),
            (Self::Vulkan(profile), 64) => profile.has(Features::FLOAT64_DENORMALS),
            _ => true,
        }
    }

    /// Whether kernels have 64-bit atomics, on global and on local memory.
    pub fn has_int64_atomics(self) -> bool {
        match self {
            Self::Vulkan(profile) => {
                profile.has(Features::BUFFER_INT64_ATOMICS | Features::LOCAL_INT64_ATOMICS)
            }
            _ => true,
        }
    }

    /// Whether its memory model has the sequentially consistent order and the system's scope.
    pub fn has_strongest_ordering(self) -> bool {
        !matches!(self, Self::Vulkan(_))
    }

    /// The most local memory that a kernel may declare. Past it a GPU's compiler would refuse the
    /// whole module.
    pub(crate) const fn max_static_local(self) -> u64 {
        match self {
            Self::C => crate::limits::OBJECT_BYTES,
            Self::Cuda => 48 << 10,
            Self::Hip { .. } => 64 << 10,
            Self::Vulkan(profile) => profile.local_bytes as u64,
        }
    }

    /// The most work-items that a group may have. Every kernel is built to launch with that many,
    /// unless it asks for fewer.
    pub(crate) const fn max_group_size(self) -> u32 {
        match self {
            Self::C => crate::cpu::MAX_GROUP_SIZE,
            Self::Cuda | Self::Hip { .. } => 1024,
            Self::Vulkan(profile) => profile.max_group_size,
        }
    }

    /// The flags that the source expects. Add the architecture (`-march=native`, `-arch=sm_90`,
    /// `--offload-arch=gfx90a`); for C also `-shared`, and `-lm` after the source.
    pub const fn compiler_flags(self) -> &'static [&'static str] {
        match self {
            Self::C => &[
                "-std=gnu11",
                "-O2",
                "-ftree-vectorize",
                "-fopenmp-simd",
                "-fPIC",
                "-ffp-contract=off",
                "-fno-strict-aliasing",
                "-fno-math-errno",
                "-fno-trapping-math",
                "-w",
            ],
            Self::Cuda => &["-w"],
            Self::Hip { .. } => &["-O3", "-fno-strict-aliasing", "-w"],
            Self::Vulkan(_) => &[],
        }
    }
}
