//! What every `urEnqueue*` ends with, and the commands that name no memory.

use std::ptr;
use std::sync::Arc;

use ur_api::Result;
use ur_api::ur::{self, CommandType};

use super::args::{Out, known};
use crate::driver::libsycl;
use crate::handle::callback::{UserData, UserFunction};
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::event::{Event, EventList, Reusable, Reuse};
use crate::object::ipc::SharedEvent;
use crate::object::queue::Queue;
use crate::schedule::{Order, Request};
use crate::work::Work;

pub(super) type EventOut = Option<Out<ur::EventHandle>>;

/// # Safety
/// The pointers in `work` stay valid until it ends.
pub(super) unsafe fn enqueue(
    queue: &Arc<Queue>,
    command: CommandType,
    work: Work,
    blocking: bool,
    after: EventList,
    out: EventOut,
) -> Result<()> {
    let request = Request {
        has_event: out.is_some(),
        is_blocking: blocking,
        ..request(queue, command, &after)?
    };
    // SAFETY: our caller keeps the pointers valid.
    let enqueued = unsafe { work.enqueue(queue, request) }?;
    out.zip(enqueued).map_or(Ok(()), |(out, enqueued)| {
        out.write(Event::new(queue, command, enqueued).into_handle())
    })
}

#[inline]
fn request(queue: &Queue, command: CommandType, after: &EventList) -> Result<Request> {
    check_events(&queue.context, after)?;
    Ok(Request {
        order: order(command, after),
        after: after.iter().map(|event| event.command()).collect(),
        is_profiled: queue.is_profiled() || command == CommandType::TIMESTAMP_RECORDING_EXP,
        ..Request::default()
    })
}

/// A marker with no wait list waits for every earlier command. A barrier also holds back later ones.
fn order(command: CommandType, after: &EventList) -> Order {
    let is_barrier = [
        CommandType::EVENTS_WAIT_WITH_BARRIER,
        CommandType::EXTERNAL_SEMAPHORE_WAIT_EXP,
    ]
    .contains(&command);
    let is_marker = [
        CommandType::EVENTS_WAIT,
        CommandType::TIMESTAMP_RECORDING_EXP,
        CommandType::EXTERNAL_SEMAPHORE_SIGNAL_EXP,
    ]
    .contains(&command);
    // Advice has no wait list, so libsycl drops the dependencies that its event must stand for.
    let is_marker = is_marker || command == CommandType::USM_ADVISE && libsycl::is_caller();
    Order {
        follows_earlier: (is_marker || is_barrier) && after.is_empty(),
        precedes_later: is_barrier,
    }
}

pub(super) fn check_events(context: &Context, events: &EventList) -> Result<()> {
    events.iter().try_for_each(|event| {
        let owner = &event.queue.context;
        // libsycl passes on the events of a barrier, whatever their contexts.
        match libsycl::is_caller() && ptr::eq(context.adapter(), owner.adapter()) {
            true => Ok(()),
            false => context.check_owns(owner, "an entry of phEventWaitList"),
        }
    })
}

/// A command that only has a place in the order.
pub(super) fn marker(
    queue: &Arc<Queue>,
    command: CommandType,
    blocking: bool,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    // SAFETY: there is no pointer.
    unsafe { enqueue(queue, command, Work::Nothing, blocking, after, event) }
}

pub fn enqueue_events_wait(queue: Ref<Queue>, after: EventList, event: EventOut) -> Result<()> {
    marker(&queue, CommandType::EVENTS_WAIT, false, after, event)
}

pub fn enqueue_events_wait_with_barrier(
    queue: Ref<Queue>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    marker(
        &queue,
        CommandType::EVENTS_WAIT_WITH_BARRIER,
        false,
        after,
        event,
    )
}

pub fn enqueue_events_wait_with_barrier_ext(
    queue: Ref<Queue>,
    properties: Option<ur::ExpEnqueueExtProperties>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    known(properties.unwrap_or_default().flags, "pProperties->flags")?;
    // SAFETY: a handle is only a number here. A program that reuses no event may leave it unset.
    let given = event.as_ref().map(|event| unsafe { event.read() }.0.addr());
    let given = given.and_then(|handle| queue.context.adapter().exposed.reusable.find(handle));
    match given
        .as_deref()
        .and_then(|event| Some((event, event.as_reusable()?)))
    {
        Some((event, reusable)) => {
            queue.context.check_owns(&event.queue.context, "*phEvent")?;
            signal(&queue, reusable, &after)
        }
        None => enqueue_events_wait_with_barrier(queue, after, event),
    }
}

/// Enqueues a barrier, which a reusable event stands for from now on.
fn signal(queue: &Queue, event: &Reusable, after: &EventList) -> Result<()> {
    let mut request = request(queue, CommandType::EVENTS_WAIT_WITH_BARRIER, after)?;
    request.has_event = true;
    request.is_profiled |= matches!(event.kind, Reuse::Profiled);
    let signal = event.shared().map(SharedEvent::begin_signal).transpose()?;
    let number = signal.as_ref().map_or(0, |signal| signal.number);
    // SAFETY: there is no pointer.
    let barrier = unsafe {
        signal
            .map_or(Work::Nothing, Work::Publish)
            .enqueue(queue, request)
    }?;
    event.stand_for(number, barrier.expect("the request asks for an event"));
    Ok(())
}

pub fn enqueue_timestamp_recording_exp(
    queue: Ref<Queue>,
    blocking: bool,
    after: EventList,
    event: Out<ur::EventHandle>,
) -> Result<()> {
    marker(
        &queue,
        CommandType::TIMESTAMP_RECORDING_EXP,
        blocking,
        after,
        Some(event),
    )
}

/// # Safety
/// `task` may be called with `data` on another thread.
pub unsafe fn enqueue_host_task_exp(
    queue: Ref<Queue>,
    task: UserFunction,
    data: UserData,
    properties: Option<ur::ExpHostTaskProperties>,
    after: EventList,
    event: EventOut,
) -> Result<()> {
    known(properties.unwrap_or_default().flags, "pProperties->flags")?;
    // SAFETY: the program keeps `task` callable with `data`, on another thread, until it has run.
    unsafe {
        enqueue(
            &queue,
            CommandType::HOST_TASK_EXP,
            Work::HostTask(task, data),
            false,
            after,
            event,
        )
    }
}
