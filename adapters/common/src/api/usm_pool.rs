use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use core_mem::pool::Limits;
use ur_api::ur::{self, UsmPoolInfo as Info};
use ur_api::{InfoOut, Result, bail, ensure};

use super::args::{Out, chained, known};
use super::unanswered;
use crate::handle::{Object, Ref};
use crate::memory::PhysicalDevice;
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::usm::{DevicePools, UsmPool};

type PoolOut = Out<ur::UsmPoolHandle>;

/// # Safety
/// The descriptor's chain is valid.
pub unsafe fn usm_pool_create(
    context: Ref<Context>,
    desc: ur::UsmPoolDesc,
    out: PoolOut,
) -> Result<()> {
    let limits = |given: ur::UsmPoolLimitsDesc, usual| Limits {
        largest_pooled: given.max_poolable_size,
        smallest_block: given.min_driver_alloc_size,
        ..usual
    };
    // SAFETY: the same contract.
    unsafe { create(&context, &context.physical_devices, desc, limits, out) }
}

/// # Safety
/// The descriptor's chain is valid.
pub unsafe fn usm_pool_create_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: ur::UsmPoolDesc,
    out: PoolOut,
) -> Result<()> {
    context.check_has(&device)?;
    // Here libsycl passes the pool's maximum size, or zero, and its release threshold.
    let limits = |given: ur::UsmPoolLimitsDesc, usual| Limits {
        capacity: match given.max_poolable_size {
            0 => usize::MAX,
            size => size,
        },
        cache: given.min_driver_alloc_size,
        ..usual
    };
    // SAFETY: the same contract.
    unsafe { create(&context, &[device.physical], desc, limits, out) }
}

unsafe fn create(
    context: &Arc<Context>,
    physical: &[&'static PhysicalDevice],
    desc: ur::UsmPoolDesc,
    limits: fn(ur::UsmPoolLimitsDesc, Limits) -> Limits,
    out: PoolOut,
) -> Result<()> {
    let flags = known(desc.flags, "pPoolDesc->flags")?;
    // SAFETY: the specification requires `p_next` to be null or to head a valid chain.
    let (given, buffer) = unsafe {
        (
            chained::<ur::UsmPoolLimitsDesc>(desc.p_next),
            chained::<ur::UsmPoolBufferDesc>(desc.p_next),
        )
    };
    ensure!(
        buffer.is_none(),
        UNSUPPORTED_FEATURE,
        "a pool cannot be made over the program's own memory"
    );
    let limits = |usual| given.map_or(usual, |given| limits(given, usual));
    out.write(UsmPool::new(context, physical, flags, limits)?.into_handle())
}

// Default pools are not counted: they last as long as their context.
pub fn usm_pool_retain(pool: Ref<UsmPool>) -> Result<()> {
    if !pool.is_default() {
        pool.retain();
    }
    Ok(())
}

pub fn usm_pool_release(pool: Ref<UsmPool>) -> Result<()> {
    match pool.is_default() {
        true => Ok(()),
        false => pool.release().map(drop),
    }
}

pub fn usm_pool_destroy_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    pool: Ref<UsmPool>,
) -> Result<()> {
    check(&context, &device, &pool)?;
    pool.check_destructible()?;
    usm_pool_release(pool)
}

pub fn usm_pool_get_info(pool: Ref<UsmPool>, query: Info, out: InfoOut) -> Result<()> {
    match query {
        Info::REFERENCE_COUNT => out.value(pool.references().max(1)),
        Info::CONTEXT => out.value(pool.context()?.handle()),
        Info::RELEASE_THRESHOLD_EXP => out.value(pool.limits().cache),
        Info::MAXIMUM_SIZE_EXP => out.value(match pool.limits().capacity {
            usize::MAX => 0,
            size => size,
        }),
        Info::RESERVED_CURRENT_EXP => out.value(pool.total(|stats| stats.reserved.now)?),
        Info::RESERVED_HIGH_EXP => out.value(pool.total(|stats| stats.reserved.highest)?),
        Info::USED_CURRENT_EXP => out.value(pool.total(|stats| stats.used.now)?),
        Info::USED_HIGH_EXP => out.value(pool.total(|stats| stats.used.highest)?),
        _ => unanswered(query),
    }
}

/// # Safety
/// `value` is null or has room for the answer, and `size` is null or writable.
pub unsafe fn usm_pool_get_info_exp(
    pool: Ref<UsmPool>,
    query: Info,
    value: *mut c_void,
    size: *mut usize,
) -> Result<()> {
    let room = if value.is_null() { 0 } else { usize::MAX };
    // SAFETY: the same contract.
    usm_pool_get_info(pool, query, unsafe { InfoOut::new(room, value, size) }?)
}

/// # Safety
/// `value` is readable for `size` bytes.
pub unsafe fn usm_pool_set_info_exp(
    pool: Ref<UsmPool>,
    name: Info,
    value: NonNull<u8>,
    size: usize,
) -> Result<()> {
    let value = || {
        ensure!(
            size >= size_of::<usize>(),
            INVALID_SIZE,
            "propSize is {size}, too little for a size_t"
        );
        // SAFETY: the same contract.
        Ok(unsafe { value.cast::<usize>().read_unaligned() })
    };
    pool.context()?.releases.settle();
    match name {
        Info::RELEASE_THRESHOLD_EXP => pool.set_cache_limit(value()?),
        Info::RESERVED_HIGH_EXP | Info::USED_HIGH_EXP => {
            ensure!(
                value()? == 0,
                INVALID_VALUE,
                "{name:?} can only be reset, with 0"
            );
            for part in pool.parts() {
                part.reset_highest(|usage| match name {
                    Info::USED_HIGH_EXP => &mut usage.used,
                    _ => &mut usage.reserved,
                });
            }
            Ok(())
        }
        _ => bail!(UNSUPPORTED_ENUMERATION, "{name:?} cannot be set"),
    }
}

pub fn usm_pool_trim_to_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    pool: Ref<UsmPool>,
    keep: usize,
) -> Result<()> {
    check(&context, &device, &pool)?;
    context.releases.settle();
    let part = pool.on(device.physical)?;
    device.driver.call_once(|_| part.trim_to(keep))
}

pub fn usm_pool_get_default_device_pool_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    out: PoolOut,
) -> Result<()> {
    context.check_has(&device)?;
    out.write(DevicePools::default_of(&context, device.physical).handle())
}

pub fn usm_pool_get_device_pool_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    out: PoolOut,
) -> Result<()> {
    context.check_has(&device)?;
    out.write(DevicePools::current_of(&context, device.physical).handle())
}

pub fn usm_pool_set_device_pool_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    pool: Ref<UsmPool>,
) -> Result<()> {
    check(&context, &device, &pool)?;
    DevicePools::set_current(&context, device.physical, &pool);
    Ok(())
}

fn check(context: &Context, device: &Device, pool: &UsmPool) -> Result<()> {
    context.check_has(device)?;
    pool.check_serves(context, device.physical)
}
