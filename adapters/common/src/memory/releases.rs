//! What one context has let go of, until the commands that may use it have ended.
//!
//! Each resource waits for its own fence, so none holds up another. The commands that may use
//! anything are grouped in epochs, which spares each resource a copy of them all.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use core_mem::pool::Pool;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::fenced::{Passed, Reach, Resource};
use super::physical_device::PhysicalDevice;
use crate::driver::warn_on_failure;
use crate::handle::process;
use crate::schedule::threads::{self, PROGRAM};
use crate::schedule::{
    Fence, LONGEST_BACKLOG, Stream, Submission, Urgency, Usage, Wakeup, ensure_monitor,
};

pub struct Releases {
    devices: Vec<&'static PhysicalDevice>,
    /// The commands that may use any addressable memory, since the latest epoch began.
    pub unrestricted: Usage,
    state: Mutex<State>,
    changed: Condvar,
    /// Whether a sweep may find anything, which spares each allocation the lock.
    may_have_due: AtomicBool,
    /// Likewise for each free: whether the backlog may be at its longest.
    may_be_full: AtomicBool,
}

#[derive(Default)]
struct State {
    latest_id: u64,
    /// Those whose own fence has not passed, by id.
    pending: BTreeMap<u64, (Fence, Entry)>,
    /// The others, by their epoch and id. One is due when no epoch up to its own is left.
    passed: BTreeMap<(u64, u64), Entry>,
    /// The earlier unrestricted commands, as far as they have not ended. Ids start at 1.
    epochs: BTreeMap<u64, Fence>,
    /// Streams on which the program does what it likes.
    shared_streams: Vec<Arc<Stream>>,
    /// How many resources are being released at this moment.
    releasing: usize,
    is_sweep_scheduled: bool,
}

struct Entry {
    resource: Box<dyn Held>,
    /// The last epoch that it waits for, or 0.
    epoch: u64,
}

/// A [`Resource`] of any type.
trait Held: Send {
    fn release(self: Box<Self>, passed: &Passed);
    fn is_from(&self, pool: &Arc<Pool>) -> bool;
}

local! {
    static IS_SWEEPING: Cell<bool> = Cell::new(false);
}

