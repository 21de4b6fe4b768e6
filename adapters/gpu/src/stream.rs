//! Lowers commands to the one- and two-dimensional calls that the drivers have.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use ur_api::backend::{Command, Extent, Mark, Pitch, Place, Priority, Region, Stream};
use ur_api::ur::{Status, UsmAdviceFlags as Flags};
use ur_api::{Result, bail, error};

use crate::graph::{GpuRecording, graphs};
use crate::libraries::routines;
use crate::mark::GpuMark;
use crate::program::GpuKernel;
use crate::semaphore::{GpuSemaphore, semaphores};
use crate::{Advice, Driver, Location, Shared};

const WIDEST_PITCH: usize = i32::MAX as usize;

/// The flags that set and clear each advice. The rest mean nothing to these drivers.
const ADVICE: [(Advice, Flags, Flags); 5] = [
    (
        Advice::ReadMostly,
        Flags::SET_READ_MOSTLY,
        Flags::CLEAR_READ_MOSTLY,
    ),
    (
        Advice::PreferredLocation(Location::Device),
        Flags::SET_PREFERRED_LOCATION,
        Flags::CLEAR_PREFERRED_LOCATION,
    ),
    (
        Advice::PreferredLocation(Location::Host),
        Flags::SET_PREFERRED_LOCATION_HOST,
        Flags::CLEAR_PREFERRED_LOCATION_HOST,
    ),
    (
        Advice::AccessedBy(Location::Device),
        Flags::SET_ACCESSED_BY_DEVICE,
        Flags::CLEAR_ACCESSED_BY_DEVICE,
    ),
    (
        Advice::AccessedBy(Location::Host),
        Flags::SET_ACCESSED_BY_HOST,
        Flags::CLEAR_ACCESSED_BY_HOST,
    ),
];

pub struct GpuStream<D: Driver> {
    pub gpu: Arc<Shared<D>>,
    pub raw: D::Stream,
    /// False for a stream that the program has lent.
    pub owned: bool,
}

impl<D: Driver> GpuStream<D> {
    pub fn new(gpu: Arc<Shared<D>>, priority: Priority) -> Result<Self> {
        let raw = gpu.with(|driver| driver.create_stream(priority))?;
        Ok(Self {
            gpu,
            raw,
            owned: true,
        })
    }

    unsafe fn copy(&self, driver: &D, to: &Region, from: &Region) -> Result<()> {
        // Where slices outnumber rows, one call for each row of every slice is fewer calls.
        let (to, from) = match to.extent.depth > to.extent.height {
            true => (transposed(to), transposed(from)),
            false => (*to, *from),
        };
        let copy_planes = |by_row| {
            let mut pairs = planes(&to, by_row).zip(planes(&from, by_row));
            // SAFETY: each plane lies in a region that our caller keeps valid until the copy ends.
            pairs.try_for_each(|(to, from)| unsafe {
                match to.extent.height {
                    1 => driver.copy(self.raw, to.start, from.start, to.extent.width),
                    _ => driver.copy_2d(self.raw, &to, &from),
                }
            })
        };
        let by_row = to.extent.height == 1 || to.pitch.row.max(from.pitch.row) > WIDEST_PITCH;
        match copy_planes(by_row) {
            // Within a device, a driver may refuse a pitch that it did not choose itself.
            Err(error) if !by_row && error.status() == Status::INVALID_VALUE => copy_planes(true),
            outcome => outcome,
        }
    }

    unsafe fn fill(&self, driver: &D, to: &Region, pattern: &[u8]) -> Result<()> {
        let mut pattern = Cow::Borrowed(pattern);
        for plane in planes(to, to.pitch.row > WIDEST_PITCH) {
            // SAFETY: the plane lies in a region that our caller keeps valid until the fill ends.
            unsafe { driver.fill(self.raw, &plane, &pattern) }?;
            if let phase @ 1.. = plane.bytes() % pattern.len() {
                pattern.to_mut().rotate_left(phase);
            }
        }
        Ok(())
    }

    unsafe fn advise(driver: &D, start: Place, size: usize, flags: Flags) -> Result<()> {
        for (advice, set, clear) in ADVICE {
            if flags.intersects(set | clear | Flags::DEFAULT) {
                // SAFETY: our caller keeps `size` bytes at `start` allocated during this call.
                unsafe { driver.advise(start, size, advice, flags.contains(set)) }?;
            }
        }
        Ok(())
    }
}

