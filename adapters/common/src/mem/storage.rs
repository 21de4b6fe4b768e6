//! A buffer's bytes, wherever they are, and the host-pointer contract.
//!
//! The bytes have a replica on the host and one on each device, unless a single device works on
//! the host's. Ranges move only when a command needs them, and residency changes only when that
//! command has its turn and succeeds. So a write-back is no more than the host's last read.

mod native;

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::{iter, mem};

use core_mem::flags::{Access, Backing};
use core_mem::region::Span;
use core_mem::{Residency, Side, Transfer, host};
use ferrule_trace::{Activity, Route, Stopwatch};
use parking_lot::{Mutex, MutexGuard};
use ur_api::backend::MemoryKind;
use ur_api::{Result, ensure, error};

use super::replica::Replica;
use crate::context::Context;
use crate::hardware::Hardware;
use crate::queue::{Step, Stop, Turn, Uses};
use crate::work::{Located, transfer};

/// The host's replica. That of the context's nth device is n + 1.
const HOST: usize = 0;

pub struct Storage {
    pub context: Arc<Context>,
    size: usize,
    home: Option<Home>,
    replicas: Box<[OnceLock<Replica>]>,
    /// None when the host's replica is the only one.
    residency: Option<Mutex<Residency>>,
    /// The buffer and sub-buffers that the program still holds.
    windows: AtomicUsize,
    /// Set when the home has been given back, after which only a command buffer can still ask.
    closed: AtomicBool,
    native: native::Native,
    pub uses: Uses,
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
        let sole = (context.hardware.len() == 1).then(|| context.hardware[0]);
        let (home, only_replica) = match backing {
            Backing::Borrowed(host) => {
                let mut watch = Stopwatch::start();
                // SAFETY: the caller vouches for the range.
                let in_place =
                    |hardware| unsafe { Replica::in_place(hardware, host, size, read_only) };
                let traced = |_: &_| watch.lap(Activity::Move(Route::InPlace, size));
                (Some(host), sole.and_then(in_place).inspect(traced))
            }
            Backing::Owned { on_host, .. } => (None, Self::on_host(sole, size, on_host)?),
        };
        let count = if only_replica.is_some() {
            1
        } else {
            1 + context.hardware.len()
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
            storage.replicas[HOST].get_or_init(|| replica);
        }
        // With one device there is no choice to wait for, and a lack of memory shows at once.
        let first = storage.replica_of(storage.context.hardware[0]);
        if sole.is_some() {
            storage.replica(first)?;
        }
        match backing {
            Backing::Borrowed(_) => storage.note_written(HOST, &storage.whole()),
            Backing::Owned {
                copy_of: Some(source),
                ..
            } => {
                // SAFETY: the caller vouches for the source.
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
        Self {
            context,
            size,
            home: None,
            replicas: iter::repeat_with(OnceLock::new).take(count).collect(),
            residency: (count > 1).then(|| Mutex::new(Residency::new(count))),
            windows: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            native: native::Native::default(),
            uses: Uses::default(),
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

    /// Brings `span` up to date on the turn's device, and says where it is.
    pub fn read(&self, turn: &Turn<'_>, span: &Span) -> Step<Located> {
        let index = self.replica_of(turn.hardware());
        if let Some(mut residency) = self.lock(turn)? {
            let stale = residency.transfers(index, span);
            if !stale.is_empty() {
                turn.may_wait()?;
                self.refresh(&mut residency, index, stale)?;
            }
        }
        Ok(self.replica(index)?.locate(span))
    }

    /// Has `write` replace `span` on the turn's device.
    pub fn write(
        &self,
        turn: &mut Turn<'_>,
        span: &Span,
        write: impl FnOnce(&mut Turn<'_>, Located) -> Step,
    ) -> Step {
        drop(self.lock(turn)?);
        write(
            turn,
            self.replica(self.replica_of(turn.hardware()))?.locate(span),
        )?;
        self.wrote(turn, span);
        Ok(())
    }

    /// Notes that the turn's command has changed `span`.
    pub fn wrote(&self, turn: &Turn<'_>, span: &Span) {
        if !turn.is_recording() {
            self.note_written(self.replica_of(turn.hardware()), span);
        }
    }

    /// Does what `read`, or else `write`, does before the command itself.
    pub fn prepare(&self, turn: &Turn<'_>, span: &Span, reads: bool) -> Step {
        if reads {
            self.read(turn, span).map(drop)
        } else {
            self.lock(turn).map(drop)
        }
    }

    pub fn access_from_host(&self, turn: &mut Turn<'_>, span: &Span, access: HostAccess) -> Step {
        if turn.is_recording() {
            return Err(Stop::WouldBlock);
        }
        let Some(mut residency) = self.lock(turn)? else {
            return Ok(());
        };
        if matches!(access, HostAccess::Read | HostAccess::Write) {
            self.distrust_copies(&mut residency, span);
        }
        let stale = match access {
            HostAccess::Overwrite | HostAccess::Replace => Vec::new(),
            _ => residency.transfers(HOST, span),
        };
        if !stale.is_empty() {
            if access == HostAccess::EndWrite {
                // The map failed, so the host has nothing to give.
                return Ok(());
            }
            turn.on_host(usize::MAX)?;
            self.refresh(&mut residency, HOST, stale)?;
        }
        if access != HostAccess::Read {
            residency.written(HOST, span);
        }
        if matches!(access, HostAccess::EndWrite | HostAccess::Replace) {
            self.update_lent(turn, &mut residency, span)?;
        }
        Ok(())
    }

    pub(super) fn open(&self) {
        self.windows.fetch_add(1, Relaxed);
    }

    /// With the last window, the host range gets the buffer's bytes and is never touched again.
    pub(super) fn close(&self) -> Result<()> {
        let is_last = self.windows.fetch_sub(1, AcqRel) == 1;
        let home = self.home.as_ref().map(|_| HOST).or(self.native.adopted);
        let Some(home) = home.filter(|_| is_last) else {
            return Ok(());
        };
        let ended = self.uses.wait_for_success();
        self.closed.store(true, Relaxed);
        self.replicas[home].get().inspect(|it| it.end_import());
        // The program cannot try again, and the device may have the only copy.
        ended.and(self.write_back(home).or_else(|_| self.write_back(home)))
    }

    fn write_back(&self, home: usize) -> Result<()> {
        let Some(mut residency) = self.residency.as_ref().map(Mutex::lock) else {
            return Ok(());
        };
        self.distrust_copies(&mut residency, &self.whole());
        let stale = residency.transfers(home, &self.whole());
        self.refresh(&mut residency, home, stale)
    }

    /// One replica for both sides, where the device works on host memory or is asked to.
    fn on_host(
        sole: Option<&'static Hardware>,
        size: usize,
        asked: bool,
    ) -> Result<Option<Replica>> {
        let suits =
            |it: &&Hardware| (asked || it.is_the_host()) && it.description().memory.host_usm;
        let memory = sole
            .filter(suits)
            .map(|hardware| hardware.allocate(MemoryKind::Host, size, 0));
        Ok(memory.transpose()?.map(Replica::Pooled))
    }

    unsafe fn initialise(&self, source: NonNull<u8>) -> Result<()> {
        let whole = self.whole();
        let source = Replica::borrowed(source).locate(&whole);
        // SAFETY: the caller vouches for the source, and the copy ends before we return.
        let copy = |turn: &mut Turn<'_>, target| unsafe { transfer::copy(turn, target, source) };
        self.context.hardware[0].run_now(|turn| self.write(turn, &whole, copy))
    }

    /// Copies the stale ranges to a replica, and waits for them.
    fn refresh(&self, residency: &mut Residency, index: usize, stale: Vec<Transfer>) -> Result<()> {
        let Some(first) = stale.first() else {
            return Ok(());
        };
        let mover =
            |source: usize| self.context.hardware[if index == HOST { source } else { index } - 1];
        let hardware = mover(first.source);
        self.uses.wait_for_issued()?;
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
            let copy = |to, from| {
                let (to, from) = (locate(to), locate(from));
                // SAFETY: two sides share no byte, and both outlive the wait.
                mover(step.source).run_now(|turn| unsafe { transfer::copy(turn, to, from) })
            };
            // SAFETY: the target is ours, and its span is one that the caller is about to read.
            unsafe { step.run(target.region.start.host, copy) }?;
            residency.transferred(index, step);
        }
        if index == HOST && self.home.is_some() {
            let counters = &hardware.counters;
            counters.write_backs.fetch_add(1, Relaxed);
            counters.bytes_written_back.fetch_add(bytes as u64, Relaxed);
            watch.lap(Activity::Move(Route::WrittenBack, bytes));
        } else if self.is_shadowed_on(hardware) {
            watch.lap(Activity::Move(Route::Shadowed, bytes));
        }
        Ok(())
    }

    /// Another queue holds the lock while it moves ranges, which a hasty turn cannot wait for.
    fn lock(&self, turn: &Turn<'_>) -> Step<Option<MutexGuard<'_, Residency>>> {
        if self.closed.load(Relaxed) {
            return Err(error!(
                INVALID_MEM_OBJECT,
                "a buffer over the program's memory has been released"
            )
            .into());
        }
        // A recording leaves residency to its replays.
        let Some(residency) = self.residency.as_ref().filter(|_| !turn.is_recording()) else {
            return Ok(None);
        };
        let guard = if turn.is_patient() {
            Some(residency.lock())
        } else {
            residency.try_lock()
        };
        guard.map(Some).ok_or(Stop::WouldBlock)
    }

    fn note_written(&self, index: usize, span: &Span) {
        if let Some(residency) = &self.residency {
            residency.lock().written(index, span);
        }
    }

    fn replica_of(&self, hardware: &Hardware) -> usize {
        let position = self.context.hardware.iter().position(|it| *it == hardware);
        position
            .filter(|_| self.residency.is_some())
            .map_or(HOST, |position| position + 1)
    }

    /// A replica, which is made on first use.
    fn replica(&self, index: usize) -> Result<&Replica> {
        if let Some(replica) = self.replicas[index].get() {
            return Ok(replica);
        }
        let replica = match index
            .checked_sub(1)
            .map(|device| self.context.hardware[device])
        {
            None => Replica::mirror(self.size)?,
            Some(hardware) => {
                let memory = hardware.allocate(MemoryKind::Device, self.size, 0)?;
                if self.is_shadowed_on(hardware) {
                    hardware.counters.shadows_made.fetch_add(1, Relaxed);
                }
                Replica::Pooled(memory)
            }
        };
        Ok(self.replicas[index].get_or_init(|| replica))
    }

    /// Whether the device has a copy of memory that it might have used in place.
    fn is_shadowed_on(&self, hardware: &Hardware) -> bool {
        self.home.is_some() && hardware.description().memory.unified
    }

    fn whole(&self) -> Span {
        Span::line(0, self.size)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.context
            .drop_after(&self.uses, mem::take(&mut self.replicas));
    }
}
