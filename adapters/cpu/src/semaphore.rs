//! The host's binary semaphore is an `eventfd`.

use std::fs;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use core_mem::host::{self, Descriptor};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, read, retry_on_intr, write};
use ur_api::backend::Semaphore;
use ur_api::{Result, ensure, error};

#[derive(Debug)]
pub struct EventFd(Descriptor);

impl EventFd {
    pub fn new(descriptor: BorrowedFd<'_>) -> Result<Self> {
        let kind = fs::read_link(format!("/proc/self/fd/{}", descriptor.as_raw_fd()));
        let is_eventfd = kind.is_ok_and(|kind| kind.as_os_str() == "anon_inode:[eventfd]");
        ensure!(is_eventfd, INVALID_VALUE, "it is no eventfd");
        Ok(Self(Descriptor::new(host::duplicate(descriptor)?)))
    }

    pub fn signal(&self) -> Result<()> {
        let written = retry_on_intr(|| write(&self.0, &1u64.to_ne_bytes()));
        (written.map(drop)).map_err(|cause| error!(ADAPTER_SPECIFIC, "signalling: {cause}"))
    }
}

impl Semaphore for EventFd {
    fn is_awaited_on_host(&self) -> bool {
        true
    }

    fn wait(&self, _: u64, timeout: Duration) -> Result<bool> {
        let mut readable = [PollFd::new(&self.0, PollFlags::IN)];
        let taken = match poll(&mut readable, timeout.try_into().ok().as_ref()) {
            Ok(0) => Err(Errno::AGAIN),
            ready => ready.and_then(|_| read(&self.0, &mut [0; 8])),
        };
        match taken {
            Ok(_) => Ok(true),
            Err(Errno::AGAIN | Errno::INTR) => Ok(false),
            Err(cause) => Err(error!(ADAPTER_SPECIFIC, "waiting: {cause}")),
        }
    }
}
