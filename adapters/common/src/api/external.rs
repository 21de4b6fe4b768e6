//! Memory and semaphores that are shared with another API, as file descriptors.

use std::ffi::{c_int, c_void};
use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};
use std::ptr::NonNull;

use rustix::fs::{FileType, fstat};
use ur_api::backend::Shareable;
use ur_api::ur::{self, CommandType, ExpExternalMemType, ExpExternalSemaphoreType};
use ur_api::{Result, bail, ensure, error};

use super::args::{ImageDesc, Out, chained};
use super::bindless;
use super::enqueue::{EventOut, enqueue};
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::EventList;
use crate::object::external::{ExternalMem, ExternalSemaphore};
use crate::object::queue::Queue;
use crate::object::usm::shared::{self, Purpose};
use crate::work::{SemaphoreCommand, Work};

pub fn memory_export_alloc_exportable_memory_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    alignment: usize,
    size: usize,
    kind: ExpExternalMemType,
    out: Out<*mut c_void>,
) -> Result<()> {
    context.check_has(&device)?;
    ensure!(
        alignment == 0 || alignment.is_power_of_two(),
        UNSUPPORTED_ALIGNMENT,
        "alignment is {alignment}, not a power of two"
    );
    ensure!(size != 0, INVALID_USM_SIZE, "size is 0");
    check_fits(&device, size)?;
    out.write(shared::allocate_exportable(&context, &device, size, alignment, kind)? as _)
}

pub fn memory_export_free_exportable_memory_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    pointer: NonNull<u8>,
) -> Result<()> {
    context.check_has(&device)?;
    let is_exportable = |purpose| matches!(purpose, Purpose::Exportable(_));
    ensure!(
        shared::free(&context, pointer.addr().get(), is_exportable),
        INVALID_VALUE,
        "no exportable memory of this context starts at {pointer:p}"
    );
    Ok(())
}

/// The descriptor is the program's to close.
///
/// # Safety
/// `out` has room for one.
pub unsafe fn memory_export_export_memory_handle_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    kind: ExpExternalMemType,
    pointer: NonNull<u8>,
    out: NonNull<u8>,
) -> Result<()> {
    context.check_has(&device)?;
    let descriptor = shared::export(&context, pointer.addr().get(), kind)?;
    // SAFETY: the same contract.
    unsafe {
        out.cast::<c_int>()
            .write_unaligned(descriptor.into_raw_fd())
    };
    Ok(())
}

pub fn bindless_images_supports_importing_handle_type_exp(
    device: Ref<Device>,
    kind: ExpExternalMemType,
    out: Out<ur::Bool>,
) -> Result<()> {
    out.write(
        device
            .physical
            .driver
            .offers(Shareable::Import(kind))
            .into(),
    )
}

/// # Safety
/// The chain is valid, and the program gives up its descriptor if the call succeeds.
pub unsafe fn bindless_images_import_external_memory_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    size: usize,
    kind: ExpExternalMemType,
    desc: ur::ExpExternalMemDesc,
    out: Out<ur::ExpExternalMemHandle>,
) -> Result<()> {
    context.check_has(&device)?;
    ensure!(size != 0, INVALID_VALUE, "size is 0");
    check_fits(&device, size)?;
    let import = |descriptor: BorrowedFd<'_>| {
        ExternalMem::import(context.share(), device.share(), descriptor, size, kind)
    };
    // SAFETY: the same contract.
    let memory = unsafe { consume(&device, Shareable::Import(kind), desc.p_next, size, import) }?;
    out.write(memory.into_handle())
}

pub fn bindless_images_release_external_memory_exp(
    context: Ref<Context>,
    _: Ref<Device>,
    memory: Ref<ExternalMem>,
) -> Result<()> {
    context.check_owns(&memory.context, "hExternalMem")?;
    memory.release().map(drop)
}

pub fn bindless_images_map_external_linear_memory_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    offset: u64,
    size: u64,
    memory: Ref<ExternalMem>,
    out: Out<*mut c_void>,
) -> Result<()> {
    out.write(map(&context, &device, &memory, offset as usize, size as usize)? as _)
}

pub fn bindless_images_free_mapped_linear_memory_exp(
    context: Ref<Context>,
    _: Ref<Device>,
    pointer: NonNull<u8>,
) -> Result<()> {
    ensure!(
        shared::free(&context, pointer.addr().get(), |purpose| purpose
            == Purpose::Mapped),
        INVALID_VALUE,
        "no mapping of external memory starts at {pointer:p} in this context"
    );
    Ok(())
}

/// The image is linear, with the descriptor's pitches. No descriptor tells of a driver's own tiling.
pub fn bindless_images_map_external_array_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    &format: &ur::ImageFormat,
    desc: ImageDesc,
    memory: Ref<ExternalMem>,
    out: Out<usize>,
) -> Result<()> {
    let layout = bindless::pitched_layout(&context, format, desc)?;
    let address = map(&context, &device, &memory, 0, layout.whole().span())?;
    context.bindless_images.lock().insert(address, layout);
    out.write(address)
}

fn map(
    context: &Context,
    device: &Device,
    memory: &ExternalMem,
    offset: usize,
    size: usize,
) -> Result<usize> {
    context.check_owns(&memory.context, "hExternalMem")?;
    check_same_device(device, &memory.device, "hExternalMem")?;
    let end = offset
        .checked_add(size)
        .filter(|end| size != 0 && *end <= memory.size);
    let outside = || {
        error!(
            INVALID_VALUE,
            "{size} bytes at offset {offset} are no part of {} bytes", memory.size
        )
    };
    memory.map(offset..end.ok_or_else(outside)?)
}

