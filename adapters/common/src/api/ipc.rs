//! Memory, physical memory and events between processes.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use ur_api::{Result, bail, ensure, error, ur};

use super::args::{Out, write_optional};
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::{Event, Reuse};
use crate::object::ipc::{Answer, IpcHandle, Kind, Reply, SharedEvent, Subject};
use crate::object::usm::{PhysicalMem, between_processes};

const SIZE: usize = size_of::<IpcHandle>();

/// With no place for the handle, it only tells the size, as upstream's adapters do.
pub fn ipc_get_mem_handle_exp(
    context: Ref<Context>,
    pointer: NonNull<u8>,
    data: Option<Out<*mut c_void>>,
    size: Option<Out<usize>>,
) -> Result<()> {
    ensure!(
        data.is_some() || size.is_some(),
        INVALID_NULL_POINTER,
        "both results are null"
    );
    if let Some(data) = data {
        data.write(between_processes::export(&context, pointer.addr().get())? as _)?;
    }
    write_optional(size, SIZE)
}

pub fn ipc_put_mem_handle_exp(context: Ref<Context>, data: NonNull<u8>) -> Result<()> {
    context.exports.put(Kind::Memory, data.addr().get())
}

/// # Safety
/// `data` is readable for `size` bytes.
pub unsafe fn ipc_open_mem_handle_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    data: NonNull<u8>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    context.check_has(&device)?;
    // SAFETY: the same contract.
    let handle = unsafe { read(data, size, Kind::Memory, &device) }?;
    out.write(between_processes::open(&context, &device, &handle)? as _)
}

pub fn ipc_close_mem_handle_exp(context: Ref<Context>, pointer: NonNull<u8>) -> Result<()> {
    between_processes::close(&context, pointer.addr().get())
}

pub fn ipc_get_phys_mem_handle_exp(
    context: Ref<Context>,
    memory: Ref<PhysicalMem>,
    data: Out<*mut c_void>,
    size: Out<usize>,
) -> Result<()> {
    context.check_owns(&memory.context, "hPhysMem")?;
    data.write(memory.export()? as _).and(size.write(SIZE))
}

pub fn ipc_put_phys_mem_handle_exp(context: Ref<Context>, data: NonNull<u8>) -> Result<()> {
    context.exports.put(Kind::PhysicalMemory, data.addr().get())
}

/// # Safety
/// `data` is readable for `size` bytes.
pub unsafe fn ipc_open_phys_mem_handle_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    data: NonNull<u8>,
    size: usize,
    out: Out<ur::PhysicalMemHandle>,
) -> Result<()> {
    context.check_has(&device)?;
    // SAFETY: the same contract.
    let handle = unsafe { read(data, size, Kind::PhysicalMemory, &device) }?;
    out.write(PhysicalMem::open(context.share(), device.share(), &handle)?.into_handle())
}

pub fn ipc_close_phys_mem_handle_exp(
    context: Ref<Context>,
    memory: Ref<PhysicalMem>,
) -> Result<()> {
    context.check_owns(&memory.context, "hPhysMem")?;
    ensure!(
        memory.is_opened(),
        INVALID_ARGUMENT,
        "hPhysMem was not opened from a handle"
    );
    memory.release().map(drop)
}

pub fn ipc_get_event_handle_exp(
    event: Ref<Event>,
    data: Out<*mut c_void>,
    size: Out<usize>,
) -> Result<()> {
    let Some(Reuse::Exportable(shared)) = event.as_reusable().map(|event| &event.kind) else {
        bail!(
            INVALID_EVENT,
            "hEvent was not created with the flag IPC_EXP"
        );
    };
    let shared = Arc::downgrade(shared);
    let answer = move || {
        let released = || error!(INVALID_VALUE, "the event has been released");
        let reply = Reply::whole(shared.upgrade().ok_or_else(released)?.export()?, 0);
        Ok(Answer { reply, lease: None })
    };
    let subject = Subject::new(Kind::Event, &event.queue.device);
    let handle = event.queue.context.exports.add(subject, answer)?;
    data.write(handle as _).and(size.write(SIZE))
}

pub fn ipc_put_event_handle_exp(context: Ref<Context>, data: NonNull<u8>) -> Result<()> {
    context.exports.put(Kind::Event, data.addr().get())
}

/// # Safety
/// `data` is readable for `size` bytes.
pub unsafe fn ipc_open_event_handle_exp(
    context: Ref<Context>,
    data: NonNull<u8>,
    size: usize,
    out: Out<ur::EventHandle>,
) -> Result<()> {
    let device = &context.devices[0];
    // SAFETY: the same contract.
    let (reply, _) = unsafe { read(data, size, Kind::Event, device) }?.open()?;
    let shared = SharedEvent::open(&reply.into_descriptor()?)?;
    out.write(Event::reusable(&context, device, Reuse::Opened(shared)).into_handle())
}

/// # Safety
/// `data` is readable for `size` bytes.
unsafe fn read(data: NonNull<u8>, size: usize, kind: Kind, device: &Device) -> Result<IpcHandle> {
    ensure!(
        size == SIZE,
        INVALID_VALUE,
        "a handle has {SIZE} bytes, not {size}"
    );
    // SAFETY: the bytes are there, and any bytes are a valid handle.
    let handle = unsafe { data.cast::<IpcHandle>().read_unaligned() };
    handle.check(kind, device).map(|()| handle)
}
