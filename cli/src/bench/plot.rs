//! Draws sweeps as an SVG picture: a row for each device, with its upload and its download.

use std::fmt;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plotters::coord::Shift;
use plotters::prelude::*;
use serde::{Deserialize, Serialize};

use super::sweep::{Point, Sweep};
use crate::data::{KIB, MIB};

const PANEL: (u32, u32) = (520, 330);
const FONT: &str = "sans-serif";
/// The colours of Ferrule's curve and then the baselines'. Colour-blind readers can tell them apart.
const CURVES: [(RGBColor, u32); 3] = [
    (RGBColor(0, 114, 178), 3),
    (RGBColor(130, 130, 130), 2),
    (RGBColor(213, 94, 0), 2),
];

/// Fails now, and not after the measuring, if the picture cannot be written. An old one is kept.
pub fn ensure_writable(path: &Path) -> Result<()> {
    let existed = path.symlink_metadata().is_ok();
    let opened = File::options().append(true).create(true).open(path);
    opened.with_context(|| format!("cannot write {path:?}"))?;
    if !existed {
        fs::remove_file(path)?;
    }
    Ok(())
}

#[derive(Serialize)]
pub struct Drawn {
    plot: String,
}

impl fmt::Display for Drawn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "drew {}", self.plot)
    }
}

impl crate::Report for Drawn {
    fn is_success(&self) -> bool {
        true
    }
}

/// Draws the output of an earlier `bench --json --plot`.
pub fn redraw(json: &Path, path: &Path) -> Result<Drawn> {
    #[derive(Deserialize)]
    struct Saved {
        sweeps: Vec<Sweep>,
    }
    let read = || anyhow::Ok(serde_json::from_reader(BufReader::new(File::open(json)?))?);
    let Saved { sweeps } = read().with_context(|| format!("cannot read sweeps from {json:?}"))?;
    ensure!(
        path.canonicalize().ok() != Some(json.canonicalize()?),
        "{json:?} would be lost: draw to another file"
    );
    write(&sweeps, path)?;
    Ok(Drawn {
        plot: path.display().to_string(),
    })
}

pub fn svg_path(path: PathBuf) -> Result<PathBuf> {
    let is_svg = path
        .extension()
        .is_none_or(|extension| extension.eq_ignore_ascii_case("svg"));
    ensure!(is_svg, "the plot is SVG, so end its name with .svg");
    Ok(path)
}

pub fn write(sweeps: &[Sweep], path: &Path) -> Result<()> {
    fs::write(path, draw(sweeps)?).with_context(|| format!("cannot write {path:?}"))
}

fn draw(sweeps: &[Sweep]) -> Result<String> {
    ensure!(!sweeps.is_empty(), "there is no sweep to draw");
    let rows = sweeps.len().div_ceil(2);
    let mut svg = String::new();
    let size = (2 * PANEL.0, rows as u32 * PANEL.1);
    let picture = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    picture.fill(&WHITE)?;
    let panels = picture.split_evenly((rows, 2));
    for (panels, sweeps) in panels.chunks(2).zip(sweeps.chunks(2)) {
        // A device's two directions share a scale.
        let fastest = sweeps
            .iter()
            .flat_map(points)
            .map(|point| point.gb_per_s)
            .fold(0.0, f64::max);
        for (panel, sweep) in panels.iter().zip(sweeps) {
            draw_panel(panel, sweep, fastest)?;
        }
    }
    picture.present()?;
    drop((panels, picture));
    Ok(svg)
}

fn points(sweep: &Sweep) -> impl Iterator<Item = &Point> + Clone {
    sweep.curves.iter().flat_map(|curve| &curve.points)
}

fn draw_panel(panel: &DrawingArea<SVGBackend, Shift>, sweep: &Sweep, fastest: f64) -> Result<()> {
    let Sweep {
        adapter,
        device,
        direction,
        curves,
    } = sweep;
    let sizes = points(sweep).map(|point| point.bytes);
    let (smallest, largest) = (sizes.clone().min().unwrap_or(0), sizes.max().unwrap_or(0));
    ensure!(
        0 < smallest && smallest < largest && (1e-9..1e9).contains(&fastest),
        "the {direction} of {device:?} has no curve to draw"
    );
    let sizes = (smallest as f64..largest as f64).log_scale();
    let ticks = curves[0].points.iter().map(|point| point.bytes as f64);

    let mut chart = ChartBuilder::on(panel)
        .caption(format!("{adapter} {direction}: {device}"), (FONT, 17))
        .margin(12)
        .margin_right(32)
        .x_label_area_size(26)
        .y_label_area_size(52)
        .build_cartesian_2d(sizes.with_key_points(ticks.collect()), 0.0..fastest * 1.05)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style((FONT, 13))
        .x_label_formatter(&|&bytes| size_label(bytes as usize))
        .y_label_formatter(&|&rate| format!("{}", (rate * 1e3).round() / 1e3))
        .y_labels(8)
        .y_desc("GB/s")
        .draw()?;

    for (curve, (colour, width)) in curves.iter().zip(CURVES) {
        let style = colour.filled().stroke_width(width);
        let line = curve
            .points
            .iter()
            .map(|point| (point.bytes as f64, point.gb_per_s));
        chart
            .draw_series(LineSeries::new(line, style).point_size(width))?
            .label(&curve.name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    // The legend avoids the peak: at large sizes for a bus, and at sizes that fit the caches for a CPU.
    let peak = points(sweep).max_by(|a, b| a.gb_per_s.total_cmp(&b.gb_per_s));
    let corner = match peak {
        Some(Point { bytes: ..=MIB, .. }) => SeriesLabelPosition::UpperRight,
        _ => SeriesLabelPosition::UpperLeft,
    };
    chart
        .configure_series_labels()
        .position(corner)
        .background_style(WHITE.mix(0.8))
        .label_font((FONT, 15))
        .draw()?;
    Ok(())
}

fn size_label(bytes: usize) -> String {
    match bytes {
        MIB.. => format!("{} MiB", bytes / MIB),
        _ => format!("{} KiB", bytes / KIB),
    }
}
