//! Which cores are near a device.

use std::fs;
use std::path::Path;

/// With fewer near cores than this, the far ones copy more than their distance costs.
const LEAST_CORES: usize = 4;

/// Those of the `allowed` cores that share a NUMA node with a PCI device, as `sysfs` tells.
/// It is empty if there is nothing to gain from keeping to them.
pub fn cores_near(sysfs: &Path, pci_address: &str, allowed: &[usize]) -> Vec<usize> {
    let device = sysfs
        .join("bus/pci/devices")
        .join(pci_address.to_lowercase());
    let list = fs::read_to_string(device.join("local_cpulist")).unwrap_or_default();
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse::<usize>().ok()?..=last.parse().ok()?)
    };
    let ranges: Option<Vec<_>> = list.trim().split(',').map(range).collect();
    let is_near = |core: &usize| ranges.iter().flatten().any(|range| range.contains(core));
    let near = Vec::from_iter(allowed.iter().copied().filter(is_near));
    match (LEAST_CORES..allowed.len()).contains(&near.len()) {
        true => near,
        false => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONE: [usize; 0] = [];

    fn near(list: &str, allowed: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let sysfs = tempfile::tempdir().unwrap();
        let device = sysfs.path().join("bus/pci/devices/0000:3b:00.0");
        fs::create_dir_all(&device).unwrap();
        fs::write(device.join("local_cpulist"), list).unwrap();
        let allowed = Vec::from_iter(allowed);
        assert_eq!(cores_near(sysfs.path(), "0000:af:00.0", &allowed), NONE);
        cores_near(sysfs.path(), "0000:3B:00.0", &allowed)
    }

    #[test]
    fn on_two_sockets_only_the_devices_own_is_used() {
        assert_eq!(near("4-7\n", 0..8), [4, 5, 6, 7]);
        assert_eq!(near("0-1,8-9\n", 0..16), [0, 1, 8, 9]);
        assert_eq!(near("1,3,5,7\n", 0..8), [1, 3, 5, 7]);
    }

    #[test]
    fn the_processs_own_mask_comes_first() {
        assert_eq!(near("0-15\n", 12..20), [12, 13, 14, 15]);
        assert_eq!(near("0-15\n", 14..32), NONE, "two near cores are too few");
        assert_eq!(near("0-15\n", 16..32), NONE);
    }

    #[test]
    fn one_node_or_an_unreadable_list_places_nothing() {
        for list in ["0-15\n", "\n", "0-7,x\n"] {
            assert_eq!(near(list, 0..16), NONE, "{list:?}");
        }
    }
}
