//! Appending to a command buffer, with the checks of the same command on a queue. A pattern is
//! read at once; any other pointer only when the buffer is enqueued.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use core_mem::region::Span;
use ur_api::backend::Extent;
use ur_api::ur::{self, CommandType};
use ur_api::{Result, ensure};

use super::args::{Data, FromRaw, Links, Out, list, objects, write_optional};
use super::checked::{self, line, rect};
use super::enqueue::check_events;
use super::launch;
use crate::handle::callback::{UserData, UserFunction};
use crate::handle::{Object, Ref};
use crate::object::event::Event;
use crate::object::mem::Mem;
use crate::object::program::Kernel;
use crate::work::Work;
use crate::work::command_buffer::{CommandBuffer, LaunchSpec, Node, State};

fn append(
    buffer: &Arc<CommandBuffer>,
    command: CommandType,
    work: Work,
    launch: Option<LaunchSpec>,
    links: Links,
) -> Result<()> {
    let Links {
        sync_points,
        after,
        sync_point,
        event,
        name,
    } = links;
    check_events(buffer.context(), &after)?;
    let mut state = buffer.state.lock();
    let index = state.nodes.len();
    check_open(buffer, &state, &sync_points)?;
    ensure!(
        name.is_none() || buffer.is_updatable,
        INVALID_OPERATION,
        "phCommand is given, but the command buffer is not updatable"
    );

    let signal = event
        .is_some()
        .then(|| Event::signal(&buffer.queue, command));
    let launch = launch.filter(|_| name.is_some());
    state.nodes.push(Node {
        work: Arc::new(work),
        after,
        signal: signal.clone(),
        launch,
    });
    write_optional(sync_point, index as u32)?;
    write_optional(event, signal.map(Object::into_handle).unwrap_or_default())?;
    name.map_or(Ok(()), |name| {
        name.write(buffer.name(&mut state, index).handle())
    })
}

fn check_open(buffer: &CommandBuffer, state: &State, sync_points: &[u32]) -> Result<()> {
    let count = state.nodes.len();
    ensure!(
        !state.is_finalized,
        INVALID_OPERATION,
        "the command buffer is finalized"
    );
    ensure!(
        buffer.is_in_order || sync_points.iter().all(|point| (*point as usize) < count),
        INVALID_COMMAND_BUFFER_SYNC_POINT_EXP,
        "of the sync points {sync_points:?}, only those below {count} exist"
    );
    Ok(())
}

/// Calls `function` at once, and appends what it has put in the child's graph.
///
/// # Safety
/// `function` may be called with `data`, and the list of sync points is null or has that length.
pub unsafe fn command_buffer_append_native_command_exp(
    buffer: Ref<CommandBuffer>,
    function: UserFunction,
    data: UserData,
    child: Ref<CommandBuffer>,
    (count, points): (u32, *const u32),
    sync_point: Option<Out<u32>>,
) -> Result<()> {
    let (none, device) = (ptr::null_mut::<()>(), &buffer.queue.device);
    let raw = (
        count,
        points,
        0,
        ptr::null(),
        none.cast(),
        none.cast(),
        none.cast(),
    );
    // SAFETY: our caller passes a valid list, and the other pointers are null.
    let links = unsafe { Links::from_raw(raw, "pSyncPointWaitList") }?;
    buffer
        .context()
        .check_owns(child.context(), "hChildCommandBuffer")?;
    buffer.check_has_graphs()?;
    ensure!(
        !Arc::ptr_eq(&buffer, &child)
            && child.queue.device.physical == device.physical
            && child.state.lock().nodes.is_empty(),
        INVALID_COMMAND_BUFFER_EXP,
        "hChildCommandBuffer must be another, empty command buffer of the same device"
    );
    check_open(&buffer, &buffer.state.lock(), &links.sync_points)?;

    // SAFETY: the program gave this function, with this data, for this moment.
    let mut call = || unsafe { function(data.pointer()) };
    device
        .driver
        .interop(|interop| interop.while_current(&mut call))?;
    let work = child
        .instantiate(&child.state.lock())?
        .unwrap_or(Work::Nothing);
    let links = Links {
        sync_point,
        ..links
    };
    append(&buffer, CommandType::ENQUEUE_NATIVE_EXP, work, None, links)
}