impl Releases {
    /// For a new context over `devices`.
    pub fn new(devices: &[&'static PhysicalDevice]) -> Arc<Self> {
        let releases = Arc::new(Self {
            devices: devices.to_vec(),
            unrestricted: Usage::default(),
            state: Mutex::default(),
            changed: Condvar::new(),
            may_have_due: AtomicBool::new(false),
            may_be_full: AtomicBool::new(false),
        });
        (devices.iter()).for_each(|device| device.context_opened(&releases));
        releases
    }

    /// From now on, whatever is on the stream counts as unrestricted, while it is shared.
    pub fn note_shared(&self, stream: &Arc<Stream>) {
        self.state.lock().shared_streams.push(stream.clone());
    }

    /// The commands so far that may use any addressable memory.
    pub fn unrestricted_fence(&self) -> Fence {
        let mut fence = self.unrestricted.fence();
        let mut state = self.state.lock();
        state.add_shared_streams(&mut fence);
        state.epochs.values().for_each(|epoch| fence.extend(epoch));
        fence
    }

    /// Releases a resource at once if nothing may be using it, and otherwise in the background.
    #[inline]
    pub fn release_after(
        self: &Arc<Self>,
        mut fence: Fence,
        reach: Reach,
        resource: impl Resource,
    ) {
        let epoch = match reach {
            Reach::Named => 0,
            Reach::Addressable => self.close_epoch(),
        };
        match fence.has_passed() && epoch == 0 && self.may_call_driver() {
            true => resource.release(&Passed(())),
            false => self.put_off(
                fence,
                Entry {
                    resource: Box::new(resource),
                    epoch,
                },
            ),
        }
    }

    /// Releases what is due, so that an allocation can reuse it. It never waits.
    #[inline]
    pub fn sweep(&self) {
        if self.may_have_due.load(Relaxed) && Self::may_release_here() {
            self.sweep_locked(&mut self.state.lock());
        }
    }

    /// Also waits for what other threads are releasing, so that the pools' figures are settled.
    pub fn settle(&self) {
        if Self::may_release_here() {
            let mut state = self.state.lock();
            self.sweep_locked(&mut state);
            (self.changed).wait_while(&mut state, |state| state.releasing != 0);
        }
    }

    /// Waits for the releases that have been put off: those that make room in `pool`, if one is
    /// given. Says whether there were any.
    pub fn wait(&self, pool: Option<&Arc<Pool>>, awaits_program: bool) -> bool {
        if !Self::may_release_here() {
            return false;
        }
        let state = self.state.lock();
        let helps = |entry: &Entry| pool.is_none_or(|pool| entry.resource.is_from(pool));
        let pending = || state.pending.values().filter(|(_, entry)| helps(entry));
        let passed = state.passed.values().filter(|entry| helps(entry));
        let entries = pending().map(|(_, entry)| entry).chain(passed);
        let last_epoch = entries.map(|entry| entry.epoch).max();
        let epochs = state.epochs.range(..=last_epoch.unwrap_or(0));
        let fences = (pending().map(|(fence, _)| fence)).chain(epochs.map(|(_, fence)| fence));
        let fences: Vec<_> = fences.cloned().collect();
        let has_any = last_epoch.is_some() || state.releasing != 0;
        drop(state);

        for fence in fences
            .iter()
            .filter(|fence| awaits_program || !fence.awaits_program())
        {
            warn_on_failure(fence.wait());
        }
        self.settle();
        has_any
    }

    /// Holds back a thread of the program's that frees faster than the commands end.
    #[inline]
    pub fn wait_for_room(&self) {
        if !self.may_be_full.load(Relaxed) {
            return;
        }
        let mut state = self.state.lock();
        if self.note_backlog(&state)
            && !threads::is_ours()
            && Self::may_release_here()
            && MutexGuard::unlocked(&mut state, || self.ensure_threads())
        {
            (self.changed).wait_while(&mut state, |state| state.len() > LONGEST_BACKLOG / 2);
        }
    }

    /// A command, or a release, may hold the very locks and queues that another release needs.
    pub(super) fn may_release_here() -> bool {
        !Submission::is_active() && !IS_SWEEPING.try_with(Cell::get).unwrap_or(false)
    }

    /// Ends the current epoch, and gives the last that has not passed, or 0.
    #[inline]
    fn close_epoch(self: &Arc<Self>) -> u64 {
        // Both under this lock, or another thread could find the commands in neither place.
        let state = self.state.lock();
        let commands = self.unrestricted.take();
        if commands.is_none() && state.shared_streams.is_empty() {
            return state.epochs.last_key_value().map_or(0, |(id, _)| *id);
        }
        self.add_epoch(state, commands.unwrap_or_default())
    }

    fn add_epoch(self: &Arc<Self>, mut state: MutexGuard<'_, State>, mut fence: Fence) -> u64 {
        state.add_shared_streams(&mut fence);
        state.latest_id += 1;
        let id = state.latest_id;
        state.epochs.insert(id, fence.clone());
        drop(state);
        self.watch(&fence, move |state| drop(state.epochs.remove(&id)));
        let state = self.state.lock();
        state
            .epochs
            .range(..=id)
            .next_back()
            .map_or(0, |(id, _)| *id)
    }

    fn put_off(self: &Arc<Self>, fence: Fence, entry: Entry) {
        // Without them, it is released by a later call that finds its fence passed.
        self.ensure_threads();
        let mut state = self.state.lock();
        state.latest_id += 1;
        let id = state.latest_id;
        state.pending.insert(id, (fence.clone(), entry));
        self.note_backlog(&state);
        drop(state);
        self.watch(&fence, move |state| {
            if let Some((_, entry)) = state.pending.remove(&id) {
                state.passed.insert((entry.epoch, id), entry);
            }
        });
    }

    /// Says whether the backlog is at its longest.
    fn note_backlog(&self, state: &State) -> bool {
        let is_full = state.len() >= LONGEST_BACKLOG;
        self.may_be_full.store(is_full, Relaxed);
        is_full
    }

    /// Makes a change when `fence` has passed, and has a thread release what that makes due.
    fn watch(self: &Arc<Self>, fence: &Fence, change: impl FnOnce(&mut State) + Send + 'static) {
        let releases = self.clone();
        let wake = move || {
            let mut state = releases.state.lock();
            change(&mut state);
            if !state.has_due() {
                return;
            }
            releases.may_have_due.store(true, Relaxed);
            if !mem::replace(&mut state.is_sweep_scheduled, true) {
                drop(state);
                // Releasing a context runs the program's deleters.
                PROGRAM.push(move || releases.sweep_in_background());
            }
        };
        fence.on_passed(Urgency::Lazy, &Wakeup::new(wake));
    }

    fn sweep_in_background(&self) {
        let mut state = self.state.lock();
        state.is_sweep_scheduled = false;
        self.sweep_locked(&mut state);
    }

    fn sweep_locked(&self, state: &mut MutexGuard<'_, State>) {
        while state.has_due()
            && self.may_call_driver()
            && let Some((_, Entry { resource, .. })) = state.passed.pop_first()
        {
            state.releasing += 1;
            MutexGuard::unlocked(state, || {
                let _ = IS_SWEEPING.try_with(|flag| flag.set(true));
                threads::run(|| resource.release(&Passed(())));
                let _ = IS_SWEEPING.try_with(|flag| flag.set(false));
            });
            state.releasing -= 1;
            self.changed.notify_all();
        }
        self.may_have_due.store(false, Relaxed);
    }

    /// Even a destructor may call the driver, so after exit nothing more is released.
    #[inline]
    fn may_call_driver(&self) -> bool {
        !process::are_drivers_closed() || self.devices[0].is_the_host()
    }

    fn ensure_threads(&self) -> bool {
        let monitor = ensure_monitor(&self.devices[0].driver);
        monitor.and_then(|()| PROGRAM.ensure_thread()).is_ok()
    }
}

/// With the last of a context's resources, its devices may give up their caches.
impl Drop for Releases {
    fn drop(&mut self) {
        (self.devices.iter()).for_each(|device| device.context_closed());
    }
}

impl State {
    fn len(&self) -> usize {
        self.pending.len() + self.passed.len()
    }

    fn has_due(&self) -> bool {
        let first_epoch = self.epochs.first_key_value();
        (self.passed.first_key_value())
            .is_some_and(|((epoch, _), _)| first_epoch.is_none_or(|(first, _)| epoch < first))
    }

    fn add_shared_streams(&mut self, fence: &mut Fence) {
        self.shared_streams.retain(|stream| stream.is_shared());
        (self.shared_streams.iter()).for_each(|stream| fence.add_stream(stream));
    }
}

impl<T: Resource> Held for T {
    fn release(self: Box<Self>, passed: &Passed) {
        Resource::release(*self, passed);
    }

    fn is_from(&self, pool: &Arc<Pool>) -> bool {
        Resource::is_from(self, pool)
    }
}
