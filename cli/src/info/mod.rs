//! `ferrule info`: the adapters and devices that the loader found, and why any are missing.

mod advice;
pub mod bug_report;
mod oneapi;
mod routines;
mod tuning;

use std::fmt;

use anyhow::Result;
use ferrule_loader::{Candidate, Origin, Outcome};
use serde::Serialize;
use ur_api::ext;
use ur_api::ur::DeviceInfo;

use self::advice::Identity;
use self::routines::Routines;
use self::tuning::Tuning;
use crate::data::MIB;
use crate::memory::Kind;
use crate::ur::{self, Loader};

const VULKAN_USM_NEEDS: &str = "dpnp and most SYCL programs need it. It takes a driver with \
    VK_EXT_external_memory_host or VK_EXT_map_memory_placed, and on some drivers 256 GiB of \
    addresses (see `ulimit -v`)";

#[derive(Serialize)]
pub struct Report {
    config: Config,
    oneapi: Vec<oneapi::Runtime>,
    adapters: Vec<Adapter>,
    suggestions: Vec<String>,
}

#[derive(Serialize)]
struct Config {
    /// `None` for the built-in copy, which also stands in for a broken file.
    path: Option<String>,
    error: Option<String>,
    /// The administrator's files, which lie beneath it.
    system_files: Vec<String>,
}

#[derive(Serialize)]
struct Adapter {
    name: String,
    /// The section of `adapters.toml` that loaded it, if that has another name.
    section: Option<String>,
    built_in: bool,
    library: Option<String>,
    state: State,
    diagnosis: Option<String>,
    devices: Vec<Device>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Loaded,
    LeftOut,
    NotInstalled,
    Unavailable,
    Failed,
}

#[derive(Serialize)]
struct Device {
    name: String,
    kind: String,
    vendor: String,
    driver_version: String,
    pci_address: Option<String>,
    compute_units: u32,
    memory_bytes: u64,
    host_pointers: HostPointers,
    /// The compiler of SPIR-V kernels, or else why there is none. Only Ferrule's adapters report these.
    compiler: Option<String>,
    compiler_diagnosis: Option<String>,
    /// None on other adapters than Ferrule's.
    routines: Option<Routines>,
    tuning: Option<Tuning>,
    /// Why a Vulkan device has no host or shared USM.
    usm_diagnosis: Option<&'static str>,
    #[serde(skip)]
    identity: Identity,
}

#[derive(Serialize)]
struct HostPointers {
    alignment: usize,
    staging: String,
    write_back: String,
}

pub fn run(loader: &Loader) -> Report {
    let ferrule_loader::Report {
        config, candidates, ..
    } = &loader.report;
    let path = config.as_ref().ok().and_then(Option::as_ref);
    let settings = ferrule_config::Config::load().unwrap_or_default();
    let system_files = settings.system_files().iter();
    let config = Config {
        system_files: system_files
            .map(|path| path.display().to_string())
            .collect(),
        path: path.map(|path| path.display().to_string()),
        error: config.as_ref().err().map(ToString::to_string),
    };
    let mut adapters: Vec<_> = candidates.iter().map(Adapter::new).collect();
    // Both lists begin with the loaded adapters, in the same order.
    for ((adapter, loaded), candidate) in adapters.iter_mut().zip(&loader.adapters).zip(candidates)
    {
        if let Err(error) = adapter.ask(loaded, candidate.misnaming()) {
            (adapter.state, adapter.diagnosis) = (State::Failed, Some(format!("{error:#}")));
        }
    }
    Report {
        config,
        oneapi: oneapi::runtimes(&settings),
        suggestions: advice::suggestions(&adapters),
        adapters,
    }
}

impl Adapter {
    fn new(candidate: &Candidate) -> Self {
        let Candidate {
            name,
            section,
            origin,
            outcome,
            ..
        } = candidate;
        Self {
            name: name.clone(),
            section: section.clone(),
            built_in: *origin == Origin::BuiltIn,
            library: matches!(origin, Origin::Library(_)).then(|| origin.to_string()),
            state: match outcome {
                Outcome::Loaded => State::Loaded,
                Outcome::LeftOut(_) => State::LeftOut,
                Outcome::NotInstalled => State::NotInstalled,
                Outcome::Failed(_) => State::Failed,
                _ => State::Unavailable,
            },
            diagnosis: Some(outcome.to_string()),
            devices: Vec::new(),
        }
    }

    fn ask(&mut self, adapter: &ur::Adapter, misnaming: Option<String>) -> Result<()> {
        self.devices = adapter
            .devices()?
            .iter()
            .map(Device::new)
            .collect::<Result<_>>()?;
        let reasons = Vec::from_iter(misnaming.into_iter().chain(adapter.diagnosis()?));
        self.diagnosis = (!reasons.is_empty()).then(|| reasons.join("; "));
        Ok(())
    }
}

