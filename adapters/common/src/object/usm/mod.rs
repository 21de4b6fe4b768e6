//! Unified shared memory: allocations, their pools, and what any pointer refers to.

mod allocation;
pub mod between_processes;
mod mapping;
mod physical;
mod pool;
mod registered;
mod resolve;
mod retiring;
pub mod shared;
mod space;

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use ur_api::backend::{MemoryKind, Region};
use ur_api::{Result, bail, ensure, ur};

pub use allocation::Allocation;
pub use physical::PhysicalMem;
pub use pool::{DevicePools, UsmPool};
pub use registered::{Purpose, register, unregister};
pub use resolve::{find, holder, resolve};
pub use retiring::Retiring;

use super::context::Context;
use super::device::Device;
use crate::driver::warn_on_failure;
use crate::handle::process;
use crate::memory::{Fenced, Located, Memory, Reach, transfer};
use crate::schedule::Submission;
use allocation::Origin;
use space::AddressSpace;

/// What a context keeps besides its allocations, which are in the adapter's map.
#[derive(Default)]
pub struct State {
    /// Where its allocations start.
    starts: Mutex<FxHashSet<usize>>,
    pub pools: DevicePools,
    pub retiring: Retiring,
    pub space: AddressSpace,
    opened: between_processes::Opened,
}

pub struct Request {
    pub kind: MemoryKind,
    pub device: Option<Arc<Device>>,
    pub pool: Option<Arc<UsmPool>>,
    pub size: usize,
    pub alignment: usize,
}

/// Returns the new allocation's address.
pub fn allocate(context: &Context, request: Request) -> Result<usize> {
    Ok(enter(context, obtain(context, request)?))
}

/// An allocation that no pointer leads to yet.
pub fn obtain(context: &Context, request: Request) -> Result<Arc<Allocation>> {
    let Request {
        kind,
        device,
        pool,
        size,
        alignment,
    } = request;
    let physical = match (&device, &pool) {
        (Some(device), _) => device.physical,
        (None, Some(pool)) => pool.first_physical(),
        (None, None) => context.physical_devices[0],
    };
    let source = pool.as_ref().map(|pool| pool.on(physical)).transpose()?;
    let memory = Memory::allocate(physical, source, &context.releases, kind, size, alignment)?;
    let memory = Fenced::new(memory, Reach::Addressable, &context.releases);
    let flags = pool.as_ref().map(|pool| pool.flags).unwrap_or_default();
    if flags.contains(ur::UsmPoolFlags::ZERO_INITIALIZE_BLOCK) {
        let whole = Located::on(physical, Region::line(memory.start(), size));
        // SAFETY: the memory is ours alone, and outlives the wait.
        let zero = |submission: &mut Submission<'_>| unsafe {
            transfer::fill(physical, submission, whole, &[0])
        };
        physical.run_now(zero)?;
    }
    Ok(Arc::new(Allocation {
        physical,
        start: memory.start(),
        size,
        context: context.id(),
        device,
        pool: pool.as_ref().map(Arc::downgrade).unwrap_or_default(),
        origin: Origin::Pooled(memory, false.into()),
    }))
}

/// Waits for the transfers that name the allocation, unless they are waiting for this thread. It is
/// reused when the kernels that may use it have ended too.
pub fn free(context: &Context, address: usize) -> Result<()> {
    take(context, address).map(|allocation| finish_free(context, &allocation))
}

fn finish_free(context: &Context, allocation: &Allocation) {
    if let Some(transfers) = allocation.usage().pending_transfers()
        && transfers.check_can_pass().is_ok()
    {
        // A lost device must not keep the program from freeing.
        warn_on_failure(transfers.wait());
    }
    context.releases.wait_for_room();
}

/// Takes from the program the pooled allocation that starts at `address`.
pub fn take(context: &Context, address: usize) -> Result<Arc<Allocation>> {
    if let Some(allocation) = withdraw(context, address, Allocation::is_pooled) {
        return Ok(allocation);
    }
    let found = context.adapter().allocations.find(address);
    ensure!(
        found.is_none_or(|allocation| allocation.context == context.id()),
        INVALID_CONTEXT,
        "{address:#x} belongs to another context"
    );
    bail!(
        INVALID_MEM_OBJECT,
        "no live USM allocation starts at {address:#x}"
    )
}

/// Makes pointers lead to the allocation, and returns the first.
pub fn enter(context: &Context, allocation: Arc<Allocation>) -> usize {
    let range = allocation.range();
    context.usm.starts.lock().insert(range.start);
    (context.adapter().allocations).insert(range.clone(), allocation);
    range.start
}

/// Takes all that the program has left in a context, in the order of their addresses.
pub fn withdraw_all(context: &Context) -> Vec<Arc<Allocation>> {
    let mut starts = Vec::from_iter(context.usm.starts.lock().drain());
    starts.sort_unstable();
    let allocations = starts.into_iter();
    (allocations.filter_map(|start| withdraw(context, start, |_| true))).collect()
}

fn withdraw(
    context: &Context,
    address: usize,
    is_wanted: impl FnOnce(&Allocation) -> bool,
) -> Option<Arc<Allocation>> {
    let allocations = &context.adapter().allocations;
    let allocation = allocations.remove(address, |found| {
        found.context == context.id() && is_wanted(found)
    })?;
    context.usm.starts.lock().remove(&address);
    process::keep_if_closed(&allocation);
    Some(allocation)
}
