//! Memory and semaphores that another process, or another API, has too.

use std::any::Any;
use std::fmt::Debug;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use super::{Physical, Place};
use crate::ur::{ExpExternalMemType, ExpExternalSemaphoreType};
use crate::{Result, bail};

/// Each method is called only for what the device [offers](Self::offers).
///
/// A descriptor that is passed in stays the caller's, and stays open for as long as what was made
/// from it. It may be of any kind, so a backend must refuse one that it cannot use.
pub trait Sharing {
    /// It must not call the driver.
    fn offers(&self, what: Shareable) -> bool;

    /// Describes `size` bytes of device memory to another process. It may be asked again.
    ///
    /// # Safety
    /// The bytes lie in a live block from [`allocate`](super::Device::allocate). On a device that
    /// is the host they may be moved if they are whole pages, so nothing may be using such pages
    /// when they are first exported.
    unsafe fn export_block(&self, start: Place, size: usize) -> Result<BlockHandle>;

    /// The result starts at the first byte that was exported.
    fn open_block(&self, handle: &BlockHandle) -> Result<Box<dyn SharedBlock>>;

    /// As [`VirtualMemory::create`](super::VirtualMemory::create), but the memory can be exported.
    fn create_physical(&self, size: usize) -> Result<Physical>;

    /// # Safety
    /// The memory is live, and came from [`Self::create_physical`] or [`Self::import_physical`].
    unsafe fn export_physical(&self, memory: Physical) -> Result<OwnedFd>;

    fn import_physical(&self, descriptor: BorrowedFd<'_>, size: usize) -> Result<Physical>;

    /// Device memory that is in no pool, and can be [exported](SharedBlock::export) as `kind`.
    fn allocate(&self, size: usize, kind: ExpExternalMemType) -> Result<Box<dyn SharedBlock>>;

    /// The first `size` bytes of another API's memory, at addresses of their own.
    fn import(
        &self,
        descriptor: BorrowedFd<'_>,
        size: usize,
        kind: ExpExternalMemType,
    ) -> Result<Box<dyn SharedBlock>>;

    fn import_semaphore(
        &self,
        descriptor: BorrowedFd<'_>,
        kind: ExpExternalSemaphoreType,
    ) -> Result<Arc<dyn Semaphore>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shareable {
    /// Any device memory, between processes.
    Blocks,
    /// Physical memory, between processes.
    Physical,
    Export(ExpExternalMemType),
    Import(ExpExternalMemType),
    Semaphore(ExpExternalSemaphoreType),
}

/// What another process needs to open memory. The runtime carries it there unread.
pub struct BlockHandle {
    pub descriptor: Option<OwnedFd>,
    /// The driver's own name for the memory, if that is no descriptor.
    pub token: [u8; 64],
    /// Of what the descriptor or the token stands for.
    pub size: usize,
    /// Where the exported bytes start in that.
    pub offset: usize,
}

/// Device memory that is in no pool. It is dropped only when its commands have ended.
pub trait SharedBlock: Send + Sync {
    fn start(&self) -> Place;

    /// A new descriptor, for a block from [`Sharing::allocate`]. It is closed on `exec`.
    fn export(&self) -> Result<OwnedFd> {
        bail!(UNSUPPORTED_FEATURE, "imported memory cannot be exported")
    }
}

/// Another API's semaphore. It is dropped only when its commands have ended.
pub trait Semaphore: Any + Debug + Send + Sync {
    /// Whether waits go to [`Self::wait`], and not to a stream, which they could hold up for ever.
    fn is_awaited_on_host(&self) -> bool {
        false
    }

    /// Says whether the semaphore reached `value` in time or, if it is binary, was signalled.
    fn wait(&self, _value: u64, _timeout: Duration) -> Result<bool> {
        bail!(UNSUPPORTED_FEATURE, "only a stream can wait for {self:?}")
    }
}
