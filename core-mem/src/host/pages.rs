//! Host memory, straight from the kernel.

use std::io;
use std::ops::Range;
use std::ptr::{self, NonNull};

use ur_api::{Result, error};

pub const PAGE: usize = 4096;

/// Zeroed, page-aligned memory that costs nothing until it is touched.
pub struct Pages {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: it owns its mapping, and gives out only a raw pointer.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    pub fn new(size: usize) -> Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping disturbs no other memory.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, protection, flags, -1, 0) };
        let mapped = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        let mapped = mapped.ok_or_else(|| {
            error!(
                OUT_OF_HOST_MEMORY,
                "mapping {size} bytes: {}",
                io::Error::last_os_error()
            )
        })?;
        // SAFETY: only a hint, on our own mapping; a kernel that lacks huge pages refuses it.
        unsafe { libc::madvise(start, size, libc::MADV_HUGEPAGE) };
        Ok(Self {
            start: mapped,
            size,
        })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub fn into_raw(self) -> NonNull<u8> {
        std::mem::ManuallyDrop::new(self).start
    }

    /// # Safety
    /// `start` came from [`Self::into_raw`] on pages of this size, and is taken back only once.
    pub unsafe fn from_raw(start: NonNull<u8>, size: usize) -> Self {
        Self { start, size }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.size) };
    }
}

/// Whether every page of the range is mapped, with whatever protection.
pub fn is_mapped(range: Range<usize>) -> bool {
    let start = range.start / PAGE * PAGE;
    // SAFETY: on Linux an asynchronous sync does nothing but look the range up.
    range.end <= isize::MAX as usize
        && unsafe { libc::msync(start as _, range.end - start, libc::MS_ASYNC) } == 0
}

/// False if the kernel says that part of the range is mapped read-only. It is slow: ask once.
pub fn is_writable(range: Range<usize>) -> bool {
    let overlaps = |other: &Range<usize>| other.start < range.end && range.start < other.end;
    (ferrule_mappings::list().iter()).all(|it| it.writable || !overlaps(&it.addresses))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_constants_from_fresh_pages() {
        let constant = "kept with the code".as_ptr().addr();
        assert!(!is_writable(constant..constant + 4));
        let pages = Pages::new(8192).unwrap();
        let start = pages.start().addr().get();
        assert!(is_writable(start..start + 8192));
    }
}
