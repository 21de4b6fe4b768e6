//! A buffer's bytes, wherever they are, and the host-pointer contract.
//!
//! The bytes have a replica on the host and one on each device, unless a single device works on
//! the host's. Ranges move only when a command needs them, and residency changes only when that
//! command is submitted with success. So a write-back is no more than the host's last read.

mod native;

use std::iter;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use core_mem::flags::{Access, Backing};
use core_mem::region::{self, Span};
use core_mem::{Residency, Side, Transfer, host};
use ferrule_trace::{Activity, Route, Stopwatch};
use parking_lot::{Mutex, MutexGuard};
use ur_api::backend::MemoryKind;
use ur_api::{Result, ensure, error};

use super::replica::{Replica, Replicas};
use crate::memory::{Fenced, Located, Memory, Passed, PhysicalDevice, Reach, transfer};
use crate::object::context::Context;
use crate::schedule::{self, Fence, Step, Stop, Submission, Usage};

/// The host's replica. That of the context's nth device is n + 1.
const HOST: usize = 0;

pub struct Storage {
    id: u64,
    size: usize,
    home: Option<Home>,
    replicas: Fenced<Replicas>,
    /// None when the host's replica is the only one.
    contents: Option<Mutex<Contents>>,
    /// The buffer and sub-buffers that the program still holds.
    windows: AtomicUsize,
    /// Set when the home has been given back, after which only a command buffer can still ask.
    closed: AtomicBool,
    native: native::Native,
    pub context: Arc<Context>,
}

/// Where the current bytes are.
struct Contents {
    residency: Residency,
    /// For each replica. A range is current there only behind the command that fills it.
    filling: Box<[Fence]>,
}

/// The memory of a `USE_HOST_POINTER` buffer.
struct Home {
    address: usize,
    /// Unset for a read-only buffer until something would write it.
    writable: OnceLock<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostAccess {
    Read,
    Write,
    /// The host replaces every byte, so none needs to come first.
    Overwrite,
    /// The end of a `Write` or an `Overwrite`.
    EndWrite,
    /// An `Overwrite` and its end in one: the host has the new bytes already.
    Replace,
}

impl Storage {
    /// # Safety
    /// A pointer in `backing` is good for `size` bytes; a borrowed one until the storage is closed.
    pub unsafe fn new(
        context: Arc<Context>,
        size: usize,
        access: Access,
        backing: Backing,
    ) -> Result<Arc<Self>> {
        let read_only = access == Access::ReadOnly;
        let sole = (context.physical_devices.len() == 1).then(|| context.physical_devices[0]);
        let (home, only_replica) = match backing {
            Backing::Borrowed(host) => {
                let mut watch = Stopwatch::start();
                // SAFETY: our caller keeps the borrowed `size` bytes valid until the storage is
                // closed.
                let in_place =
                    |physical| unsafe { Replica::in_place(physical, host, size, read_only) };
                let traced = |_: &_| watch.lap(Activity::Move(Route::InPlace, size));
                (Some(host), sole.and_then(in_place).inspect(traced))
            }
            Backing::Owned { on_host, .. } => (None, Self::on_host(&context, sole, size, on_host)?),
        };
        let count = if only_replica.is_some() {
            1
        } else {
            1 + context.physical_devices.len()
        };
        let mut storage = Self::empty(context, size, count);
        storage.home = home.map(|host| Home {
            address: host.addr().get(),
            writable: if read_only {
                OnceLock::new()
            } else {
                true.into()
            },
        });
        if let Some(replica) = only_replica.or(home.map(Replica::borrowed)) {
            storage.replicas.0[HOST].get_or_init(|| replica);
        }
        // With one device there is no choice to wait for, and a lack of memory shows at once.
        let first = storage.replica_of(storage.context.physical_devices[0]);
        if sole.is_some() {
            storage.replica(first)?;
        }
        match backing {
            Backing::Borrowed(_) => storage.note_written(HOST, &storage.whole()),
            Backing::Owned {
                copy_of: Some(source),
                ..
            } => {
                // SAFETY: our caller passes `size` readable bytes at `source`.
                unsafe { storage.initialise(source) }?;
            }
            Backing::Owned { .. } if sole.is_some() => {
                storage.note_written(first, &storage.whole())
            }
            Backing::Owned { .. } => {}
        }
        Ok(Arc::new(storage))
    }

