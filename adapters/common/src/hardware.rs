//! One physical device, and what all its platforms, sub-devices and contexts share.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use core_mem::host::Team;
use core_mem::pool::{Footprint, Limits, Piece, Pool, Usage};
use core_mem::staging::Stager;
use ferrule_config::AdapterConfig;
use ferrule_trace::log;
use parking_lot::Mutex;
use ur_api::backend::{self, Block, Description, Link, Mark, MemoryKind, Place, Priority};
use ur_api::{HostPtrPolicy, Owner, Result, ensure};

use crate::background::Serial;
use crate::queue::{Roster, Step, Timeline, Turn};
use crate::usm::Pins;
use crate::{exit, settings};

pub struct Hardware {
    pub driver: Arc<dyn backend::Device>,
    pub compiler: Option<Box<dyn backend::Compiler>>,
    pub policy: HostPtrPolicy,
    pub pool: Arc<Pool>,
    /// What a pool has unless the program says otherwise.
    pub pool_limits: Limits,
    /// Those that the program made.
    other_pools: Mutex<Vec<Weak<Pool>>>,
    /// The pages of all its pools.
    pub footprint: Arc<Footprint>,
    /// Shared by all the devices of a driver.
    pub pins: &'static Pins,
    pub queues: Roster,
    pub stager: Stager,
    pub team: Arc<Team>,
    pub counters: Counters,
    /// Drops what was released while commands still used it, for all the devices of a driver.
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
    /// None for the device's own.
    pool: Option<Arc<Pool>>,
}

impl Hardware {
    /// It is never dropped, so that nothing calls a driver that has already shut down at exit.
    pub fn new(
        driver: Arc<dyn backend::Device>,
        team: Arc<Team>,
        pins: &'static Pins,
        reaper: Serial,
        config: &AdapterConfig,
    ) -> &'static Self {
        let (description, tuning) = (driver.description(), &config.tuning);
        let pool_limits = Limits::caching(settings::pool_cache(tuning, description));
        let footprint = Arc::<Footprint>::default();
        Box::leak(Box::new(Self {
            compiler: driver.compiler(),
            policy: config.host_pointers.apply(description.host_pointers),
            pool: Arc::new(Pool::new(driver.clone(), pool_limits, footprint.clone())),
            pool_limits,
            other_pools: Mutex::default(),
            footprint,
            pins,
            queues: Roster::default(),
            stager: Stager::new(
                driver.clone(),
                team.clone(),
                settings::staging_limits(tuning),
            ),
            team,
            counters: Counters::default(),
            reaper,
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
        self.allocate_from(None, kind, size, alignment)
    }

    /// Allocates from one of its pools, by default its own.
    pub fn allocate_from(
        &'static self,
        pool: Option<&Arc<Pool>>,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
    ) -> Result<Memory> {
        let source = pool.unwrap_or(&self.pool);
        let piece = self.with_room(|| source.allocate(kind, size, alignment))?;
        Ok(Memory {
            hardware: self,
            start: piece.start,
            piece: Some(piece),
            pool: pool.cloned(),
        })
    }

    /// Refuses the use of a driver that may have shut down.
    #[inline]
    pub fn check_open(&self) -> Result<()> {
        ensure!(
            !exit::has_closed() || self.is_the_host(),
            DEVICE_NOT_AVAILABLE,
            "the process is exiting, and the driver may have shut down"
        );
        Ok(())
    }

    /// The driver, for a call that must not be made once it may have shut down.
    #[inline]
    pub fn open_driver(&self) -> Result<&dyn backend::Device> {
        self.check_open().map(|()| &*self.driver)
    }

    /// Frees a block that is no pool's, for a destructor.
    ///
    /// # Safety
    /// The block is this driver's, and nothing uses it again.
    pub unsafe fn release(&self, block: Block) {
        if let Ok(driver) = self.open_driver() {
            // SAFETY: the same contract.
            warn_on_failure(unsafe { driver.free(block) });
        }
    }

    /// Calls the driver, and again with every cache emptied if memory has run out.
    #[inline]
    pub fn with_room<T>(&self, call: impl Fn() -> Result<T>) -> Result<T> {
        self.check_open()?;
        match call() {
            Err(error) if error.is_out_of_memory() => {
                self.make_room();
                call()
            }
            outcome => outcome,
        }
    }

    #[cold]
    fn make_room(&self) {
        // The reaper may be waiting for the very queue whose turn this is.
        if !Turn::is_under_way() {
            self.reaper.wait();
        }
        warn_on_failure(self.stager.trim());
        (self.pools().iter()).for_each(|pool| warn_on_failure(pool.trim()));
    }

    pub fn new_pool(&self, limits: Limits) -> Arc<Pool> {
        let pool = Arc::new(Pool::new(
            self.driver.clone(),
            limits,
            self.footprint.clone(),
        ));
        let mut others = self.other_pools.lock();
        others.retain(|pool| pool.strong_count() != 0);
        others.push(Arc::downgrade(&pool));
        pool
    }

    pub fn pools(&self) -> Vec<Arc<Pool>> {
        let others = self.other_pools.lock();
        others
            .iter()
            .filter_map(Weak::upgrade)
            .chain([self.pool.clone()])
            .collect()
    }

    /// A figure of usage, summed over its pools.
    pub fn pooled(&self, figure: impl Fn(Usage) -> usize) -> u64 {
        self.pools()
            .iter()
            .map(|pool| figure(pool.usage()) as u64)
            .sum()
    }

    /// What it could do to the device memory of `owner`.
    pub fn link(&self, owner: &Self) -> Result<Link> {
        match self.driver.peers() {
            _ if self == owner => Ok(Link {
                access: true,
                atomics: true,
            }),
            Some(peers) => self.check_open().and_then(|()| peers.link(&*owner.driver)),
            None => Ok(Link::default()),
        }
    }

    /// Runs work outside any queue, and waits for it.
    pub fn run_now(&'static self, work: impl FnOnce(&mut Turn<'_>) -> Step) -> Result<()> {
        self.on_spare_timeline(|timeline| {
            let outcome = Turn::patient(timeline, false).run(work);
            outcome.and(timeline.drain())
        })
    }

    pub fn reached_mark(&'static self) -> Result<Arc<dyn Mark>> {
        self.on_spare_timeline(|timeline| {
            let mark = timeline.mark(false)?;
            mark.wait().map(|()| mark)
        })
    }

    /// A timeline that has met a failure is not kept, as its stream may never work again.
    fn on_spare_timeline<T>(&'static self, work: impl FnOnce(&Timeline) -> Result<T>) -> Result<T> {
        self.check_open()?;
        let spare = self.spare_timelines.lock().pop();
        let timeline =
            spare.unwrap_or_else(|| Timeline::new(self, self.driver.clone(), Priority::Normal));
        work(&timeline).inspect(|_| self.spare_timelines.lock().push(timeline))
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

impl Memory {
    /// Memory that is not a pool's.
    pub fn borrowed(hardware: &'static Hardware, start: Place) -> Self {
        Self {
            hardware,
            start,
            piece: None,
            pool: None,
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(piece) = self.piece.take() {
            let pool = self.pool.as_ref().unwrap_or(&self.hardware.pool);
            // SAFETY: the piece is this pool's, and the owner has waited for its commands.
            warn_on_failure(unsafe { pool.free(piece) });
        }
    }
}

/// For a clean-up whose failure no call is left to report.
pub fn warn_on_failure(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn!("{error}");
    }
}