pub fn command_buffer_append_usm_memcpy_exp(
    buffer: Ref<CommandBuffer>,
    to: NonNull<u8>,
    from: NonNull<u8>,
    size: usize,
    links: Links,
) -> Result<()> {
    let context = buffer.context();
    let work = Work::copy(line(context, to, size)?, line(context, from, size)?)?;
    append(&buffer, CommandType::USM_MEMCPY, work, None, links)
}

pub unsafe fn command_buffer_append_usm_fill_exp(
    buffer: Ref<CommandBuffer>,
    to: NonNull<u8>,
    pattern: NonNull<u8>,
    length: usize,
    size: usize,
    links: Links,
) -> Result<()> {
    // SAFETY: the specification requires `pattern` to point to `length` readable bytes.
    let work = unsafe { checked::fill(line(buffer.context(), to, size)?, pattern, length) }?;
    append(&buffer, CommandType::USM_FILL, work, None, links)
}

pub fn command_buffer_append_usm_prefetch_exp(
    buffer: Ref<CommandBuffer>,
    pointer: Data,
    size: usize,
    flags: ur::UsmMigrationFlags,
    links: Links,
) -> Result<()> {
    let work = checked::prefetch(buffer.context(), pointer, size, flags)?;
    append(&buffer, CommandType::USM_PREFETCH, work, None, links)
}

pub fn command_buffer_append_usm_advise_exp(
    buffer: Ref<CommandBuffer>,
    pointer: Data,
    size: usize,
    advice: ur::UsmAdviceFlags,
    links: Links,
) -> Result<()> {
    let work = checked::advise(buffer.context(), pointer, size, advice)?;
    append(&buffer, CommandType::USM_ADVISE, work, None, links)
}

pub fn command_buffer_append_mem_buffer_read_exp(
    buffer: Ref<CommandBuffer>,
    from: Ref<Mem>,
    offset: usize,
    size: usize,
    to: Data,
    links: Links,
) -> Result<()> {
    let work = checked::read(
        buffer.context(),
        &from,
        Span::line(offset, size),
        to,
        Span::line(0, size),
    )?;
    append(&buffer, CommandType::MEM_BUFFER_READ, work, None, links)
}

pub fn command_buffer_append_mem_buffer_write_exp(
    buffer: Ref<CommandBuffer>,
    to: Ref<Mem>,
    offset: usize,
    size: usize,
    from: Data,
    links: Links,
) -> Result<()> {
    let work = checked::write(
        buffer.context(),
        &to,
        Span::line(offset, size),
        from,
        Span::line(0, size),
    )?;
    append(&buffer, CommandType::MEM_BUFFER_WRITE, work, None, links)
}

pub fn command_buffer_append_mem_buffer_copy_exp(
    buffer: Ref<CommandBuffer>,
    from: Ref<Mem>,
    to: Ref<Mem>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    links: Links,
) -> Result<()> {
    let (source, target) = (Span::line(from_offset, size), Span::line(to_offset, size));
    let work = checked::copy(buffer.context(), &from, source, &to, target)?;
    append(&buffer, CommandType::MEM_BUFFER_COPY, work, None, links)
}

pub fn command_buffer_append_mem_buffer_read_rect_exp(
    buffer: Ref<CommandBuffer>,
    from: Ref<Mem>,
    buffer_origin: [usize; 3],
    host_origin: [usize; 3],
    extent: Extent,
    buffer_row: usize,
    buffer_slice: usize,
    host_row: usize,
    host_slice: usize,
    to: Data,
    links: Links,
) -> Result<()> {
    let source = rect(buffer_origin, extent, buffer_row, buffer_slice)?;
    let target = rect(host_origin, extent, host_row, host_slice)?;
    let work = checked::read(buffer.context(), &from, source, to, target)?;
    append(
        &buffer,
        CommandType::MEM_BUFFER_READ_RECT,
        work,
        None,
        links,
    )
}

