use anyhow::Result;
use ferrule_client::discover;
use ur_api::ext;

use super::Device;

pub struct Adapter {
    pub(super) loaded: discover::Adapter,
    pub name: String,
}

impl Adapter {
    /// Why the adapter has no device or left one out, if it says.
    pub fn diagnosis(&self) -> Option<String> {
        let text = self.loaded.text(ext::ADAPTER_INFO_DIAGNOSIS);
        text.ok().filter(|text| !text.is_empty())
    }

    /// The devices that the selector leaves.
    pub fn devices(&self) -> Result<Vec<Device<'_>>> {
        let devices = self.loaded.devices()?.into_iter();
        devices.map(|device| Device::new(self, device)).collect()
    }

    /// How many devices there would be without a selector.
    pub fn device_count(&self) -> Result<usize> {
        Ok(self.loaded.device_count()?)
    }
}
