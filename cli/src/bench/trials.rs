//! The kinds of work that are timed, each with the memory it needs and the bytes it must leave.

use std::ops::{Deref, DerefMut};

use anyhow::Result;

use super::commands::{Batch, Commands, SLOT};
use super::timing::Trial;
use crate::data::{KIB, MIB, POISON, compare, pattern};
use crate::memory::{DeviceMemory, Direction, Pinned, Route, Rows};
use crate::ur::Queue;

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
    /// And free again.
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
            Self::Copy { pinned: true, .. } | Self::HostCopy { .. }
        )
    }

    /// The bytes of one operation.
    pub fn size(self) -> usize {
        match self {
            Self::Copy { size, .. }
            | Self::HostCopy { size, .. }
            | Self::UploadRows { size, .. }
            | Self::Fill { size, .. }
            | Self::Allocate { size } => size,
            Self::Commands(_) => SLOT,
        }
    }

    /// The operations in one run.
    pub fn operations(self) -> usize {
        if let Self::Commands(batch) = self {
            batch.count
        } else {
            1
        }
    }

    /// How much noise `prepare` must be given.
    pub fn noise(self) -> usize {
        match self {
            Self::Copy { size, .. } | Self::HostCopy { size, .. } => size + 1,
            Self::UploadRows { size, .. } => 2 * size,
            Self::Fill { .. } | Self::Commands(_) | Self::Allocate { .. } => 0,
        }
    }

    pub fn prepare<'a>(
        self,
        route: &'a dyn Route,
        queue: &'a Queue,
        noise: &'a [u8],
    ) -> Result<Box<dyn Trial + 'a>> {
        let device = |size| DeviceMemory::poisoned(route, size);
        Ok(match self {
            Self::Copy {
                direction,
                size,
                pinned,
            } => {
                let (device, data) = (device(size)?, &noise[1..=size]);
                let pinned = pinned.then(|| Pinned::new(route, size)).transpose()?;
                match (direction, pinned) {
                    (Direction::Up, None) => Box::new(Upload { device, host: data }),
                    (Direction::Up, Some(mut host)) => {
                        host.copy_from_slice(data);
                        Box::new(Upload { device, host })
                    }
                    (Direction::Down, None) => {
                        Box::new(Download::new(device, vec![POISON; size + 1], data)?)
                    }
                    (Direction::Down, Some(host)) => Box::new(Download::new(device, host, data)?),
                }
            }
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
            Self::Allocate { size } => Box::new(Allocate { route, size }),
        })
    }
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
