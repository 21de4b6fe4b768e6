//! The host window: host addresses for USM whose device addresses the host cannot have.
//!
//! The program's pointer is then the host's address. A kernel tells it from a device address by
//! its place in the window, and adds the difference that a table holds for its granule.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use core_mem::FreeList;
use ferrule_jit::vulkan;
use parking_lot::Mutex;
use ur_api::{Result, error};

use super::buffer::Buffer;
use super::mapping::Mapping;

pub const WINDOW_BYTES: usize = vulkan::WINDOW_BYTES as usize;
pub const GRANULE: usize = vulkan::WINDOW_GRANULE as usize;
const GRANULES: usize = WINDOW_BYTES / GRANULE;
pub const TABLE_BYTES: usize = GRANULES * size_of::<u64>();

/// What a kernel needs to translate a pointer `p`:
/// `if p - start < WINDOW_BYTES { p += table[(p - start) / GRANULE] }`, all of it wrapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostWindow {
    pub start: u64,
    /// The device address of one `u64` for each granule.
    pub table: u64,
}

pub struct Window {
    reservation: Mapping,
    start: usize,
    /// By their numbers.
    free_granules: Mutex<FreeList>,
    /// It is coherent, so a submission sees every entry that was written before it.
    table: Buffer,
    /// The host's copy of the table, which may lie across a bus.
    differences: Box<[AtomicU64]>,
}

/// Whole granules of the window, which go back to it when this is dropped.
pub struct Slot {
    window: Arc<Window>,
    granules: Range<usize>,
}

impl Window {
    /// # Safety
    /// `table` is mapped and coherent, and has [`TABLE_BYTES`] bytes.
    pub unsafe fn new(table: Buffer) -> Result<Arc<Self>> {
        let reservation = Mapping::reserve_anywhere(WINDOW_BYTES + GRANULE)?;
        let mut free_granules = FreeList::default();
        free_granules.insert(0..GRANULES);
        let window = Self {
            start: reservation.start().addr().get().next_multiple_of(GRANULE),
            reservation,
            free_granules: Mutex::new(free_granules),
            table,
            differences: (0..GRANULES).map(|_| AtomicU64::new(0)).collect(),
        };
        window.set_difference(0..GRANULES, 0);
        Ok(Arc::new(window))
    }

    pub fn for_kernels(&self) -> HostWindow {
        HostWindow {
            start: self.start as u64,
            table: self.table.address as u64,
        }
    }

    pub fn device_address(&self, pointer: u64) -> u64 {
        let granule = pointer.wrapping_sub(self.start as u64) as usize / GRANULE;
        let difference = self.differences.get(granule);
        pointer.wrapping_add(difference.map_or(0, |difference| difference.load(Relaxed)))
    }

    /// Whether a kernel would take any of these device addresses for the host's.
    pub fn shadows(&self, address: usize, size: usize) -> bool {
        address < self.start + WINDOW_BYTES && self.start < address.saturating_add(size)
    }

    /// Room for `size` bytes and one more, so that a pointer just past the end translates too.
    pub fn take(self: &Arc<Self>, size: usize) -> Result<Slot> {
        let (count, mut free) = (size / GRANULE + 1, self.free_granules.lock());
        let gap = free.take_best_fit(count).ok_or_else(|| {
            error!(
                OUT_OF_HOST_MEMORY,
                "no room for {size} bytes among the {WINDOW_BYTES} addresses of host and shared USM"
            )
        })?;
        free.insert(gap.start + count..gap.end);
        Ok(Slot {
            window: self.clone(),
            granules: gap.start..gap.start + count,
        })
    }

    fn set_difference(&self, granules: Range<usize>, difference: u64) {
        let table = self.table.host.expect("the table is mapped").cast::<u64>();
        for granule in granules {
            self.differences[granule].store(difference, Relaxed);
            // SAFETY: the table is as long as its copy, and an entry belongs to one slot at a time.
            unsafe { table.add(granule).write_volatile(difference) };
        }
    }
}

impl Slot {
    pub fn start(&self) -> NonNull<u8> {
        NonNull::new(self.range().start as *mut u8).expect("nothing is mapped at address 0")
    }

    /// Puts private pages in its first `size` bytes.
    pub fn commit(&self, size: usize) -> Result<()> {
        let Range { start, end } = self.range();
        // SAFETY: the range is this slot's part of the reservation.
        unsafe { self.window.reservation.commit(start..end.min(start + size)) }
    }

    /// Tells kernels where the device has the slot's first byte.
    pub fn publish(&self, device_address: usize) {
        let difference = device_address.wrapping_sub(self.range().start);
        (self.window).set_difference(self.granules.clone(), difference as u64);
    }

    fn range(&self) -> Range<usize> {
        let address = |granule| self.window.start + granule * GRANULE;
        address(self.granules.start)..address(self.granules.end)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let window = &self.window;
        window.set_difference(self.granules.clone(), 0);
        // SAFETY: the range is this slot's part of the reservation, and its buffer has gone.
        // Granules that still hold old pages are not used again.
        if unsafe { window.reservation.decommit(self.range()) }.is_ok() {
            let mut free = window.free_granules.lock();
            let gap = free.merge(self.granules.clone(), &(0..GRANULES));
            free.insert(gap);
        }
    }
}
