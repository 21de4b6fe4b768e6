use core_mem::flags::{Access, Backing};
use ur_api::ur::{self, MemInfo};
use ur_api::{InfoOut, Result, ensure};

use super::args::Out;
use super::unanswered;
use crate::driver::libsycl;
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::mem::{Mem, Storage};

/// # Safety
/// A host pointer is good for `size` bytes; with `USE_HOST_POINTER`, until the last release.
pub unsafe fn mem_buffer_create(
    context: Ref<Context>,
    mut flags: ur::MemFlags,
    size: usize,
    properties: Option<ur::BufferProperties>,
    out: Out<ur::MemHandle>,
) -> Result<()> {
    // libsycl asks for pinned memory even where it lends its own.
    if libsycl::is_caller() && flags.contains(ur::MemFlags::USE_HOST_POINTER) {
        flags.remove(ur::MemFlags::ALLOC_HOST_POINTER);
    }
    let access = Access::of(flags)?;
    let backing = Backing::of(flags, properties.unwrap_or_default().p_host.cast())?;
    let limit = context.largest_allocation();
    ensure!(
        (1..=limit).contains(&size),
        INVALID_BUFFER_SIZE,
        "size is {size}, not from 1 to {limit}"
    );
    // SAFETY: the program's pointer holds `size` bytes, and stays valid while the buffer borrows
    // it.
    let storage = unsafe { Storage::new(context.share(), size, access, backing) }?;
    out.write(Mem::new(storage, 0, size, access).into_handle())
}

pub fn mem_buffer_partition(
    buffer: Ref<Mem>,
    flags: ur::MemFlags,
    _: ur::BufferCreateType,
    region: ur::BufferRegion,
    out: Out<ur::MemHandle>,
) -> Result<()> {
    let ur::BufferRegion { origin, size, .. } = region;
    buffer.check_is_buffer()?;
    // libsycl asks to read and write every sub-buffer, whatever its parent allows.
    let access = match libsycl::is_caller() {
        true => buffer.access,
        false => buffer.access.narrow(flags)?,
    };
    ensure!(
        size != 0
            && origin
                .checked_add(size)
                .is_some_and(|end| end <= buffer.size),
        INVALID_BUFFER_SIZE,
        "{size} bytes at offset {origin} are no part of a buffer of {}",
        buffer.size
    );
    out.write(buffer.sub_buffer(origin, size, access).into_handle())
}

pub fn mem_retain(mem: Ref<Mem>) -> Result<()> {
    mem.retain();
    Ok(())
}

pub fn mem_release(mem: Ref<Mem>) -> Result<()> {
    if mem.references() == 1 {
        mem.storage.check_can_close()?;
    }
    let Some(mem) = mem.release()? else {
        return Ok(());
    };
    mem.storage.context.releases.wait_for_room();
    mem.close()
}

pub fn mem_get_info(mem: Ref<Mem>, query: MemInfo, out: InfoOut) -> Result<()> {
    match query {
        MemInfo::SIZE => out.value(mem.size),
        MemInfo::CONTEXT => out.value(mem.storage.context.handle()),
        MemInfo::REFERENCE_COUNT => out.value(mem.references()),
        _ => unanswered(query),
    }
}
