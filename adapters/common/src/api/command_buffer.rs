//! A command buffer's life: creation, replay and update.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;

use parking_lot::MutexGuard;
use ur_api::ur::{self, ExpCommandBufferInfo};
use ur_api::{InfoOut, Result, ensure, error};

use super::args::{FromRaw, Optional, Out, list, typed};
use super::enqueue::{EventOut, check_events};
use super::{launch, unanswered};
use crate::driver::warn_on_failure;
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::{Event, EventList};
use crate::object::program::Kernel;
use crate::object::queue::Queue;
use crate::work::Argument;
use crate::work::command_buffer::{CommandBuffer, CommandName, LaunchSpec, State};

type Update = ur::ExpCommandBufferUpdateKernelLaunchDesc;

pub fn command_buffer_create_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: ur::ExpCommandBufferDesc,
    out: Out<ur::ExpCommandBufferHandle>,
) -> Result<()> {
    context.check_has(&device)?;
    out.write(CommandBuffer::new(context.share(), device.share(), &desc).into_handle())
}

pub fn command_buffer_retain_exp(buffer: Ref<CommandBuffer>) -> Result<()> {
    buffer.retain();
    Ok(())
}

pub fn command_buffer_release_exp(buffer: Ref<CommandBuffer>) -> Result<()> {
    if let Some(buffer) = buffer.release()? {
        warn_on_failure(buffer.wait());
    }
    Ok(())
}

pub fn command_buffer_finalize_exp(buffer: Ref<CommandBuffer>) -> Result<()> {
    buffer.finalize()
}

pub fn command_buffer_get_native_handle_exp(
    buffer: Ref<CommandBuffer>,
    out: Out<ur::NativeHandle>,
) -> Result<()> {
    out.write(buffer.native_graph()?)
}

pub fn command_buffer_get_info_exp(
    buffer: Ref<CommandBuffer>,
    query: ExpCommandBufferInfo,
    out: InfoOut,
) -> Result<()> {
    match query {
        ExpCommandBufferInfo::REFERENCE_COUNT => out.value(buffer.references()),
        ExpCommandBufferInfo::DESCRIPTOR => out.value(ur::ExpCommandBufferDesc {
            is_updatable: buffer.is_updatable.into(),
            is_in_order: buffer.is_in_order.into(),
            enable_profiling: buffer.is_profiled.into(),
            ..Default::default()
        }),
        _ => unanswered(query),
    }
}

/// # Safety
/// The pointers in the buffer's commands stay valid until they end.
pub unsafe fn enqueue_command_buffer_exp(
    queue: Ref<Queue>,
    buffer: Ref<CommandBuffer>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    queue
        .context
        .check_owns(buffer.context(), "hCommandBuffer")?;
    ensure!(
        queue.device.physical == buffer.queue.device.physical,
        INVALID_DEVICE,
        "the command buffer is for another device"
    );
    check_events(&queue.context, &after)?;
    // SAFETY: the same contract.
    let ended = unsafe { buffer.submit(&queue, &after) }?;
    event.map_or(Ok(()), |event| event.write(ended.into_handle()))
}

/// Either every update is made, or none.
///
/// # Safety
/// Every handle and list in the updates is valid.
pub unsafe fn command_buffer_update_kernel_launch_exp(
    buffer: Ref<CommandBuffer>,
    updates: &[Update],
) -> Result<()> {
    ensure!(!updates.is_empty(), INVALID_SIZE, "numKernelUpdates is 0");
    typed(updates, "an entry of pUpdateKernelLaunch")?;
    // SAFETY: the specification requires each update to name a live command.
    let name = |update: &Update| unsafe { Ref::<CommandName>::new(update.h_command, "hCommand") };
    let names = updates.iter().map(name).collect::<Result<Vec<_>>>()?;
    let mut state = for_update(&buffer)?;

    let mut changed = BTreeMap::new();
    for (update, name) in updates.iter().zip(names) {
        let ours = ptr::eq(name.buffer.as_ptr(), &**buffer);
        let earlier = changed.remove(&name.index).filter(|_| ours);
        let launch =
            earlier.or_else(|| state.nodes.get(name.index).filter(|_| ours)?.launch.clone());
        let mut launch = launch.ok_or_else(|| {
            error!(
                INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP,
                "hCommand is no kernel launch of this command buffer"
            )
        })?;
        // SAFETY: the specification requires the handles and lists in an update to be valid.
        unsafe {
            update_kernel_and_range(&mut launch, update)?;
            update_arguments(buffer.context(), &mut launch, update)?;
        }
        changed.insert(name.index, launch);
    }
    let works = changed
        .values()
        .map(|launch| launch.work(&buffer.queue.device));
    let works = works.collect::<Result<Vec<_>>>()?;
    for ((index, launch), work) in changed.into_iter().zip(works) {
        state.replace(index, launch, work);
    }
    Ok(())
}

pub fn command_buffer_update_signal_event_exp(
    name: Ref<CommandName>,
    out: Out<ur::EventHandle>,
) -> Result<()> {
    let buffer = buffer_of(&name)?;
    let mut state = for_update(&buffer)?;
    let signal = state.nodes[name.index].signal.as_mut();
    let signal = signal.ok_or_else(|| {
        error!(
            INVALID_OPERATION,
            "the command was appended without an event"
        )
    })?;
    *signal = Event::signal(&buffer.queue, signal.command_type);
    out.write(signal.clone().into_handle())
}

