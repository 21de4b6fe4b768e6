//! Adapters, their devices, and what those say of themselves.

use ur_api::{HostPtrPolicy, Owner, ext, ur};

use crate::query::{self, Query};
use crate::{Failure, Owned, call};

/// Initialises the loader, and gives the adapters that it loaded.
pub fn adapters() -> Result<Vec<Adapter>, Failure> {
    let none = ur::AdapterHandle::NULL;
    // SAFETY: the configuration is optional, and `list` passes as much room as it says.
    let handles = unsafe {
        call!(none, urLoaderInit(Default::default(), Default::default()))?;
        query::list(|room, list, count| call!(none, urAdapterGet(room, list, count)))?
    };
    Ok(handles.into_iter().map(Owned).map(Adapter).collect())
}

pub struct Adapter(Owned<ur::AdapterHandle>);

pub struct Device<'a> {
    adapter: &'a Adapter,
    handle: Owned<ur::DeviceHandle>,
}

impl Adapter {
    pub fn handle(&self) -> ur::AdapterHandle {
        self.0.0
    }

    pub fn info(&self, name: ur::AdapterInfo) -> impl Query {
        // SAFETY: the adapter is borrowed, and a query passes as much room as it says.
        move |room, value, size| unsafe {
            let adapter = self.handle();
            call!(adapter, urAdapterGetInfo(adapter, name, room, value, size))
        }
    }

    /// The first is the adapter's native one.
    pub fn platforms(&self) -> Result<Vec<ur::PlatformHandle>, Failure> {
        let adapter = self.handle();
        // SAFETY: the adapter is live, and `list` passes as much room as it says.
        query::list(|room, list, count| unsafe {
            call!(adapter, urPlatformGet(adapter, room, list, count))
        })
    }

    /// The devices that the selector leaves. An adapter's platforms share their hardware, so only
    /// the first that has any is asked.
    pub fn devices(&self) -> Result<Vec<Device<'_>>, Failure> {
        for platform in self.platforms()? {
            // SAFETY: the platform is live, and `list` passes as much room as it says.
            let handles = query::list(|room, list, count| unsafe {
                call!(
                    self.handle(),
                    urDeviceGetSelected(platform, ur::DeviceType::ALL, room, list, count)
                )
            })?;
            if !handles.is_empty() {
                let device = |handle| Device {
                    adapter: self,
                    handle: Owned(handle),
                };
                return Ok(handles.into_iter().map(device).collect());
            }
        }
        Ok(Vec::new())
    }
}

impl Device<'_> {
    pub fn handle(&self) -> ur::DeviceHandle {
        self.handle.0
    }

    pub fn info(&self, name: ur::DeviceInfo) -> impl Query {
        // SAFETY: the device is borrowed, and a query passes as much room as it says.
        move |room, value, size| unsafe {
            call!(
                self.adapter.handle(),
                urDeviceGetInfo(self.handle(), name, room, value, size)
            )
        }
    }

    pub fn policy(&self) -> Result<HostPtrPolicy, Failure> {
        let owner = |name| {
            query::value::<u32>(self.info(name)).map(|owner| {
                if owner == Owner::Adapter as u32 {
                    Owner::Adapter
                } else {
                    Owner::Runtime
                }
            })
        };
        Ok(HostPtrPolicy {
            alignment: query::value(self.info(ext::DEVICE_INFO_HOST_PTR_ALIGNMENT))?,
            staging: owner(ext::DEVICE_INFO_HOST_PTR_STAGING)?,
            write_back: owner(ext::DEVICE_INFO_HOST_PTR_WRITE_BACK)?,
        })
    }
}
