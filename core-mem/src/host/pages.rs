//! Host memory, straight from the kernel.

use std::io;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::LazyLock;

use ur_api::{Result, error};

/// The smallest page of any machine. What the kernel is told must go by [`page_size`].
pub const PAGE: usize = 4096;
/// To fault in more than this costs more than to read the process's mappings.
const LARGEST_PROBE: usize = 4 << 20;

/// The size of this machine's pages. Arm kernels may have 16 or 64 KiB.
#[inline]
pub fn page_size() -> usize {
    // SAFETY: `sysconf` only reads a constant.
    static SIZE: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);
    *SIZE
}

/// The start of the page that holds an address, or an offset into a file.
pub fn page_start(address: usize) -> usize {
    address & !(page_size() - 1)
}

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

    /// Gives the memory back to the system, and keeps the addresses. They then read as zero.
    ///
    /// # Safety
    /// The range is that of live pages, whose bytes nobody needs.
    pub unsafe fn discard(start: NonNull<u8>, size: usize) {
        // `MADV_FREE` would leave them counted against the process until memory ran short.
        // SAFETY: the caller gives up the bytes. A refusal, as for locked memory, only keeps them.
        unsafe { libc::madvise(start.as_ptr().cast(), size, libc::MADV_DONTNEED) };
    }

    pub fn into_raw(self) -> NonNull<u8> {
        std::mem::ManuallyDrop::new(self).start
    }

    /// # Safety
    /// `start` is a readable and writable mapping of this size, such as one from [`Self::into_raw`].
    /// Nothing else unmaps it.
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
    let start = page_start(range.start);
    // SAFETY: on Linux an asynchronous sync does nothing but look the range up.
    range.end <= isize::MAX as usize
        && unsafe { libc::msync(start as _, range.end - start, libc::MS_ASYNC) } == 0
}

/// False if the kernel says that part of the range is mapped read-only. Ask only before writing it:
/// on an older kernel, asking may fault its pages in.
pub fn is_writable(range: Range<usize>) -> bool {
    let queried = ferrule_mappings::is_writable(&range).ok();
    (queried.or_else(|| probe_writable(&range))).unwrap_or_else(|| is_listed_writable(&range))
}

/// Has the kernel prepare a small range for writing, which it can from Linux 5.14 on.
fn probe_writable(range: &Range<usize>) -> Option<bool> {
    let start = page_start(range.start);
    // SAFETY: populating changes no byte, and fails where an access would fault.
    let populate = |advice| unsafe { libc::madvise(start as _, range.end - start, advice) } == 0;
    if range.len() > LARGEST_PROBE {
        return None;
    }
    if populate(libc::MADV_POPULATE_WRITE) {
        return Some(true);
    }
    // The same error stands for an older kernel or a driver's mapping, but those refuse both.
    let is_refused = io::Error::last_os_error().kind() == io::ErrorKind::InvalidInput;
    (is_refused && populate(libc::MADV_POPULATE_READ)).then_some(false)
}

fn is_listed_writable(range: &Range<usize>) -> bool {
    mappings_over(range).all(|mapping| mapping.writable)
}

/// Whether a file or shared memory backs part of the range. It is slow.
pub fn is_file_backed(range: &Range<usize>) -> bool {
    mappings_over(range).any(|mapping| mapping.file.is_some())
}

/// Reads all the process's mappings.
fn mappings_over(range: &Range<usize>) -> impl Iterator<Item = ferrule_mappings::Mapping> {
    let overlaps = |other: &Range<usize>| other.start < range.end && range.start < other.end;
    (ferrule_mappings::list().into_iter()).filter(move |mapping| overlaps(&mapping.addresses))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_asking_finds_a_read_only_page_among_others() {
        let page = page_size();
        let pages = Pages::new(3 * page).unwrap();
        let start = pages.start().addr().get();
        // SAFETY: the page is this test's own.
        let protected = unsafe { libc::mprotect((start + page) as _, page, libc::PROT_READ) };
        assert_eq!(protected, 0);
        for (offsets, writable) in [
            (1..page, true),
            (1..page + 1, false),
            (0..3 * page, false),
            (2 * page - 1..3 * page, false),
            (2 * page..3 * page, true),
        ] {
            let range = start + offsets.start..start + offsets.end;
            assert_eq!(is_writable(range.clone()), writable, "{offsets:?}");
            assert_eq!(is_listed_writable(&range), writable, "{offsets:?}");
            // An older kernel may not answer these two.
            assert_ne!(probe_writable(&range), Some(!writable), "{offsets:?}");
            assert_ne!(ferrule_mappings::is_writable(&range).ok(), Some(!writable));
        }
    }

    #[test]
    fn a_kernel_that_can_be_asked_spares_reading_the_mappings() {
        let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
        let version: Vec<u32> = release
            .split('.')
            .map_while(|part| part.parse().ok())
            .collect();
        let constant = "kept with the code".as_ptr().addr();
        let range = constant..constant + 4;
        if version >= vec![5, 14] {
            assert_eq!(probe_writable(&range), Some(false));
        }
        if version >= vec![6, 11] {
            assert!(!ferrule_mappings::is_writable(&range).unwrap());
        }
    }
}
