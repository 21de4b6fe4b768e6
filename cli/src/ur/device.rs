use std::ptr::null_mut;

use anyhow::{Result, anyhow};
use ur_api::ur::{self, DeviceInfo};
use ur_api::{HostPtrPolicy, Owner, ext};

use super::{Adapter, query};
use crate::memory::Kind;

pub struct Device<'a> {
    pub(super) handle: ur::DeviceHandle,
    pub adapter: &'a Adapter,
    /// The backend of the adapter's first platform, which is its native one.
    pub backend: ur::Backend,
    pub name: String,
    pub kind: ur::DeviceType,
}

impl Adapter {
    /// The devices that the selector leaves. An adapter's platforms share their hardware, so only
    /// the first that has any is asked.
    pub fn devices(&self) -> Result<Vec<Device<'_>>> {
        let platforms = self.platforms()?;
        for &platform in &platforms {
            // SAFETY: the platform is live, and `handles` passes room for as many as it says.
            let handles = query::handles(|room, list, count| unsafe {
                call!(
                    self,
                    urDeviceGetSelected(platform, ur::DeviceType::ALL, room, list, count)
                )
            })?;
            if !handles.is_empty() {
                let backend = self.backend(platforms[0])?;
                return handles
                    .into_iter()
                    .map(|handle| Device::new(self, backend, handle))
                    .collect();
            }
        }
        Ok(Vec::new())
    }

    /// How many devices there would be without a selector.
    pub fn device_count(&self) -> Result<usize> {
        let (all, mut count) = (ur::DeviceType::ALL, 0);
        if let Some(&platform) = self.platforms()?.first() {
            // SAFETY: the platform is live, and only the count is asked for.
            unsafe { call!(self, urDeviceGet(platform, all, 0, null_mut(), &mut count)) }?;
        }
        Ok(count as usize)
    }

    fn platforms(&self) -> Result<Vec<ur::PlatformHandle>> {
        // SAFETY: the handle is live, and `handles` passes room for as many as it says.
        query::handles(|room, list, count| unsafe {
            call!(self, urPlatformGet(self.handle, room, list, count))
        })
    }

    fn backend(&self, platform: ur::PlatformHandle) -> Result<ur::Backend> {
        let mut backend = ur::Backend::UNKNOWN;
        let (name, room) = (ur::PlatformInfo::BACKEND, size_of_val(&backend));
        let value = (&raw mut backend).cast();
        // SAFETY: the platform is this adapter's, and `value` has that room.
        unsafe {
            call!(
                self,
                urPlatformGetInfo(platform, name, room, value, null_mut())
            )
        }?;
        Ok(backend)
    }
}

impl<'a> Device<'a> {
    fn new(adapter: &'a Adapter, backend: ur::Backend, handle: ur::DeviceHandle) -> Result<Self> {
        let mut device = Self {
            handle,
            adapter,
            backend,
            name: String::new(),
            kind: Default::default(),
        };
        device.name = device.text(DeviceInfo::NAME)?;
        device.kind = ur::DeviceType(u32::from_ne_bytes(device.array(DeviceInfo::TYPE)?));
        Ok(device)
    }

    pub fn bytes(&self, name: DeviceInfo) -> Result<Vec<u8>> {
        // SAFETY: the handle is live, and `bytes` passes room for as many as it says.
        query::bytes(|room, value, size| unsafe {
            call!(
                self.adapter,
                urDeviceGetInfo(self.handle, name, room, value, size)
            )
        })
    }

    pub fn array<const N: usize>(&self, name: DeviceInfo) -> Result<[u8; N]> {
        let answer = self.bytes(name)?.try_into();
        answer.map_err(|bytes: Vec<u8>| anyhow!("{name:?} has {} bytes, not {N}", bytes.len()))
    }

    pub fn text(&self, name: DeviceInfo) -> Result<String> {
        query::text(&self.bytes(name)?)
    }

    pub fn number(&self, name: DeviceInfo) -> Result<u64> {
        self.array(name).map(u64::from_ne_bytes)
    }

    pub fn offers(&self, kind: Kind) -> bool {
        let access = self.array(match kind {
            Kind::Device => DeviceInfo::USM_DEVICE_SUPPORT,
            Kind::Pinned => DeviceInfo::USM_HOST_SUPPORT,
        });
        access.is_ok_and(|flags| u32::from_ne_bytes(flags) != 0)
    }

    pub fn policy(&self) -> Result<HostPtrPolicy> {
        let owner = |name| {
            let by_adapter = u32::from_ne_bytes(self.array(name)?) == Owner::Adapter as u32;
            anyhow::Ok(if by_adapter {
                Owner::Adapter
            } else {
                Owner::Runtime
            })
        };
        Ok(HostPtrPolicy {
            alignment: usize::from_ne_bytes(self.array(ext::DEVICE_INFO_HOST_PTR_ALIGNMENT)?),
            staging: owner(ext::DEVICE_INFO_HOST_PTR_STAGING)?,
            write_back: owner(ext::DEVICE_INFO_HOST_PTR_WRITE_BACK)?,
        })
    }
}

impl Drop for Device<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the reference that `urDeviceGetSelected` gave.
        unsafe { ferrule_loader::urDeviceRelease(self.handle) };
    }
}
