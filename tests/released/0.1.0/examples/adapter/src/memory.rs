//! The card's memory, and the host memory that it can reach.
//!
//! Every block is a mapping, whose address the engine finds in [`Place::block`]. For device memory
//! the program gets the address of a second mapping instead, which faults when touched.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ur_api::backend::{Block, MemoryKind, Place};
use ur_api::{Result, ensure, error};

pub struct Memory {
    free: AtomicUsize,
}

impl Memory {
    pub fn new(size: usize) -> Self {
        Self {
            free: AtomicUsize::new(size),
        }
    }

    pub fn free_bytes(&self) -> usize {
        self.free.load(Relaxed)
    }

    pub fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Block> {
        let storage = Mapping::new(size, libc::PROT_READ | libc::PROT_WRITE)?;
        let mut address = storage.start;
        if kind == MemoryKind::Device {
            let decoy = Mapping::new(size, libc::PROT_NONE)?;
            let taken = self
                .free
                .fetch_update(Relaxed, Relaxed, |free| free.checked_sub(size));
            // This code, and no other, makes the pools give back what they cache and try again.
            ensure!(
                taken.is_ok(),
                OUT_OF_DEVICE_MEMORY,
                "the card has no room for {size} bytes"
            );
            address = decoy.leak();
        }
        let start = Place {
            block: storage.leak() as u64,
            ..Place::new(kind, address)
        };
        Ok(Block { start, size })
    }

    /// # Safety
    /// The block came from [`Self::allocate`], and no command uses it.
    pub unsafe fn free(&self, Block { start, size }: Block) {
        drop(Mapping {
            start: storage(start),
            size,
        });
        if start.kind == MemoryKind::Device {
            drop(Mapping {
                start: start.address as *mut u8,
                size,
            });
            self.free.fetch_add(size, Relaxed);
        }
    }
}

/// Where the bytes of a place really are.
pub fn storage(place: Place) -> *mut u8 {
    (place.block as usize + place.offset) as *mut u8
}

struct Mapping {
    start: *mut u8,
    size: usize,
}

impl Mapping {
    fn new(size: usize, permissions: libc::c_int) -> Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the kernel chooses an address that is not in use.
        match unsafe { libc::mmap(std::ptr::null_mut(), size, permissions, flags, -1, 0) } {
            libc::MAP_FAILED => Err(error!(
                OUT_OF_HOST_MEMORY,
                "mapping {size} bytes: {}",
                io::Error::last_os_error()
            )),
            start => Ok(Self {
                start: start.cast(),
                size,
            }),
        }
    }

    fn leak(self) -> *mut u8 {
        std::mem::ManuallyDrop::new(self).start
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: it is a whole mapping, and this is its only owner.
        unsafe { libc::munmap(self.start.cast(), self.size) };
    }
}
