//! An allocation's bytes on the host: the user's memory, and at most one shadow of it.

use std::any::Any;

use core_mem::host::{self, PAGE, Pages, Stores};
use core_mem::region::Span;
use ferrule_trace::{self as trace, Activity, Stopwatch};
use ur_api::backend::{MemoryKind, Place};

use super::dirty::Dirty;
use crate::{Counters, Error, Result};

/// Where changes to the user's memory go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Back,
    Nowhere,
    Elsewhere(usize),
}

/// The user's memory. Its addresses are good until the home is closed.
pub struct User {
    pub address: usize,
    pub route: Route,
    pub _owner: Option<Box<dyn Any + Send>>,
}

/// Zeroed host memory of the runtime's own, in whole units of its alignment.
pub struct Shadow {
    pub address: usize,
    capacity: usize,
    _pages: Pages,
}

impl Shadow {
    pub fn new(size: usize, alignment: usize) -> Result<Self> {
        let alignment = alignment.max(PAGE);
        let capacity = size.next_multiple_of(alignment);
        let pages = Pages::new(capacity.saturating_add(alignment - PAGE));
        let pages = pages.map_err(|_| Error::OutOfMemory {
            count: size,
            size: 1,
        })?;
        let address = (pages.start().as_ptr() as usize).next_multiple_of(alignment);
        Ok(Self {
            address,
            capacity,
            _pages: pages,
        })
    }
}

/// With neither user memory nor a shadow, every byte that the resident has not written is zero.
#[derive(Default)]
pub struct Home {
    pub size: usize,
    pub user: Option<User>,
    shadow: Option<Shadow>,
    /// Where the shadow differs from the user's memory, if that is where its changes go.
    dirty: Option<Dirty>,
    pub counters: Counters,
}

impl Home {
    pub fn new(size: usize, user: Option<User>) -> Self {
        Self {
            size,
            user,
            ..Self::default()
        }
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut home = Self::new(bytes.len(), None);
        if !bytes.is_empty() {
            // SAFETY: the new shadow is that large.
            unsafe { copy(home.materialise()?, bytes.as_ptr() as usize, home.whole()) };
        }
        Ok(home)
    }

    /// Where the host's bytes are now.
    pub fn address(&self) -> Option<usize> {
        let shadow = self.shadow.as_ref().map(|shadow| shadow.address);
        shadow.or(self.user.as_ref().map(|user| user.address))
    }

    /// How many bytes an adapter may have. Some use memory in place only in whole pages.
    pub fn capacity(&self) -> usize {
        self.shadow
            .as_ref()
            .map_or(self.size, |shadow| shadow.capacity)
    }

    pub fn is_writable(&self) -> bool {
        self.shadow.is_some()
            || self
                .user
                .as_ref()
                .is_none_or(|user| user.route == Route::Back)
    }

    /// Whether the bytes are written back to the user at the close.
    pub fn is_awaited(&self) -> bool {
        self.user
            .as_ref()
            .is_some_and(|user| user.route != Route::Nowhere)
    }

    pub fn suits(&self, alignment: usize, writes: bool) -> bool {
        self.address()
            .is_none_or(|address| address.is_multiple_of(alignment))
            && (!writes || self.is_writable())
    }

    pub fn materialise(&mut self) -> Result<usize> {
        self.address().map_or_else(|| self.make_shadow(PAGE), Ok)
    }

    /// Moves the host's bytes to a new shadow. Nothing else may be using them.
    pub fn make_shadow(&mut self, alignment: usize) -> Result<usize> {
        let mut watch = Stopwatch::start();
        let shadow = Shadow::new(self.size, alignment)?;
        if let Some(old) = self.address() {
            // SAFETY: both hold the whole allocation, and the shadow is new.
            unsafe { copy(shadow.address, old, self.whole()) };
        }
        if let Some(user) = &self.user {
            if user.route == Route::Back {
                self.dirty.get_or_insert_with(|| Dirty::new(self.size));
            }
            self.counters.shadows_made += 1;
            watch.lap(Activity::Move(trace::Route::Shadowed, self.size));
        }
        Ok(self.shadow.insert(shadow).address)
    }

    pub fn note_written(&mut self, span: &Span) {
        if let Some(dirty) = &mut self.dirty {
            dirty.note_written(span);
        }
    }

    /// Writes the changes back, and lets go of the host's bytes. No adapter may still have them.
    pub fn close(&mut self) {
        let (address, dirty) = (self.address(), self.dirty.take());
        if let (Some(from), Some(user)) = (address, self.user.take()) {
            let (to, spans) = match (user.route, dirty) {
                (Route::Elsewhere(to), _) if self.size > 0 => (to, vec![self.whole()]),
                (_, Some(dirty)) => (user.address, dirty.spans()),
                _ => (user.address, Vec::new()),
            };
            let (mut watch, mut bytes) = (Stopwatch::start(), 0);
            for span in spans {
                // SAFETY: there are spans only for a shadow or a route elsewhere, so the two sides
                // are distinct, and the user has lent the destination for writing.
                unsafe { copy(to, from, span) };
                bytes += span.bytes();
            }
            if bytes != 0 {
                self.counters.write_backs += 1;
                self.counters.bytes_written_back += bytes as u64;
                watch.lap(Activity::Move(trace::Route::WrittenBack, bytes));
            }
        }
        self.shadow = None;
    }

    fn whole(&self) -> Span {
        Span::line(0, self.size)
    }
}

/// # Safety
/// `to` and `from` are distinct host allocations that hold the span, and `to` is writable.
unsafe fn copy(to: usize, from: usize, span: Span) {
    let [to, from] = [to, from].map(|address| {
        span.at(Place::new(MemoryKind::Pageable, address as *mut u8).advance(span.start))
    });
    // SAFETY: each region is the span within one of a `Home`'s two host allocations, or the slice
    // that a new one is copied from. The allocation is locked, with no command or map on them.
    unsafe { host::copy_region(&to, &from, Stores::for_size(span.bytes())) }
}
