use anyhow::Result;
use ferrule_client::discover;

use super::Device;

pub struct Adapter {
    pub(super) loaded: discover::Adapter,
    pub name: String,
}

impl Adapter {
    /// Why the adapter has no device or left one out.
    pub fn diagnosis(&self) -> Result<Option<String>> {
        Ok(self.loaded.diagnosis()?)
    }

    /// The devices that the selector leaves.
    pub fn devices(&self) -> Result<Vec<Device<'_>>> {
        let devices = self.loaded.devices()?.into_iter();
        devices.map(|device| Device::new(self, device)).collect()
    }
}
