//! The performance settings that a device runs with, whether they were set or are defaults.

use std::fmt;

use serde::Serialize;
use ur_api::ext;

use crate::ur::Device;

/// By the keys of `adapters.toml`.
#[derive(Serialize)]
pub struct Tuning {
    threads: u64,
    chunk_kib: u64,
    staging_mib: u64,
    spin_us: u64,
    pool_cache_mib: u64,
}

impl Tuning {
    /// None on other adapters than Ferrule's.
    pub fn of(device: &Device) -> Option<Self> {
        let [threads, chunk_kib, staging_mib, spin_us, pool_cache_mib] =
            device.value::<[u64; 5]>(ext::DEVICE_INFO_TUNING).ok()?;
        Some(Self {
            threads,
            chunk_kib,
            staging_mib,
            spin_us,
            pool_cache_mib,
        })
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "    tuning         threads {}, chunk_kib {}, staging_mib {}, spin_us {}, pool_cache_mib {}",
            self.threads, self.chunk_kib, self.staging_mib, self.spin_us, self.pool_cache_mib
        )
    }
}
