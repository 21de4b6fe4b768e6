//! Physical memory is a stretch of a file in memory, and a mapping is `mmap`'s.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use core_mem::host::PAGE;
use ur_api::backend::{Granularity, Physical, Protection, VirtualMemory};
use ur_api::{Result, ensure, error};

use crate::memory_file;

const UNBACKED: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// One sparse file serves all, since a program may make more handles than it may open files.
static FILE: OnceLock<File> = OnceLock::new();
/// No stretch of it is used twice.
static END: AtomicU64 = AtomicU64::new(0);

pub struct HostMappings;

impl VirtualMemory for HostMappings {
    fn granularity(&self) -> Result<Granularity> {
        Ok(Granularity {
            least: PAGE,
            recommended: 512 * PAGE,
        })
    }

    fn reserve(&self, hint: usize, size: usize) -> Result<usize> {
        // SAFETY: without `MAP_FIXED` the kernel picks free addresses.
        unsafe { map(hint, size, UNBACKED, -1, 0) }
    }

    unsafe fn unreserve(&self, range: Range<usize>) -> Result<()> {
        // SAFETY: the caller gives the whole reservation back.
        check("munmap", unsafe {
            libc::munmap(range.start as _, range.len())
        })
    }

    fn create(&self, size: usize) -> Result<Physical> {
        let handle = END.fetch_add(size as u64, Relaxed);
        // Unlike truncating, claiming the last byte cannot undo another thread's growth.
        let last = (handle + size as u64 - 1) as i64;
        // SAFETY: the call touches no memory, and only grows the file.
        check("fallocate", unsafe { libc::fallocate(file()?, 0, last, 1) })?;
        Ok(Physical { handle, size })
    }

    unsafe fn destroy(&self, Physical { handle, size }: Physical) -> Result<()> {
        let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the stretch is this memory's alone, and is mapped nowhere.
        check("fallocate", unsafe {
            libc::fallocate(file()?, punch, handle as i64, size as i64)
        })
    }

    unsafe fn map(&self, range: Range<usize>, memory: Physical, offset: usize) -> Result<()> {
        let (flags, offset) = (
            libc::MAP_SHARED | libc::MAP_FIXED,
            memory.handle + offset as u64,
        );
        // SAFETY: the range is reserved, and nothing is mapped in it.
        unsafe { map(range.start, range.len(), flags, file()?, offset) }.map(drop)
    }

    unsafe fn unmap(&self, range: Range<usize>) -> Result<()> {
        // SAFETY: the range is one mapping, which the caller is done with.
        unsafe { map(range.start, range.len(), UNBACKED | libc::MAP_FIXED, -1, 0) }.map(drop)
    }

    unsafe fn protect(&self, range: Range<usize>, protection: Protection) -> Result<()> {
        let protection = match protection {
            Protection::NoAccess => libc::PROT_NONE,
            Protection::ReadOnly => libc::PROT_READ,
            Protection::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
        };
        // SAFETY: the range is one mapping, whose access is the caller's to set.
        check("mprotect", unsafe {
            libc::mprotect(range.start as _, range.len(), protection)
        })
    }
}

fn file() -> Result<c_int> {
    if let Some(file) = FILE.get() {
        return Ok(file.as_raw_fd());
    }
    let file = memory_file(c"ferrule-physical")
        .map_err(|cause| error!(OUT_OF_RESOURCES, "memfd_create: {cause}"))?;
    Ok(FILE.get_or_init(|| file).as_raw_fd())
}

/// # Safety
/// With `MAP_FIXED`, the range is the caller's to replace.
unsafe fn map(start: usize, size: usize, flags: c_int, file: c_int, offset: u64) -> Result<usize> {
    // SAFETY: the same contract.
    let start = unsafe {
        libc::mmap(
            start as _,
            size,
            libc::PROT_NONE,
            flags,
            file,
            offset as i64,
        )
    };
    match start {
        libc::MAP_FAILED => Err(error!(
            OUT_OF_RESOURCES,
            "mapping {size} bytes: {}",
            io::Error::last_os_error()
        )),
        _ => Ok(start.addr()),
    }
}

fn check(call: &str, result: c_int) -> Result<()> {
    let cause = io::Error::last_os_error();
    ensure!(result >= 0, OUT_OF_RESOURCES, "{call}: {cause}");
    Ok(())
}
