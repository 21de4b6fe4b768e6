use std::ptr::null_mut;

use anyhow::{Context, Result};
use ferrule_client::{call, discover, query};
use ur_api::{ext, ur};

use super::Device;

pub struct Adapter {
    pub(super) loaded: discover::Adapter,
    pub name: String,
}

impl Adapter {
    /// Why the adapter has no device or left one out, if it says.
    pub fn diagnosis(&self) -> Option<String> {
        let text = query::text(self.loaded.info(ext::ADAPTER_INFO_DIAGNOSIS));
        text.ok().filter(|text| !text.is_empty())
    }

    /// The devices that the selector leaves.
    pub fn devices(&self) -> Result<Vec<Device<'_>>> {
        let devices = self.loaded.devices()?.into_iter();
        devices.map(|device| Device::new(self, device)).collect()
    }

    /// How many devices there would be without a selector.
    pub fn device_count(&self) -> Result<usize> {
        let (adapter, all, mut count) = (self.loaded.handle(), ur::DeviceType::ALL, 0);
        if let Some(&platform) = self.loaded.platforms()?.first() {
            // SAFETY: the platform is live, and only the count is asked for.
            unsafe {
                call!(
                    adapter,
                    urDeviceGet(platform, all, 0, null_mut(), &mut count)
                )
            }?;
        }
        Ok(count as usize)
    }

    /// The backend of its native platform.
    pub(super) fn backend(&self) -> Result<ur::Backend> {
        let (adapter, name) = (self.loaded.handle(), ur::PlatformInfo::BACKEND);
        let platforms = self.loaded.platforms()?;
        let &native = platforms.first().context("the adapter has no platform")?;
        // SAFETY: the platform is live, and a query passes as much room as it says.
        let backend = query::value(|room, value, size| unsafe {
            call!(adapter, urPlatformGetInfo(native, name, room, value, size))
        })?;
        Ok(ur::Backend(backend))
    }
}
