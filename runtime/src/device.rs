use std::sync::{LazyLock, OnceLock};
use std::{fmt, ptr};

use ferrule_client::discover;
use ferrule_loader::{Candidate, Outcome};
use ur_api::ur::{self, DeviceInfo};
use ur_api::{HostPtrPolicy, ext};

use crate::{Error, Properties, Result};

/// One device of one adapter. It lasts as long as the process.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static Description);

pub struct Description {
    pub adapter: ur::AdapterHandle,
    pub policy: HostPtrPolicy,
    /// In bytes.
    pub sub_buffer_alignment: usize,
    /// Whether its adapter is built on Ferrule's core, which shows in its having the counters.
    pub is_ferrules: bool,
    device: discover::Device<'static>,
    /// Asked for at first use, since finding a compiler takes time.
    properties: OnceLock<Properties>,
    adapter_name: String,
    name: String,
}

struct Machine {
    adapters: &'static [discover::Adapter],
    devices: Vec<Description>,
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
        Ok(machine()?.devices.iter().map(Self).collect())
    }

    /// The device to use if the program has no preference, or [`Error::NoDevice`] with the reasons.
    ///
    /// One that can build SPIR-V comes first. Then a discrete GPU beats an integrated one, which beats
    /// the CPU, and of equals the first in [`all`](Self::all) wins. `ONEAPI_DEVICE_SELECTOR` and
    /// `FERRULE_ADAPTERS` let the user narrow the choice.
    pub fn best() -> Result<Self> {
        // A device that cannot describe itself comes last.
        let rank = |device: &Self| device.properties().map(Properties::rank).map_err(drop);
        match Self::all()?.into_iter().min_by_key(rank) {
            Some(best) => Ok(best),
            None => Err(Error::NoDevice {
                reasons: machine()?.reasons()?,
            }),
        }
    }

    /// Its kind, memory and limits.
    pub fn properties(self) -> Result<&'static Properties> {
        if let Some(known) = self.0.properties.get() {
            return Ok(known);
        }
        let properties = Properties::of(&self.0.device)?;
        Ok(self.0.properties.get_or_init(|| properties))
    }

    /// The bytes of its memory that no process is using now, if its driver says.
    pub fn free_memory(self) -> Option<u64> {
        self.0.device.value(DeviceInfo::GLOBAL_MEM_FREE).ok()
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

    pub(crate) fn backend(self) -> ur::Backend {
        self.0.device.backend()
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

impl Machine {
    /// Why each adapter has no device.
    fn reasons(&self) -> Result<Vec<String>> {
        let Some(report) = ferrule_loader::report() else {
            return Ok(Vec::new());
        };
        let mut reasons = Vec::from_iter(report.config.err().map(|error| error.to_string()));
        // Both lists begin with the loaded adapters, in the same order.
        for (index, Candidate { name, outcome, .. }) in report.candidates.iter().enumerate() {
            let reason = match self.adapters.get(index) {
                Some(adapter) => adapter.diagnosis()?,
                None => (*outcome != Outcome::NotInstalled).then(|| outcome.to_string()),
            };
            reasons.extend(reason.map(|reason| format!("{name}: {reason}")));
        }
        Ok(reasons)
    }
}

fn machine() -> Result<&'static Machine> {
    static MACHINE: LazyLock<Result<Machine>> = LazyLock::new(discover);
    MACHINE.as_ref().map_err(Clone::clone)
}

/// The loader is never torn down, so that a release during exit still finds its adapter.
fn discover() -> Result<Machine> {
    ferrule_trace::start();
    let (adapters, mut devices) = (&*discover::adapters()?.leak(), Vec::new());
    for adapter in adapters {
        for device in adapter.devices()? {
            let alignment_bits: u32 = device.value(DeviceInfo::MEM_BASE_ADDR_ALIGN)?;
            devices.push(Description {
                adapter: adapter.handle(),
                policy: device.policy()?,
                sub_buffer_alignment: (alignment_bits as usize / 8).max(1),
                adapter_name: adapter.text(ext::ADAPTER_INFO_NAME)?,
                name: device.text(DeviceInfo::NAME)?,
                is_ferrules: device.value::<u64>(ext::DEVICE_INFO_SHADOWS_MADE).is_ok(),
                properties: OnceLock::new(),
                device,
            });
        }
    }
    Ok(Machine { adapters, devices })
}
