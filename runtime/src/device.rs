use std::sync::LazyLock;
use std::{fmt, ptr};

use ferrule_client::discover;
use ur_api::ur::{self, DeviceInfo};
use ur_api::{HostPtrPolicy, ext};

use crate::Result;

/// One device of one adapter. It lasts as long as the process.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static Description);

pub struct Description {
    pub adapter: ur::AdapterHandle,
    pub policy: HostPtrPolicy,
    /// In bytes.
    pub sub_buffer_alignment: usize,
    device: discover::Device<'static>,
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
        let count = |name| self.0.device.value(name);
        Ok(Counters {
            shadows_made: count(ext::DEVICE_INFO_SHADOWS_MADE)?,
            write_backs: count(ext::DEVICE_INFO_WRITE_BACKS)?,
            bytes_written_back: count(ext::DEVICE_INFO_BYTES_WRITTEN_BACK)?,
        })
    }

    pub(crate) fn handle(self) -> ur::DeviceHandle {
        self.0.device.handle()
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
    let mut devices = Vec::new();
    for adapter in &*discover::adapters()?.leak() {
        for device in adapter.devices()? {
            let alignment_bits: u32 = device.value(DeviceInfo::MEM_BASE_ADDR_ALIGN)?;
            devices.push(Description {
                adapter: adapter.handle(),
                policy: device.policy()?,
                sub_buffer_alignment: (alignment_bits as usize / 8).max(1),
                adapter_name: adapter.text(ext::ADAPTER_INFO_NAME)?,
                name: device.text(DeviceInfo::NAME)?,
                device,
            });
        }
    }
    Ok(devices)
}