pub fn command_buffer_append_mem_buffer_write_rect_exp(
    buffer: Ref<CommandBuffer>,
    to: Ref<Mem>,
    buffer_origin: [usize; 3],
    host_origin: [usize; 3],
    extent: Extent,
    buffer_row: usize,
    buffer_slice: usize,
    host_row: usize,
    host_slice: usize,
    from: Data,
    links: Links,
) -> Result<()> {
    let target = rect(buffer_origin, extent, buffer_row, buffer_slice)?;
    let source = rect(host_origin, extent, host_row, host_slice)?;
    let work = checked::write(buffer.context(), &to, target, from, source)?;
    append(
        &buffer,
        CommandType::MEM_BUFFER_WRITE_RECT,
        work,
        None,
        links,
    )
}

pub fn command_buffer_append_mem_buffer_copy_rect_exp(
    buffer: Ref<CommandBuffer>,
    from: Ref<Mem>,
    to: Ref<Mem>,
    from_origin: [usize; 3],
    to_origin: [usize; 3],
    extent: Extent,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    links: Links,
) -> Result<()> {
    let source = rect(from_origin, extent, from_row, from_slice)?;
    let target = rect(to_origin, extent, to_row, to_slice)?;
    let work = checked::copy(buffer.context(), &from, source, &to, target)?;
    append(
        &buffer,
        CommandType::MEM_BUFFER_COPY_RECT,
        work,
        None,
        links,
    )
}

pub unsafe fn command_buffer_append_mem_buffer_fill_exp(
    buffer: Ref<CommandBuffer>,
    to: Ref<Mem>,
    pattern: NonNull<u8>,
    length: usize,
    offset: usize,
    size: usize,
    links: Links,
) -> Result<()> {
    // SAFETY: the specification requires `pattern` to point to `length` readable bytes.
    let work = unsafe {
        checked::buffer_fill(
            buffer.context(),
            &to,
            Span::line(offset, size),
            pattern,
            length,
        )
    }?;
    append(&buffer, CommandType::MEM_BUFFER_FILL, work, None, links)
}

pub unsafe fn command_buffer_append_kernel_launch_with_args_exp(
    buffer: Ref<CommandBuffer>,
    kernel: Ref<Kernel>,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    group: *const usize,
    arguments: &[ur::ExpKernelArgProperties],
    count: u32,
    alternatives: *mut ur::KernelHandle,
    links: Links,
) -> Result<()> {
    ensure!(
        (count == 0) == alternatives.is_null(),
        INVALID_VALUE,
        "phKernelAlternatives is {alternatives:p} with {count} kernels"
    );
    let mut read = launch::Arguments::new();
    // SAFETY: the specification requires each list to have its stated length, and valid entries.
    let (range, mut choices) = unsafe {
        launch::read_arguments(buffer.context(), arguments, &mut read)?;
        let alternatives = list(alternatives, count as usize, "phKernelAlternatives")?;
        (
            launch::nd_range(dimensions, offset, global, group)?,
            objects::<Kernel>(alternatives, "an entry of phKernelAlternatives")?,
        )
    };
    ensure!(
        !choices.iter().any(|choice| Arc::ptr_eq(choice, &kernel)),
        INVALID_VALUE,
        "hKernel is among its own alternatives"
    );
    choices.push(kernel.share());
    choices.iter().try_for_each(|choice| {
        buffer
            .context()
            .check_owns(&choice.program.context, "a kernel")
    })?;
    let launch = LaunchSpec {
        kernel: kernel.share(),
        choices,
        range,
        arguments: read.into_vec(),
    };
    let work = launch.work(&buffer.queue.device)?;
    append(
        &buffer,
        CommandType::KERNEL_LAUNCH,
        work,
        Some(launch),
        links,
    )
}

/// 2026.2 has no way to set a kernel's arguments, so it serves kernels that take none.
pub unsafe fn command_buffer_append_kernel_launch_exp(
    buffer: Ref<CommandBuffer>,
    kernel: Ref<Kernel>,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    group: *const usize,
    count: u32,
    alternatives: *mut ur::KernelHandle,
    links: Links,
) -> Result<()> {
    // SAFETY: the same contract.
    unsafe {
        command_buffer_append_kernel_launch_with_args_exp(
            buffer,
            kernel,
            dimensions,
            offset,
            global,
            group,
            &[],
            count,
            alternatives,
            links,
        )
    }
}
