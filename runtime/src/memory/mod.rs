//! The untyped core of an allocation, which all of its views share.
//!
//! Its bytes have a [`Home`] on the host, a [`Resident`] in one context, or both. When a buffer is
//! used in another context, or needs a shadow, its bytes are recalled to the host, and the next
//! command makes a new resident. USM, device globals and native handles never move.

mod dirty;
mod home;
mod maps;
mod reaper;
mod resident;
mod usm_block;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use core_mem::Hazards;
use core_mem::region::Span;
use parking_lot::{Mutex, MutexGuard};

pub use home::{Home, Route, User};
pub use reaper::retry_on_oom;
pub use resident::{Hold, Resident};
pub use usm_block::{ExternalMemory, Origin, PoolHandle, UsmBlock};

use self::maps::Maps;
use crate::command::Need;
use crate::encoder::Place;
use crate::{Context, Error, Event, Result};

pub type Callback = Box<dyn FnOnce() + Send>;

pub struct Memory {
    pub size: usize,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub resident: Option<Box<Resident>>,
    pub home: Home,
    pub hazards: Hazards<Event>,
    /// The last access that was added to the hazards, and whether it writes. The rest of its batch
    /// need not add what it covers.
    latest: Option<(Event, Range<usize>, bool)>,
    pub maps: Maps,
    pub callbacks: Vec<Callback>,
    /// Counts the residents, so that a recording knows when it is out of date.
    pub epoch: u64,
    /// The error of a write-back that lost bytes. Every later use of the allocation gives it.
    loss: Option<Error>,
    closed: bool,
}

impl Memory {
    pub fn at(home: Home) -> Arc<Self> {
        let size = home.size;
        Arc::new(Self {
            size,
            state: Mutex::new(State {
                home,
                ..State::default()
            }),
        })
    }

    pub fn fixed(size: usize, resident: Resident, ready: Option<Event>) -> Arc<Self> {
        let mut state = State {
            resident: Some(Box::new(resident)),
            ..State::default()
        };
        if let Some(ready) = ready {
            state.hazards.add(0..size, true, ready);
        }
        Arc::new(Self {
            size,
            state: Mutex::new(state),
        })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.size)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let mut state = std::mem::take(self.state.get_mut());
        let is_lent = |resident: &Resident| {
            state.home.user.is_some()
                || matches!(resident.hold, Hold::Native { borrowed: true, .. })
        };
        match &state.resident {
            Some(resident) if !is_lent(resident) => {
                reaper::retire(resident.context.handle().0.addr(), state);
            }
            _ => {
                // A drop cannot report a failure. `close` does.
                let _ = state.close();
                run(state.callbacks);
            }
        }
    }
}

/// Drops `value` in the background, once the command has ended.
pub fn drop_after(event: &Event, value: impl Send + 'static) {
    let mut state = State::default();
    state.hazards.add(0..1, false, event.clone());
    state.callbacks.push(Box::new(|| drop(value)));
    reaper::retire(event.context().handle().0.addr(), state);
}

/// Runs destructor callbacks, last registered first.
pub fn run(callbacks: Vec<Callback>) {
    callbacks.into_iter().rev().for_each(|callback| callback());
}

impl State {
    #[inline]
    pub fn check_open(&self) -> Result<()> {
        match &self.loss {
            _ if self.closed => Err(Error::Closed),
            Some(loss) => Err(loss.clone()),
            None => Ok(()),
        }
    }

    /// Whether every command has ended. If one has not, this makes sure that it will.
    fn poll_idle(&mut self) -> bool {
        let unfinished = self.hazards.latest_unfinished();
        unfinished.inspect(|event| event.try_flush()).is_none()
    }

    /// Remembers the failure of a write-back that cannot be tried again.
    fn note_loss(&mut self, outcome: Result<()>) -> Result<()> {
        outcome.inspect_err(|error| self.loss = Some(error.clone()))
    }

    /// The resident, if it cannot leave its context.
    pub fn fixed(&self) -> Option<&Resident> {
        self.resident
            .as_deref()
            .filter(|resident| !matches!(resident.hold, Hold::Roaming { .. }))
    }

