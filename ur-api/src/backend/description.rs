use crate::{HostPtrPolicy, ur};

/// What a device is and can do. Build one with `..Default::default()`: later releases add fields.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub kind: ur::DeviceType,
    pub name: String,
    pub vendor: String,
    /// The PCI vendor id.
    pub vendor_id: u32,
    pub device_id: Option<u32>,
    pub uuid: Option<[u8; 16]>,
    pub pci_address: Option<String>,
    pub driver_version: String,
    /// What native binaries must be built for, such as `9.0` or `gfx90a`.
    pub architecture: String,
    /// Whether [`Device::partition`](super::Device::partition) works.
    pub partitionable: bool,
    pub host_pointers: HostPtrPolicy,
    pub memory: MemoryLimits,
    pub compute: ComputeLimits,
    pub transfers: TransferTraits,
}

#[derive(Clone, Debug, Default)]
pub struct MemoryLimits {
    pub size: u64,
    pub largest_allocation: u64,
    pub cache_size: u64,
    pub error_correction: bool,
    /// Whether device memory is the host's memory. Only then do buffers import host pointers.
    pub unified: bool,
    /// The kinds of USM on offer. Buffers work with none of them.
    pub device_usm: bool,
    pub host_usm: bool,
    pub shared_usm: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ComputeLimits {
    pub units: u32,
    pub clock_mhz: u32,
    pub work_group_size: usize,
    pub work_item_sizes: [usize; 3],
    pub work_groups: [usize; 3],
    pub sub_group_size: u32,
    pub local_memory: u64,
    pub fp16: bool,
    pub fp64: bool,
}

/// What atomics can do beyond 32 bits on one device. Start from the default, which is nothing.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Atomics {
    /// Native binaries have 64-bit ones. Kernels from a [`Compiler`](super::Compiler) always do.
    pub int64: bool,
    /// Those of system scope on shared USM are atomic against the host's.
    pub shared_with_host: bool,
}

/// Which commands a stream takes as they are. The others are recast before it sees them.
#[derive(Clone, Debug, Default)]
pub struct TransferTraits {
    /// The stream is host code: a command has ended when `submit` returns, and may name
    /// pageable memory of any size and shape.
    pub runs_on_host: bool,
    /// The largest contiguous upload from pageable memory that the driver does better itself than
    /// through staging. `submit` must have read the source by the time it returns.
    pub direct_upload: usize,
    /// Likewise for downloads. `submit` may wait for such a one.
    pub direct_download: usize,
    /// The longest pattern that [`Command::Fill`](super::Command::Fill) takes; 0 for no fills.
    pub longest_pattern: usize,
    /// It also takes a pattern of 2 or 4 bytes, over one row that starts and ends aligned to it.
    pub word_fills: bool,
    /// The smallest chunk that is worth a submission of its own when staging.
    pub smallest_chunk: usize,
}
