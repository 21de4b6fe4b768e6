//! The kinds of work that are timed, each with the memory it needs and the bytes it must leave.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use anyhow::Result;

use super::commands::{Batch, Commands, SLOT};
use super::overlap::{Job, Overlap, Pair, Queues};
use super::timing::Trial;
use crate::data::{KIB, MIB, POISON, compare, pattern};
use crate::memory::{DeviceMemory, Direction, Pinned, Route, Rows};
use crate::ur::{Order, Queue};

/// What the sides of one figure have in common.
pub struct Shared<'a> {
    pub queue: &'a Queue<'a>,
    pub noise: &'a [u8],
    /// The length of a kernel. The first side calibrates it, so that all sides do the same work.
    pub rounds: Cell<Option<u32>>,
}

#[derive(Clone, Copy)]
pub enum Work {
    /// Between the device and either pinned memory or the heap, one byte past an allocation's start.
    Copy {
        direction: Direction,
        size: usize,
        pinned: bool,
    },
    /// From the heap to host USM.
    HostCopy {
        size: usize,
        with_event: bool,
    },
    /// From the heap, with a pitch of twice the width on both sides.
    UploadRows {
        size: usize,
        width: usize,
    },
    Fill {
        size: usize,
        length: usize,
    },
    Commands(Batch),
    /// Small fills that each wait for the event of the one before.
    Chain {
        count: usize,
        order: Order,
    },
    /// Two independent commands at once. Each copy has `size` bytes.
    Overlap {
        pair: Pair,
        queues: Queues,
        size: usize,
    },
    /// Allocates device memory and frees it again.
    Allocate {
        size: usize,
    },
}

impl Work {
    pub fn pageable(direction: Direction, size: usize) -> Self {
        Self::Copy {
            direction,
            size,
            pinned: false,
        }
    }

    pub fn pinned(direction: Direction, size: usize) -> Self {
        Self::Copy {
            direction,
            size,
            pinned: true,
        }
    }

    pub fn is_pinned(self) -> bool {
        matches!(
            self,
            Self::Copy { pinned: true, .. }
                | Self::HostCopy { .. }
                | Self::Overlap {
                    pair: Pair::Transfers { pinned: true } | Pair::CopyAndKernel,
                    ..
                }
        )
    }

    /// The bytes of one operation.
    pub fn size(self) -> usize {
        match self {
            Self::Overlap {
                pair: Pair::Transfers { .. },
                size,
                ..
            } => 2 * size,
            Self::Copy { size, .. }
            | Self::HostCopy { size, .. }
            | Self::Overlap { size, .. }
            | Self::UploadRows { size, .. }
            | Self::Fill { size, .. }
            | Self::Allocate { size } => size,
            Self::Commands(_) | Self::Chain { .. } => SLOT,
        }
    }

    /// The operations in one run.
    pub fn operations(self) -> usize {
        match self {
            Self::Commands(Batch { count, .. }) | Self::Chain { count, .. } => count,
            _ => 1,
        }
    }

    /// How much noise `prepare` must be given.
    pub fn noise(self) -> usize {
        match self {
            Self::Copy { size, .. } | Self::HostCopy { size, .. } | Self::Overlap { size, .. } => {
                size + 1
            }
            Self::UploadRows { size, .. } => 2 * size,
            Self::Fill { .. } | Self::Commands(_) | Self::Chain { .. } | Self::Allocate { .. } => 0,
        }
    }

    pub fn prepare<'a>(
        self,
        route: &'a dyn Route,
        shared: &Shared<'a>,
    ) -> Result<Box<dyn Trial + 'a>> {
        let Shared { queue, noise, .. } = *shared;
        let device = |size| DeviceMemory::poisoned(route, size);
        Ok(match self {
            Self::Copy {
                direction,
                size,
                pinned,
            } => transfer(route, direction, pinned, &noise[1..=size])?,
            Self::HostCopy { size, with_event } => Box::new(HostCopy {
                queue,
                with_event,
                to: Pinned::new(queue, size)?,
                from: &noise[1..=size],
            }),
            Self::UploadRows { size, width } => {
                let rows = Rows {
                    width,
                    height: size / width,
                    to_pitch: 2 * width,
                    from_pitch: 2 * width,
                };
                Box::new(UploadRows {
                    device: device(2 * size)?,
                    host: noise,
                    rows,
                })
            }
            Self::Fill { size, length } => Box::new(Fill {
                device: device(size)?,
                pattern: pattern(length),
            }),
            Self::Commands(batch) => Box::new(Commands::new(batch, route, queue)?),
            Self::Chain { count, order } => Box::new(Commands::chain(count, order, queue)?),
            Self::Overlap { pair, queues, size } => {
                Box::new(Overlap::new(pair, queues, size, shared)?)
            }
            Self::Allocate { size } => Box::new(Allocate { route, size }),
        })
    }
}

/// A copy of `data` between the device and either pinned memory or the heap.
pub fn transfer<'a>(
    route: &'a dyn Route,
    direction: Direction,
    pinned: bool,
    data: &'a [u8],
) -> Result<Box<dyn Job + 'a>> {
    let size = data.len();
    let device = DeviceMemory::poisoned(route, size)?;
    let pinned = pinned.then(|| Pinned::new(route, size)).transpose()?;
    Ok(match (direction, pinned) {
        (Direction::Up, None) => Box::new(Upload { device, host: data }),
        (Direction::Up, Some(mut host)) => {
            host.copy_from_slice(data);
            Box::new(Upload { device, host })
        }
        (Direction::Down, None) => Box::new(Download::new(device, vec![POISON; size + 1], data)?),
        (Direction::Down, Some(host)) => Box::new(Download::new(device, host, data)?),
    })
}

