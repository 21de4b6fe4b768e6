//! An event is the point at which it was last recorded.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;

use crate::Code;
use crate::call::{Outcome, misuse, require};
use crate::device::Gpu;
use crate::stream::{Point, Stream};

pub struct Event {
    gpu: &'static Gpu,
    timed: bool,
    last: Mutex<Option<Record>>,
}

#[derive(Clone)]
struct Record {
    point: Point,
    time: Arc<OnceLock<Instant>>,
}

impl Event {
    pub fn new(gpu: &'static Gpu, timed: bool) -> Self {
        let last = Mutex::new(None);
        Self { gpu, timed, last }
    }

    pub fn record(&self, stream: Arc<Stream>, doom: Option<Code>) -> Outcome {
        self.require_on(stream.gpu)?;
        let time = Arc::new(OnceLock::new());
        let stamp = time.clone();
        let point = stream.queue(doom, move || {
            stamp.get_or_init(Instant::now);
            Ok(())
        })?;
        *self.last.lock() = Some(Record { point, time });
        Ok(())
    }

    pub fn point(&self) -> Outcome<Point> {
        Ok(self.last()?.point)
    }

    /// Negative if `start` came later.
    pub fn milliseconds_since(&self, start: &Self) -> Outcome<f32> {
        self.require_on(start.gpu)?;
        let (start, end) = (start.time()?, self.time()?);
        let seconds = (end - start).as_secs_f64() - (start - end).as_secs_f64();
        Ok((seconds * 1e3) as f32)
    }

    fn time(&self) -> Outcome<Instant> {
        require!(self.timed, INVALID_HANDLE, "an event has timing disabled");
        let Record { point, time } = self.last()?;
        point.query()?;
        Ok(*time.wait())
    }

    /// HIP takes an event that was never recorded for a finished one, which hides a lost record.
    fn last(&self) -> Outcome<Record> {
        let last = self.last.lock().clone();
        last.ok_or_else(|| misuse!(INVALID_HANDLE, "the event was never recorded"))
    }

    fn require_on(&self, gpu: &Gpu) -> Outcome {
        require!(
            self.gpu == gpu,
            INVALID_HANDLE,
            "the event was made on device {}, not {}",
            self.gpu.ordinal,
            gpu.ordinal
        );
        Ok(())
    }
}
