//! File descriptors that no child process keeps.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use rustix::fs::{self, MemfdFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Resource, getrlimit};
use ur_api::{Result, error};

/// Linux's default ceiling on descriptors. A higher one is only closed on `exec`.
const MOST: usize = 1 << 20;

/// A bit for each open [`Descriptor`]. A forked child can take no lock.
static OPEN: [AtomicU64; MOST / 64] = [const { AtomicU64::new(0) }; MOST / 64];
static WORDS_USED: AtomicUsize = AtomicUsize::new(0);

/// It is closed on `exec`, and in a forked child too. There it would keep memory alive, and hide
/// its owner's death from other processes.
#[derive(Debug)]
pub struct Descriptor(ManuallyDrop<File>);

impl Descriptor {
    pub fn new(descriptor: impl Into<OwnedFd>) -> Self {
        static WATCH_FORKS: Once = Once::new();
        WATCH_FORKS.call_once(|| {
            // SAFETY: the handler uses only atomics and `close`, which are safe after a fork.
            unsafe { libc::pthread_atfork(None, None, Some(close_all)) };
        });
        let descriptor = close_on_exec(descriptor.into());
        if let Some((word, bit)) = bit_of(descriptor.as_raw_fd()) {
            WORDS_USED.fetch_max(word + 1, SeqCst);
            OPEN[word].fetch_or(bit, SeqCst);
        }
        Self(ManuallyDrop::new(descriptor.into()))
    }

    /// A file of zeroes that lives in memory. The name is only for `/proc` to show.
    pub fn in_memory(name: &CStr, size: usize) -> Result<Self> {
        let created = fs::memfd_create(name, MemfdFlags::CLOEXEC);
        let created = created.map_err(|cause| error!(OUT_OF_RESOURCES, "memfd_create: {cause}"));
        let file = Self::new(created?);
        file.grow_to(size).map(|()| file)
    }

    pub fn grow_to(&self, size: usize) -> Result<()> {
        let grow = || match getrlimit(Resource::Fsize).current {
            _ if self.metadata()?.len() >= size as u64 => Ok(()),
            // The kernel would end the process.
            Some(limit) if size as u64 > limit => Err(io::ErrorKind::FileTooLarge.into()),
            _ => self.set_len(size as u64),
        };
        grow().map_err(|cause| error!(OUT_OF_HOST_MEMORY, "sharing {size} bytes: {cause}"))
    }
}

impl Deref for Descriptor {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let is_open = |(word, bit): (usize, u64)| OPEN[word].fetch_and(!bit, SeqCst) & bit != 0;
        if bit_of(self.as_raw_fd()).is_none_or(is_open) {
            // SAFETY: this is the file's last use, and no fork has closed it.
            unsafe { ManuallyDrop::drop(&mut self.0) };
        }
    }
}

fn bit_of(descriptor: RawFd) -> Option<(usize, u64)> {
    let number = descriptor as usize;
    (number < MOST).then_some((number / 64, 1 << (number % 64)))
}

extern "C" fn close_all() {
    for (index, word) in OPEN[..WORDS_USED.load(SeqCst)].iter().enumerate() {
        let bits = word.swap(0, SeqCst);
        for bit in (0..64).filter(|bit| bits >> bit & 1 == 1) {
            // SAFETY: its owner finds the bit cleared, and so does not close it again.
            unsafe { libc::close((index * 64 + bit) as RawFd) };
        }
    }
}

fn close_on_exec(descriptor: OwnedFd) -> OwnedFd {
    // It fails only for a descriptor that is not open.
    let _ = fcntl_setfd(&descriptor, FdFlags::CLOEXEC);
    descriptor
}

/// Takes a descriptor that a driver has just made, and may not have marked to close on `exec`.
///
/// # Safety
/// It is open, and nobody else's.
pub unsafe fn adopt_descriptor(descriptor: RawFd) -> OwnedFd {
    // SAFETY: the caller owns it until now.
    close_on_exec(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

pub fn duplicate(descriptor: impl AsFd) -> Result<OwnedFd> {
    let copy = descriptor.as_fd().try_clone_to_owned();
    copy.map_err(|cause| error!(OUT_OF_RESOURCES, "duplicating a descriptor: {cause}"))
}

/// Gives a copy of a descriptor to a driver's call, which owns it if it succeeds.
pub fn hand_over<T>(
    descriptor: BorrowedFd<'_>,
    call: impl FnOnce(RawFd) -> Result<T>,
) -> Result<T> {
    let copy = duplicate(descriptor)?;
    let outcome = call(copy.as_raw_fd());
    // Lavapipe closes it after a failure too, and its number may have been reused since.
    let identity = |of| fs::fstat(of).map(|file| (file.st_dev, file.st_ino));
    if outcome.is_ok() || identity(copy.as_fd()) != identity(descriptor) {
        mem::forget(copy);
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forked_child_has_lost_it_and_the_parent_has_not() {
        let file = Descriptor::in_memory(c"test", 100).unwrap();
        // SAFETY: the child makes only system calls.
        unsafe {
            let (child, mut status) = (libc::fork(), 0);
            if child == 0 {
                libc::_exit((libc::fcntl(file.as_raw_fd(), libc::F_GETFD) != -1).into());
            }
            assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
        }
        assert_eq!(file.metadata().unwrap().len(), 100);
    }
}
