use anyhow::{Context, Result, bail, ensure};
use ferrule_loader::{Outcome, Report};
use ur_api::ur::Status;

use super::{Adapter, Device, query};

/// The loader, initialised, as far as it concerns the adapters that the user chose.
pub struct Loader {
    pub adapters: Vec<Adapter>,
    pub report: Report,
}

impl Loader {
    /// Keeps the adapters with these names, or all when no name is given.
    pub fn open(names: &[String]) -> Result<Self> {
        // SAFETY: the configuration handle is optional.
        let status =
            unsafe { ferrule_loader::urLoaderInit(Default::default(), Default::default()) };
        ensure!(
            status == Status::SUCCESS,
            "urLoaderInit failed with {status:?}"
        );
        let report = ferrule_loader::report().context("the loader has no report")?;
        let mut loader = Self {
            adapters: Vec::new(),
            report,
        };

        let handles = query::handles(|room, list, count| {
            // SAFETY: `handles` passes room for as many as it says.
            let status = unsafe { ferrule_loader::urAdapterGet(room, list, count) };
            ensure!(
                status == Status::SUCCESS,
                "urAdapterGet failed with {status:?}"
            );
            Ok(())
        })?;
        // The report begins with the loaded adapters, in the same order.
        for (handle, candidate) in handles.into_iter().zip(&loader.report.candidates) {
            loader.adapters.push(Adapter {
                handle,
                name: candidate.name.clone(),
            });
        }
        if !names.is_empty() {
            loader.keep(names)?;
        }
        Ok(loader)
    }

    fn keep(&mut self, names: &[String]) -> Result<()> {
        let known: Vec<&str> = self.report.candidates.iter().map(|it| &*it.name).collect();
        for name in names {
            crate::ensure_known(name, &known)?;
        }
        self.adapters.retain(|it| names.contains(&it.name));
        self.report.candidates.retain(|it| names.contains(&it.name));
        Ok(())
    }

    /// The devices that can be used, and what is broken besides. To have no device is an error.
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

impl Drop for Loader {
    fn drop(&mut self) {
        self.adapters.clear();
        // SAFETY: every other handle borrowed from an adapter, and those are gone.
        unsafe { ferrule_loader::urLoaderTearDown() };
    }
}