    pub fn usm_block(&mut self) -> Option<&mut UsmBlock> {
        match &mut self.resident.as_mut()?.hold {
            Hold::Usm(block) => Some(block),
            _ => None,
        }
    }

    /// The end of the latest command, if it does at least this much to at least these bytes.
    pub fn covering(&self, Need { range, writes, .. }: &Need<'_>) -> Option<&Event> {
        let (end, own, is_written) = self.latest.as_ref()?;
        (own.start <= range.start && range.end <= own.end && (*is_written || !writes))
            .then_some(end)
    }

    /// Notes a command's access.
    #[inline]
    pub fn record(&mut self, need: &Need<'_>, end: &Event) {
        if need.writes {
            self.note_written(&need.operand.span);
        }
        if self.covering(need).map(Event::id) != Some(end.id()) {
            self.add_hazard(need, end);
        }
    }

    #[inline(never)]
    fn add_hazard(&mut self, Need { range, writes, .. }: &Need<'_>, end: &Event) {
        self.hazards.add(range.clone(), *writes, end.unclaimed());
        self.latest = Some((end.unclaimed(), range.clone(), *writes));
    }

    /// Makes the bytes usable by commands of `context`, and says where they are.
    #[inline]
    pub fn bind(&mut self, context: &Context, writes: bool) -> Result<Place> {
        self.check_open()?;
        let Some(fixed) = self.fixed() else {
            return self.roam_to(context, writes);
        };
        context.check_is(&fixed.context, "memory")?;
        Ok(fixed.place())
    }

    fn roam_to(&mut self, context: &Context, writes: bool) -> Result<Place> {
        if self
            .resident
            .as_ref()
            .is_some_and(|resident| resident.context != *context)
        {
            self.recall()?;
        }
        self.settle(context.host_alignment(), writes)?;
        if let Some(resident) = &self.resident {
            return Ok(resident.place());
        }
        // An adapter may copy the host's bytes at once, and would miss what a map writes later.
        self.maps.check_free(&(0..self.home.size), false)?;
        let resident = Resident::over(&self.home, context)?;
        if self.home.address().is_none() {
            self.hazards
                .add(0..self.home.size, true, resident.zero(self.home.size)?);
        }
        self.epoch += 1;
        Ok(self.resident.insert(Box::new(resident)).place())
    }

    pub fn note_written(&mut self, span: &Span) {
        self.home.note_written(span);
        if let Some(resident) = &mut self.resident {
            resident.note_written(span);
        }
    }

    /// Moves the host's bytes to a shadow, if where they are is misaligned or must not be written.
    fn settle(&mut self, alignment: usize, writes: bool) -> Result<()> {
        if !self.home.suits(alignment, writes) {
            self.maps.check_free(&(0..self.home.size), true)?;
            self.recall()?;
            self.home.make_shadow(alignment)?;
        }
        Ok(())
    }

    /// Brings the bytes to the host, and gives up the resident.
    fn recall(&mut self) -> Result<()> {
        let Some(resident) = &self.resident else {
            return Ok(());
        };
        self.maps.check_free(&(0..self.home.size), true)?;
        self.hazards.wait_for_all()?;
        self.latest = None;
        resident.fetch(self.home.materialise()?)?;
        let released = self
            .resident
            .take()
            .map_or(Ok(()), |resident| resident.release());
        self.note_loss(released)
    }

    /// Ends every command and map, writes back, and lets go of all memory, whatever fails on the way.
    /// No guard of a map may be live.
    pub fn close(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.closed, true) {
            return Ok(());
        }
        let mut outcome = self.loss.take().map_or(Ok(()), Err);
        outcome = outcome.and(std::mem::take(&mut self.hazards).wait_for_all());
        self.latest = None;
        outcome = outcome.and(self.unmap_all());
        if let Some(resident) = self.resident.take() {
            if let Some(address) = self.home.address().filter(|_| self.home.is_awaited()) {
                outcome = outcome.and(resident.fetch(address));
            }
            outcome = outcome.and(resident.release());
        }
        self.home.close();
        outcome
    }
}
