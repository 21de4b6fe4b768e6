//! The state of an event that several processes have.
//!
//! Each signal has a number. Whoever enqueues one locks that byte of a shared file until its command
//! ends, and a waiter blocks on the same lock. The kernel drops the locks of a process that dies, so
//! no waiter can hang for one.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use core_mem::host::{Descriptor, Pages};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use ur_api::{Error, Result, ensure, error};

use crate::driver::warn_on_failure;

/// A signal's failure is forgotten once the one this many after it has succeeded.
const REMEMBERED: usize = 1022;

#[repr(C)]
struct Board {
    /// The last number that was given out.
    numbered: AtomicU64,
    /// The last signal whose lock has been taken. It is 0 until the first.
    latest: AtomicU64,
    /// Each holds the last of its share of the signals to have succeeded.
    succeeded: [AtomicU64; REMEMBERED],
}

/// One process's view of the event.
pub struct SharedEvent {
    board: Pages,
    /// A lock belongs to an opening of the file, and never blocks that same one. So there are two,
    /// and no other view has either.
    for_signals: Descriptor,
    for_waits: Descriptor,
}

/// A signal whose command has not ended. If it is only dropped, it has failed.
pub struct PendingSignal {
    event: Arc<SharedEvent>,
    pub number: u64,
}

impl SharedEvent {
    pub fn new() -> Result<Arc<Self>> {
        Self::open(&Descriptor::in_memory(
            c"ferrule-event",
            size_of::<Board>(),
        )?)
    }

    /// `file` came from [`Self::export`].
    pub fn open(file: &Descriptor) -> Result<Arc<Self>> {
        let (size, access) = (size_of::<Board>(), ProtFlags::READ | ProtFlags::WRITE);
        let (for_signals, for_waits) = (reopen(file)?, reopen(file)?);
        // A mapping keeps its opening alive, in a forked child too, so it must not be of those two.
        // SAFETY: without `MAP_FIXED` the kernel picks free addresses.
        let start = unsafe { mmap(ptr::null_mut(), size, access, MapFlags::SHARED, file, 0) };
        let start =
            NonNull::new(start.map_err(failure)?.cast()).expect("nothing is mapped at address 0");
        Ok(Arc::new(Self {
            // SAFETY: the mapping is new, and has this size.
            board: unsafe { Pages::from_raw(start, size) },
            for_signals: Descriptor::new(for_signals),
            for_waits: Descriptor::new(for_waits),
        }))
    }

    pub fn export(&self) -> Result<OwnedFd> {
        reopen(&self.for_waits).map(OwnedFd::from)
    }

    /// The signal that a wait is for, if it begins now.
    pub fn latest(&self) -> u64 {
        self.board().latest.load(SeqCst)
    }

    pub fn begin_signal(self: &Arc<Self>) -> Result<PendingSignal> {
        let number = self.board().numbered.fetch_add(1, SeqCst) + 1;
        lock(&self.for_signals, number, libc::F_WRLCK)?;
        self.board().latest.fetch_max(number, SeqCst);
        let event = self.clone();
        Ok(PendingSignal { event, number })
    }

    pub fn has_succeeded(&self, number: u64) -> bool {
        self.outcome(number).load(SeqCst) >= number
    }

    pub fn wait(&self, number: u64) -> Result<()> {
        lock(&self.for_waits, number, libc::F_RDLCK)?;
        lock(&self.for_waits, number, libc::F_UNLCK)?;
        ensure!(
            self.has_succeeded(number),
            IN_EVENT_LIST_EXEC_STATUS,
            "the process that was to signal the event has ended, or its command failed"
        );
        Ok(())
    }

    fn outcome(&self, number: u64) -> &AtomicU64 {
        &self.board().succeeded[number as usize % REMEMBERED]
    }

    fn board(&self) -> &Board {
        // SAFETY: the mapping has the board's size, and every process uses only its atomics.
        unsafe { self.board.start().cast().as_ref() }
    }
}

impl PendingSignal {
    /// Waiters wake when it is dropped.
    pub fn succeed(&self) {
        self.event
            .outcome(self.number)
            .fetch_max(self.number, SeqCst);
    }
}

impl Drop for PendingSignal {
    fn drop(&mut self) {
        warn_on_failure(lock(&self.event.for_signals, self.number, libc::F_UNLCK));
    }
}

fn reopen(file: &Descriptor) -> Result<File> {
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    File::options()
        .read(true)
        .write(true)
        .open(path)
        .map_err(failure)
}

/// Waits for a lock on one byte, or gives it up.
fn lock(file: &Descriptor, byte: u64, kind: libc::c_int) -> Result<()> {
    let lock = libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: byte as _,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the file is open, and the call only reads the description of the lock.
    while unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) } != 0 {
        let cause = io::Error::last_os_error();
        if cause.kind() != io::ErrorKind::Interrupted {
            return Err(failure(cause));
        }
    }
    Ok(())
}

fn failure(cause: impl std::fmt::Display) -> Error {
    error!(OUT_OF_RESOURCES, "sharing an event: {cause}")
}
