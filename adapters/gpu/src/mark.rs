//! Marks, made of pooled driver events, and their times on the host's clock.

use std::sync::Arc;

use parking_lot::Mutex;
use ur_api::backend::{Mark, Priority};
use ur_api::{Result, clock};

use crate::{Driver, Shared};

const MOST_SPARE_EVENTS: usize = 1024;
/// The drivers give intervals as `f32` milliseconds, which is a microsecond's precision this far.
const EPOCH_LIFE: u64 = 10_000_000_000;

pub struct Events<D: Driver> {
    /// Untimed, and timed.
    spare: [Mutex<Vec<D::Event>>; 2],
    epoch: Mutex<Option<Epoch<D>>>,
}

/// An event whose time on the host's clock is known. Like the device, it is never dropped.
struct Epoch<D: Driver> {
    stream: D::Stream,
    event: D::Event,
    time: Option<u64>,
}

pub struct GpuMark<D: Driver> {
    gpu: Arc<Shared<D>>,
    pub event: D::Event,
    origin: Origin,
    /// On the host's clock, if we recorded it with timing; else 0.
    recorded_at: u64,
}

#[derive(Clone, Copy)]
enum Origin {
    Pool { timed: bool },
    Program { owned: bool },
}

impl<D: Driver> Default for Events<D> {
    fn default() -> Self {
        Self {
            spare: Default::default(),
            epoch: Mutex::new(None),
        }
    }
}

impl<D: Driver> GpuMark<D> {
    pub fn adopt(gpu: &Arc<Shared<D>>, event: D::Event, owned: bool) -> Self {
        Self {
            gpu: gpu.clone(),
            event,
            origin: Origin::Program { owned },
            recorded_at: 0,
        }
    }

    /// # Safety
    /// The stream is live, and this device's.
    pub unsafe fn record(gpu: &Arc<Shared<D>>, stream: D::Stream, timed: bool) -> Result<Self> {
        gpu.with(|driver| {
            let spare = gpu.events.spare[usize::from(timed)].lock().pop();
            let event = spare.map_or_else(|| driver.create_event(timed), Ok)?;
            let mark = Self {
                gpu: gpu.clone(),
                event,
                origin: Origin::Pool { timed },
                recorded_at: if timed { clock::now() } else { 0 },
            };
            // SAFETY: the event is the mark's, and our caller passes a live stream of this device.
            unsafe { driver.record(event, stream) }?;
            Ok(mark)
        })
    }
}

impl<D: Driver> Mark for GpuMark<D> {
    fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event is ours.
        self.gpu
            .regardless(|driver| unsafe { driver.is_reached(self.event) })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is ours.
        self.gpu
            .regardless(|driver| unsafe { driver.await_event(self.event) })
    }

    fn time(&self) -> Result<u64> {
        self.gpu.with(|driver| {
            let mut epoch = self.gpu.events.epoch.lock();
            let epoch = match &mut *epoch {
                Some(epoch) => epoch,
                none => none.insert(Epoch::new(driver)?),
            };
            let origin = epoch.recent_time(driver)?;
            // SAFETY: both events are ours, timed and reached.
            let since = unsafe { driver.milliseconds_between(epoch.event, self.event) }?;
            let time = origin.saturating_add_signed((f64::from(since) * 1e6) as i64);
            // A mark that seems older than its recording shows how early the epoch's time is.
            // Moving the epoch, not just this mark, keeps the intervals to later ones true.
            let lag = self.recorded_at.saturating_sub(time);
            epoch.time = Some(origin + lag);
            Ok(time + lag)
        })
    }
}

impl<D: Driver> Drop for GpuMark<D> {
    fn drop(&mut self) {
        match self.origin {
            // A stream that waits for the event took its state when it was told to, so reuse is safe.
            Origin::Pool { timed } => {
                let mut spare = self.gpu.events.spare[usize::from(timed)].lock();
                if spare.len() < MOST_SPARE_EVENTS {
                    return spare.push(self.event);
                }
            }
            Origin::Program { owned: false } => return,
            Origin::Program { owned: true } => {}
        }
        // SAFETY: the event is ours, and this is its last use.
        self.gpu
            .clean_up(|driver| unsafe { driver.destroy_event(self.event) });
    }
}

impl<D: Driver> Epoch<D> {
    fn new(driver: &D) -> Result<Self> {
        let event = driver.create_event(true)?;
        let stream = driver.create_stream(Priority::High).inspect_err(|_| {
            // SAFETY: the event is ours, and unused. The first failure is the one to report.
            let _ = unsafe { driver.destroy_event(event) };
        })?;
        Ok(Self {
            stream,
            event,
            time: None,
        })
    }

    fn recent_time(&mut self, driver: &D) -> Result<u64> {
        if let Some(time) = self
            .time
            .take()
            .filter(|time| clock::now() < time + EPOCH_LIFE)
        {
            return Ok(*self.time.insert(time));
        }
        // The first round warms the stream up. Reading the clock before the event errs early, so
        // that nothing seems to end after the host saw it end.
        let mut time = 0;
        for _ in 0..2 {
            time = clock::now();
            // SAFETY: the stream and the event are ours.
            unsafe {
                driver.record(self.event, self.stream)?;
                driver.await_event(self.event)?;
            }
        }
        Ok(*self.time.insert(time))
    }
}
