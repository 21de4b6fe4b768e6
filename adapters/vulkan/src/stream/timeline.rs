//! The part of a stream that its marks share. Nobody waits for the device while holding its lock.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use ur_api::backend::{Mark, StreamRole};
use ur_api::{Result, error};

use super::Shared;
use super::batch::Stamp;
use super::recorder::Recorder;
use super::semaphore::Semaphore;

pub struct Timeline {
    recorder: Mutex<Recorder>,
    pub semaphore: Arc<Semaphore>,
}

impl Timeline {
    pub fn new(shared: &Arc<Shared>, role: StreamRole) -> Result<Arc<Self>> {
        let semaphore = Semaphore::new(&shared.gpu)?;
        Ok(Arc::new(Self {
            recorder: Mutex::new(Recorder::new(shared.clone(), semaphore.clone(), role)),
            semaphore,
        }))
    }

    /// The recorder, once its backlog leaves room for more.
    pub fn recorder(&self) -> Result<MutexGuard<'_, Recorder>> {
        let mut recorder = self.recorder.lock();
        while let Some(oldest) = recorder.overdue() {
            MutexGuard::unlocked(&mut recorder, || self.semaphore.wait(oldest))?;
            recorder.retire()?;
        }
        recorder.check()?;
        Ok(recorder)
    }

    pub fn flush(&self) -> Result<()> {
        self.recorder.lock().flush()
    }

    pub fn finish(&self) -> Result<()> {
        let mut recorder = self.recorder.lock();
        // Even a stream that failed waits for what it did submit, whose memory is freed next.
        let flushed = recorder.flush();
        let submitted = recorder.submitted();
        MutexGuard::unlocked(&mut recorder, || self.semaphore.wait(submitted))?;
        recorder.retire().and(flushed)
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
        let flushed = self.timeline.recorder.lock().flush_through(self.value);
        flushed.or_else(|_| self.timeline.finish())
    }
}

impl Mark for Point {
    fn is_reached(&self) -> Result<bool> {
        self.flush()?;
        let reached = self.timeline.semaphore.has_reached(self.value)?;
        if reached {
            self.timeline.recorder.lock().retire()?;
        }
        Ok(reached)
    }

    fn wait(&self) -> Result<()> {
        self.flush()?;
        self.timeline.semaphore.wait(self.value)?;
        self.timeline.recorder.lock().retire()
    }

    fn time(&self) -> Result<u64> {
        self.wait()?;
        let time = self.stamp.as_ref().and_then(|stamp| stamp.get().copied());
        time.ok_or_else(|| error!(PROFILING_INFO_NOT_AVAILABLE, "the mark was not timed"))
    }
}
