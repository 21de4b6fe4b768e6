//! Which figures a device gets, what each is measured against, and what it should reach.

use anyhow::{Result, ensure};
use serde::Serialize;
use ur_api::ext;
use ur_api::ur::{self, DeviceInfo};

use super::commands::{Batch, Manner};
use super::overlap::{Pair, Queues};
use super::spin;
use super::trials::Work;
use crate::data::{KIB, MIB};
use crate::memory::{Direction, Kind};
use crate::ur::{Device, Order};

pub const DIRECTIONS: [(&str, Direction); 2] =
    [("upload", Direction::Up), ("download", Direction::Down)];
const PATTERNS: [usize; 6] = [3, 8, 12, 16, 127, 128];
const SIZES: [(&str, usize); 7] = [
    ("64B", 64),
    ("4KiB", 4 * KIB),
    ("64KiB", 64 * KIB),
    ("256KiB", 256 * KIB),
    ("1MiB", MIB),
    ("4MiB", 4 * MIB),
    ("16MiB", 16 * MIB),
];

pub struct Figure {
    pub name: String,
    pub method: Method,
    pub target: Option<Target>,
}

pub enum Method {
    /// The adapter's side, and then the baseline's if there is one.
    Timed(Vec<Side>),
    /// A device's count of bytes.
    Counter(DeviceInfo),
}

pub struct Side {
    pub name: &'static str,
    pub via: Via,
    pub work: Work,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    Adapter,
    /// NVIDIA's driver, called directly.
    Driver,
    /// The C library, on the calling thread.
    Host,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// At least so many times the baseline's speed.
    MinRatio(f64),
    /// At most so much, in the figure's unit.
    MaxValue(f64),
}

impl Figure {
    fn timed(name: impl Into<String>, work: Work) -> Self {
        let ours = Side {
            name: "the adapter",
            via: Via::Adapter,
            work,
        };
        Self {
            name: name.into(),
            method: Method::Timed(vec![ours]),
            target: None,
        }
    }

    fn against(mut self, name: &'static str, via: Via, work: Work) -> Self {
        if let Method::Timed(sides) = &mut self.method {
            sides.push(Side { name, via, work });
        }
        self
    }

    fn at_least(self, ratio: f64) -> Self {
        Self {
            target: Some(Target::MinRatio(ratio)),
            ..self
        }
    }

    fn at_most(self, value: f64) -> Self {
        Self {
            target: Some(Target::MaxValue(value)),
            ..self
        }
    }

    pub fn sides(&self) -> &[Side] {
        match &self.method {
            Method::Timed(sides) => sides,
            Method::Counter(_) => &[],
        }
    }

    pub fn needs_driver(&self) -> bool {
        self.sides().iter().any(|side| side.via == Via::Driver)
    }

    /// Fails with the reason if the device lacks something optional that the figure needs.
    pub fn ensure_supported(&self, device: &Device) -> Result<()> {
        for side in self.sides() {
            if let Work::Chain { order, .. }
            | Work::Overlap {
                queues: Queues::One(order),
                ..
            } = side.work
            {
                ensure!(
                    order == Order::In || device.has_out_of_order_queues(),
                    "the device has no out-of-order queues"
                );
            }
            if let Work::Overlap {
                pair: Pair::CopyAndKernel,
                ..
            }
            | Work::Commands(Batch {
                manner: Manner::AsOperations,
                ..
            }) = side.work
            {
                spin::code_for(device)?;
            }
        }
        Ok(())
    }

    fn needs_pinned_memory(&self) -> bool {
        self.sides()
            .iter()
            .any(|side| side.via == Via::Host || side.work.is_pinned())
    }
}

/// The figures of `device`, whose large transfers have `size` bytes.
pub fn of(device: &Device, size: usize) -> Result<Vec<Figure>> {
    if !device.offers(Kind::Device) {
        return Ok(Vec::new());
    }
    let mut figures = match device.kind {
        ur::DeviceType::CPU => of_cpu(size),
        _ => of_gpu(device, size)?,
    };
    figures.extend(out_of_order(device, size));
    if !device.offers(Kind::Pinned) {
        figures.retain(|figure| !figure.needs_pinned_memory());
    }
    Ok(figures)
}

fn of_cpu(size: usize) -> Vec<Figure> {
    let copy = Work::pageable(Direction::Up, size);
    let mut figures = vec![
        Figure::timed("copy", copy)
            .against("memcpy", Via::Host, copy)
            .at_least(0.95),
    ];
    figures.extend(fills(size, "memset", Via::Host, 0.9));
    let small = |with_event| Work::HostCopy {
        size: 64,
        with_event,
    };
    let with_event = Figure::timed("copy-with-event", small(true));
    figures.push(with_event.against("without an event", Via::Adapter, small(false)));
    figures
}

