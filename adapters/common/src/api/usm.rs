use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use ur_api::backend::MemoryKind;
use ur_api::ur::{self, UsmAllocInfo, UsmType};
use ur_api::{InfoOut, Result, bail, ensure};

use super::args::{Optional, Out, chained, known};
use super::checked::line;
use super::unanswered;
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::usm::{self, Request, UsmPool};
use crate::work::{Operand, Work};

/// # Safety
/// The descriptor's chain is valid.
pub unsafe fn usm_host_alloc(
    context: Ref<Context>,
    desc: Option<ur::UsmDesc>,
    Optional(pool): Optional<UsmPool>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    // SAFETY: the same contract.
    out.write(unsafe { allocate(MemoryKind::Host, &context, None, desc, pool, size) }?)
}

/// # Safety
/// The descriptor's chain is valid.
pub unsafe fn usm_device_alloc(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Option<ur::UsmDesc>,
    Optional(pool): Optional<UsmPool>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    // SAFETY: the same contract.
    out.write(unsafe {
        allocate(
            MemoryKind::Device,
            &context,
            Some(&device),
            desc,
            pool,
            size,
        )
    }?)
}

/// # Safety
/// The descriptor's chain is valid.
pub unsafe fn usm_shared_alloc(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Option<ur::UsmDesc>,
    Optional(pool): Optional<UsmPool>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    // SAFETY: the same contract.
    out.write(unsafe {
        allocate(
            MemoryKind::Shared,
            &context,
            Some(&device),
            desc,
            pool,
            size,
        )
    }?)
}

unsafe fn allocate(
    kind: MemoryKind,
    context: &Context,
    device: Option<&Arc<Device>>,
    desc: Option<ur::UsmDesc>,
    pool: Option<Ref<UsmPool>>,
    size: usize,
) -> Result<*mut c_void> {
    let desc = desc.unwrap_or_default();
    known(desc.hints, "pUSMDesc->hints")?;
    // SAFETY: the specification requires `p_next` to be null or to head a valid chain.
    unsafe {
        known(
            chained::<ur::UsmHostDesc>(desc.p_next)
                .unwrap_or_default()
                .flags,
            "the host flags",
        )?;
        known(
            chained::<ur::UsmDeviceDesc>(desc.p_next)
                .unwrap_or_default()
                .flags,
            "the device flags",
        )?;
    }
    let alignment = desc.align as usize;
    ensure!(
        alignment == 0 || alignment.is_power_of_two(),
        INVALID_VALUE,
        "align is {alignment}, not a power of two"
    );
    let request = Request {
        kind,
        device: device.cloned(),
        pool: pool.map(|pool| pool.share()),
        size,
        alignment,
    };
    check_request(context, &request)?;
    Ok(usm::allocate(context, request)? as *mut c_void)
}

pub(super) fn check_request(context: &Context, request: &Request) -> Result<()> {
    let Request {
        kind,
        ref device,
        ref pool,
        size,
        ..
    } = *request;
    if let Some(device) = device {
        context.check_has(device)?;
    }
    if let Some(pool) = pool {
        context.check_owns(&*pool.context()?, "the pool")?;
    }
    let memory = &device
        .as_ref()
        .unwrap_or(&context.devices[0])
        .description()
        .memory;
    let (offered, limit) = match kind {
        MemoryKind::Host => (memory.host_usm, context.largest_allocation()),
        MemoryKind::Shared => (memory.shared_usm, memory.largest_allocation as usize),
        _ => (memory.device_usm, memory.largest_allocation as usize),
    };
    ensure!(offered, INVALID_OPERATION, "the device has no {kind:?} USM");
    ensure!(
        (1..=limit).contains(&size),
        INVALID_USM_SIZE,
        "size is {size}, not from 1 to {limit}"
    );
    Ok(())
}

pub fn usm_free(context: Ref<Context>, pointer: NonNull<u8>) -> Result<()> {
    usm::free(&context, pointer.addr().get())
}

pub fn usm_get_mem_alloc_info(
    context: Ref<Context>,
    pointer: NonNull<u8>,
    query: UsmAllocInfo,
    out: InfoOut,
) -> Result<()> {
    let Some(allocation) = usm::find(&context, pointer.addr().get()) else {
        if query == UsmAllocInfo::TYPE {
            return out.value(UsmType::UNKNOWN);
        }
        bail!(
            INVALID_MEM_OBJECT,
            "{pointer:p} is in no USM allocation of this context"
        );
    };

    match query {
        UsmAllocInfo::TYPE => out.value(match allocation.start.kind {
            MemoryKind::Host | MemoryKind::Imported => UsmType::HOST,
            MemoryKind::Shared => UsmType::SHARED,
            _ => UsmType::DEVICE,
        }),
        UsmAllocInfo::BASE_PTR => out.value(allocation.range().start),
        UsmAllocInfo::SIZE => out.value(allocation.size),
        UsmAllocInfo::DEVICE => out.value(
            allocation
                .device
                .as_ref()
                .map(Object::handle)
                .unwrap_or_default(),
        ),
        UsmAllocInfo::POOL => out.value(
            allocation
                .pool
                .upgrade()
                .map(|pool| pool.handle())
                .unwrap_or_default(),
        ),
        _ => unanswered(query),
    }
}

/// # Safety
/// Both pointers are valid for `size` bytes, as far as they are not USM.
pub unsafe fn usm_context_memcpy_exp(
    context: Ref<Context>,
    to: NonNull<u8>,
    from: NonNull<u8>,
    size: usize,
) -> Result<()> {
    let (to, from) = (line(&context, to, size)?, line(&context, from, size)?);
    let device_of = |operand: &Operand| match operand {
        Operand::Pointer(located, _) if located.region.start.kind == MemoryKind::Device => {
            located.owner
        }
        _ => None,
    };
    let physical = device_of(&to)
        .or(device_of(&from))
        .unwrap_or(context.physical_devices[0]);
    let work = Work::copy(to, from)?;
    // SAFETY: the program keeps both ranges valid during this call, within which the copy ends.
    physical.run_now(|submission| unsafe { work.run(physical, submission) })
}