struct Upload<'a, H> {
    device: DeviceMemory<'a>,
    host: H,
}

impl<H: Deref<Target = [u8]>> Trial for Upload<'_, H> {
    fn run(&mut self, times: u32) -> Result<()> {
        (0..times).try_for_each(|_| self.device.upload(0, &self.host))
    }

    fn poison(&mut self) -> Result<()> {
        self.device.poison()
    }

    fn verify(&self) -> Result<()> {
        self.device.inspect(MIB, |at, bytes| {
            compare(at, bytes, &self.host[at..][..bytes.len()])
        })
    }
}

impl<H: Deref<Target = [u8]>> Job for Upload<'_, H> {
    unsafe fn start(&mut self, queue: &Queue<'_>) -> Result<()> {
        let size = self.host.len();
        // SAFETY: both ranges belong to this job, which the caller keeps until the copy has ended.
        unsafe { queue.enqueue_copy(self.device.at(0, size), self.host.as_ptr(), size, false) }
    }
}

/// Downloads into the end of `host`, so that a spare byte at its start misaligns the copy.
struct Download<'a, H> {
    device: DeviceMemory<'a>,
    host: H,
    data: &'a [u8],
}

impl<'a, H> Download<'a, H> {
    fn new(device: DeviceMemory<'a>, host: H, data: &'a [u8]) -> Result<Self> {
        device.upload(0, data)?;
        Ok(Self { device, host, data })
    }
}

impl<H: DerefMut<Target = [u8]>> Trial for Download<'_, H> {
    fn run(&mut self, times: u32) -> Result<()> {
        let spare = self.host.len() - self.data.len();
        (0..times).try_for_each(|_| self.device.download(0, &mut self.host[spare..]))
    }

    fn poison(&mut self) -> Result<()> {
        self.host.fill(POISON);
        Ok(())
    }

    fn verify(&self) -> Result<()> {
        compare(
            0,
            &self.host[self.host.len() - self.data.len()..],
            self.data,
        )
    }
}

impl<H: DerefMut<Target = [u8]>> Job for Download<'_, H> {
    unsafe fn start(&mut self, queue: &Queue<'_>) -> Result<()> {
        let (size, spare) = (self.data.len(), self.host.len() - self.data.len());
        let to = self.host[spare..].as_mut_ptr();
        // SAFETY: both ranges belong to this job, which the caller keeps and leaves alone until the
        // copy has ended.
        unsafe { queue.enqueue_copy(to, self.device.at(0, size), size, false) }
    }
}

struct HostCopy<'a> {
    queue: &'a Queue<'a>,
    with_event: bool,
    to: Pinned<'a>,
    from: &'a [u8],
}

impl Trial for HostCopy<'_> {
    fn run(&mut self, times: u32) -> Result<()> {
        (0..times).try_for_each(|_| {
            self.queue
                .copy_on_host(&mut self.to, self.from, self.with_event)
        })
    }

    fn poison(&mut self) -> Result<()> {
        self.to.fill(POISON);
        Ok(())
    }

    fn verify(&self) -> Result<()> {
        compare(0, &self.to, self.from)
    }
}

struct UploadRows<'a> {
    device: DeviceMemory<'a>,
    host: &'a [u8],
    rows: Rows,
}

impl Trial for UploadRows<'_> {
    fn run(&mut self, times: u32) -> Result<()> {
        (0..times).try_for_each(|_| self.device.upload_rows(0, self.host, self.rows))
    }

    fn poison(&mut self) -> Result<()> {
        self.device.poison()
    }

    fn verify(&self) -> Result<()> {
        let Rows {
            width, to_pitch, ..
        } = self.rows;
        let gap = vec![POISON; to_pitch - width];
        self.device.inspect(to_pitch, |at, row| {
            compare(at, &row[..width], &self.host[at..][..width])?;
            compare(at + width, &row[width..], &gap)
        })
    }
}

struct Fill<'a> {
    device: DeviceMemory<'a>,
    pattern: Vec<u8>,
}

impl Trial for Fill<'_> {
    fn run(&mut self, times: u32) -> Result<()> {
        (0..times).try_for_each(|_| self.device.fill(0, self.device.size(), &self.pattern))?;
        self.device.finish()
    }

    fn poison(&mut self) -> Result<()> {
        self.device.poison()
    }

    fn verify(&self) -> Result<()> {
        let tile = self.pattern.repeat(16 * KIB / self.pattern.len());
        self.device.inspect(tile.len(), |at, bytes| {
            compare(at, bytes, &tile[..bytes.len()])
        })
    }
}

/// It holds no memory between runs: a live small allocation would keep the driver's block mapped,
/// and hide what a program pays for its only one.
struct Allocate<'a> {
    route: &'a dyn Route,
    size: usize,
}

impl Trial for Allocate<'_> {
    fn run(&mut self, times: u32) -> Result<()> {
        (0..times).try_for_each(|_| DeviceMemory::cycle(self.route, self.size))
    }

    fn poison(&mut self) -> Result<()> {
        Ok(())
    }

    /// No bytes moved, so this shows instead that such an allocation holds what is put in it.
    fn verify(&self) -> Result<()> {
        let memory = DeviceMemory::poisoned(self.route, self.size)?;
        memory.inspect(1, |at, byte| compare(at, byte, &[POISON]))
    }
}
