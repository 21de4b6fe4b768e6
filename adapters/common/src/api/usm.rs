use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use ur_api::backend::MemoryKind;
use ur_api::ur::{self, UsmAllocInfo, UsmPoolInfo, UsmType};
use ur_api::{InfoOut, Result, bail, ensure};

use super::unanswered;
use crate::abi::args::{Optional, Out, chained, known};
use crate::abi::handle::{Object, Ref};
use crate::context::Context;
use crate::device::Device;
use crate::usm::{self, Request, UsmPool};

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
    // SAFETY: the caller vouches for the chain.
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
    device.map_or(Ok(()), |device| context.check_has(device))?;
    pool.as_ref()
        .map_or(Ok(()), |pool| context.check_owns(&pool.context, "pool"))?;

    let memory = &device.unwrap_or(&context.devices[0]).description().memory;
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

    let (device, pool) = (device.cloned(), pool.map(|pool| pool.share()));
    Ok(usm::allocate(
        context,
        Request {
            kind,
            device,
            pool,
            size,
            alignment,
        },
    )? as *mut c_void)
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
    let start = allocation.memory.start;
    match query {
        UsmAllocInfo::TYPE => out.value(match start.kind {
            MemoryKind::Host => UsmType::HOST,
            MemoryKind::Shared => UsmType::SHARED,
            _ => UsmType::DEVICE,
        }),
        UsmAllocInfo::BASE_PTR => out.value(start.address),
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

pub fn usm_pool_create(
    context: Ref<Context>,
    desc: ur::UsmPoolDesc,
    out: Out<ur::UsmPoolHandle>,
) -> Result<()> {
    let flags = known(desc.flags, "pPoolDesc->flags")?;
    out.write(UsmPool::new(context.share(), flags).into_handle())
}

pub fn usm_pool_retain(pool: Ref<UsmPool>) -> Result<()> {
    pool.retain();
    Ok(())
}

pub fn usm_pool_release(pool: Ref<UsmPool>) -> Result<()> {
    pool.release().map(drop)
}

pub fn usm_pool_get_info(pool: Ref<UsmPool>, query: UsmPoolInfo, out: InfoOut) -> Result<()> {
    match query {
        UsmPoolInfo::REFERENCE_COUNT => out.value(pool.references()),
        UsmPoolInfo::CONTEXT => out.value(pool.context.handle()),
        _ => unanswered(query),
    }
}
