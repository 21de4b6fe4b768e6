//! The part of a stream that its marks share. Nobody waits for the device while holding its lock.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use ur_api::backend::{Mark, StreamRole};
use ur_api::{Result, error};

use super::Shared;
use super::batch::Stamp;
use super::batcher::Batcher;
use crate::gpu::Gpu;
use crate::queue::Signal;

pub struct Timeline {
    batcher: Mutex<Batcher>,
    gpu: Arc<Gpu>,
}

impl Timeline {
    pub fn new(shared: &Arc<Shared>, role: StreamRole) -> Arc<Self> {
        Arc::new(Self {
            batcher: Mutex::new(Batcher::new(shared.clone(), role)),
            gpu: shared.gpu.clone(),
        })
    }

    /// The batcher, once its backlog leaves room for more.
    pub fn batcher(&self) -> Result<MutexGuard<'_, Batcher>> {
        let mut batcher = self.batcher.lock();
        while let Some(oldest) = batcher.overdue() {
            self.wait_through(&mut batcher, oldest)?;
        }
        batcher.check()?;
        Ok(batcher)
    }

    pub fn flush(&self) -> Result<()> {
        self.batcher.lock().flush()
    }

    pub fn finish(&self) -> Result<()> {
        let mut batcher = self.batcher.lock();
        // Even a stream that failed waits for what it did submit, whose memory is freed next.
        let flushed = batcher.take_up_waits().and_then(|()| batcher.flush());
        let submitted = batcher.submitted();
        self.wait_through(&mut batcher, submitted).and(flushed)
    }

    /// For a batch that has been submitted.
    fn wait_through(&self, batcher: &mut MutexGuard<'_, Batcher>, number: u64) -> Result<()> {
        if let Some(signal) = batcher.signal(number) {
            MutexGuard::unlocked(batcher, || signal.wait(&self.gpu))?;
        }
        // SAFETY: it has been awaited, now or before.
        unsafe { batcher.retire_through(number) }
    }
}

/// The end of one batch.
pub struct Point {
    pub timeline: Arc<Timeline>,
    pub batch: u64,
    pub stamp: Option<Stamp>,
}

impl Point {
    fn flush(&self) -> Result<()> {
        let flushed = self.timeline.batcher.lock().flush_through(self.batch);
        flushed.or_else(|_| self.timeline.finish())
    }

    /// Submits the batch, and gives its signal if that is still to come.
    pub fn pending(&self) -> Result<Option<Signal>> {
        self.flush()?;
        let mut batcher = self.timeline.batcher.lock();
        match batcher.signal(self.batch) {
            Some(signal) if !signal.has_come(&self.timeline.gpu)? => Ok(Some(signal)),
            // SAFETY: its signal has come, now or before.
            _ => unsafe { batcher.retire_through(self.batch) }.map(|()| None),
        }
    }
}

impl Mark for Point {
    fn is_reached(&self) -> Result<bool> {
        Ok(self.pending()?.is_none())
    }

    fn wait(&self) -> Result<()> {
        self.flush()?;
        let mut batcher = self.timeline.batcher.lock();
        self.timeline.wait_through(&mut batcher, self.batch)
    }

    fn time(&self) -> Result<u64> {
        self.wait()?;
        let time = self.stamp.as_ref().and_then(|stamp| stamp.get().copied());
        time.ok_or_else(|| error!(PROFILING_INFO_NOT_AVAILABLE, "the mark was not timed"))
    }
}
