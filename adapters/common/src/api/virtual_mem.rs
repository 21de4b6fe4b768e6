use std::ffi::c_void;
use std::ops::Range;
use std::ptr::NonNull;

use ur_api::backend::{Granularity, Protection};
use ur_api::ur::{
    self, PhysicalMemInfo, VirtualMemAccessFlags as Access, VirtualMemGranularityInfo,
    VirtualMemInfo,
};
use ur_api::{InfoOut, Result, bail, ensure, error};

use super::args::{Ignored, Optional, Out, known};
use super::unanswered;
use crate::handle::{Object, Ref};
use crate::memory::PhysicalDevice;
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::usm::PhysicalMem;

pub fn virtual_mem_granularity_get_info(
    context: Ref<Context>,
    Optional(device): Optional<Device>,
    _size: Ignored,
    query: VirtualMemGranularityInfo,
    out: InfoOut,
) -> Result<()> {
    let Granularity { least, recommended } = match device {
        Some(device) => context
            .check_has(&device)
            .and_then(|()| granularity(&[device.physical])),
        None => granularity(&context.physical_devices),
    }?;
    match query {
        VirtualMemGranularityInfo::MINIMUM => out.value(least),
        VirtualMemGranularityInfo::RECOMMENDED => out.value(recommended),
        _ => unanswered(query),
    }
}

pub fn virtual_mem_reserve(
    context: Ref<Context>,
    hint: *const c_void,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    check_granules(&context.physical_devices, hint.addr(), size)?;
    let space = &context.usm.space;
    out.write(space.reserve(context.physical_devices[0], hint.addr(), size)? as *mut c_void)
}

pub fn virtual_mem_free(context: Ref<Context>, start: NonNull<u8>, size: usize) -> Result<()> {
    context.usm.space.free(range(start, size)?)
}

pub fn virtual_mem_map(
    context: Ref<Context>,
    start: NonNull<u8>,
    size: usize,
    memory: Ref<PhysicalMem>,
    offset: usize,
    access: Access,
) -> Result<()> {
    context.check_owns(&memory.context, "hPhysicalMem")?;
    let backing = &memory.backing;
    for start in [start.addr().get(), offset] {
        check_granules(&[backing.device.physical], start, size)?;
    }
    let room = backing.memory.size;
    ensure!(
        offset.checked_add(size).is_some_and(|end| end <= room),
        INVALID_SIZE,
        "{size} bytes at offset {offset} run past physical memory of {room}"
    );
    let space = &context.usm.space;
    space.map(range(start, size)?, &memory, offset, protection(access)?)
}

pub fn virtual_mem_unmap(context: Ref<Context>, start: NonNull<u8>, size: usize) -> Result<()> {
    context.usm.space.unmap(&context, range(start, size)?)
}

pub fn virtual_mem_set_access(
    context: Ref<Context>,
    start: NonNull<u8>,
    size: usize,
    access: Access,
) -> Result<()> {
    let space = &context.usm.space;
    space.protect(&context, range(start, size)?, protection(access)?)
}

pub fn virtual_mem_get_info(
    context: Ref<Context>,
    start: NonNull<u8>,
    size: usize,
    _: VirtualMemInfo,
    out: InfoOut,
) -> Result<()> {
    out.value(match context.usm.space.protection(&range(start, size)?)? {
        Protection::NoAccess => Access::NONE,
        Protection::ReadOnly => Access::READ_ONLY,
        Protection::ReadWrite => Access::READ_WRITE,
    })
}

pub fn physical_mem_create(
    context: Ref<Context>,
    device: Ref<Device>,
    size: usize,
    properties: Option<ur::PhysicalMemProperties>,
    out: Out<ur::PhysicalMemHandle>,
) -> Result<()> {
    let flags = known(properties.unwrap_or_default().flags, "pProperties->flags")?;
    context.check_has(&device)?;
    check_granules(&[device.physical], 0, size)?;
    let limit = device.description().memory.size;
    ensure!(
        size as u64 <= limit,
        OUT_OF_DEVICE_MEMORY,
        "size is {size}, and the device has {limit} bytes"
    );
    out.write(PhysicalMem::new(context.share(), device.share(), size, flags)?.into_handle())
}

pub fn physical_mem_retain(memory: Ref<PhysicalMem>) -> Result<()> {
    memory.retain();
    Ok(())
}

pub fn physical_mem_release(memory: Ref<PhysicalMem>) -> Result<()> {
    memory.release().map(drop)
}

pub fn physical_mem_get_info(
    memory: Ref<PhysicalMem>,
    query: PhysicalMemInfo,
    out: InfoOut,
) -> Result<()> {
    match query {
        PhysicalMemInfo::CONTEXT => out.value(memory.context.handle()),
        PhysicalMemInfo::DEVICE => out.value(memory.backing.device.handle()),
        PhysicalMemInfo::SIZE => out.value(memory.backing.memory.size),
        PhysicalMemInfo::PROPERTIES => out.value(ur::PhysicalMemProperties {
            flags: memory.flags,
            ..Default::default()
        }),
        PhysicalMemInfo::REFERENCE_COUNT => out.value(memory.references()),
        _ => unanswered(query),
    }
}

/// What suits all of these devices.
fn granularity(physical: &[&PhysicalDevice]) -> Result<Granularity> {
    let (mut least, mut recommended) = (1, 1);
    for physical in physical {
        let granules = (physical.driver).virtual_memory(|driver| driver.granularity())?;
        (least, recommended) = (
            granules.least.max(least),
            granules.recommended.max(recommended),
        );
    }
    Ok(Granularity { least, recommended })
}

fn check_granules(physical: &[&PhysicalDevice], start: usize, size: usize) -> Result<()> {
    let granule = granularity(physical)?.least;
    ensure!(
        (1..=isize::MAX as usize).contains(&size) && size.is_multiple_of(granule),
        INVALID_SIZE,
        "size is {size}, not one or more granules of {granule}"
    );
    ensure!(
        start.is_multiple_of(granule),
        INVALID_VALUE,
        "{start:#x} is not a multiple of the granularity, {granule}"
    );
    Ok(())
}

fn range(start: NonNull<u8>, size: usize) -> Result<Range<usize>> {
    let end = start.addr().get().checked_add(size).filter(|_| size != 0);
    let end = end.ok_or_else(|| error!(INVALID_SIZE, "{size} bytes at {start:p} are no range"))?;
    Ok(start.addr().get()..end)
}

fn protection(access: Access) -> Result<Protection> {
    Ok(match access {
        Access::READ_WRITE => Protection::ReadWrite,
        Access::READ_ONLY => Protection::ReadOnly,
        // libsycl says "none" with no flag at all.
        _ if Access::NONE.contains(access) => Protection::NoAccess,
        _ => bail!(INVALID_VALUE, "{access:?} contradict each other"),
    })
}
