use anyhow::{Context, Result, bail};
use ferrule_client::discover;
use ferrule_config::Config;
use ferrule_loader::{Candidate, Outcome, Report};

use super::{Adapter, Device};

/// The initialised loader, with the adapters that the user chose.
pub struct Loader {
    pub adapters: Vec<Adapter>,
    pub report: Report,
}

impl Loader {
    /// Keeps the adapters with these names, or all when no name is given.
    pub fn open(names: &[String]) -> Result<Self> {
        select(names);
        let loaded = discover::adapters()?;
        let report = ferrule_loader::report().context("the loader has no report")?;
        // The report begins with the loaded adapters, in the same order.
        let names_in_order = report
            .candidates
            .iter()
            .map(|candidate| candidate.name.clone());
        let adapters = loaded.into_iter().zip(names_in_order);
        let mut loader = Self {
            adapters: adapters
                .map(|(loaded, name)| Adapter { loaded, name })
                .collect(),
            report,
        };
        if !names.is_empty() {
            loader.keep(names)?;
        }
        Ok(loader)
    }

    fn keep(&mut self, names: &[String]) -> Result<()> {
        let known: Vec<&str> = self.report.candidates.iter().flat_map(names_of).collect();
        for name in names {
            crate::ensure_known(name, &known)?;
        }
        let candidates = &mut self.report.candidates;
        candidates.retain(|it| names_of(it).any(|own| names.iter().any(|name| name == own)));
        self.adapters
            .retain(|adapter| candidates.iter().any(|kept| kept.name == adapter.name));
        Ok(())
    }

    /// The usable devices, and a list of faults. It fails if there is no device.
    pub fn survey(&self) -> Result<(Vec<Device<'_>>, Vec<String>)> {
        let mut faults = Vec::from_iter(self.report.config.as_ref().err().map(ToString::to_string));
        for candidate in &self.report.candidates {
            if let Outcome::Failed(_) = candidate.outcome {
                faults.push(candidate.to_string());
            }
        }
        let mut devices = Vec::new();
        for adapter in &self.adapters {
            match adapter.devices() {
                Ok(found) => devices.extend(found),
                Err(error) => faults.push(format!("adapter {}: {error:#}", adapter.name)),
            }
        }
        if devices.is_empty() {
            let why = faults
                .first()
                .map_or("`ferrule info` says why", String::as_str);
            bail!("there is no device: {why}");
        }
        Ok((devices, faults))
    }
}

/// An adapter's own name, and that of the section that loaded it.
fn names_of(candidate: &Candidate) -> impl Iterator<Item = &str> {
    [candidate.name.as_str()]
        .into_iter()
        .chain(candidate.section.as_deref())
}

/// Makes the loader start only the named adapters. `keep` reports any name that is unknown.
fn select(names: &[String]) {
    if names.is_empty() {
        return;
    }
    let config = Config::load().unwrap_or_default();
    let is_known = |name: &String| config.adapters().any(|(known, _)| known == name);
    if names.iter().all(is_known) {
        // SAFETY: the command has no other thread before its loader is open.
        unsafe { std::env::set_var("FERRULE_ADAPTERS", names.join(",")) };
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.adapters.clear();
        // SAFETY: every other handle borrowed from an adapter, and those are gone.
        unsafe { ferrule_loader::urLoaderTearDown() };
    }
}
