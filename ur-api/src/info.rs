//! The two ways in which the C ABI returns something of unknown length.

use std::ffi::c_void;
use std::slice;

use crate::{Result, ensure};

/// Where the answer to a `ur*GetInfo` query goes.
pub struct InfoOut {
    room: usize,
    value: *mut c_void,
    size: *mut usize,
}

impl InfoOut {
    /// # Safety
    /// `value` is null or writable for `room` bytes, and `size` is null or writable.
    pub unsafe fn new(room: usize, value: *mut c_void, size: *mut usize) -> Result<Self> {
        if value.is_null() {
            ensure!(
                room == 0,
                INVALID_NULL_POINTER,
                "pPropValue is null, but propSize is {room}"
            );
            ensure!(
                !size.is_null(),
                INVALID_NULL_POINTER,
                "pPropValue and pPropSizeRet are null"
            );
        } else {
            ensure!(room != 0, INVALID_SIZE, "propSize is 0");
        }
        Ok(Self { room, value, size })
    }

    pub fn value<T: Copy>(self, value: T) -> Result<()> {
        self.list(slice::from_ref(&value))
    }

    pub fn text(self, text: &str) -> Result<()> {
        self.list(&[text.as_bytes(), &[0]].concat())
    }

    /// Answers a query whose value is a list of the caller's own buffers, one for each item.
    ///
    /// # Safety
    /// Each pointer in that list is null, or writable for the length of its item.
    pub unsafe fn scatter(self, items: &[impl AsRef<[u8]>]) -> Result<()> {
        let mut targets = vec![std::ptr::null_mut::<u8>(); items.len()];
        if !self.value.is_null() && self.room >= size_of_val(&*targets) {
            for (index, (target, item)) in targets.iter_mut().zip(items).enumerate() {
                // SAFETY: the list is within `room`, and our caller makes each pointer in it null
                // or writable.
                unsafe {
                    *target = self.value.cast::<*mut u8>().add(index).read_unaligned();
                    if !target.is_null() {
                        target.copy_from(item.as_ref().as_ptr(), item.as_ref().len());
                    }
                }
            }
        }
        self.list(&targets)
    }

    pub fn list<T: Copy>(self, items: &[T]) -> Result<()> {
        let (needed, room) = (size_of_val(items), self.room);
        if !self.value.is_null() {
            ensure!(
                needed <= room,
                INVALID_SIZE,
                "propSize is {room}, but the answer takes {needed}"
            );
            // SAFETY: `new` was promised `room` writable bytes.
            unsafe { self.value.copy_from(items.as_ptr().cast(), needed) };
        }
        if !self.size.is_null() {
            // SAFETY: `new` was promised that it is writable.
            unsafe { self.size.write_unaligned(needed) };
        }
        Ok(())
    }
}

/// Where the handles from a call such as `urDeviceGet` go.
pub struct ListOut<T> {
    room: usize,
    items: *mut T,
    total: *mut u32,
}

impl<T> ListOut<T> {
    /// # Safety
    /// `items` is null or writable for `room` items, and `total` is null or writable.
    pub unsafe fn new(room: u32, items: *mut T, total: *mut u32) -> Result<Self> {
        if items.is_null() {
            ensure!(
                room == 0,
                INVALID_NULL_POINTER,
                "the list is null, but has {room} entries"
            );
        } else {
            ensure!(room != 0, INVALID_SIZE, "the list has 0 entries");
        }
        let room = room as usize;
        Ok(Self { room, items, total })
    }

    /// Whether the caller asked for neither the handles nor their number.
    pub fn is_unused(&self) -> bool {
        self.items.is_null() && self.total.is_null()
    }

    /// Reports how many items there are, and takes from `items` only those that fit.
    pub fn write(self, items: impl ExactSizeIterator<Item = T>) {
        if !self.total.is_null() {
            // SAFETY: `new` was promised that it is writable.
            unsafe { self.total.write_unaligned(items.len() as u32) };
        }
        for (index, item) in items.take(self.room).enumerate() {
            // SAFETY: `new` was promised `room` writable items.
            unsafe { self.items.add(index).write_unaligned(item) };
        }
    }
}
