//! Native handles of queues and events, and native commands.
//!
//! Each import is `unsafe` because the program must pass a live native handle of the right kind.

use std::slice;

use ur_api::backend::Interop;
use ur_api::ur::{self, CommandType, NativeHandle};
use ur_api::{Result, bail, ensure};

use super::args::{Optional, Out, Owned, chained, known, objects};
use super::enqueue::{EventOut, enqueue};
use super::native::Known;
use super::queue::UNSUPPORTED_QUEUE_FLAGS;
use crate::handle::callback::{NativeFunction, UserData};
use crate::handle::opencl;
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::{Event, EventList};
use crate::object::mem::Mem;
use crate::object::queue::Queue;
use crate::schedule::Command;
use crate::work::{NativeCommand, Work};

pub fn queue_get_native_handle(
    queue: Ref<Queue>,
    _: Option<ur::QueueNativeDesc>,
    out: Out<NativeHandle>,
) -> Result<()> {
    if !queue.device.has_native_handles() {
        return out.write(opencl::handle(&queue));
    }
    let native = queue.native_stream()?;
    queue.context.adapter().exposed.queues.note(native, &queue);
    out.write(native)
}

pub unsafe fn queue_create_with_native_handle(
    native: NativeHandle,
    context: Ref<Context>,
    Optional(device): Optional<Device>,
    properties: Option<ur::QueueNativeProperties>,
    out: Out<ur::QueueHandle>,
) -> Result<()> {
    let properties = properties.unwrap_or_default();
    let owned = properties.is_native_handle_owned;
    // SAFETY: the specification requires `p_next` to be null or to head a valid chain.
    let asked = unsafe { chained::<ur::QueueProperties>(properties.p_next) };
    let flags = known(asked.unwrap_or_default().flags, "the queue's flags")?;
    let candidates = match &device {
        Some(device) => context
            .check_has(device)
            .map(|()| slice::from_ref(&**device))?,
        None => &context.devices[..],
    };
    let exposed = &context.adapter().exposed.queues;
    let known = match context.has_native_handles() {
        // SAFETY: on an OpenCL platform, the program passes a live OpenCL queue.
        false => Some(Known::OpenCl(unsafe { opencl::object::<Queue>(native) }?)),
        true => exposed.find(native).map(Known::Exposed),
    };
    if let Some(known) = known {
        let queue = known.object();
        context.check_owns(&queue.context, "hNativeQueue")?;
        ensure!(
            candidates
                .iter()
                .any(|candidate| queue.device.is_within(candidate)),
            INVALID_DEVICE,
            "hNativeQueue is of another device"
        );
        return known.import(&context, |queue| &queue.context, Owned(owned), out);
    }
    for device in candidates {
        // SAFETY: the program keeps the stream live while the queue uses it.
        let adopt = |interop: &dyn Interop| unsafe { interop.adopt_stream(native, owned) };
        if let Some(stream) = device.driver.interop(adopt)? {
            let flags = flags.difference(UNSUPPORTED_QUEUE_FLAGS);
            let queue = Queue::new(context.share(), device.clone(), flags);
            queue.adopt_stream(stream);
            if owned {
                exposed.note(native, &queue);
            }
            return out.write(queue.into_handle());
        }
    }
    bail!(
        INVALID_CONTEXT,
        "hNativeQueue ({native:#x}) is a stream of another device or context"
    )
}

pub fn event_get_native_handle(event: Ref<Event>, out: Out<NativeHandle>) -> Result<()> {
    let device = &event.queue.device;
    if !device.has_native_handles() {
        return out.write(opencl::handle(&event));
    }
    ensure!(
        !Command::is_running() || event.command().is_issued(),
        INVALID_OPERATION,
        "the event has not reached the driver, and a command cannot wait for that"
    );
    let native = (device.driver).interop(|interop| interop.event(&*event.lasting_mark()?))?;
    let adapter = event.queue.context.adapter();
    adapter.exposed.events.note(native, &event);
    out.write(native)
}

pub unsafe fn event_create_with_native_handle(
    native: NativeHandle,
    context: Ref<Context>,
    Owned(owned): Owned,
    out: Out<ur::EventHandle>,
) -> Result<()> {
    let exposed = &context.adapter().exposed.events;
    let known = match context.has_native_handles() {
        // No event stands for nothing to wait for.
        _ if native == 0 => return out.write(Event::imported(&context, None).into_handle()),
        // SAFETY: on an OpenCL platform, the program passes a live OpenCL event.
        false => Known::OpenCl(unsafe { opencl::object::<Event>(native) }?),
        true if let Some(event) = exposed.find(native) => Known::Exposed(event),
        true => {
            // SAFETY: the program keeps the event live while ours uses it.
            let adopt = |interop: &dyn Interop| unsafe { interop.adopt_event(native, owned) };
            let mark = context.devices[0].driver.interop(adopt)?;
            let event = Event::imported(&context, Some(mark));
            if owned {
                exposed.note(native, &event);
            }
            return out.write(event.into_handle());
        }
    };
    known.import(&context, |event| &event.queue.context, Owned(owned), out)
}

/// # Safety
/// `function` may be called with `data`, and each handle in the list is null or live.
pub unsafe fn enqueue_native_command_exp(
    queue: Ref<Queue>,
    function: NativeFunction,
    data: UserData,
    memory: &[ur::MemHandle],
    properties: Option<ur::ExpEnqueueNativeCommandProperties>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    known(properties.unwrap_or_default().flags, "pProperties->flags")?;
    // SAFETY: the program passes only memory handles that are null or live.
    let memory = unsafe { objects::<Mem>(memory, "an entry of phMemList") }?;
    for mem in &memory {
        let owner = &mem.storage.context;
        queue.context.check_owns(owner, "an entry of phMemList")?;
    }
    ensure!(
        !Command::is_running(),
        INVALID_OPERATION,
        "a native command waits for its submission, which a host task or another of them cannot do"
    );
    let work = Work::Native(Box::new(NativeCommand {
        queue: queue.share(),
        function,
        data,
        memory,
    }));
    let command = CommandType::ENQUEUE_NATIVE_EXP;
    // SAFETY: the program keeps `function` callable with `data` for this call, within which it
    // runs.
    unsafe { enqueue(&queue, command, work, false, after, event) }
}
