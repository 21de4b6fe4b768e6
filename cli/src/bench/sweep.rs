//! Bandwidth against size, which is what `--plot` draws.

use std::iter;

use serde::{Deserialize, Serialize};
use ur_api::ur;

use super::figures::{DIRECTIONS, Side, Via};
use super::trials::Work;
use crate::data::KIB;
use crate::memory::{Direction, Kind};
use crate::ur::Device;

const SMALLEST: usize = 4 * KIB;

/// The copies of one device in one direction.
#[derive(Deserialize, Serialize)]
pub struct Sweep {
    pub adapter: String,
    pub device: String,
    pub direction: String,
    /// Ferrule's comes first.
    pub curves: Vec<Curve>,
}

#[derive(Deserialize, Serialize)]
pub struct Curve {
    pub name: String,
    pub points: Vec<Point>,
}

#[derive(Deserialize, Serialize)]
pub struct Point {
    pub bytes: usize,
    pub gb_per_s: f64,
}

/// Each is four times the one before, until `largest`.
fn sizes(largest: usize) -> impl Iterator<Item = usize> {
    let steps = iter::successors(Some(SMALLEST), |size| Some(4 * size));
    steps
        .take_while(move |&size| size < largest)
        .chain([largest])
}

/// Sweeps both directions with `time`, which gives the seconds that each side takes.
pub fn measure(
    device: &Device,
    largest: usize,
    mut time: impl FnMut(&[Side]) -> anyhow::Result<Vec<f64>>,
) -> anyhow::Result<Vec<Sweep>> {
    let mut sweeps = Vec::new();
    for (way, direction) in DIRECTIONS {
        let curve = |side: Side| Curve {
            name: side.name.into(),
            points: Vec::new(),
        };
        let mut curves: Vec<_> = sides(device, direction, largest)
            .into_iter()
            .map(curve)
            .collect();
        for bytes in sizes(largest) {
            let seconds = time(&sides(device, direction, bytes))?;
            for (curve, seconds) in curves.iter_mut().zip(seconds) {
                let gb_per_s = bytes as f64 / seconds / 1e9;
                curve.points.push(Point { bytes, gb_per_s });
            }
        }
        sweeps.push(Sweep {
            adapter: device.adapter.name.clone(),
            device: device.name.clone(),
            direction: way.into(),
            curves,
        });
    }
    Ok(sweeps)
}

fn sides(device: &Device, direction: Direction, size: usize) -> Vec<Side> {
    let (pageable, pinned) = (
        Work::pageable(direction, size),
        Work::pinned(direction, size),
    );
    let side = |name, via, work| Side { name, via, work };
    let mut sides = vec![side("Ferrule, pageable", Via::Adapter, pageable)];
    if device.backend == ur::Backend::CUDA {
        sides.push(side("CUDA driver, pinned", Via::Driver, pinned));
        sides.push(side("CUDA driver, pageable", Via::Driver, pageable));
    } else if device.offers(Kind::Pinned) {
        sides.push(match device.kind {
            ur::DeviceType::CPU => side("memcpy", Via::Host, pageable),
            _ => side("Ferrule, pinned", Via::Adapter, pinned),
        });
    }
    sides
}