    /// With room for `count` replicas, of which none is made yet.
    fn empty(context: Arc<Context>, size: usize, count: usize) -> Self {
        let replicas = Replicas(iter::repeat_with(OnceLock::new).take(count).collect());
        let contents = || Contents {
            residency: Residency::new(count),
            filling: vec![Fence::default(); count].into(),
        };
        Self {
            id: schedule::Access::new_object_id(),
            size,
            home: None,
            replicas: Fenced::new(replicas, Reach::Named, &context.releases),
            contents: (count > 1).then(contents).map(Mutex::new),
            windows: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            native: native::Native::default(),
            context,
        }
    }

    pub fn usage(&self) -> &Usage {
        self.replicas.usage()
    }

    /// Visits a command's use of `span`, under each of the names that other commands may know it
    /// by: its offsets, and the addresses that maps, host pointers and native handles give.
    pub fn for_each_access(
        &self,
        span: &Span,
        writes: bool,
        visit: &mut dyn FnMut(schedule::Access),
    ) {
        if self.contents.is_some() {
            visit(schedule::Access::to_object(
                self.id,
                region::hull(span),
                writes,
            ));
        }
        let exposed = iter::once(HOST).chain(self.lent());
        for replica in exposed.filter_map(|index| self.replicas.0[index].get()) {
            visit(schedule::Access::to_addresses(
                region::hull(&replica.locate(span).addresses()),
                writes,
            ));
        }
    }

    pub fn home_address(&self) -> Option<usize> {
        self.home.as_ref().map(|home| home.address)
    }

    /// Where a map of the first byte points.
    pub fn host_address(&self) -> Result<usize> {
        let start = self.replica(HOST)?.locate(&self.whole()).region.start;
        Ok(start.host.map_or(start.address, |host| host.addr().get()))
    }

    /// Refuses a write that could never go home.
    pub fn check_writable(&self) -> Result<()> {
        let Some(Home { address, writable }) = &self.home else {
            return Ok(());
        };
        ensure!(
            *writable.get_or_init(|| host::is_writable(*address..address + self.size)),
            INVALID_OPERATION,
            "the buffer's host memory at {address:#x} is mapped read-only"
        );
        Ok(())
    }

    /// Brings `span` up to date on the device, and says where it is.
    pub fn read(
        &self,
        physical: &PhysicalDevice,
        submission: &Submission<'_>,
        span: &Span,
    ) -> Step<Located> {
        let index = self.replica_of(physical);
        if let Some(mut contents) = self.lock(submission)? {
            let stale = contents.residency.transfers(index, span);
            if !stale.is_empty() {
                submission.may_block()?;
                self.refresh(&mut contents, index, stale)?;
            }
        }
        Ok(self.replica(index)?.locate(span))
    }

