//! What a driver implements to become an adapter.
//!
//! A [`Backend`] finds [`Device`]s. A device hands out large [`Block`]s of memory and makes
//! [`Stream`]s. A stream runs [`Command`]s in order, and a [`Mark`] is a point on it.
//!
//! Handles, checks, pools, staging, buffers and events all live above these traits. A backend
//! trusts what it is given: every region is in bounds and not empty, and no copy overlaps itself.

mod command;
mod compiler;
mod description;
mod interop;
mod libraries;
mod memory;
mod peers;
mod program;
mod sharing;
mod virtual_memory;

use std::any::Any;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

pub use command::Command;
pub use compiler::{Compiler, CompilerIdentity, Dialect};
pub use description::{Atomics, ComputeLimits, Description, MemoryLimits, TransferTraits};
pub use interop::{Interop, NativeGraph};
pub use libraries::{Call, Libraries, Plan, Routine};
pub use memory::{Block, Extent, MemoryKind, Pitch, Place, Region};
pub use peers::{Link, Peers};
pub use sharing::{BlockHandle, Semaphore, Shareable, SharedBlock, Sharing};
pub use virtual_memory::{Granularity, Physical, Protection, VirtualMemory};

pub use program::{Cooperative, Kernel, KernelDescription, Launch, Program, Recorder, Recording};

use crate::{Result, bail, ur};

pub trait Backend {
    /// The adapter's name in `adapters.toml` and `FERRULE_ADAPTERS`.
    const NAME: &'static str;

    /// The backend of a platform that takes native binaries, beside the OpenCL one that all have.
    const NATIVE_PLATFORM: Option<ur::Backend> = None;

    /// Loads the driver, once. Each error explains a device, or a whole driver, that cannot be used.
    fn open() -> Vec<Result<Arc<dyn Device>>>;
}

/// One device. Any thread may call it, at any time.
pub trait Device: Any + Send + Sync {
    fn description(&self) -> &Description;

    /// Allocates `size` bytes, a multiple of the page size, aligned to at least 256.
    ///
    /// `kind` is [`MemoryKind::Staging`], [`MemoryKind::Device`] or one that the description lists.
    /// Exhaustion is `OUT_OF_DEVICE_MEMORY` or `OUT_OF_HOST_MEMORY`, so that pools shrink and retry.
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Block>;

    /// Lets the device use the caller's own memory in place, as [`MemoryKind::Imported`].
    /// Refusing is always safe: the memory is staged instead.
    ///
    /// # Safety
    /// The range stays mapped until the block is freed.
    unsafe fn import(&self, _host: NonNull<u8>, _size: usize, _read_only: bool) -> Result<Block> {
        bail!(UNSUPPORTED_FEATURE, "the device cannot import host memory")
    }

    /// # Safety
    /// The block came from this device, and no unfinished command uses it.
    unsafe fn free(&self, block: Block) -> Result<()>;

    /// A hint that a pool keeps this block unused. The device may give its pages back to the
    /// system, but the block stays usable. The pool is locked meanwhile.
    ///
    /// # Safety
    /// The block came from [`Self::allocate`], and nothing needs its bytes.
    unsafe fn discard(&self, _block: &Block) {}

    /// Recognises memory that the program had from the driver directly, not through Ferrule.
    fn identify(&self, _address: usize) -> Option<Place> {
        None
    }

    /// Whether commands here may name `kind` memory of `owner`, another device of this backend.
    fn reaches(&self, _owner: &dyn Device, _kind: MemoryKind) -> bool {
        false
    }

    fn peers(&self) -> Option<&dyn Peers> {
        None
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        None
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        None
    }

    /// A device that has this takes [`Command::CooperativeLaunch`].
    fn cooperative(&self) -> Option<&dyn Cooperative> {
        None
    }

    /// The bytes of device memory that are free, where the driver tells.
    fn free_memory(&self) -> Option<u64> {
        None
    }

    fn create_stream(&self, role: StreamRole) -> Result<Box<dyn Stream>>;

    /// Loads one native binary, or links several. The message of an error is the build log.
    fn load_program(&self, _binaries: &[&[u8]]) -> Result<Arc<dyn Program>> {
        bail!(UNSUPPORTED_FEATURE, "the device runs no kernels")
    }

    /// What builds portable SPIR-V for [`Self::load_program`]. It is asked for once. A kernel that
    /// it built is launched with one more argument, which begins with the global offset as three `u64`.
    fn compiler(&self) -> Option<Box<dyn Compiler>> {
        None
    }

    /// A device that has this takes [`Command::Routine`].
    fn libraries(&self) -> Option<&dyn Libraries> {
        None
    }

    /// What the atomics of its kernels can do. It is asked often, and must not call the driver.
    fn atomics(&self) -> Atomics {
        Atomics::default()
    }

    /// Starts a recording. If it or any step of it fails, the commands are submitted singly.
    fn record(&self) -> Result<Box<dyn Recorder>> {
        bail!(UNSUPPORTED_FEATURE, "the device records no commands")
    }

    /// The driver's own handles, for a backend with a native platform.
    fn interop(&self) -> Option<&dyn Interop> {
        None
    }

    /// A device over these of the compute units, which shares this one's memory.
    fn partition(&self, _units: Range<u32>) -> Result<Arc<dyn Device>> {
        bail!(DEVICE_PARTITION_FAILED, "the device cannot be partitioned")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamRole {
    /// Runs a queue's commands.
    Queue(Priority),
    /// Runs only copies to and from [`MemoryKind::Staging`]. Each must start at once, unbatched.
    Staging,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Low,
    Normal,
    High,
}

/// Runs commands one after another, each seeing all that the earlier ones wrote.
///
/// `submit`, `mark` and `wait_for` are called by one thread at a time, and must not wait for the
/// device, except to submit a plan that [blocks](Plan::blocks). `flush` and `finish` may come from
/// any thread meanwhile. A stream is dropped only when it has finished, but its marks may outlive it.
pub trait Stream: Any + Send + Sync {
    /// # Safety
    /// The memory that the command names stays valid until the command ends.
    unsafe fn submit(&self, command: &Command<'_>) -> Result<()>;

    /// The point after everything submitted so far. Only a `timed` mark is asked for its time.
    fn mark(&self, timed: bool) -> Result<Arc<dyn Mark>>;

    /// Holds later commands back until `mark`, from another stream of this device, is reached.
    fn wait_for(&self, mark: &dyn Mark) -> Result<()>;

    /// Starts the commands that the stream has batched.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Waits until everything submitted so far has ended, and the host sees what it wrote.
    fn finish(&self) -> Result<()>;
}

/// A point on a stream. Asking about it flushes the commands before it, and once it is reached
/// the host sees what they wrote.
pub trait Mark: Any + Send + Sync {
    fn is_reached(&self) -> Result<bool>;

    fn wait(&self) -> Result<()>;

    /// When a reached mark was reached, on [`crate::clock`].
    fn time(&self) -> Result<u64>;
}
