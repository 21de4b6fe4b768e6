//! One adapter's settings.

use std::path::PathBuf;
use std::time::Duration;

use ur_api::{HostPtrPolicy, Owner};

/// An `[adapters.NAME]` section.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AdapterConfig {
    /// A file name to search for, or an absolute path.
    pub library: Option<PathBuf>,
    /// Adapters are listed from the highest down.
    pub priority: i32,
    pub enabled: bool,
    /// Only Vulkan's section may set it. The others are visible without.
    pub(crate) visible_to_sycl: bool,
    pub host_pointers: PolicyOverride,
    pub tuning: Tuning,
}

impl Default for AdapterConfig {
    fn default() -> Self {
        Self {
            library: None,
            priority: 0,
            enabled: true,
            visible_to_sycl: false,
            host_pointers: PolicyOverride::default(),
            tuning: Tuning::default(),
        }
    }
}

/// The parts of a device's [`HostPtrPolicy`] that the user has set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PolicyOverride {
    pub alignment: Option<usize>,
    pub staging: Option<Owner>,
    pub write_back: Option<Owner>,
}

impl PolicyOverride {
    pub fn apply(&self, declared: HostPtrPolicy) -> HostPtrPolicy {
        HostPtrPolicy {
            alignment: self.alignment.unwrap_or(declared.alignment),
            staging: self.staging.unwrap_or(declared.staging),
            write_back: self.write_back.unwrap_or(declared.write_back),
        }
    }
}

/// Performance settings. `None` leaves the choice to the adapter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// The threads that share a large copy: 1 to 256.
    pub threads: Option<usize>,
    /// The bytes in a staging chunk: 64 KiB to 64 MiB.
    pub chunk_size: Option<usize>,
    /// The most bytes that staging pins per device: at least 1 MiB.
    pub staging_limit: Option<usize>,
    /// How long an idle worker spins before it sleeps: at most a second.
    pub spin: Option<Duration>,
    /// The most freed bytes that a pool keeps for reuse.
    pub pool_cache: Option<usize>,
}
