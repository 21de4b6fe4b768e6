//! Native programs, their kernels, and recorded commands.

use std::any::Any;
use std::ffi::CStr;
use std::fmt::Debug;
use std::sync::Arc;

use super::{Block, Command};
use crate::Result;

/// Code that one device has loaded. It is dropped only when its launches have ended.
pub trait Program: Any + Send + Sync {
    fn kernel_names(&self) -> Result<Vec<String>>;

    /// A kernel, which keeps the program loaded. An unknown name is `INVALID_KERNEL_NAME`.
    fn kernel(&self, name: &CStr) -> Result<Arc<dyn Kernel>>;

    /// A variable's memory, which stays the program's. An unknown name is `INVALID_VALUE`.
    fn global(&self, name: &CStr) -> Result<Block>;
}

pub trait Kernel: Any + Debug + Send + Sync {
    fn description(&self) -> &KernelDescription;

    /// Whether a launch may reach memory that its arguments do not name, as it does through a
    /// pointer that is loaded from memory or made from a computed integer.
    ///
    /// With `false`, the runtime takes a launch to read and write only the allocations and buffers
    /// whose addresses appear in its arguments, at any byte offset. Commands on other memory may
    /// then overlap it, and other memory may be freed while it runs. Answer `true` when in doubt.
    fn follows_stored_pointers(&self) -> bool {
        true
    }

    /// The most work-items that one [`Launch`] should have, so that it does not trip a watchdog.
    /// A larger range is launched in parts, if a [`Compiler`](super::Compiler) built the kernel.
    /// It is asked for each range, and must not call the driver.
    fn most_items_at_once(&self) -> usize {
        usize::MAX
    }

    /// Does ahead of time what the first [`Launch`] with this group size and local memory would
    /// have to do, such as building a pipeline. It is a hint, and comes from a background thread.
    fn prepare(&self, _group_size: [usize; 3], _local_memory: usize) -> Result<()> {
        Ok(())
    }
}

/// Build one with `..Default::default()`: later releases add fields.
#[derive(Clone, Debug, Default)]
pub struct KernelDescription {
    /// The size of each parameter, where the binary or the driver tells.
    pub parameters: Option<Vec<usize>>,
    /// The most work-items that a group of this kernel can have.
    pub largest_group: usize,
    /// The only group size that it runs with.
    pub required_group: Option<[usize; 3]>,
    /// Bytes for each group, not counting what a launch adds.
    pub local_memory: usize,
    /// Bytes for each work-item.
    pub private_memory: usize,
    pub registers: u32,
}

/// One run of a kernel of this device. Every size is within the device's and the kernel's limits.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub kernel: &'a dyn Kernel,
    /// From 1 to 3. The unused ones have one group of one work-item, at offset 0.
    pub dimensions: u32,
    pub groups: [usize; 3],
    pub group_size: [usize; 3],
    pub offset: [usize; 3],
    /// The bytes of each parameter. A buffer is its device address, and a local-memory argument is
    /// its offset in the memory below.
    pub arguments: &'a [&'a [u8]],
    /// Bytes of local memory for each group, beyond the kernel's own.
    pub local_memory: usize,
}

/// What a device needs to run all the groups of a launch at once.
pub trait Cooperative {
    /// How many groups of a kernel fit at once, if each has this many work-items and bytes of
    /// [local memory](Launch::local_memory).
    fn resident_groups(&self, kernel: &dyn Kernel, items: usize, local: usize) -> Result<usize>;
}

/// Collects copies, fills and launches, none of which names pageable memory.
pub trait Recorder {
    /// # Safety
    /// What the command names stays valid until the last replay ends.
    unsafe fn add(&mut self, command: &Command<'_>) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<Arc<dyn Recording>>;
}

/// Commands that [`Command::Replay`] runs in order, on any queue stream of their device. Replays
/// may be submitted while earlier ones are unfinished, and it is dropped only when all have ended.
pub trait Recording: Any + Debug + Send + Sync {}
