//! `ferrule check`: runs the round trips on every device, and reports each.

mod kernels;
mod need;
mod trips;

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::ur::{Device, Loader, Queue};
use trips::{TRIPS, Trip};

#[derive(Serialize)]
pub struct Report {
    passed: bool,
    /// What kept the configuration or an adapter from loading.
    faults: Vec<String>,
    devices: Vec<Checked>,
}

#[derive(Serialize)]
struct Checked {
    adapter: String,
    device: String,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(tag = "result", content = "reason", rename_all = "lowercase")]
enum Outcome {
    Passed,
    Failed(String),
    Skipped(String),
}

pub fn run(loader: &Loader) -> Result<Report> {
    let (devices, faults) = loader.survey()?;
    let devices: Vec<_> = devices.iter().map(check_device).collect();
    let mut checks = devices.iter().flat_map(|device| &device.checks);
    let passed =
        faults.is_empty() && !checks.any(|check| matches!(check.outcome, Outcome::Failed(_)));
    Ok(Report {
        passed,
        faults,
        devices,
    })
}

fn check_device(device: &Device) -> Checked {
    let check = |trip: &Trip| Check {
        name: trip.name,
        outcome: attempt(trip, device),
    };
    Checked {
        adapter: device.adapter.name.clone(),
        device: device.name.clone(),
        checks: TRIPS.iter().map(check).collect(),
    }
}

fn attempt(trip: &Trip, device: &Device) -> Outcome {
    if let Some(why) = trip.needs.iter().find_map(|need| need.lack(device)) {
        return Outcome::Skipped(why);
    }
    match Queue::new(device).and_then(|queue| (trip.run)(&queue)) {
        Ok(()) => Outcome::Passed,
        Err(error) => Outcome::Failed(format!("{error:#}")),
    }
}

impl crate::Report for Report {
    fn is_success(&self) -> bool {
        self.passed
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Checked {
            adapter,
            device,
            checks,
        } in &self.devices
        {
            writeln!(f, "{adapter}: {device}")?;
            for Check { name, outcome } in checks {
                match outcome {
                    Outcome::Passed => writeln!(f, "  {name:<21}passed"),
                    Outcome::Failed(why) => writeln!(f, "  {name:<21}FAILED: {why}"),
                    Outcome::Skipped(why) => writeln!(f, "  {name:<21}skipped: {why}"),
                }?;
            }
        }
        for fault in &self.faults {
            writeln!(f, "FAILED: {fault}")?;
        }
        writeln!(
            f,
            "{}",
            if self.passed {
                "No faults."
            } else {
                "There are faults."
            }
        )
    }
}
