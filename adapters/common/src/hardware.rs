//! One physical device, and what all its platforms, sub-devices and contexts share.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use core_mem::host::Team;
use core_mem::pool::{Piece, Pool};
use core_mem::staging::Stager;
use ferrule_config::{AdapterConfig, log};
use parking_lot::Mutex;
use ur_api::backend::{self, Description, MemoryKind, Place, Priority};
use ur_api::{HostPtrPolicy, Owner, Result};

use crate::background::Serial;
use crate::queue::{Step, Timeline, Turn};
use crate::settings;

pub struct Hardware {
    pub driver: Arc<dyn backend::Device>,
    pub policy: HostPtrPolicy,
    pub pool: Pool,
    pub stager: Stager,
    pub team: Arc<Team>,
    pub counters: Counters,
    /// Drops what was released while commands still used it.
    pub reaper: Serial,
    spare_timelines: Mutex<Vec<Timeline>>,
    contexts: AtomicUsize,
}

#[derive(Default)]
pub struct Counters {
    pub shadows_made: AtomicU64,
    pub write_backs: AtomicU64,
    pub bytes_written_back: AtomicU64,
}

/// A piece of a device's pool. Its owner must not drop it while a command uses it.
pub struct Memory {
    pub hardware: &'static Hardware,
    pub start: Place,
    piece: Option<Piece>,
}

impl Hardware {
    /// It is never dropped, so that nothing calls a driver that has already shut down at exit.
    pub fn new(
        driver: Arc<dyn backend::Device>,
        team: Arc<Team>,
        config: &AdapterConfig,
    ) -> &'static Self {
        let (description, tuning) = (driver.description(), &config.tuning);
        Box::leak(Box::new(Self {
            policy: config.host_pointers.apply(description.host_pointers),
            pool: Pool::new(driver.clone(), settings::pool_cache(tuning, description)),
            stager: Stager::new(
                driver.clone(),
                team.clone(),
                settings::staging_limits(tuning),
            ),
            team,
            counters: Counters::default(),
            reaper: Serial::default(),
            spare_timelines: Mutex::default(),
            contexts: AtomicUsize::new(0),
            driver,
        }))
    }

    pub fn description(&self) -> &Description {
        self.driver.description()
    }

    /// Whether any host pointer is as good to the device as its own memory.
    pub fn is_the_host(&self) -> bool {
        self.description().transfers.runs_on_host && self.description().memory.unified
    }

    /// libsycl frees a buffer's host memory before the buffer if the device says that it is
    /// unified, so only a device that never has anything to write back may say so.
    pub fn never_stages(&self) -> bool {
        self.is_the_host() && self.policy.staging == Owner::Runtime
    }

    pub fn allocate(
        &'static self,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
    ) -> Result<Memory> {
        let piece = match self.pool.allocate(kind, size, alignment) {
            Err(error) if error.is_out_of_memory() => {
                self.reaper.wait();
                self.stager.trim()?;
                self.pool.allocate(kind, size, alignment)
            }
            outcome => outcome,
        }?;
        Ok(Memory {
            hardware: self,
            start: piece.start,
            piece: Some(piece),
        })
    }

    /// Runs work outside any queue, and waits for it.
    pub fn run_now(&'static self, work: impl FnOnce(&mut Turn<'_>) -> Step) -> Result<()> {
        let spare = self.spare_timelines.lock().pop();
        let timeline =
            spare.unwrap_or_else(|| Timeline::new(self, self.driver.clone(), Priority::Normal));
        let outcome = Turn::patient(&timeline, false)
            .run(work)
            .and(timeline.drain());
        self.spare_timelines.lock().push(timeline);
        outcome
    }

    pub fn context_opened(&self) {
        self.contexts.fetch_add(1, Relaxed);
    }

    /// With the last context, everything that is cached goes back to the driver.
    pub fn context_closed(&self) {
        if self.contexts.fetch_sub(1, AcqRel) == 1 {
            self.spare_timelines.lock().clear();
            warn_on_failure(self.pool.trim().and(self.stager.trim()));
        }
    }
}

impl PartialEq for Hardware {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(piece) = self.piece.take() {
            // SAFETY: the piece is this pool's, and the owner has waited for its commands.
            warn_on_failure(unsafe { self.hardware.pool.free(piece) });
        }
    }
}

/// For a clean-up whose failure no call is left to report.
pub fn warn_on_failure(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn(error);
    }
}
