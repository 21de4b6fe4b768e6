//! An allocation's bytes on the host: the user's memory, and at most one shadow of it.

use std::any::Any;
use std::ptr;

use core_mem::host::{PAGE, Pages};
use core_mem::region::{self, Span};
use ferrule_trace::{self as trace, Activity, Stopwatch};
use rangemap::RangeSet;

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
    /// Where the shadow differs from the user's memory.
    dirty: RangeSet<usize>,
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
            unsafe { copy(home.materialise()?, bytes.as_ptr() as usize, bytes.len()) };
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

    /// Whether anyone will see the bytes after the close.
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

    /// Nothing else may be using the host's bytes.
    pub fn make_shadow(&mut self, alignment: usize) -> Result<usize> {
        let mut watch = Stopwatch::start();
        let shadow = Shadow::new(self.size, alignment)?;
        if let Some(old) = self.address() {
            // SAFETY: both hold the whole allocation, and the shadow is new.
            unsafe { copy(shadow.address, old, self.size) };
        }
        if self.user.is_some() {
            self.counters.shadows_made += 1;
            watch.lap(Activity::Move(trace::Route::Shadowed, self.size));
        }
        Ok(self.shadow.insert(shadow).address)
    }

    pub fn note_written(&mut self, span: &Span) {
        if self.shadow.is_some() && self.is_awaited() {
            self.dirty.extend(region::ranges(span));
        }
    }

    /// The one route from a shadow to the user. No adapter may still have either.
    pub fn close(&mut self) {
        let (address, mut dirty) = (self.address(), std::mem::take(&mut self.dirty));
        if let (Some(from), Some(user)) = (address, self.user.take()) {
            let to = match user.route {
                Route::Elsewhere(to) if self.size > 0 => {
                    dirty.insert(0..self.size);
                    to
                }
                _ => user.address,
            };
            let (mut watch, mut bytes) = (Stopwatch::start(), 0);
            for range in dirty {
                // SAFETY: only a shadow, or a route elsewhere, has dirty ranges, so the two are
                // distinct, and the user has lent the destination for writing.
                unsafe { copy(to + range.start, from + range.start, range.len()) };
                bytes += range.len();
            }
            if bytes != 0 {
                self.counters.write_backs += 1;
                self.counters.bytes_written_back += bytes as u64;
                watch.lap(Activity::Move(trace::Route::WrittenBack, bytes));
            }
        }
        self.shadow = None;
    }
}

unsafe fn copy(to: usize, from: usize, size: usize) {
    // SAFETY: the same contract.
    unsafe { ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, size) }
}