    /// Has `write` replace `span` on the device.
    pub fn write(
        &self,
        physical: &PhysicalDevice,
        submission: &mut Submission<'_>,
        span: &Span,
        write: impl FnOnce(&mut Submission<'_>, Located) -> Step,
    ) -> Step {
        drop(self.lock(submission)?);
        write(
            submission,
            self.replica(self.replica_of(physical))?.locate(span),
        )?;
        self.wrote(physical, submission, span);
        Ok(())
    }

    /// Notes that the submitted command has changed `span`.
    pub fn wrote(&self, physical: &PhysicalDevice, submission: &Submission<'_>, span: &Span) {
        if let Some(contents) = self
            .contents
            .as_ref()
            .filter(|_| !submission.is_recording())
        {
            let (mut contents, index) = (contents.lock(), self.replica_of(physical));
            contents.residency.written(index, span);
            submission.add_progress_to(&mut contents.filling[index]);
        }
    }

    /// Does what `read`, or else `write`, does before the command itself.
    pub fn prepare(
        &self,
        physical: &PhysicalDevice,
        submission: &Submission<'_>,
        span: &Span,
        reads: bool,
    ) -> Step {
        if reads {
            self.read(physical, submission, span).map(drop)
        } else {
            self.lock(submission).map(drop)
        }
    }

    pub fn access_from_host(
        &self,
        submission: &mut Submission<'_>,
        span: &Span,
        access: HostAccess,
    ) -> Step {
        if submission.is_recording() {
            return Err(Stop::WouldBlock);
        }
        let Some(mut contents) = self.lock(submission)? else {
            return Ok(());
        };
        if matches!(access, HostAccess::Read | HostAccess::Write) {
            self.distrust_copies(&mut contents, span);
        }
        let stale = match access {
            HostAccess::Overwrite | HostAccess::Replace => Vec::new(),
            _ => contents.residency.transfers(HOST, span),
        };
        if !stale.is_empty() {
            if access == HostAccess::EndWrite {
                // The map failed, so the host has nothing to give.
                return Ok(());
            }
            submission.on_host(usize::MAX)?;
            self.refresh(&mut contents, HOST, stale)?;
        }
        if access != HostAccess::Read {
            contents.residency.written(HOST, span);
        }
        if matches!(access, HostAccess::EndWrite | HostAccess::Replace) {
            self.update_lent(submission, &mut contents, span)?;
        }
        Ok(())
    }

    pub(super) fn open(&self) {
        self.windows.fetch_add(1, Relaxed);
    }

    /// Refuses a last release that would wait for the host task that makes it.
    pub fn check_can_close(&self) -> Result<()> {
        match self.windows.load(Relaxed) == 1 && self.programs_replica().is_some() {
            true => self.usage().fence().check_can_pass(),
            false => Ok(()),
        }
    }

    /// With the last window, the host range gets the buffer's bytes and is never touched again.
    pub(super) fn close(&self) -> Result<()> {
        let is_last = self.windows.fetch_sub(1, AcqRel) == 1;
        let Some(home) = self.programs_replica().filter(|_| is_last) else {
            return Ok(());
        };
        let fence = self.usage().fence();
        let ended = fence.wait_for_success();
        self.closed.store(true, Relaxed);
        if let Some(replica) = self.replicas.0[home].get() {
            replica.end_import(&Passed::after_waiting_for(&fence));
        }
        // The program cannot try again, and the device may have the only copy.
        ended.and(self.write_back(home).or_else(|_| self.write_back(home)))
    }

    /// The replica that is the program's own memory, if one is.
    fn programs_replica(&self) -> Option<usize> {
        self.home.as_ref().map(|_| HOST).or(self.native.adopted)
    }

    fn write_back(&self, home: usize) -> Result<()> {
        let Some(mut contents) = self.contents.as_ref().map(Mutex::lock) else {
            return Ok(());
        };
        self.distrust_copies(&mut contents, &self.whole());
        let stale = contents.residency.transfers(home, &self.whole());
        self.refresh(&mut contents, home, stale)
    }

    /// One replica for both sides, where the device works on host memory or is asked to.
    fn on_host(
        context: &Context,
        sole: Option<&'static PhysicalDevice>,
        size: usize,
        asked: bool,
    ) -> Result<Option<Replica>> {
        let suits = |device: &&PhysicalDevice| {
            (asked || device.is_the_host()) && device.description().memory.host_usm
        };
        let memory = sole.filter(suits).map(|physical| {
            Memory::allocate(physical, None, &context.releases, MemoryKind::Host, size, 0)
        });
        Ok(memory.transpose()?.map(Replica::Pooled))
    }

    unsafe fn initialise(&self, source: NonNull<u8>) -> Result<()> {
        let whole = self.whole();
        let source = Replica::borrowed(source).locate(&whole);
        let physical = self.context.physical_devices[0];
        // SAFETY: our caller keeps the source valid for the call, and the copy ends within it.
        let copy = |submission: &mut Submission<'_>, target| unsafe {
            transfer::copy(physical, submission, target, source)
        };
        physical.run_now(|submission| self.write(physical, submission, &whole, copy))
    }

