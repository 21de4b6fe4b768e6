//! One physical device, and what all its platforms, sub-devices and contexts share.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use core_mem::host::Team;
use core_mem::pool::{Footprint, Limits, Pool, Usage};
use core_mem::staging::Stager;
use ferrule_config::AdapterConfig;
use parking_lot::Mutex;
use ur_api::backend::{self, Block, Description, Mark, Priority, Shareable};
use ur_api::{HostPtrPolicy, Owner, Result};

use super::weak_list::WeakList;
use super::when_idle::WhenIdle;
use super::{Passed, Pins, Releases};
use crate::driver::{Driver, settings, warn_on_failure};
use crate::schedule::{QueueRegistry, Step, StreamPool, Submission};

pub struct PhysicalDevice {
    pub driver: Driver,
    pub compiler: Option<Box<dyn backend::Compiler>>,
    pub policy: HostPtrPolicy,
    pub pool: Arc<Pool>,
    /// What a pool has unless the program says otherwise.
    pub pool_limits: Limits,
    /// Those that the program made.
    other_pools: WeakList<Pool>,
    /// The pages of its own pool, and of the others.
    own_footprint: Arc<Footprint>,
    other_footprint: Arc<Footprint>,
    /// Shared by all the devices of a driver.
    pub pins: Arc<Pins>,
    pub queues: Arc<QueueRegistry>,
    pub when_idle: WhenIdle,
    pub stager: Stager,
    pub team: Arc<Team>,
    /// As [`settings::in_force`] lists it.
    pub tuning: [u64; 5],
    pub counters: Counters,
    /// For work outside any queue.
    spare_streams: Mutex<Vec<StreamPool>>,
    releases: WeakList<Releases>,
    contexts: AtomicUsize,
}

#[derive(Default)]
pub struct Counters {
    pub shadows_made: AtomicU64,
    pub write_backs: AtomicU64,
    pub bytes_written_back: AtomicU64,
}

