//! Unified shared memory: allocations, their pools, and what any pointer refers to.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use core_mem::region::{self, Span};
use ur_api::backend::{MemoryKind, Place, Region};
use ur_api::{Result, bail, ensure, ur};

use crate::abi::handle::{Header, Object, object};
use crate::context::Context;
use crate::device::Device;
use crate::hardware::{Memory, warn_on_failure};
use crate::queue::Uses;
use crate::work::{Located, Operand, transfer};

pub struct Allocation {
    pub memory: Memory,
    /// As the program asked for it.
    pub size: usize,
    /// The [`Context::id`] of its context, which frees it if the program does not.
    pub context: usize,
    /// None for host memory.
    pub device: Option<Arc<Device>>,
    pub pool: Weak<UsmPool>,
    pub uses: Uses,
}

/// The program's name for a set of allocations. Their memory comes from the device's one pool.
#[repr(C)]
pub struct UsmPool {
    header: Header,
    pub context: Arc<Context>,
    pub flags: ur::UsmPoolFlags,
}
object!(UsmPool, UsmPoolHandle, b"FRusmpol", INVALID_ARGUMENT);

pub struct Request {
    pub kind: MemoryKind,
    pub device: Option<Arc<Device>>,
    pub pool: Option<Arc<UsmPool>>,
    pub size: usize,
    pub alignment: usize,
}

impl UsmPool {
    pub fn new(context: Arc<Context>, flags: ur::UsmPoolFlags) -> Arc<Self> {
        Arc::new(Self {
            header: context.header().child::<Self>(),
            context,
            flags,
        })
    }
}

/// Returns the new allocation's address.
pub fn allocate(context: &Context, request: Request) -> Result<usize> {
    let Request {
        kind,
        device,
        pool,
        size,
        alignment,
    } = request;
    let hardware = device
        .as_ref()
        .map_or(context.hardware[0], |device| device.hardware);
    let memory = hardware.allocate(kind, size, alignment)?;
    let start = memory.start;
    let flags = pool.as_ref().map(|pool| pool.flags).unwrap_or_default();
    if flags.contains(ur::UsmPoolFlags::ZERO_INITIALIZE_BLOCK) {
        let whole = Located::on(hardware, Region::line(start, size));
        // SAFETY: the memory is ours alone, and outlives the wait.
        hardware.run_now(|turn| unsafe { transfer::fill(turn, whole, &[0]) })?;
    }
    let allocation = Allocation {
        memory,
        size,
        context: context.id(),
        device,
        pool: pool.as_ref().map(Arc::downgrade).unwrap_or_default(),
        uses: Uses::default(),
    };
    context.live_allocations.fetch_add(1, Relaxed);
    let range = start.address..start.address + size;
    context
        .adapter()
        .allocations
        .insert(range, Arc::new(allocation));
    Ok(start.address)
}

/// Waits for the transfers that name the allocation. It is reused when earlier kernels have ended.
pub fn free(context: &Arc<Context>, address: usize) -> Result<()> {
    let allocations = &context.adapter().allocations;
    let is_ours = |allocation: &Arc<Allocation>| allocation.context == context.id();
    let Some(allocation) = allocations.remove(address, is_ours) else {
        let owned = allocations
            .find(address)
            .is_none_or(|allocation| is_ours(&allocation));
        ensure!(
            owned,
            INVALID_CONTEXT,
            "{address:#x} belongs to another context"
        );
        bail!(
            INVALID_MEM_OBJECT,
            "no live USM allocation starts at {address:#x}"
        );
    };
    context.live_allocations.fetch_sub(1, Relaxed);
    // A lost device must not keep the program from freeing.
    warn_on_failure(allocation.uses.wait());
    context.drop_after_kernels(allocation);
    Ok(())
}

/// The allocation of this context that holds `address`.
pub fn find(context: &Context, address: usize) -> Option<Arc<Allocation>> {
    let allocation = context.adapter().allocations.find(address);
    allocation.filter(|allocation| allocation.context == context.id())
}

/// Finds what `span`, counted from `pointer`, refers to: USM, memory that the program had from the
/// driver, or ordinary memory. It checks the span against whatever bounds are known.
pub fn resolve(context: &Context, pointer: NonNull<u8>, span: Span) -> Result<Operand> {
    let address = pointer.addr().get();
    let Some(allocation) = context.adapter().allocations.find(address) else {
        region::check_within(
            &span,
            (isize::MAX as usize).saturating_sub(address),
            "an address space",
        )?;
        let native = context.hardware.iter().find_map(|&hardware| {
            let place = hardware.driver.identify(address)?;
            Some(Located::on(hardware, span.at(place.advance(span.start))))
        });
        let start = Place::new(MemoryKind::Pageable, pointer.as_ptr()).advance(span.start);
        return Ok(Operand::Pointer(
            native.unwrap_or(Located::pageable(span.at(start))),
            None,
        ));
    };

    let Memory {
        hardware, start, ..
    } = allocation.memory;
    ensure!(
        allocation.context == context.id() || start.kind != MemoryKind::Device,
        INVALID_CONTEXT,
        "{address:#x} is device memory of another context"
    );
    let span = span.at(span.start.saturating_add(address - start.address));
    region::check_within(&span, allocation.size, "a USM allocation")?;
    let located = Located::on(hardware, span.at(start.advance(span.start)));
    Ok(Operand::Pointer(located, Some(allocation)))
}
