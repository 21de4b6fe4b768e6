//! Commands on buffers. Each is `unsafe` if its caller must keep a pointer valid until it ends.

use std::ffi::c_void;
use std::ptr::NonNull;

use core_mem::region::Span;
use ur_api::backend::Extent;
use ur_api::ur::{CommandType, MapFlags};
use ur_api::{Result, ensure};

use super::args::{Data, Out};
use super::checked::{self, rect};
use super::enqueue::{EventOut, enqueue};
use crate::handle::Ref;
use crate::object::event::EventList;
use crate::object::mem::{HostAccess, Mapping, Mem};
use crate::object::queue::Queue;
use crate::work::Work;

pub unsafe fn enqueue_mem_buffer_read(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    blocking: bool,
    offset: usize,
    size: usize,
    to: Data,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let work = checked::read(
        &queue.context,
        &buffer,
        Span::line(offset, size),
        to,
        Span::line(0, size),
    )?;
    // SAFETY: the program keeps `size` bytes at `to` writable until the command ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_BUFFER_READ,
            work,
            blocking,
            after,
            event,
        )
    }
}

pub unsafe fn enqueue_mem_buffer_write(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    blocking: bool,
    offset: usize,
    size: usize,
    from: Data,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let work = checked::write(
        &queue.context,
        &buffer,
        Span::line(offset, size),
        from,
        Span::line(0, size),
    )?;
    // SAFETY: the program keeps `size` bytes at `from` readable until the command ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_BUFFER_WRITE,
            work,
            blocking,
            after,
            event,
        )
    }
}

pub unsafe fn enqueue_mem_buffer_read_rect(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    blocking: bool,
    buffer_origin: [usize; 3],
    host_origin: [usize; 3],
    extent: Extent,
    buffer_row: usize,
    buffer_slice: usize,
    host_row: usize,
    host_slice: usize,
    to: Data,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let source = rect(buffer_origin, extent, buffer_row, buffer_slice)?;
    let target = rect(host_origin, extent, host_row, host_slice)?;
    let work = checked::read(&queue.context, &buffer, source, to, target)?;
    // SAFETY: the program keeps the region at `to` writable until the command ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_BUFFER_READ_RECT,
            work,
            blocking,
            after,
            event,
        )
    }
}

pub unsafe fn enqueue_mem_buffer_write_rect(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    blocking: bool,
    buffer_origin: [usize; 3],
    host_origin: [usize; 3],
    extent: Extent,
    buffer_row: usize,
    buffer_slice: usize,
    host_row: usize,
    host_slice: usize,
    from: Data,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let target = rect(buffer_origin, extent, buffer_row, buffer_slice)?;
    let source = rect(host_origin, extent, host_row, host_slice)?;
    let work = checked::write(&queue.context, &buffer, target, from, source)?;
    // SAFETY: the program keeps the region at `from` readable until the command ends.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_BUFFER_WRITE_RECT,
            work,
            blocking,
            after,
            event,
        )
    }
}

pub fn enqueue_mem_buffer_copy(
    queue: Ref<Queue>,
    from: Ref<Mem>,
    to: Ref<Mem>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let (source, target) = (Span::line(from_offset, size), Span::line(to_offset, size));
    let work = checked::copy(&queue.context, &from, source, &to, target)?;
    // SAFETY: it names only buffers.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_BUFFER_COPY,
            work,
            false,
            after,
            event,
        )
    }
}

pub fn enqueue_mem_buffer_copy_rect(
    queue: Ref<Queue>,
    from: Ref<Mem>,
    to: Ref<Mem>,
    from_origin: [usize; 3],
    to_origin: [usize; 3],
    extent: Extent,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    let source = rect(from_origin, extent, from_row, from_slice)?;
    let target = rect(to_origin, extent, to_row, to_slice)?;
    let work = checked::copy(&queue.context, &from, source, &to, target)?;
    // SAFETY: it names only buffers.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_BUFFER_COPY_RECT,
            work,
            false,
            after,
            event,
        )
    }
}

pub unsafe fn enqueue_mem_buffer_fill(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    pattern: NonNull<u8>,
    length: usize,
    offset: usize,
    size: usize,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    // SAFETY: the program passes `length` readable bytes at `pattern`, which the work copies.
    unsafe {
        let work = checked::buffer_fill(
            &queue.context,
            &buffer,
            Span::line(offset, size),
            pattern,
            length,
        )?;
        enqueue(
            &queue,
            CommandType::MEM_BUFFER_FILL,
            work,
            false,
            after,
            event,
        )
    }
}

pub fn enqueue_mem_buffer_map(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    blocking: bool,
    flags: MapFlags,
    offset: usize,
    size: usize,
    after: EventList,
    event: EventOut,
    out: Out<*mut c_void>,
) -> Result<()> {
    let storage = &buffer.storage;
    queue.context.check_owns(&storage.context, "hBuffer")?;
    let span = buffer.locate(Span::line(offset, size))?;
    let overwrites = flags.contains(MapFlags::WRITE_INVALIDATE_REGION);
    ensure!(
        !(overwrites && flags.contains(MapFlags::READ)),
        INVALID_VALUE,
        "{flags:?} contradict each other"
    );
    let access = match flags {
        MapFlags::READ => HostAccess::Read,
        _ if overwrites => HostAccess::Overwrite,
        _ => HostAccess::Write,
    };
    let writes = access != HostAccess::Read;
    if writes {
        storage.check_writable()?;
    }

    let address = storage.host_address()? + span.start;
    let work = Work::HostAccess(storage.clone(), span, access);
    // SAFETY: it names only a buffer.
    unsafe {
        enqueue(
            &queue,
            CommandType::MEM_BUFFER_MAP,
            work,
            blocking,
            after,
            event,
        )
    }?;
    buffer.add_mapping(Mapping {
        address,
        span,
        writes,
    });
    out.write(address as *mut c_void)
}

pub fn enqueue_mem_unmap(
    queue: Ref<Queue>,
    mem: Ref<Mem>,
    pointer: NonNull<u8>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    queue.context.check_owns(&mem.storage.context, "hMem")?;
    let mapping = mem.take_mapping(pointer.addr().get())?;
    let work = match mapping.writes {
        true => Work::HostAccess(mem.storage.clone(), mapping.span, HostAccess::EndWrite),
        false => Work::Nothing,
    };
    // SAFETY: it names only a buffer.
    let outcome = unsafe { enqueue(&queue, CommandType::MEM_UNMAP, work, false, after, event) };
    outcome.inspect_err(|_| mem.add_mapping(mapping))
}
