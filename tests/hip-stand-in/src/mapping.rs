//! Address space, with an inaccessible page after each piece.

use std::ffi::c_int;

use crate::Code;
use crate::call::Outcome;

const GUARD: usize = 64 << 10;
const FLAGS: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Filling all of a new allocation would commit gigabytes that a test may never touch.
const RUBBISH_BYTES: usize = 2 << 20;
const RUBBISH: u8 = 0xCD;

pub struct Mapping {
    pub start: usize,
    length: usize,
}

impl Mapping {
    /// Addresses that fault when touched.
    pub fn reserve(size: usize) -> Outcome<Self> {
        let length = size.next_multiple_of(GUARD) + GUARD;
        // SAFETY: the kernel picks a free range.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_NONE, FLAGS, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Code::OUT_OF_MEMORY.into());
        }
        let start = start as usize;
        Ok(Self { start, length })
    }

    /// Memory that does not start as zeros.
    pub fn storage(size: usize) -> Outcome<Self> {
        let mapping = Self::reserve(size)?;
        let start = mapping.start as *mut libc::c_void;
        // SAFETY: the range is within the new mapping.
        if unsafe { libc::mprotect(start, size, libc::PROT_READ | libc::PROT_WRITE) } != 0 {
            return Err(Code::OUT_OF_MEMORY.into());
        }
        // SAFETY: as above, and it is writable now.
        unsafe {
            // Faulting gigabytes in page by page would take most of a test's time.
            libc::madvise(start, size, libc::MADV_HUGEPAGE);
            start.write_bytes(RUBBISH, size.min(RUBBISH_BYTES));
        }
        Ok(mapping)
    }

    /// Gives the memory back, and keeps the addresses so that they fault.
    pub fn revoke(&self) {
        let (start, flags) = (self.start as *mut libc::c_void, FLAGS | libc::MAP_FIXED);
        // SAFETY: it replaces only our own range, to which no Rust reference points.
        unsafe { libc::mmap(start, self.length, libc::PROT_NONE, flags, -1, 0) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and commands that use it keep it alive.
        unsafe { libc::munmap(self.start as *mut libc::c_void, self.length) };
    }
}
