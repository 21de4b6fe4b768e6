//! What a pointer refers to.

use std::ptr::NonNull;
use std::sync::Arc;

use core_mem::region::{self, Span};
use ur_api::backend::{MemoryKind, Place, Protection};
use ur_api::{Result, ensure};

use super::{Allocation, Origin};
use crate::memory::Located;
use crate::object::context::Context;

/// Memory at an address, with its allocation if it has one.
pub type Resolved = (Located, Option<Arc<Allocation>>);

/// The allocation or mapping of this context that holds `address`, if a kernel could use it.
pub fn find(context: &Context, address: usize) -> Option<Arc<Allocation>> {
    holder(context, address).filter(|found| found.context == context.id() && found.is_usm())
}

/// Likewise, but the allocation may be another context's, or one that only the host can use.
pub fn holder(context: &Context, address: usize) -> Option<Arc<Allocation>> {
    let space = &context.usm.space;
    match context.adapter().allocations.find(address) {
        Some(found) => (!found.is_import()).then_some(found),
        None if space.is_reserved(address) => space.view(context, &(address..address)).ok(),
        None => None,
    }
}

/// Finds what `span`, counted from `pointer`, refers to: USM, registered or mapped memory, memory
/// that the program had from the driver, or ordinary memory. It checks the span against whatever
/// bounds are known.
pub fn resolve(context: &Context, pointer: NonNull<u8>, span: Span) -> Result<Resolved> {
    let address = pointer.addr().get();
    let Some(allocation) = context.adapter().allocations.find(address) else {
        return unallocated(context, pointer, span);
    };
    ensure!(
        allocation.context == context.id() || allocation.start.kind != MemoryKind::Device,
        INVALID_CONTEXT,
        "{address:#x} is device memory of another context"
    );
    if allocation.is_import() {
        let whole = pageable(pointer, span)?;
        // An import is only a hint, and says nothing of where the program's memory ends.
        if address + span.start + span.span() > allocation.range().end {
            return Ok((whole, None));
        }
    }
    within(allocation, address, span)
}

fn within(allocation: Arc<Allocation>, address: usize, span: Span) -> Result<Resolved> {
    let span = span.at(span
        .start
        .saturating_add(address - allocation.range().start));
    region::check_within(&span, allocation.size, "a USM allocation")?;
    let region = span.at(allocation.start.advance(span.start));
    let owner = (region.start.kind != MemoryKind::Pageable).then_some(allocation.physical);
    Ok((Located { region, owner }, Some(allocation)))
}

fn unallocated(context: &Context, pointer: NonNull<u8>, span: Span) -> Result<Resolved> {
    let address = pointer.addr().get();
    if context.usm.space.is_reserved(address) {
        // A device's addresses may lie in the upper half, where the host has none.
        let room = (usize::MAX - address).min(region::ADDRESS_SPACE);
        region::check_within(&span, room, "an address space")?;
        let range = address..address + span.start + span.span();
        let mappings = context.usm.space.view(context, &range)?;
        ensure!(
            !matches!(mappings.origin, Origin::Mapped(Protection::NoAccess, _)),
            INVALID_OPERATION,
            "some of {range:x?} is mapped with no access"
        );
        return within(mappings, address, span);
    }
    let pageable = pageable(pointer, span)?;
    ensure!(
        !is_freed(context, address),
        INVALID_MEM_OBJECT,
        "{address:#x} is USM that has been freed, or was never allocated"
    );
    // Only its own device knows device memory, and the host must never take that for its own.
    let (own, all) = (
        &context.physical_devices,
        context.adapter().physical_devices(),
    );
    let others = all.iter().filter(|other| !own.contains(other));
    for &physical in own.iter().chain(others) {
        let place = (physical.driver).call_once(|device| Ok(device.identify(address)))?;
        // A driver takes the neighbours of what is registered for pinned memory too.
        if let Some(place) = place.filter(|_| !physical.pins.meet(address..address + 1)) {
            return Ok((
                Located::on(physical, span.at(place.advance(span.start))),
                None,
            ));
        }
    }
    Ok((pageable, None))
}

fn pageable(pointer: NonNull<u8>, span: Span) -> Result<Located> {
    let room = (isize::MAX as usize).saturating_sub(pointer.addr().get());
    region::check_within(&span, room.min(region::ADDRESS_SPACE), "an address space")?;
    let start = Place::new(MemoryKind::Pageable, pointer.as_ptr()).advance(span.start);
    Ok(Located::pageable(span.at(start)))
}

/// Pools also lend to buffers, whose addresses a program has from maps and native handles.
fn is_freed(context: &Context, address: usize) -> bool {
    context.physical_devices.iter().any(|physical| {
        physical.pools_hold(address)
            && (context.usm.retiring.holds(address) || physical.pools_hold_unused(address))
    })
}