impl Device {
    fn new(device: &ur::Device) -> Result<Self> {
        let policy = device.policy()?;
        let pci_address = device.text(DeviceInfo::PCI_ADDRESS).ok();
        let lacks_usm = device.adapter.name == "vulkan" && !device.offers(Kind::Pinned);
        Ok(Self {
            name: device.name.clone(),
            kind: word(device.kind),
            vendor: device.text(DeviceInfo::VENDOR)?,
            driver_version: device.text(DeviceInfo::DRIVER_VERSION)?,
            pci_address: pci_address.clone(),
            compute_units: device.value(DeviceInfo::MAX_COMPUTE_UNITS)?,
            memory_bytes: device.value(DeviceInfo::GLOBAL_MEM_SIZE)?,
            host_pointers: HostPointers {
                alignment: policy.alignment,
                staging: word(policy.staging),
                write_back: word(policy.write_back),
            },
            compiler: device.remark(ext::DEVICE_INFO_COMPILER),
            compiler_diagnosis: device.remark(ext::DEVICE_INFO_COMPILER_DIAGNOSIS),
            routines: Routines::of(device),
            tuning: Tuning::of(device),
            usm_diagnosis: lacks_usm.then_some(VULKAN_USM_NEEDS),
            identity: Identity {
                uuid: device.bytes(DeviceInfo::UUID).ok(),
                pci_address,
            },
        })
    }
}

/// An enumerator as `adapters.toml` and the device selector spell it.
fn word(value: impl fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

impl crate::Report for Report {
    fn is_success(&self) -> bool {
        self.config.error.is_none()
            && self
                .adapters
                .iter()
                .all(|adapter| adapter.state != State::Failed)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Config {
            path,
            error,
            system_files,
        } = &self.config;
        writeln!(
            f,
            "Configuration: {}",
            path.as_deref().unwrap_or("built in")
        )?;
        for file in system_files {
            writeln!(f, "  beneath it: {file}")?;
        }
        if let Some(error) = error {
            writeln!(f, "  FAILED: {error}")?;
        }
        self.oneapi
            .iter()
            .try_for_each(|runtime| write!(f, "{runtime}"))?;
        let (mut absent, present): (Vec<_>, Vec<_>) = self
            .adapters
            .iter()
            .partition(|adapter| adapter.state == State::NotInstalled);
        present
            .iter()
            .try_for_each(|adapter| write!(f, "\n{adapter}"))?;
        // Our loader cannot reach these, but they are there for a SYCL program.
        absent
            .retain(|it| !(self.oneapi.iter()).any(|runtime| runtime.adapters.contains(&it.name)));
        if !absent.is_empty() {
            let names: Vec<&str> = absent.iter().map(|adapter| &*adapter.name).collect();
            writeln!(f, "\nNot installed: {}", names.join(", "))?;
        }
        self.suggestions
            .iter()
            .try_for_each(|suggestion| writeln!(f, "\nSuggestion: {suggestion}"))
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self
            .library
            .as_deref()
            .or(self.built_in.then_some("built in"))
        {
            Some(origin) => writeln!(f, "{} ({origin})", self.name),
            None => writeln!(f, "{}", self.name),
        }?;
        self.devices
            .iter()
            .try_for_each(|device| write!(f, "{device}"))?;
        match &self.diagnosis {
            Some(why) if self.state == State::Failed => writeln!(f, "  FAILED: {why}"),
            Some(why) if self.devices.is_empty() => writeln!(f, "  no device: {why}"),
            Some(why) => writeln!(f, "  note: {why}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "  {} ({}", self.name, self.kind)?;
        if let Some(address) = &self.pci_address {
            write!(f, " at {address}")?;
        }
        writeln!(
            f,
            ")\n    driver         {} {}",
            self.vendor, self.driver_version
        )?;
        writeln!(f, "    compute units  {}", self.compute_units)?;
        writeln!(
            f,
            "    memory         {} MiB",
            self.memory_bytes / MIB as u64
        )?;
        let HostPointers {
            alignment,
            staging,
            write_back,
        } = &self.host_pointers;
        writeln!(
            f,
            "    host pointers  alignment {alignment}, staged by the {staging}, written back by the {write_back}"
        )?;
        self.tuning.iter().try_for_each(|it| write!(f, "{it}"))?;
        if let Some(why) = self.usm_diagnosis {
            writeln!(f, "    shared USM     none: {why}")?;
        }
        match (&self.compiler, &self.compiler_diagnosis) {
            (Some(path), _) => writeln!(f, "    compiler       {path}"),
            (None, Some(why)) => writeln!(f, "    compiler       none: {why}"),
            (None, None) => Ok(()),
        }?;
        self.routines.iter().try_for_each(|it| write!(f, "{it}"))
    }
}
