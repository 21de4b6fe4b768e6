//! Physical memory is a stretch of a file in memory, and a mapping is `mmap`'s.

use std::ffi::c_int;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use core_mem::host::{Descriptor, page_size};
use ur_api::backend::{Granularity, Physical, Protection, VirtualMemory};
use ur_api::{Result, ensure, error};

pub const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
const UNBACKED: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// One sparse file serves all, since a program may make more handles than it may open files.
static FILE: OnceLock<Descriptor> = OnceLock::new();
/// No stretch of it is used twice.
static END: AtomicU64 = AtomicU64::new(0);

pub struct HostMappings;

/// What a [`Physical`] handle points to.
pub enum Stretch {
    /// At this offset in [`FILE`].
    Common(u64),
    /// Another process may have it too.
    Own(Descriptor),
}

impl VirtualMemory for HostMappings {
    fn granularity(&self) -> Result<Granularity> {
        Ok(Granularity {
            least: page_size(),
            recommended: 2 * core_mem::MIB,
        })
    }

    fn reserve(&self, hint: usize, size: usize) -> Result<usize> {
        // SAFETY: without `MAP_FIXED` the kernel picks free addresses.
        unsafe { map(hint, size, libc::PROT_NONE, UNBACKED, -1, 0) }
    }

    unsafe fn unreserve(&self, range: Range<usize>) -> Result<()> {
        // SAFETY: the caller gives the whole reservation back.
        check("munmap", unsafe {
            libc::munmap(range.start as _, range.len())
        })
    }

    fn create(&self, size: usize) -> Result<Physical> {
        let offset = END.fetch_add(size as u64, Relaxed);
        // Unlike truncating, claiming the last byte cannot undo another thread's growth.
        let last = (offset + size as u64 - 1) as i64;
        let file = common_file()?.as_raw_fd();
        // SAFETY: the call touches no memory, and only grows the file.
        check("fallocate", unsafe { libc::fallocate(file, 0, last, 1) })?;
        Ok(Stretch::Common(offset).into_physical(size))
    }

    unsafe fn destroy(&self, Physical { handle, size }: Physical) -> Result<()> {
        // SAFETY: the handle is a live box, and the caller is done with it.
        let stretch = unsafe { Box::from_raw(handle as *mut Stretch) };
        let Stretch::Common(offset) = *stretch else {
            return Ok(());
        };
        let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the stretch is this memory's alone, and is mapped nowhere.
        check("fallocate", unsafe {
            libc::fallocate(
                common_file()?.as_raw_fd(),
                punch,
                offset as i64,
                size as i64,
            )
        })
    }

    unsafe fn map(&self, range: Range<usize>, memory: Physical, offset: usize) -> Result<()> {
        // SAFETY: our caller passes live memory.
        let (file, start) = unsafe { Stretch::of(&memory) }.location()?;
        let (file, offset) = (file.as_raw_fd(), start + offset as u64);
        let flags = libc::MAP_SHARED | libc::MAP_FIXED;
        // SAFETY: the range is reserved, and nothing is mapped in it.
        unsafe {
            map(
                range.start,
                range.len(),
                libc::PROT_NONE,
                flags,
                file,
                offset,
            )
        }
        .map(drop)
    }

    unsafe fn unmap(&self, range: Range<usize>) -> Result<()> {
        let flags = UNBACKED | libc::MAP_FIXED;
        // SAFETY: the range is one mapping, which the caller is done with.
        unsafe { map(range.start, range.len(), libc::PROT_NONE, flags, -1, 0) }.map(drop)
    }

    unsafe fn protect(&self, range: Range<usize>, protection: Protection) -> Result<()> {
        let protection = match protection {
            Protection::NoAccess => libc::PROT_NONE,
            Protection::ReadOnly => libc::PROT_READ,
            Protection::ReadWrite => READ_WRITE,
        };
        // SAFETY: the range is one mapping, whose access is the caller's to set.
        check("mprotect", unsafe {
            libc::mprotect(range.start as _, range.len(), protection)
        })
    }
}

impl Stretch {
    pub fn into_physical(self, size: usize) -> Physical {
        let handle = Box::into_raw(Box::new(self)) as u64;
        Physical { handle, size }
    }

    /// # Safety
    /// The memory came from [`Self::into_physical`], and has not been destroyed.
    pub unsafe fn of(memory: &Physical) -> &Self {
        // SAFETY: the handle is a live box.
        unsafe { &*(memory.handle as *const Self) }
    }

    /// Its file, and its offset there.
    pub fn location(&self) -> Result<(&Descriptor, u64)> {
        Ok(match self {
            Self::Common(offset) => (common_file()?, *offset),
            Self::Own(file) => (file, 0),
        })
    }
}

fn common_file() -> Result<&'static Descriptor> {
    if let Some(file) = FILE.get() {
        return Ok(file);
    }
    let file = Descriptor::in_memory(c"ferrule-physical", 0)?;
    Ok(FILE.get_or_init(|| file))
}

/// # Safety
/// With `MAP_FIXED`, the range is the caller's to replace.
pub unsafe fn map(
    start: usize,
    size: usize,
    protection: c_int,
    flags: c_int,
    file: c_int,
    offset: u64,
) -> Result<usize> {
    // SAFETY: the same contract.
    let start = unsafe { libc::mmap(start as _, size, protection, flags, file, offset as i64) };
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
