//! Timings as the figures that people read.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::Options;
use super::figures::{Figure, Target};
use super::sweep::Sweep;
use super::trials::Work;
use crate::data::{KIB, MIB};

pub enum Reading {
    /// For one run of each of the figure's sides.
    Seconds(Vec<f64>),
    Count(u64),
}

#[derive(Serialize)]
pub struct Report {
    size_mib: u16,
    repeats: u16,
    /// What kept the configuration or an adapter from loading, or the plot from being drawn.
    pub faults: Vec<String>,
    pub devices: Vec<Measured>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sweeps: Vec<Sweep>,
}

#[derive(Serialize)]
pub struct Measured {
    pub adapter: String,
    pub device: String,
    pub figures: Vec<Row>,
    pub skipped: Vec<Skipped>,
}

/// A figure that needs something that the device lacks.
#[derive(Serialize)]
pub struct Skipped {
    pub name: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Row {
    name: String,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Measured(Values),
    Failed { error: String },
}

#[derive(Default, Serialize)]
struct Values {
    bytes: Option<usize>,
    value: f64,
    unit: &'static str,
    baseline: Option<Baseline>,
    /// The baseline's time over the adapter's, so more is better whatever the unit.
    ratio: Option<f64>,
    target: Option<Target>,
    met: Option<bool>,
}

#[derive(Serialize)]
struct Baseline {
    name: &'static str,
    value: f64,
}

impl Report {
    pub fn new(options: &Options, faults: Vec<String>) -> Self {
        Self {
            size_mib: options.size,
            repeats: options.repeats,
            faults,
            devices: Vec::new(),
            sweeps: Vec::new(),
        }
    }
}

impl Row {
    pub fn new(figure: &Figure, reading: Result<Reading>) -> Self {
        let outcome = match reading {
            Ok(reading) => Outcome::Measured(Values::new(figure, reading)),
            Err(error) => Outcome::Failed {
                error: format!("{error:#}"),
            },
        };
        Self {
            name: figure.name.clone(),
            outcome,
        }
    }
}

impl Values {
    fn new(figure: &Figure, reading: Reading) -> Self {
        let values = match reading {
            Reading::Count(bytes) => Self {
                value: bytes as f64 / MIB as f64,
                unit: "MiB",
                ..Self::default()
            },
            Reading::Seconds(seconds) => {
                let sides = figure.sides();
                let (value, unit) = express(sides[0].work, seconds[0]);
                let baseline = sides.get(1).map(|side| Baseline {
                    name: side.name,
                    value: express(side.work, seconds[1]).0,
                });
                let ratio = seconds.get(1).map(|baseline| baseline / seconds[0]);
                Self {
                    bytes: Some(sides[0].work.size()),
                    value,
                    unit,
                    baseline,
                    ratio,
                    ..Self::default()
                }
            }
        };
        let met = figure.target.map(|target| match target {
            Target::MinRatio(least) => values.ratio.is_some_and(|ratio| ratio >= least),
            Target::MaxValue(most) => values.value <= most,
        });
        Self {
            target: figure.target,
            met,
            ..values
        }
    }
}

/// Small work is judged by its latency, and large work by its bandwidth.
fn express(work: Work, seconds_per_run: f64) -> (f64, &'static str) {
    let seconds = seconds_per_run / work.operations() as f64;
    if work.size() <= 64 * KIB {
        (seconds * 1e6, "us")
    } else {
        (work.size() as f64 / seconds / 1e9, "GB/s")
    }
}

impl crate::Report for Report {
    /// A missed target is no failure: that depends on the machine and on its load.
    fn is_success(&self) -> bool {
        let mut rows = self.devices.iter().flat_map(|device| &device.figures);
        self.faults.is_empty() && rows.all(|row| matches!(row.outcome, Outcome::Measured(_)))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Measured {
            adapter,
            device,
            figures,
            skipped,
        } in &self.devices
        {
            writeln!(f, "{adapter}: {device}")?;
            columns(
                f,
                ["figure", "Ferrule", "baseline", "", "ratio", "target", ""],
            )?;
            figures.iter().try_for_each(|row| write!(f, "{row}"))?;
            for Skipped { name, reason } in skipped {
                writeln!(f, "  {name:<26}skipped: {reason}")?;
            }
            writeln!(f)?;
        }
        for fault in &self.faults {
            writeln!(f, "FAILED: {fault}")?;
        }
        writeln!(
            f,
            "Medians of {}. Large transfers are {} MiB.",
            self.repeats, self.size_mib
        )
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let values = match &self.outcome {
            Outcome::Measured(values) => values,
            Outcome::Failed { error } => return writeln!(f, "  {:<26}FAILED: {error}", self.name),
        };
        let Values {
            value,
            unit,
            baseline,
            ratio,
            target,
            met,
            ..
        } = values;
        let amount = |value: f64| format!("{value:.2} {unit:<4}");
        let (other, against) = baseline
            .as_ref()
            .map(|baseline| (amount(baseline.value), baseline.name))
            .unwrap_or_default();
        let ratio = ratio
            .map(|ratio| format!("{ratio:.2}x"))
            .unwrap_or_default();
        let target = match target {
            Some(Target::MinRatio(least)) => format!(">= {least}x"),
            Some(Target::MaxValue(most)) => format!("<= {most} {unit}"),
            None => String::new(),
        };
        let verdict = met.map_or("", |met| if met { "met" } else { "missed" });
        columns(
            f,
            [
                &self.name,
                &amount(*value),
                &other,
                against,
                &ratio,
                &target,
                verdict,
            ],
        )
    }
}

fn columns(f: &mut fmt::Formatter, cells: [&str; 7]) -> fmt::Result {
    let [name, ours, other, against, ratio, target, verdict] = cells;
    let line = format!(
        "  {name:<24}{ours:>14}{other:>14}  {against:<16}{ratio:>9}  {target:<11}{verdict}"
    );
    writeln!(f, "{}", line.trim_end())
}