impl<D: Driver> Stream for GpuStream<D> {
    unsafe fn submit(&self, command: &Command<'_>) -> Result<()> {
        // SAFETY: the stream is ours, and our caller keeps the command's memory valid until it
        // ends.
        self.gpu.with(|driver| unsafe {
            match *command {
                Command::Copy { to, from } => self.copy(driver, &to, &from),
                Command::Fill { to, pattern } => self.fill(driver, &to, pattern),
                Command::Launch(launch) | Command::CooperativeLaunch(launch) => {
                    let kernel = ours::<GpuKernel<D>>(launch.kernel)?;
                    let is_cooperative = matches!(command, Command::CooperativeLaunch(_));
                    kernel.launch(driver, self.raw, &launch, is_cooperative)
                }
                Command::Replay(recording) => {
                    graphs(driver)?.launch(ours::<GpuRecording<D>>(recording)?.graph, self.raw)
                }
                Command::Routine(call) => routines(driver)?.run(self.raw, &call),
                Command::Wait(semaphore, value) => {
                    let semaphore = ours::<GpuSemaphore<D>>(semaphore)?.raw;
                    semaphores(driver)?.wait(self.raw, semaphore, value)
                }
                Command::Signal(semaphore, value) => {
                    let semaphore = ours::<GpuSemaphore<D>>(semaphore)?.raw;
                    semaphores(driver)?.signal(self.raw, semaphore, value)
                }
                // Such a device refuses hints, though the program may have managed memory on it.
                Command::Prefetch { .. } | Command::Advise { .. }
                    if !self.gpu.description.memory.shared_usm =>
                {
                    Ok(())
                }
                Command::Prefetch {
                    start,
                    size,
                    to_host,
                } => {
                    let to = if to_host {
                        Location::Host
                    } else {
                        Location::Device
                    };
                    driver.prefetch(self.raw, start, size, to)
                }
                Command::Advise {
                    start,
                    size,
                    advice,
                } => Self::advise(driver, start, size, advice),
                _ => bail!(UNSUPPORTED_FEATURE, "this driver cannot run {command:?}"),
            }
        })
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Mark>> {
        // SAFETY: the stream is ours.
        Ok(Arc::new(unsafe {
            GpuMark::record(&self.gpu, self.raw, timed)
        }?))
    }

    fn wait_for(&self, mark: &dyn Mark) -> Result<()> {
        let Some(mark) = (mark as &dyn Any).downcast_ref::<GpuMark<D>>() else {
            return mark.wait();
        };
        // SAFETY: the stream is ours, and the mark keeps its event for the call.
        self.gpu
            .with(|driver| unsafe { driver.stream_wait(self.raw, mark.event) })
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is ours.
        self.gpu
            .regardless(|driver| unsafe { driver.finish_stream(self.raw) })
    }
}

impl<D: Driver> Drop for GpuStream<D> {
    fn drop(&mut self) {
        if !self.owned {
            return;
        }
        // SAFETY: the stream is ours, and this is its last use.
        self.gpu
            .clean_up(|driver| unsafe { driver.destroy_stream(self.raw) });
    }
}

pub fn ours<T: Any>(object: &dyn Any) -> Result<&T> {
    object
        .downcast_ref()
        .ok_or_else(|| error!(INVALID_OPERATION, "the object is another backend's"))
}

/// The same bytes, with rows and slices exchanged.
fn transposed(region: &Region) -> Region {
    let Region {
        start,
        extent,
        pitch,
    } = *region;
    Region {
        start,
        extent: Extent {
            height: extent.depth,
            depth: extent.height,
            ..extent
        },
        pitch: Pitch {
            row: pitch.slice,
            slice: pitch.row,
        },
    }
}

/// The region's slices, or its single rows.
fn planes(region: &Region, by_row: bool) -> impl Iterator<Item = Region> + use<> {
    let Region {
        start,
        extent,
        pitch,
    } = *region;
    let (height, per_slice) = if by_row {
        (1, extent.height)
    } else {
        (extent.height, 1)
    };
    (0..extent.depth * per_slice).map(move |index| Region {
        start: start.advance(index / per_slice * pitch.slice + index % per_slice * pitch.row),
        extent: Extent {
            height,
            depth: 1,
            ..extent
        },
        pitch,
    })
}
