//! Unified shared memory: allocations, their pools, and what any pointer refers to.

mod mapping;
mod physical;
mod pool;
mod registered;
mod resolve;
mod retiring;
mod space;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use ur_api::backend::{MemoryKind, Protection, Region};
use ur_api::{Result, bail, ensure, ur};

pub use physical::{PhysicalMem, virtual_memory};
pub use pool::{DevicePools, UsmPool};
pub use registered::{Pins, Purpose, register, unregister};
pub use resolve::{find, resolve};
pub use retiring::Retiring;

use crate::context::Context;
use crate::device::Device;
use crate::hardware::{Memory, warn_on_failure};
use crate::queue::Uses;
use crate::work::{Located, transfer};
use registered::Registration;
use space::AddressSpace;

/// What a context keeps besides its allocations, which are in the adapter's map.
#[derive(Default)]
pub struct State {
    pub pools: DevicePools,
    pub retiring: Retiring,
    pub space: AddressSpace,
}

pub struct Allocation {
    pub memory: Memory,
    /// As the program asked for it.
    pub size: usize,
    /// The [`Context::id`] of its context, which frees it if the program does not.
    pub context: usize,
    /// None for host memory.
    pub device: Option<Arc<Device>>,
    pub pool: Weak<UsmPool>,
    uses: Uses,
    origin: Origin,
}

enum Origin {
    Pooled,
    Registered(Box<Registration>),
    /// A passing view of mappings, and the uses of their address space.
    Mapped(Protection, Arc<Uses>),
}

pub struct Request {
    pub kind: MemoryKind,
    pub device: Option<Arc<Device>>,
    pub pool: Option<Arc<UsmPool>>,
    pub size: usize,
    pub alignment: usize,
}

impl Allocation {
    /// The pointers by which the program knows it.
    pub fn range(&self) -> Range<usize> {
        match self.registration() {
            Some(registration) => registration.range.clone(),
            None => self.memory.start.address..self.memory.start.address + self.size,
        }
    }

    pub fn uses(&self) -> &Uses {
        match &self.origin {
            Origin::Mapped(_, uses) => uses,
            _ => &self.uses,
        }
    }

    pub fn is_pooled(&self) -> bool {
        matches!(self.origin, Origin::Pooled)
    }

    pub fn check_writable(&self) -> Result<()> {
        let writable = match &self.origin {
            Origin::Pooled => true,
            Origin::Registered(it) => it.purpose != Purpose::Register { read_only: true },
            Origin::Mapped(protection, _) => *protection == Protection::ReadWrite,
        };
        ensure!(writable, INVALID_OPERATION, "the destination is read-only");
        Ok(())
    }

    fn is_usm(&self) -> bool {
        self.memory.start.kind != MemoryKind::Pageable
            && (self.registration()).is_none_or(|it| it.purpose != Purpose::Import)
    }

    fn registration(&self) -> Option<&Registration> {
        match &self.origin {
            Origin::Registered(registration) => Some(registration),
            _ => None,
        }
    }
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
    let hardware = match (&device, &pool) {
        (Some(device), _) => device.hardware,
        (None, Some(pool)) => pool.first_hardware(),
        (None, None) => context.hardware[0],
    };
    let source = pool.as_ref().map(|pool| pool.on(hardware)).transpose()?;
    let memory = hardware.allocate_from(source, kind, size, alignment)?;
    let flags = pool.as_ref().map(|pool| pool.flags).unwrap_or_default();
    if flags.contains(ur::UsmPoolFlags::ZERO_INITIALIZE_BLOCK) {
        let whole = Located::on(hardware, Region::line(memory.start, size));
        // SAFETY: the memory is ours alone, and outlives the wait.
        hardware.run_now(|turn| unsafe { transfer::fill(turn, whole, &[0]) })?;
    }
    Ok(Arc::new(Allocation {
        memory,
        size,
        context: context.id(),
        device,
        pool: pool.as_ref().map(Arc::downgrade).unwrap_or_default(),
        uses: Uses::default(),
        origin: Origin::Pooled,
    }))
}

/// Waits for the transfers that name the allocation. It is reused when earlier kernels have ended.
pub fn free(context: &Arc<Context>, address: usize) -> Result<()> {
    let allocation = take(context, address)?;
    // A lost device must not keep the program from freeing.
    warn_on_failure(allocation.uses.wait());
    if !context.launches.have_ended() {
        context.keep_pace_with_frees();
        context.drop_after_kernels(allocation);
    }
    Ok(())
}

/// Takes from the program the pooled allocation that starts at `address`.
pub fn take(context: &Context, address: usize) -> Result<Arc<Allocation>> {
    if let Some(allocation) = withdraw(context, address, Allocation::is_pooled) {
        return Ok(allocation);
    }
    let found = context.adapter().allocations.find(address);
    ensure!(
        found.is_none_or(|it| it.context == context.id()),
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
    context.live_allocations.fetch_add(1, Relaxed);
    (context.adapter().allocations).insert(range.clone(), allocation);
    range.start
}

fn withdraw(
    context: &Context,
    address: usize,
    is_wanted: impl FnOnce(&Allocation) -> bool,
) -> Option<Arc<Allocation>> {
    let allocations = &context.adapter().allocations;
    let allocation =
        allocations.remove(address, |it| it.context == context.id() && is_wanted(it))?;
    context.live_allocations.fetch_sub(1, Relaxed);
    crate::exit::keep_if_closed(&allocation);
    Some(allocation)
}
