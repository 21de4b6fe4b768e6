//! Adapters, their devices, and what those say of themselves.

use std::env;
use std::ffi::c_void;
use std::ptr::null_mut;

use bytemuck::Pod;
use ur_api::{HostPtrPolicy, Owner, ext, query, ur};

use crate::{Failure, Owned, call};

/// Initialises the loader, and gives the adapters that it loaded.
pub fn adapters() -> Result<Vec<Adapter>, Failure> {
    let none = ur::AdapterHandle::NULL;
    // SAFETY: the configuration is optional, `list` passes as much room as it says, and each
    // adapter comes with a reference.
    unsafe {
        call!(none, urLoaderInit(Default::default(), Default::default()))?;
        let handles =
            query::list(|room, list, count| call!(none, urAdapterGet(room, list, count)))?;
        Ok(handles
            .into_iter()
            .map(|handle| Adapter(Owned::new(handle)))
            .collect())
    }
}

pub struct Adapter(Owned<ur::AdapterHandle>);

pub struct Device<'a> {
    adapter: &'a Adapter,
    handle: Owned<ur::DeviceHandle>,
    backend: ur::Backend,
}

impl Adapter {
    pub fn handle(&self) -> ur::AdapterHandle {
        self.0.get()
    }

    pub fn text(&self, name: ur::AdapterInfo) -> Result<String, Failure> {
        let adapter = self.handle();
        // SAFETY: the adapter is live, and a query passes as much room as it says.
        query::text(|room, value, size| unsafe {
            call!(adapter, urAdapterGetInfo(adapter, name, room, value, size))
        })
    }

    /// The backend of its first platform.
    pub fn native_backend(&self) -> Result<Option<ur::Backend>, Failure> {
        Ok(self.platforms()?.first().map(|&(_, backend)| backend))
    }

    /// The devices that the selector leaves. Platforms of another backend show the same hardware
    /// again, so only the first backend that has any counts.
    pub fn devices(&self) -> Result<Vec<Device<'_>>, Failure> {
        let (mut devices, mut chosen) = (Vec::new(), None);
        for (platform, backend) in self.platforms()? {
            if chosen.is_some_and(|chosen| chosen != backend) {
                continue;
            }
            // SAFETY: the platform is live, and `list` passes as much room as it says.
            let handles = query::list(|room, list, count| unsafe {
                call!(
                    self.handle(),
                    urDeviceGetSelected(platform, ur::DeviceType::ALL, room, list, count)
                )
            })?;
            for handle in handles {
                chosen = Some(backend);
                devices.push(Device {
                    adapter: self,
                    // SAFETY: each device comes with a reference.
                    handle: unsafe { Owned::new(handle) },
                    backend,
                });
            }
        }
        Ok(devices)
    }

    /// How many devices there would be without a selector.
    fn device_count(&self) -> Result<usize, Failure> {
        let (platforms, all, mut total) = (self.platforms()?, ur::DeviceType::ALL, 0);
        for &(platform, _) in platforms
            .iter()
            .filter(|(_, backend)| *backend == platforms[0].1)
        {
            let mut count = 0;
            // SAFETY: the platform is live, and only the count is asked for.
            unsafe {
                call!(
                    self.handle(),
                    urDeviceGet(platform, all, 0, null_mut(), &mut count)
                )
            }?;
            total += count as usize;
        }
        Ok(total)
    }

    /// Why it has no device, or why some of them are not listed.
    pub fn diagnosis(&self) -> Result<Option<String>, Failure> {
        let listed = self.devices()?.len();
        let hidden = self.device_count()?.saturating_sub(listed);
        let selector = env::var_os("ONEAPI_DEVICE_SELECTOR").filter(|_| hidden > 0);
        let hiding = selector.map(|selector| {
            format!("ONEAPI_DEVICE_SELECTOR={selector:?} hides {hidden} of its devices; unset or widen it")
        });
        let own = self.text(ext::ADAPTER_INFO_DIAGNOSIS).ok();
        let reasons = Vec::from_iter(hiding.into_iter().chain(own.filter(|own| !own.is_empty())));
        Ok(match &reasons[..] {
            [] => (listed == 0).then(|| "the adapter gives no reason".into()),
            reasons => Some(reasons.join("; ")),
        })
    }

    fn platforms(&self) -> Result<Vec<(ur::PlatformHandle, ur::Backend)>, Failure> {
        let (adapter, name) = (self.handle(), ur::PlatformInfo::BACKEND);
        // SAFETY: the adapter is live, and `list` passes as much room as it says.
        let platforms = query::list(|room, list, count| unsafe {
            call!(adapter, urPlatformGet(adapter, room, list, count))
        })?;
        let with_backend = |platform| {
            // SAFETY: the platform is live, and a query passes as much room as it says.
            let backend = query::value(|room, value, size| unsafe {
                call!(
                    adapter,
                    urPlatformGetInfo(platform, name, room, value, size)
                )
            })?;
            Ok((platform, backend))
        };
        platforms.into_iter().map(with_backend).collect()
    }
}

impl Device<'_> {
    pub fn handle(&self) -> ur::DeviceHandle {
        self.handle.get()
    }

    /// That of its platform.
    pub fn backend(&self) -> ur::Backend {
        self.backend
    }

    pub fn value<T: Pod + Default>(&self, name: ur::DeviceInfo) -> Result<T, Failure> {
        query::value(self.ask(name))
    }

    pub fn bytes(&self, name: ur::DeviceInfo) -> Result<Vec<u8>, Failure> {
        query::bytes(self.ask(name))
    }

    pub fn text(&self, name: ur::DeviceInfo) -> Result<String, Failure> {
        query::text(self.ask(name))
    }

    pub fn policy(&self) -> Result<HostPtrPolicy, Failure> {
        let owner = |name| {
            self.value::<u32>(name).map(|owner| {
                if owner == Owner::Adapter as u32 {
                    Owner::Adapter
                } else {
                    Owner::Runtime
                }
            })
        };
        Ok(HostPtrPolicy {
            alignment: self.value(ext::DEVICE_INFO_HOST_PTR_ALIGNMENT)?,
            staging: owner(ext::DEVICE_INFO_HOST_PTR_STAGING)?,
            write_back: owner(ext::DEVICE_INFO_HOST_PTR_WRITE_BACK)?,
        })
    }

    fn ask(
        &self,
        name: ur::DeviceInfo,
    ) -> impl Fn(usize, *mut c_void, *mut usize) -> Result<(), Failure> {
        // SAFETY: the device is borrowed, and only `query` calls this, with as much room as it says.
        move |room, value, size| unsafe {
            call!(
                self.adapter.handle(),
                urDeviceGetInfo(self.handle(), name, room, value, size)
            )
        }
    }
}