    /// Copies the stale ranges to a replica, and waits for them.
    fn refresh(&self, contents: &mut Contents, index: usize, stale: Vec<Transfer>) -> Result<()> {
        let Some(first) = stale.first() else {
            return Ok(());
        };
        let mover = |source: usize| {
            self.context.physical_devices[if index == HOST { source } else { index } - 1]
        };
        let physical = mover(first.source);
        let mut watch = Stopwatch::start();
        let bytes: usize = stale.iter().map(Transfer::bytes).sum();
        for step in stale {
            let target = self.replica(index)?.locate(&step.span);
            let source = self.replica(step.source)?.locate(&step.span);
            let locate = |side| match side {
                Side::Source => source,
                Side::Target => target,
                Side::Scratch(region) => Located::pageable(region),
            };
            let mover = mover(step.source);
            let copy = |to, from| {
                match from {
                    Side::Source => contents.filling[step.source].wait()?,
                    Side::Target => contents.filling[index].wait()?,
                    Side::Scratch(_) => {}
                }
                let (to, from) = (locate(to), locate(from));
                // SAFETY: two sides share no byte, and both outlive the wait.
                mover.run_now(|submission| unsafe { transfer::copy(mover, submission, to, from) })
            };
            // SAFETY: the replica holds the span. The caller's command reads all of that span, so
            // only earlier commands may write it, and a copy that reads the target waits for those.
            unsafe { step.run(target.region.start.host, copy) }?;
            contents.residency.transferred(index, step);
        }
        if index == HOST && self.home.is_some() {
            let counters = &physical.counters;
            counters.write_backs.fetch_add(1, Relaxed);
            counters.bytes_written_back.fetch_add(bytes as u64, Relaxed);
            watch.lap(Activity::Move(Route::WrittenBack, bytes));
        } else if self.is_shadowed_on(physical) {
            watch.lap(Activity::Move(Route::Shadowed, bytes));
        }
        Ok(())
    }

    /// Another command holds the lock while it moves ranges, which only a blocking one waits for.
    fn lock(&self, submission: &Submission<'_>) -> Step<Option<MutexGuard<'_, Contents>>> {
        if self.closed.load(Relaxed) {
            return Err(error!(
                INVALID_MEM_OBJECT,
                "a buffer over the program's memory has been released"
            )
            .into());
        }
        // A recording leaves residency to its replays.
        let Some(contents) = self
            .contents
            .as_ref()
            .filter(|_| !submission.is_recording())
        else {
            return Ok(None);
        };
        let guard = if submission.is_blocking() {
            Some(contents.lock())
        } else {
            contents.try_lock()
        };
        guard.map(Some).ok_or(Stop::WouldBlock)
    }

    fn note_written(&self, index: usize, span: &Span) {
        if let Some(contents) = &self.contents {
            contents.lock().residency.written(index, span);
        }
    }

    fn replica_of(&self, physical: &PhysicalDevice) -> usize {
        let position = self
            .context
            .physical_devices
            .iter()
            .position(|device| *device == physical);
        position
            .filter(|_| self.contents.is_some())
            .map_or(HOST, |position| position + 1)
    }

    /// A replica, which is made on first use.
    fn replica(&self, index: usize) -> Result<&Replica> {
        if let Some(replica) = self.replicas.0[index].get() {
            return Ok(replica);
        }
        let replica = match index
            .checked_sub(1)
            .map(|device| self.context.physical_devices[device])
        {
            None => Replica::mirror(self.size)?,
            Some(physical) => {
                let releases = &self.context.releases;
                let memory =
                    Memory::allocate(physical, None, releases, MemoryKind::Device, self.size, 0)?;
                if self.is_shadowed_on(physical) {
                    physical.counters.shadows_made.fetch_add(1, Relaxed);
                }
                Replica::Pooled(memory)
            }
        };
        if let Err(spare) = self.replicas.0[index].set(replica) {
            // Another thread was quicker.
            drop(Fenced::new(spare, Reach::Named, &self.context.releases));
        }
        self.replica(index)
    }

    /// Whether the device has a copy of memory that it might have used in place.
    fn is_shadowed_on(&self, physical: &PhysicalDevice) -> bool {
        self.home.is_some() && physical.description().memory.unified
    }

    fn whole(&self) -> Span {
        Span::line(0, self.size)
    }
}