impl PhysicalDevice {
    /// It is never dropped, so that nothing calls a driver that has already shut down at exit.
    pub fn new(
        device: Arc<dyn backend::Device>,
        team: Arc<Team>,
        pins: Arc<Pins>,
        config: &AdapterConfig,
    ) -> &'static Self {
        let (description, tuning) = (device.description(), &config.tuning);
        let pool_limits = Limits::caching(settings::pool_cache(tuning, description));
        let (own_footprint, driver) = (Arc::<Footprint>::default(), Driver::new(device.clone()));
        // A kernel counts as a user of both allocations that its pointer may belong to. The pools
        // that a program makes have no gaps, so that they hold exactly what it has planned for.
        let own_limits = Limits {
            leaves_gaps: true,
            is_exportable: driver.is_the_host() && driver.offers(Shareable::Blocks),
            ..pool_limits
        };
        let physical: &Self = Box::leak(Box::new(Self {
            compiler: driver.compiler(),
            policy: config.host_pointers.apply(description.host_pointers),
            pool: Arc::new(Pool::new(device.clone(), own_limits, own_footprint.clone())),
            pool_limits,
            other_pools: WeakList::default(),
            own_footprint,
            other_footprint: Arc::default(),
            pins,
            queues: Arc::default(),
            when_idle: WhenIdle::default(),
            stager: Stager::new(
                device.clone(),
                team.clone(),
                settings::staging_limits(tuning),
            ),
            tuning: settings::in_force(tuning, description, &team),
            team,
            counters: Counters::default(),
            spare_streams: Mutex::default(),
            releases: WeakList::default(),
            contexts: AtomicUsize::new(0),
            driver,
        }));
        physical.driver.set_reclaim(|| physical.reclaim());
        physical
    }

    pub fn description(&self) -> &Description {
        self.driver.description()
    }

    /// What portable SPIR-V is translated for, on a device that can run it.
    pub fn target(&self) -> Option<ferrule_jit::Target> {
        ferrule_jit::target(self.compiler.as_ref()?.dialect()).ok()
    }

    pub fn is_the_host(&self) -> bool {
        self.driver.is_the_host()
    }

    /// libsycl frees a buffer's host memory before the buffer if the device says that it is
    /// unified, so only a device that never has anything to write back may say so.
    pub fn never_stages(&self) -> bool {
        self.is_the_host() && self.policy.staging == Owner::Runtime
    }

    /// Frees a block that is no pool's.
    ///
    /// # Safety
    /// The block is this driver's, and the fence that has passed holds every command that used it.
    pub unsafe fn free_block(&self, block: Block, _: &Passed) {
        // SAFETY: our caller knows the block to be ours and unused.
        warn_on_failure(
            self.driver
                .call_once(|device| unsafe { device.free(block) }),
        );
    }

    pub fn new_pool(&self, limits: Limits) -> Result<Arc<Pool>> {
        let footprint = self.other_footprint.clone();
        let new = |device: &Arc<dyn backend::Device>| {
            Ok(Arc::new(Pool::new(device.clone(), limits, footprint)))
        };
        let pool = self.driver.call_once(new)?;
        self.other_pools.push(&pool);
        Ok(pool)
    }

    /// A figure of usage, summed over its pools.
    pub fn pooled(&self, figure: impl Fn(Usage) -> usize) -> u64 {
        self.pools().map(|pool| figure(pool.usage()) as u64).sum()
    }

    /// Whether one of its pools holds the address, on loan or not.
    pub fn pools_hold(&self, address: usize) -> bool {
        self.own_footprint.contains(address) || self.other_footprint.contains(address)
    }

    /// Whether a pool holds an address that is in no live USM allocation, and no buffer has it
    /// either. Only the device's own pool lends to buffers.
    pub fn pools_hold_unused(&self, address: usize) -> bool {
        self.other_footprint.contains(address)
            || self.own_footprint.contains(address) && self.pool.is_vacant(address)
    }

    /// Runs work outside any queue, and waits for it.
    pub fn run_now(&self, work: impl FnOnce(&mut Submission<'_>) -> Step) -> Result<()> {
        self.on_spare_stream(|streams| Submission::run_alone(streams, work))
    }

    pub fn reached_mark(&self) -> Result<Arc<dyn Mark>> {
        self.on_spare_stream(Submission::reached_mark)
    }

    /// Waits for the releases that its contexts have put off.
    pub fn wait_for_releases(&self, awaits_program: bool) {
        // To list them could leave us with the last reference, which only a release may have.
        if Releases::may_release_here() {
            for releases in self.releases.live() {
                releases.wait(None, awaits_program);
            }
        }
    }

    pub(super) fn context_opened(&self, releases: &Arc<Releases>) {
        self.contexts.fetch_add(1, Relaxed);
        self.releases.push(releases);
    }

    /// With the last context, everything that is cached goes back to the driver.
    pub(super) fn context_closed(&self) {
        if self.contexts.fetch_sub(1, AcqRel) == 1 {
            warn_on_failure(self.driver.call_once(|_| {
                self.spare_streams.lock().clear();
                self.pool.trim().and(self.stager.trim())
            }));
        }
    }

    /// Empties every cache. It waits for no host task, which may be waiting for this thread.
    #[cold]
    fn reclaim(&self) {
        self.wait_for_releases(false);
        warn_on_failure(self.driver.call_once(|_| {
            let trimmed = self.pools().map(|pool| pool.trim());
            trimmed.fold(self.stager.trim(), Result::and)
        }));
    }

    fn pools(&self) -> impl Iterator<Item = Arc<Pool>> {
        (self.other_pools.live().into_iter()).chain([self.pool.clone()])
    }

    /// A stream that has met a failure is not kept, as it may never work again.
    fn on_spare_stream<T>(&self, work: impl FnOnce(&StreamPool) -> Result<T>) -> Result<T> {
        let new = || StreamPool::new(self.driver.clone(), Priority::Normal);
        let spare = self
            .driver
            .call_once(|_| Ok(self.spare_streams.lock().pop()))?;
        let streams = spare.unwrap_or_else(new);
        work(&streams).inspect(|_| self.spare_streams.lock().push(streams))
    }
}

impl PartialEq for PhysicalDevice {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}
