//! Memory that frees itself and checks its bounds, over any way of reaching a device. A benchmark
//! is written once against it, and so does the same work through an adapter and through a baseline.

use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::slice;

use anyhow::{Result, bail};

use crate::data::{KIB, MIB, POISON};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    /// Host memory that the device reaches without staging.
    Pinned,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Up,
    Down,
}

/// The shape of a strided copy.
#[derive(Clone, Copy)]
pub struct Rows {
    pub width: usize,
    pub height: usize,
    pub to_pitch: usize,
    pub from_pitch: usize,
}

impl Rows {
    /// The bytes from the first to the last, on the side with this pitch.
    pub fn span(self, pitch: usize) -> usize {
        (self.height - 1) * pitch + self.width
    }
}

/// A way to a device's memory: an adapter's queue, or what it is measured against.
///
/// Commands run in order. A copy has ended when it returns, but a fill may not have.
///
/// # Safety
/// For each unsafe method: device ranges lie within a live allocation of this route, and host
/// ranges are valid and do not overlap them.
pub trait Route {
    fn allocate(&self, kind: Kind, size: usize) -> Result<*mut u8>;
    unsafe fn free(&self, kind: Kind, start: *mut u8) -> Result<()>;
    unsafe fn copy(&self, way: Direction, to: *mut u8, from: *const u8, size: usize) -> Result<()>;
    unsafe fn copy_rows(
        &self,
        way: Direction,
        to: *mut u8,
        from: *const u8,
        rows: Rows,
    ) -> Result<()>;
    unsafe fn fill(&self, to: *mut u8, size: usize, pattern: &[u8]) -> Result<()>;
    fn finish(&self) -> Result<()>;

    /// An adapter is given the `portable` form of the kernel, if there is one.
    fn load(
        &self,
        _ptx: &CStr,
        _portable: Option<&[u8]>,
        name: &CStr,
    ) -> Result<Box<dyn Launcher + '_>> {
        bail!("{name:?} cannot run here")
    }
}

pub const EVENTS_HELD: usize = 64;

/// A kernel that takes one pointer.
pub trait Launcher {
    /// Starts one thread of it, in its route's order.
    ///
    /// # Safety
    /// The caller keeps the memory that the kernel uses allocated until the launch has ended.
    unsafe fn launch(&self, pointer: *mut u8) -> Result<()>;

    /// Launches it on each pointer, with the other calls that an array library's operation needs:
    /// an event, a look at that event's status, and a wait for it [`EVENTS_HELD`] operations later.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn operate(&self, pointers: &mut dyn Iterator<Item = *mut u8>) -> Result<()>;
}

struct Allocation<'a> {
    route: &'a dyn Route,
    kind: Kind,
    start: *mut u8,
    size: usize,
}

impl<'a> Allocation<'a> {
    fn new(route: &'a dyn Route, kind: Kind, size: usize) -> Result<Self> {
        let start = route.allocate(kind, size)?;
        Ok(Self {
            route,
            kind,
            start,
            size,
        })
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        // An early return may have left a fill running.
        _ = self.route.finish();
        // SAFETY: it came from this route, and nothing uses it any more.
        _ = unsafe { self.route.free(self.kind, self.start) };
    }
}

/// Pinned host memory. It starts out poisoned.
pub struct Pinned<'a>(Allocation<'a>);

impl<'a> Pinned<'a> {
    pub fn new(route: &'a dyn Route, size: usize) -> Result<Self> {
        let allocation = Allocation::new(route, Kind::Pinned, size)?;
        // SAFETY: it is `size` bytes of host memory.
        unsafe { allocation.start.write_bytes(POISON, size) };
        Ok(Self(allocation))
    }
}

impl Deref for Pinned<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `new` initialised it, and copies end before their borrows do.
        unsafe { slice::from_raw_parts(self.0.start, self.0.size) }
    }
}

impl DerefMut for Pinned<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`.
        unsafe { slice::from_raw_parts_mut(self.0.start, self.0.size) }
    }
}

pub struct DeviceMemory<'a>(Allocation<'a>);

impl<'a> DeviceMemory<'a> {
    pub fn poisoned(route: &'a dyn Route, size: usize) -> Result<Self> {
        let memory = Self(Allocation::new(route, Kind::Device, size)?);
        memory.poison()?;
        Ok(memory)
    }

    /// Allocates and frees, and does nothing else.
    pub fn cycle(route: &dyn Route, size: usize) -> Result<()> {
        let unused = ManuallyDrop::new(Allocation::new(route, Kind::Device, size)?);
        // SAFETY: it came from this route, and no command names it.
        unsafe { route.free(unused.kind, unused.start) }
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn at(&self, offset: usize, size: usize) -> *mut u8 {
        assert!(offset <= self.size() && size <= self.size() - offset);
        self.0.start.wrapping_add(offset)
    }

    pub fn upload(&self, offset: usize, from: &[u8]) -> Result<()> {
        let (to, size) = (self.at(offset, from.len()), from.len());
        // SAFETY: `at` checked the device range, and the host range is a slice.
        unsafe { self.0.route.copy(Direction::Up, to, from.as_ptr(), size) }
    }

    pub fn download(&self, offset: usize, to: &mut [u8]) -> Result<()> {
        let (from, size) = (self.at(offset, to.len()), to.len());
        // SAFETY: as in `upload`.
        unsafe {
            self.0
                .route
                .copy(Direction::Down, to.as_mut_ptr(), from, size)
        }
    }

    pub fn upload_rows(&self, offset: usize, from: &[u8], rows: Rows) -> Result<()> {
        let to = self.at(offset, rows.span(rows.to_pitch));
        let from = from[..rows.span(rows.from_pitch)].as_ptr();
        // SAFETY: both spans were checked just above.
        unsafe { self.0.route.copy_rows(Direction::Up, to, from, rows) }
    }

    pub fn download_rows(&self, offset: usize, to: &mut [u8], rows: Rows) -> Result<()> {
        let from = self.at(offset, rows.span(rows.from_pitch));
        let to = to[..rows.span(rows.to_pitch)].as_mut_ptr();
        // SAFETY: both spans were checked just above.
        unsafe { self.0.route.copy_rows(Direction::Down, to, from, rows) }
    }

    /// Only enqueues the fill.
    pub fn fill(&self, offset: usize, size: usize, pattern: &[u8]) -> Result<()> {
        // SAFETY: `at` checks the range, and `drop` waits for the fill.
        unsafe { self.0.route.fill(self.at(offset, size), size, pattern) }
    }

    pub fn finish(&self) -> Result<()> {
        self.0.route.finish()
    }

    pub fn poison(&self) -> Result<()> {
        self.fill(0, self.size(), &[POISON])?;
        self.finish()
    }

    /// Reads all of it back, and shows `judge` each `unit` bytes with their offset.
    pub fn inspect(&self, unit: usize, judge: impl Fn(usize, &[u8]) -> Result<()>) -> Result<()> {
        let step = (16 * MIB).next_multiple_of(unit).min(self.size());
        let mut window = vec![0; step];
        for start in (0..self.size()).step_by(step) {
            let window = &mut window[..step.min(self.size() - start)];
            // Spoil each page, so that the previous window's bytes cannot hide a missed download.
            window.chunks_mut(4 * KIB).for_each(|page| page[0] = 0);
            self.download(start, window)?;
            for (index, bytes) in window.chunks(unit).enumerate() {
                judge(start + index * unit, bytes)?;
            }
        }
        Ok(())
    }
}
