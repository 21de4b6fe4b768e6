use anyhow::Result;
use bytemuck::Pod;
use ferrule_client::discover;
use ur_api::HostPtrPolicy;
use ur_api::ur::{self, DeviceInfo};

use super::Adapter;
use crate::memory::Kind;

pub struct Device<'a> {
    pub(super) found: discover::Device<'a>,
    pub adapter: &'a Adapter,
    /// That of the adapter's native platform.
    pub backend: ur::Backend,
    pub name: String,
    pub kind: ur::DeviceType,
}

impl<'a> Device<'a> {
    pub(super) fn new(adapter: &'a Adapter, found: discover::Device<'a>) -> Result<Self> {
        let name = found.text(DeviceInfo::NAME)?;
        let kind = found.value(DeviceInfo::TYPE)?;
        Ok(Self {
            found,
            adapter,
            backend: adapter.loaded.native_backend()?.unwrap_or_default(),
            name,
            kind: ur::DeviceType(kind),
        })
    }

    pub fn bytes(&self, name: DeviceInfo) -> Result<Vec<u8>> {
        Ok(self.found.bytes(name)?)
    }

    pub fn text(&self, name: DeviceInfo) -> Result<String> {
        Ok(self.found.text(name)?)
    }

    /// A text that the device may leave out or empty.
    pub fn remark(&self, name: DeviceInfo) -> Option<String> {
        self.text(name).ok().filter(|text| !text.is_empty())
    }

    pub fn value<T: Pod + Default>(&self, name: DeviceInfo) -> Result<T> {
        Ok(self.found.value(name)?)
    }

    pub fn policy(&self) -> Result<HostPtrPolicy> {
        Ok(self.found.policy()?)
    }

    pub fn offers(&self, kind: Kind) -> bool {
        let access = self.value::<u32>(match kind {
            Kind::Device => DeviceInfo::USM_DEVICE_SUPPORT,
            Kind::Pinned => DeviceInfo::USM_HOST_SUPPORT,
        });
        access.is_ok_and(|flags| flags != 0)
    }

    pub fn has_out_of_order_queues(&self) -> bool {
        let wanted = ur::QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE.bits();
        let flags = self.value::<u32>(DeviceInfo::QUEUE_PROPERTIES);
        flags.is_ok_and(|flags| flags & wanted != 0)
    }
}
