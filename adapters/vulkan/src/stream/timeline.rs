//! The part of a stream that its marks share. Nobody waits for the device while holding its lock.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use ur_api::backend::{Mark, StreamRole};
use ur_api::{Result, error};

use super::Shared;
use super::batch::Stamp;
use super::batcher::Batcher;
use super::semaphore::Semaphore;

pub struct Timeline {
    batcher: Mutex<Batcher>,
    pub semaphore: Arc<Semaphore>,
}

impl Timeline {
    pub fn new(shared: &Arc<Shared>, role: StreamRole) -> Result<Arc<Self>> {
        let semaphore = Semaphore::new(&shared.gpu)?;
        Ok(Arc::new(Self {
            batcher: Mutex::new(Batcher::new(shared.clone(), semaphore.clone(), role)),
            semaphore,
        }))
    }

    /// The batcher, once its backlog leaves room for more.
    pub fn batcher(&self) -> Result<MutexGuard<'_, Batcher>> {
        let mut batcher = self.batcher.lock();
        while let Some(oldest) = batcher.overdue() {
            MutexGuard::unlocked(&mut batcher, || self.semaphore.wait(oldest))?;
            batcher.retire()?;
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
        let flushed = batcher.flush();
        let submitted = batcher.submitted();
        MutexGuard::unlocked(&mut batcher, || self.semaphore.wait(submitted))?;
        batcher.retire().and(flushed)
    }
}

/// The end of one batch.
pub struct Point {
    pub timeline: Arc<Timeline>,
    pub value: u64,
    pub stamp: Option<Stamp>,
}

impl Point {
    fn flush(&self) -> Result<()> {
        let flushed = self.timeline.batcher.lock().flush_through(self.value);
        flushed.or_else(|_| self.timeline.finish())
    }
}

impl Mark for Point {
    fn is_reached(&self) -> Result<bool> {
        self.flush()?;
        let reached = self.timeline.semaphore.has_reached(self.value)?;
        if reached {
            self.timeline.batcher.lock().retire()?;
        }
        Ok(reached)
    }

    fn wait(&self) -> Result<()> {
        self.flush()?;
        self.timeline.semaphore.wait(self.value)?;
        self.timeline.batcher.lock().retire()
    }

    fn time(&self) -> Result<u64> {
        self.wait()?;
        let time = self.stamp.as_ref().and_then(|stamp| stamp.get().copied());
        time.ok_or_else(|| error!(PROFILING_INFO_NOT_AVAILABLE, "the mark was not timed"))
    }
}
