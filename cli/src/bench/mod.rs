//! `ferrule bench`: measures each figure and its baseline side by side.

mod commands;
mod cuda;
mod figures;
mod host;
mod overlap;
mod plot;
mod report;
mod spin;
mod sweep;
mod timing;
mod trials;

use std::cell::{Cell, LazyCell};
use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::value_parser;
use glob::Pattern;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ur_api::ur;

use crate::data::{MIB, Noise};
use crate::memory::{Kind, Route};
use crate::ur::{Device, Loader, Queue};
use figures::{Figure, Method, Side, Via};
use host::Host;
use report::{Measured, Reading, Report, Row, Skipped};
use sweep::Sweep;
use trials::Shared;

#[derive(clap::Args)]
pub struct Options {
    /// Measure only the figures that match, such as `upload` or `'fill-*'`
    #[arg(value_name = "FIGURE")]
    figures: Vec<Pattern>,

    /// The size of the large transfers, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = value_parser!(u16).range(1..=4096))]
    size: u16,

    /// How many timings each median is taken from
    #[arg(long, value_name = "COUNT", default_value_t = 7, value_parser = value_parser!(u16).range(1..=1000))]
    repeats: u16,

    /// Also measure bandwidth against size, and draw it here
    #[arg(long, value_name = "FILE.svg", value_parser = PathBufValueParser::new().try_map(plot::svg_path))]
    plot: Option<PathBuf>,

    /// Measure nothing, and draw what an earlier `--json --plot` printed
    #[arg(long, value_name = "FILE.json", requires = "plot", conflicts_with_all = ["figures", "size", "repeats"])]
    from: Option<PathBuf>,
}

/// Draws a saved run, if that is what the options ask for.
pub fn redraw(options: &Options) -> Option<Result<plot::Drawn>> {
    Some(plot::redraw(options.from.as_ref()?, options.plot.as_ref()?))
}

pub fn run(loader: &Loader, options: &Options) -> Result<Report> {
    options
        .plot
        .as_deref()
        .map_or(Ok(()), plot::ensure_writable)?;
    let size = usize::from(options.size) * MIB;
    let (devices, faults) = loader.survey()?;
    let mut plans = Vec::new();
    for device in &devices {
        plans.push(figures::of(device, size)?);
    }
    select(&mut plans, &options.figures)?;
    if cfg!(debug_assertions) {
        crate::tell("this is a debug build, so its figures are too low; build with --release");
    }

    let progress = ProgressBar::new(plans.iter().flatten().count() as u64)
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?)
        .with_finish(ProgressFinish::AndClear);
    let mut bench = Bench {
        repeats: options.repeats.into(),
        noise: Noise::default(),
        progress,
    };
    let mut report = Report::new(options, faults);
    for (device, plan) in devices
        .iter()
        .zip(plans)
        .filter(|(_, plan)| !plan.is_empty())
    {
        report.devices.push(bench.measure(device, &plan));
    }
    report
        .devices
        .retain(|device| !device.figures.is_empty() || !device.skipped.is_empty());
    ensure!(
        !report.devices.is_empty(),
        "no device has the memory and the baseline that these figures need"
    );
    if let Some(path) = &options.plot {
        for device in devices.iter().filter(|device| device.offers(Kind::Device)) {
            match bench.sweep(device, size) {
                Ok(sweeps) => report.sweeps.extend(sweeps),
                Err(error) => report.faults.push(format!("{}: {error:#}", device.name)),
            }
        }
        // The figures are still printed if the plot cannot be written.
        let failure = plot::write(&report.sweeps, path).err();
        report
            .faults
            .extend(failure.map(|error| format!("{error:#}")));
    }
    Ok(report)
}

/// Keeps the figures that match a pattern. A pattern that matches none is surely a mistake.
fn select(plans: &mut [Vec<Figure>], patterns: &[Pattern]) -> Result<()> {
    let names: BTreeSet<&str> = plans.iter().flatten().map(|figure| &*figure.name).collect();
    for pattern in patterns {
        ensure!(
            names.iter().any(|name| pattern.matches(name)),
            "no figure matches {:?}; these devices have {}",
            pattern.as_str(),
            Vec::from_iter(names).join(", ")
        );
    }
    if !patterns.is_empty() {
        for plan in plans {
            plan.retain(|figure| patterns.iter().any(|pattern| pattern.matches(&figure.name)));
        }
    }
    Ok(())
}

struct Bench {
    repeats: usize,
    noise: Noise,
    progress: ProgressBar,
}

impl Bench {
    fn measure(&mut self, device: &Device, plan: &[Figure]) -> Measured {
        let queue = Queue::new(device);
        // Starting the driver takes long, so only a figure that needs it does so.
        let driver = LazyCell::new(|| cuda::Driver::open(device));
        let (mut figures, mut skipped) = (Vec::new(), Vec::new());
        for figure in plan {
            self.progress
                .set_message(format!("{}: {}", device.adapter.name, figure.name));
            // Other adapters compare themselves with CUDA only where its driver sees the same GPU.
            let lacks_peer =
                device.backend != ur::Backend::CUDA && figure.needs_driver() && driver.is_err();
            if let Err(reason) = figure.ensure_supported(device) {
                skipped.push(Skipped {
                    name: figure.name.clone(),
                    reason: reason.to_string(),
                });
            } else if !lacks_peer {
                let reading = match &figure.method {
                    Method::Counter(name) => device.value(*name).map(Reading::Count),
                    Method::Timed(sides) => opened(&queue)
                        .and_then(|queue| self.time(queue, &driver, sides))
                        .map(Reading::Seconds),
                };
                figures.push(Row::new(figure, reading));
            }
            self.progress.inc(1);
        }
        Measured {
            adapter: device.adapter.name.clone(),
            device: device.name.clone(),
            figures,
            skipped,
        }
    }

    fn sweep(&mut self, device: &Device, largest: usize) -> Result<Vec<Sweep>> {
        self.progress
            .set_message(format!("{}: the plot", device.adapter.name));
        let queue = Queue::new(device)?;
        let driver = LazyCell::new(|| cuda::Driver::open(device));
        sweep::measure(device, largest, |sides| self.time(&queue, &driver, sides))
    }

    /// The median seconds of each side.
    fn time(
        &mut self,
        queue: &Queue,
        driver: &LazyCell<Result<cuda::Driver>, impl FnOnce() -> Result<cuda::Driver>>,
        sides: &[Side],
    ) -> Result<Vec<f64>> {
        let host = Host(queue);
        let noise = self.noise.first(
            sides
                .iter()
                .map(|side| side.work.noise())
                .max()
                .unwrap_or(0),
        );
        let shared = Shared {
            queue,
            noise,
            rounds: Cell::default(),
        };
        let mut trials = Vec::new();
        for Side { via, work, name } in sides {
            let route: &dyn Route = match via {
                Via::Adapter => queue,
                Via::Driver => opened(driver)?,
                Via::Host => &host,
            };
            trials.push((*name, work.prepare(route, &shared).context(*name)?));
        }
        timing::medians(&mut trials, self.repeats)
    }
}

/// A failure to open something fails each figure that needs it.
fn opened<T>(result: &Result<T>) -> Result<&T> {
    result.as_ref().map_err(|error| anyhow!("{error:#}"))
}
