use std::sync::LazyLock;
use std::{fmt, ptr};

use ur_api::ur::{self, DeviceInfo};
use ur_api::{HostPtrPolicy, Owner, ext};

use crate::{Result, raw};

/// One device of one adapter. It lasts as long as the process.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static Description);

pub struct Description {
    pub adapter: ur::AdapterHandle,
    pub handle: ur::DeviceHandle,
    pub policy: HostPtrPolicy,
    /// In bytes.
    pub sub_buffer_alignment: usize,
    adapter_name: String,
    name: String,
}

/// What keeping the user's memory up to date has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Host-side copies of the user's memory.
    pub shadows_made: u64,
    /// The times that changed bytes were carried back.
    pub write_backs: u64,
    /// The bytes that those carried.
    pub bytes_written_back: u64,
}

impl Device {
    /// The devices that the loader's configuration selects, in the order of its adapters.
    pub fn all() -> Result<Vec<Self>> {
        static ALL: LazyLock<Result<Vec<Description>>> = LazyLock::new(discover);
        let all = ALL.as_ref().map_err(Clone::clone)?;
        Ok(all.iter().map(Self).collect())
    }

    /// The name that its driver gives it.
    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// Its adapter's name in `adapters.toml`, such as `cuda`.
    pub fn adapter(self) -> &'static str {
        &self.0.adapter_name
    }

    /// The adapter's work for this device so far. Only Ferrule's adapters count it.
    pub fn counters(self) -> Result<Counters> {
        let count = |name| raw::value(info(self.0.adapter, self.0.handle, name));
        Ok(Counters {
            shadows_made: count(ext::DEVICE_INFO_SHADOWS_MADE)?,
            write_backs: count(ext::DEVICE_INFO_WRITE_BACKS)?,
            bytes_written_back: count(ext::DEVICE_INFO_BYTES_WRITTEN_BACK)?,
        })
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name(), self.adapter())
    }
}

/// The loader is never torn down, so that a release during exit still finds its adapter.
fn discover() -> Result<Vec<Description>> {
    ferrule_trace::start();
    let none = ur::AdapterHandle::NULL;
    // SAFETY: the configuration is optional, and `list` passes room for as many as it says.
    let adapters = unsafe {
        call!(none, urLoaderInit(Default::default(), Default::default()))?;
        raw::list(|room, list, count| call!(none, urAdapterGet(room, list, count)))?
    };
    let mut devices = Vec::new();
    for adapter in adapters {
        for handle in devices_of(adapter)? {
            devices.push(describe(adapter, handle)?);
        }
    }
    Ok(devices)
}

/// An adapter's platforms share their hardware, so only the first that has any is asked.
fn devices_of(adapter: ur::AdapterHandle) -> Result<Vec<ur::DeviceHandle>> {
    // SAFETY: the handle is live, and `list` passes room for as many as it says.
    let platforms = raw::list(|room, list, count| unsafe {
        call!(adapter, urPlatformGet(adapter, room, list, count))
    })?;
    for platform in platforms {
        // SAFETY: as above.
        let devices = raw::list(|room, list, count| unsafe {
            call!(
                adapter,
                urDeviceGetSelected(platform, ur::DeviceType::ALL, room, list, count)
            )
        })?;
        if !devices.is_empty() {
            return Ok(devices);
        }
    }
    Ok(Vec::new())
}

fn describe(adapter: ur::AdapterHandle, handle: ur::DeviceHandle) -> Result<Description> {
    let ask = |name| info(adapter, handle, name);
    let owner = |name| {
        let by_adapter = raw::value::<u32>(ask(name))? == Owner::Adapter as u32;
        Result::<_>::Ok(if by_adapter {
            Owner::Adapter
        } else {
            Owner::Runtime
        })
    };
    let alignment_bits: u32 = raw::value(ask(DeviceInfo::MEM_BASE_ADDR_ALIGN))?;
    // SAFETY: the handle is live, and a query passes as much room as it says.
    let adapter_name = raw::text(|room, value, size| unsafe {
        call!(
            adapter,
            urAdapterGetInfo(adapter, ext::ADAPTER_INFO_NAME, room, value, size)
        )
    })?;
    Ok(Description {
        adapter,
        handle,
        policy: HostPtrPolicy {
            alignment: raw::value(ask(ext::DEVICE_INFO_HOST_PTR_ALIGNMENT))?,
            staging: owner(ext::DEVICE_INFO_HOST_PTR_STAGING)?,
            write_back: owner(ext::DEVICE_INFO_HOST_PTR_WRITE_BACK)?,
        },
        sub_buffer_alignment: (alignment_bits as usize / 8).max(1),
        adapter_name,
        name: raw::text(ask(DeviceInfo::NAME))?,
    })
}

fn info(adapter: ur::AdapterHandle, device: ur::DeviceHandle, name: DeviceInfo) -> impl raw::Query {
    // SAFETY: devices are never released, and a query passes as much room as it says.
    move |room, value, size| unsafe {
        call!(adapter, urDeviceGetInfo(device, name, room, value, size))
    }
}