fn of_gpu(device: &Device, size: usize) -> Result<Vec<Figure>> {
    let on_cuda = device.backend == ur::Backend::CUDA;
    let against_pinned = |name: String, direction, size| {
        let (figure, pinned) = (
            Figure::timed(name, Work::pageable(direction, size)),
            Work::pinned(direction, size),
        );
        match on_cuda {
            true => figure.against("driver, pinned", Via::Driver, pinned),
            false => figure.against("pinned", Via::Adapter, pinned),
        }
    };

    let mut figures = Vec::new();
    for (way, direction) in DIRECTIONS {
        let [large, middle] = match (on_cuda, direction) {
            (true, Direction::Up) => [0.92, 0.8],
            _ => [0.8, 0.5],
        };
        figures.push(against_pinned(way.into(), direction, size).at_least(large));
        if size >= 16 * MIB {
            figures.push(
                against_pinned(format!("{way}-16MiB-vs-pinned"), direction, 16 * MIB)
                    .at_least(middle),
            );
        }
        if !on_cuda {
            let pinned = Work::pinned(direction, size);
            let figure = Figure::timed(format!("pinned-{way}"), pinned);
            figures.push(
                figure
                    .against("CUDA, pinned", Via::Driver, pinned)
                    .at_least(0.8),
            );
        }
    }
    let both_ways = |pinned| Work::Overlap {
        pair: Pair::Transfers { pinned },
        queues: Queues::TwoInOrder,
        size,
    };
    let figure = Figure::timed("both-ways", both_ways(false));
    figures.push(
        figure
            .against("pinned", Via::Adapter, both_ways(true))
            .at_least(0.85),
    );
    if on_cuda {
        figures.extend(against_driver(size));
    }

    // A GPU fills so fast that it takes more bytes to hide its cache and the cost of a launch.
    let largest: u64 = device.value(DeviceInfo::MAX_MEM_ALLOC_SIZE)?;
    let room = largest.min(device.value::<u64>(DeviceInfo::GLOBAL_MEM_SIZE)? / 4);
    figures.extend(fills(
        (4 * size).min(room as usize),
        "one-byte fill",
        Via::Adapter,
        0.8,
    ));

    figures.extend(small_commands(device));

    let counter = ext::DEVICE_INFO_STAGING_BYTES_PINNED;
    if device.value::<u64>(counter).is_ok() {
        let figure = Figure {
            name: "staging-pinned".into(),
            method: Method::Counter(counter),
            target: None,
        };
        figures.push(figure.at_most(256.0));
    }
    Ok(figures)
}

/// Work on one out-of-order queue, against the same work on in-order queues.
fn out_of_order(device: &Device, size: usize) -> [Figure; 5] {
    let overlap = |name, pair, baseline, queues| {
        let work = |queues| Work::Overlap { pair, queues, size };
        Figure::timed(name, work(Queues::One(Order::OutOf))).against(
            baseline,
            Via::Adapter,
            work(queues),
        )
    };
    let against_two = |name, pair| {
        let figure = overlap(name, pair, "two queues", Queues::TwoInOrder);
        match device.kind {
            // A CPU has no target, since its copies and kernels compete for the same cores.
            ur::DeviceType::CPU => figure,
            _ => figure.at_least(0.9),
        }
    };
    let chain = |order| Work::Chain {
        count: 10_000,
        order,
    };
    [
        against_two("overlap-pinned", Pair::Transfers { pinned: true }),
        against_two("overlap-pageable", Pair::Transfers { pinned: false }),
        against_two("overlap-kernel", Pair::CopyAndKernel),
        // The target above would also be met if neither side overlapped. This figure shows which it is.
        overlap(
            "overlap-kernel-gain",
            Pair::CopyAndKernel,
            "in order",
            Queues::One(Order::In),
        ),
        Figure::timed("chained-commands", chain(Order::OutOf)).against(
            "in order",
            Via::Adapter,
            chain(Order::In),
        ),
    ]
}

fn small_commands(device: &Device) -> Vec<Figure> {
    let work = |count, launches, manner| {
        Work::Commands(Batch {
            count,
            launches,
            manner,
        })
    };
    let replay = |name, launches| {
        Figure::timed(name, work(1000, launches, Manner::Replayed))
            .against(
                "enqueued singly",
                Via::Adapter,
                work(1000, launches, Manner::Singly),
            )
            .at_least(2.0)
    };
    let [fills, launches] = [false, true].map(|launches| work(10_000, launches, Manner::Singly));
    let operations = work(10_000, true, Manner::AsOperations);
    let commands = Figure::timed("commands", fills).at_most(5.0);
    match device.backend {
        ur::Backend::CUDA => vec![
            commands.against("driver", Via::Driver, fills),
            Figure::timed("launch", launches)
                .against("driver", Via::Driver, launches)
                .at_least(0.91),
            Figure::timed("operation", operations).against("driver", Via::Driver, operations),
            replay("replay-launches", true),
            replay("replay-fills", false),
        ],
        _ => vec![commands, replay("replay-fills", false)],
    }
}

/// The figures whose baseline is the same work, given to the driver.
fn against_driver(size: usize) -> Vec<Figure> {
    let figure = |name: String, work, ratio| {
        Figure::timed(name, work)
            .against("driver", Via::Driver, work)
            .at_least(ratio)
    };
    let mut figures = Vec::new();
    for (way, direction) in DIRECTIONS {
        for (label, size) in SIZES.into_iter().filter(|&(_, step)| step <= size) {
            let ratio = if size == 16 * MIB { 2.0 } else { 0.9 };
            figures.push(figure(
                format!("{way}-{label}"),
                Work::pageable(direction, size),
                ratio,
            ));
        }
    }
    for width in [256, 4096] {
        figures.push(figure(
            format!("rows-{width}"),
            Work::UploadRows { size, width },
            4.0,
        ));
    }
    figures.push(figure(
        "allocate".into(),
        Work::Allocate { size: 4 * KIB },
        100.0,
    ));
    figures
}

fn fills(size: usize, baseline: &'static str, via: Via, ratio: f64) -> [Figure; PATTERNS.len()] {
    PATTERNS.map(|length| {
        // The size holds whole patterns, and has no unaligned end that could slow the baseline.
        let size = size - size % (256 * length);
        Figure::timed(format!("fill-{length}"), Work::Fill { size, length })
            .against(baseline, via, Work::Fill { size, length: 1 })
            .at_least(ratio)
    })
}