pub fn command_buffer_update_wait_events_exp(
    name: Ref<CommandName>,
    after: EventList,
) -> Result<()> {
    let buffer = buffer_of(&name)?;
    check_events(buffer.context(), &after)?;
    let mut state = for_update(&buffer)?;
    let old = &mut state.nodes[name.index].after;
    ensure!(
        old.len() == after.len(),
        INVALID_EVENT_WAIT_LIST,
        "the command waits for {} events, not {}",
        old.len(),
        after.len()
    );
    *old = after;
    Ok(())
}

fn buffer_of(name: &CommandName) -> Result<Arc<CommandBuffer>> {
    name.buffer
        .upgrade()
        .ok_or_else(|| error!(INVALID_COMMAND_BUFFER_EXP, "the command buffer is released"))
}

fn for_update(buffer: &CommandBuffer) -> Result<MutexGuard<'_, State>> {
    let state = buffer.state.lock();
    ensure!(
        buffer.is_updatable,
        INVALID_OPERATION,
        "the command buffer is not updatable"
    );
    ensure!(
        state.is_finalized,
        INVALID_OPERATION,
        "the command buffer is not finalized"
    );
    Ok(state)
}

unsafe fn update_kernel_and_range(launch: &mut LaunchSpec, update: &Update) -> Result<()> {
    // SAFETY: our caller passes an update whose new kernel is null or live.
    let Optional::<Kernel>(kernel) =
        unsafe { FromRaw::from_raw(update.h_new_kernel, "hNewKernel") }?;
    if let Some(kernel) = kernel.filter(|kernel| !Arc::ptr_eq(kernel, &launch.kernel)) {
        let is_choice = launch
            .choices
            .iter()
            .any(|choice| Arc::ptr_eq(choice, &kernel));
        ensure!(
            is_choice,
            INVALID_VALUE,
            "hNewKernel was not given as an alternative"
        );
        launch.kernel = kernel.share();
        // Those that it shares with the last kernel keep their values.
        let parameters = &kernel.forms()[0].description.parameters;
        launch
            .arguments
            .truncate(parameters.as_ref().map_or(usize::MAX, Vec::len));
    }

    let old = launch.range;
    let [offset, global, group] = [
        update.p_new_global_work_offset,
        update.p_new_global_work_size,
        update.p_new_local_work_size,
    ];
    let dimensions = update.new_work_dim;
    ensure!(
        (1..=3).contains(&dimensions),
        INVALID_WORK_DIMENSION,
        "newWorkDim is {dimensions}"
    );
    ensure!(
        dimensions == old.dimensions || !(offset.is_null() || global.is_null()),
        INVALID_VALUE,
        "a new workDim needs a new offset and a new global size"
    );
    let or_old = |new: *mut usize, old: &[usize; 3]| {
        if new.is_null() {
            old.as_ptr()
        } else {
            new.cast_const()
        }
    };
    // A new global size with no group size leaves the choice to us again.
    let kept_group = old.group.as_ref().filter(|_| global.is_null());
    let group = kept_group.map_or(group.cast_const(), |kept| or_old(group, kept));
    // SAFETY: our caller's new lists are null or hold `dimensions` sizes, and the old ones hold
    // three.
    launch.range = unsafe {
        launch::nd_range(
            dimensions,
            or_old(offset, &old.offset),
            or_old(global, &old.global),
            group,
        )
    }?;
    Ok(())
}

unsafe fn update_arguments(
    context: &Context,
    launch: &mut LaunchSpec,
    update: &Update,
) -> Result<()> {
    let mut changes = Vec::new();
    // SAFETY: our caller passes an update whose lists, and all that their entries point to, are
    // valid.
    unsafe {
        for change in changes_in(
            update.p_new_mem_obj_arg_list,
            update.num_new_mem_obj_args,
            "pNewMemObjArgList",
        )? {
            let flags = change
                .p_properties
                .as_ref()
                .map(|properties| properties.memory_access)
                .unwrap_or_default();
            changes.push((
                change.arg_index,
                launch::buffer(context, change.h_new_mem_obj_arg, flags)?,
            ));
        }
        for change in changes_in(
            update.p_new_pointer_arg_list,
            update.num_new_pointer_args,
            "pNewPointerArgList",
        )? {
            let pointer = change.p_new_pointer_arg.cast::<usize>();
            let address = if pointer.is_null() {
                0
            } else {
                pointer.read_unaligned()
            };
            changes.push((change.arg_index, Argument::pointer(address)));
        }
        for change in changes_in(
            update.p_new_value_arg_list,
            update.num_new_value_args,
            "pNewValueArgList",
        )? {
            let argument = match change.p_new_value_arg.is_null() {
                true => launch::local(change.arg_size),
                false => launch::by_value(change.p_new_value_arg, change.arg_size),
            };
            changes.push((change.arg_index, argument?));
        }
    }
    changes.sort_by_key(|(index, _)| *index);
    for (index, argument) in changes {
        let count = launch.arguments.len();
        ensure!(
            index as usize <= count,
            INVALID_KERNEL_ARGUMENT_INDEX,
            "argument {count} is missing"
        );
        match launch.arguments.get_mut(index as usize) {
            Some(old) => *old = argument,
            None => launch.arguments.push(argument),
        }
    }
    Ok(())
}

/// # Safety
/// As for [`list`].
unsafe fn changes_in<'a, T: ur::Structure>(
    items: *const T,
    count: u32,
    name: &str,
) -> Result<&'a [T]> {
    // SAFETY: the same contract.
    typed(unsafe { list(items, count as usize, name) }?, name)
}
