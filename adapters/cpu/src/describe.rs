//! What Linux says of this machine.

use std::{env, fs};

use ferrule_jit::cpu::{MAX_GROUP_SIZE, SUB_GROUP_SIZE};
use ur_api::backend::{ComputeLimits, Description, MemoryLimits, TransferTraits};
use ur_api::{HostPtrPolicy, Owner, ur};

const CACHE_LINE: usize = 64;

/// Everything but the number of compute units.
pub fn host() -> Description {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        fields
            .find(|(key, _)| key.trim() == name)
            .map(|(_, value)| value.trim())
    };
    let size = sysconf(libc::_SC_PHYS_PAGES) * sysconf(libc::_SC_PAGESIZE);
    Description {
        kind: ur::DeviceType::CPU,
        name: field("model name").unwrap_or(env::consts::ARCH).to_owned(),
        // The device is Ferrule's: with a processor maker's id, libraries would expect its driver.
        vendor: "Ferrule".to_owned(),
        driver_version: env!("CARGO_PKG_VERSION").to_owned(),
        architecture: env::consts::ARCH.to_owned(),
        partitionable: true,
        host_pointers: HostPtrPolicy::owned_by(Owner::Runtime, CACHE_LINE),
        memory: MemoryLimits {
            size,
            largest_allocation: size,
            cache_size: sysconf(libc::_SC_LEVEL3_CACHE_SIZE),
            unified: true,
            device_usm: true,
            host_usm: true,
            shared_usm: true,
            ..Default::default()
        },
        compute: ComputeLimits {
            clock_mhz: field("cpu MHz")
                .and_then(|mhz| mhz.parse::<f32>().ok())
                .unwrap_or(0.0) as u32,
            work_group_size: MAX_GROUP_SIZE as usize,
            work_item_sizes: [MAX_GROUP_SIZE as usize; 3],
            work_groups: [u32::MAX as usize; 3],
            sub_group_size: SUB_GROUP_SIZE,
            local_memory: 256 << 10,
            fp16: true,
            fp64: true,
            ..Default::default()
        },
        transfers: TransferTraits {
            runs_on_host: true,
            longest_pattern: usize::MAX,
            ..Default::default()
        },
        ..Default::default()
    }
}

pub fn free_memory() -> u64 {
    sysconf(libc::_SC_AVPHYS_PAGES) * sysconf(libc::_SC_PAGESIZE)
}

/// Zero where the system does not know.
fn sysconf(name: libc::c_int) -> u64 {
    // SAFETY: any name may be asked for.
    unsafe { libc::sysconf(name) }.try_into().unwrap_or(0)
}
