//! What the user could change to reach more of the machine.

use std::env;

use ferrule_config::{Config, VULKAN_VARIABLE};

use super::Adapter;

/// What tells one GPU from another, whichever driver lists it.
#[derive(Clone, Default)]
pub struct Identity {
    pub uuid: Option<Vec<u8>>,
    pub pci_address: Option<String>,
}

impl Identity {
    /// ROCm and RADV give one GPU different UUIDs, and a GPU on no bus has no address.
    fn matches(&self, other: &Self) -> bool {
        let addresses = self.pci_address.as_ref().zip(other.pci_address.as_ref());
        self.uuid.is_some() && self.uuid == other.uuid
            || addresses.is_some_and(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs))
    }
}

pub(super) fn suggestions(adapters: &[Adapter]) -> Vec<String> {
    // An adapter or a device that was left out may be the one that has the GPU.
    let is_open = |config: Config| config.selection().is_empty() && !config.shows_vulkan_to_sycl();
    let selects = env::var_os("ONEAPI_DEVICE_SELECTOR").is_some_and(|terms| !terms.is_empty());
    if selects || !Config::load().is_ok_and(is_open) {
        return Vec::new();
    }
    let devices = |of_vulkan| {
        let chosen = (adapters.iter()).filter(move |each| (each.name == "vulkan") == of_vulkan);
        chosen.flat_map(|adapter| &adapter.devices)
    };
    let is_elsewhere = |gpu: &Identity| devices(false).any(|other| other.identity.matches(gpu));
    devices(true)
        .filter(|device| device.kind == "gpu" && !is_elsewhere(&device.identity))
        .map(|gpu| {
            format!(
                "only Vulkan reaches {}; to show it to SYCL and Python programs, set \
                 {VULKAN_VARIABLE}=1, or put `visible_to_sycl = true` under [adapters.vulkan] in adapters.toml",
                gpu.name
            )
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_known_by_its_uuid_or_its_address() {
        let gpu = |uuid: Option<u8>, address: Option<&str>| Identity {
            uuid: uuid.map(|byte| vec![byte; 16]),
            pci_address: address.map(Into::into),
        };
        let known = gpu(Some(1), Some("0000:1b:00.0"));
        assert!(known.matches(&gpu(Some(1), None)));
        assert!(known.matches(&gpu(Some(2), Some("0000:1B:00.0"))));
        assert!(!known.matches(&gpu(Some(2), Some("0000:1c:00.0"))));
        assert!(!Identity::default().matches(&Identity::default()));
    }
}
