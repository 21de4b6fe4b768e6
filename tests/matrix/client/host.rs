//! Addresses, and ordinary host memory with guards around it.

use std::ffi::{c_int, c_void};
use std::ops::Add;

use super::{KIB, MIB, PAGE, assert_repeats};

/// An address of any kind of memory.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ptr(pub usize);

impl Ptr {
    pub const NULL: Self = Self(0);

    pub fn of<T>(items: &[T]) -> Self {
        Self(items.as_ptr() as usize)
    }

    pub fn of_mut<T>(items: &mut [T]) -> Self {
        Self(items.as_mut_ptr() as usize)
    }

    pub fn raw(self) -> *mut c_void {
        self.0 as _
    }

    /// The bytes here, as the host sees them. Use them at once.
    pub fn view<'a>(self, size: usize) -> &'a mut [u8] {
        // SAFETY: tests view only live host-visible memory that no unfinished command writes.
        unsafe { std::slice::from_raw_parts_mut(self.0 as *mut u8, size) }
    }

    pub fn store(self, bytes: &[u8]) {
        self.view(bytes.len()).copy_from_slice(bytes);
    }
}

impl Add<usize> for Ptr {
    type Output = Self;

    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }
}

/// Pageable memory at a chosen distance past a page boundary. The rest of its pages holds guard
/// bytes, which dropping it checks, and the pages on either side fault.
pub struct HostMemory {
    pages: Ptr,
    pages_size: usize,
    misalignment: usize,
    size: usize,
}

impl HostMemory {
    const GUARD: u8 = 0xEE;

    pub fn new(misalignment: usize, bytes: &[u8]) -> Self {
        let memory = Self::zeroed(misalignment, bytes.len());
        memory.start().store(bytes);
        memory
    }

    pub fn zeroed(misalignment: usize, size: usize) -> Self {
        let pages_size = (misalignment + size).next_multiple_of(PAGE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let pages = map(pages_size + 2 * PAGE, libc::PROT_NONE, flags, -1) + PAGE;
        let memory = Self {
            pages,
            pages_size,
            misalignment,
            size,
        };
        memory.protect(libc::PROT_READ | libc::PROT_WRITE);
        memory
            .guards()
            .into_iter()
            .for_each(|guard| guard.fill(Self::GUARD));
        memory
    }

    /// The contents of a file, mapped with no permission to write.
    pub fn read_only_file(bytes: &[u8]) -> Self {
        use std::{io::Write, os::fd::AsRawFd};
        assert_eq!(bytes.len() % PAGE, 0, "a file has no room for guard bytes");
        let mut file = tempfile::tempfile().expect("a temporary file");
        for part in [&[0; PAGE], bytes, &[0; PAGE]] {
            file.write_all(part).expect("room for the file");
        }
        let size = bytes.len();
        let pages = map(
            size + 2 * PAGE,
            libc::PROT_READ,
            libc::MAP_SHARED,
            file.as_raw_fd(),
        ) + PAGE;
        Self {
            pages,
            pages_size: size,
            misalignment: 0,
            size,
        }
    }

    pub fn start(&self) -> Ptr {
        self.pages + self.misalignment
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn bytes(&self) -> &[u8] {
        self.start().view(self.size)
    }

    /// Sets what may be done to the memory, so that anything else crashes the test.
    pub fn protect(&self, permissions: c_int) {
        // SAFETY: the pages are this object's own.
        let result = unsafe { libc::mprotect(self.pages.raw(), self.pages_size, permissions) };
        assert_eq!(result, 0);
    }

    fn guards(&self) -> [&mut [u8]; 2] {
        let after = self.pages_size - self.misalignment - self.size;
        [
            self.pages.view(self.misalignment),
            (self.start() + self.size).view(after),
        ]
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        self.protect(libc::PROT_READ);
        self.guards()
            .into_iter()
            .for_each(|guard| assert_repeats(guard, &[Self::GUARD]));
        // SAFETY: this is the whole mapping, and nothing borrows it any more.
        unsafe { libc::munmap(Ptr(self.pages.0 - PAGE).raw(), self.pages_size + 2 * PAGE) };
    }
}

fn map(size: usize, permissions: c_int, flags: c_int, file: c_int) -> Ptr {
    // SAFETY: the kernel chooses an address that is not in use.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), size, permissions, flags, file, 0) };
    assert_ne!(
        start,
        libc::MAP_FAILED,
        "{}",
        std::io::Error::last_os_error()
    );
    Ptr(start as usize)
}

/// The number after `label` in a file such as `/proc/meminfo`.
pub fn procfs_number(path: &str, label: &str) -> usize {
    let text = std::fs::read_to_string(path).expect(path);
    let mut words = text.split_whitespace().skip_while(|&word| word != label);
    words.nth(1).expect(label).parse().expect(label)
}

/// The memory that the machine has to spare.
pub fn available_bytes() -> usize {
    procfs_number("/proc/meminfo", "MemAvailable:") * KIB
}

pub fn thread_count() -> usize {
    procfs_number("/proc/self/status", "Threads:")
}

/// The memory that this process occupies.
pub fn resident_bytes() -> usize {
    let statm = std::fs::read_to_string("/proc/self/statm").expect("procfs");
    let pages = statm
        .split(' ')
        .nth(1)
        .and_then(|pages| pages.parse::<usize>().ok());
    pages.expect("a number of pages") * PAGE
}

/// Repeats `step`, and asserts that the process hardly grows after the first tenth of the rounds.
#[track_caller]
pub fn assert_flat_memory(rounds: usize, mut step: impl FnMut()) {
    (0..rounds / 10).for_each(|_| step());
    let warm = resident_bytes();
    (rounds / 10..rounds).for_each(|_| step());
    let growth = resident_bytes().saturating_sub(warm);
    assert!(
        growth < 32 * MIB,
        "the process grew by {} MiB",
        growth / MIB
    );
}