/// # Safety
/// The chain is valid, and the program gives up its descriptor if the call succeeds.
pub unsafe fn bindless_images_import_external_semaphore_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    kind: ExpExternalSemaphoreType,
    desc: ur::ExpExternalSemaphoreDesc,
    out: Out<ur::ExpExternalSemaphoreHandle>,
) -> Result<()> {
    context.check_has(&device)?;
    let import = |descriptor: BorrowedFd<'_>| {
        ExternalSemaphore::import(context.share(), device.share(), descriptor, kind)
    };
    // SAFETY: the same contract.
    let semaphore =
        unsafe { consume(&device, Shareable::Semaphore(kind), desc.p_next, 0, import) }?;
    out.write(semaphore.into_handle())
}

pub fn bindless_images_release_external_semaphore_exp(
    context: Ref<Context>,
    _: Ref<Device>,
    semaphore: Ref<ExternalSemaphore>,
) -> Result<()> {
    context.check_owns(&semaphore.context, "hExternalSemaphore")?;
    semaphore.release().map(drop)
}

pub fn bindless_images_wait_external_semaphore_exp(
    queue: Ref<Queue>,
    semaphore: Ref<ExternalSemaphore>,
    has_value: bool,
    value: u64,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let work = semaphore_work(&queue, &semaphore, false, has_value.then_some(value))?;
    // SAFETY: there is no pointer.
    unsafe {
        enqueue(
            &queue,
            CommandType::EXTERNAL_SEMAPHORE_WAIT_EXP,
            work,
            false,
            after,
            event,
        )
    }
}

pub fn bindless_images_signal_external_semaphore_exp(
    queue: Ref<Queue>,
    semaphore: Ref<ExternalSemaphore>,
    has_value: bool,
    value: u64,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let work = semaphore_work(&queue, &semaphore, true, has_value.then_some(value))?;
    // SAFETY: there is no pointer.
    unsafe {
        enqueue(
            &queue,
            CommandType::EXTERNAL_SEMAPHORE_SIGNAL_EXP,
            work,
            false,
            after,
            event,
        )
    }
}

fn semaphore_work(
    queue: &Queue,
    semaphore: &Ref<ExternalSemaphore>,
    is_signal: bool,
    value: Option<u64>,
) -> Result<Work> {
    queue.context.check_owns(&semaphore.context, "hSemaphore")?;
    check_same_device(&queue.device, &semaphore.device, "hSemaphore")?;
    let value = match semaphore.kind {
        ExpExternalSemaphoreType::TIMELINE_FD => {
            value.ok_or_else(|| error!(INVALID_VALUE, "a timeline semaphore needs a value"))?
        }
        _ => 0,
    };
    Ok(Work::Semaphore(SemaphoreCommand {
        semaphore: semaphore.share(),
        is_signal,
        value,
    }))
}

/// Imports the descriptor in a chain, which must have room for `size` bytes. As in CUDA and Vulkan,
/// it is closed after a success, and left alone after a failure.
///
/// # Safety
/// The chain is valid, and the program gives up its descriptor if the call succeeds.
unsafe fn consume<T>(
    device: &Device,
    what: Shareable,
    chain: *const c_void,
    size: usize,
    import: impl FnOnce(BorrowedFd<'_>) -> Result<T>,
) -> Result<T> {
    ensure!(
        device.physical.driver.offers(what),
        UNSUPPORTED_FEATURE,
        "the device does not offer {what:?}"
    );
    // SAFETY: our caller passes a valid chain.
    let Some(ur::ExpFileDescriptor { fd, .. }) = (unsafe { chained(chain) }) else {
        bail!(INVALID_VALUE, "the chain has no ur_exp_file_descriptor_t");
    };
    // SAFETY: the call takes any number, and changes nothing.
    let is_open = unsafe { libc::fcntl(fd, libc::F_GETFD) } != -1;
    ensure!(is_open, INVALID_VALUE, "descriptor {fd} is not open");
    // SAFETY: it is open, and the program leaves it so during this call.
    let descriptor = unsafe { BorrowedFd::borrow_raw(fd) };
    let file =
        fstat(descriptor).map_err(|cause| error!(INVALID_VALUE, "descriptor {fd}: {cause}"))?;
    // Some drivers would block on reading it, or would fault past its end.
    match FileType::from_raw_mode(file.st_mode) {
        kind @ (FileType::Fifo | FileType::Socket | FileType::Directory) => {
            bail!(INVALID_VALUE, "descriptor {fd} is a {kind:?}")
        }
        _ => ensure!(
            file.st_size == 0 || file.st_size as usize >= size,
            INVALID_VALUE,
            "descriptor {fd} has {} bytes, not {size}",
            file.st_size
        ),
    }
    let imported = import(descriptor)?;
    // SAFETY: the program has given it up, and the import has a copy of its own.
    drop(unsafe { OwnedFd::from_raw_fd(fd) });
    Ok(imported)
}

fn check_fits(device: &Device, size: usize) -> Result<()> {
    let limit = device.description().memory.largest_allocation;
    ensure!(
        size as u64 <= limit,
        UNSUPPORTED_SIZE,
        "size is {size}, more than {limit}"
    );
    Ok(())
}

fn check_same_device(device: &Device, owner: &Device, what: &str) -> Result<()> {
    ensure!(
        device.physical == owner.physical,
        INVALID_DEVICE,
        "{what} was imported for another device"
    );
    Ok(())
}
