//! What every `urEnqueue*` ends with, and the commands that name no memory.

use std::sync::Arc;

use ur_api::Result;
use ur_api::ur::{self, CommandType};

use crate::abi::args::{Out, UserData, UserFunction, known};
use crate::abi::handle::{Object, Ref};
use crate::context::Context;
use crate::event::{Event, WaitList};
use crate::queue::{Job, Queue};
use crate::work::Work;

pub(super) type EventOut = Option<Out<ur::EventHandle>>;

/// # Safety
/// The pointers in `work` stay valid until it ends.
pub(super) unsafe fn enqueue(
    queue: &Arc<Queue>,
    command: CommandType,
    work: Work,
    blocking: bool,
    after: WaitList,
    out: EventOut,
) -> Result<()> {
    check_events(&queue.context, &after)?;
    let event = out.is_some().then(|| Event::new(queue, command));
    // SAFETY: the same contract.
    unsafe {
        queue.submit(Job {
            work,
            after,
            event: event.clone(),
            blocking,
        })
    }?;
    out.zip(event)
        .map_or(Ok(()), |(out, event)| out.write(event.into_handle()))
}

pub(super) fn check_events(context: &Context, events: &WaitList) -> Result<()> {
    events.iter().try_for_each(|event| {
        context.check_owns(&event.queue.context, "an entry of phEventWaitList")
    })
}

/// Every queue runs in order, so each of these is a command that does nothing.
fn marker(
    queue: &Arc<Queue>,
    command: CommandType,
    blocking: bool,
    after: WaitList,
    event: EventOut,
) -> Result<()> {
    // SAFETY: there is no pointer.
    unsafe { enqueue(queue, command, Work::Nothing, blocking, after, event) }
}

pub fn enqueue_events_wait(queue: Ref<Queue>, after: WaitList, event: EventOut) -> Result<()> {
    marker(&queue, CommandType::EVENTS_WAIT, false, after, event)
}

pub fn enqueue_events_wait_with_barrier(
    queue: Ref<Queue>,
    after: WaitList,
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
    after: WaitList,
    event: EventOut,
) -> Result<()> {
    known(properties.unwrap_or_default().flags, "pProperties->flags")?;
    enqueue_events_wait_with_barrier(queue, after, event)
}

pub fn enqueue_timestamp_recording_exp(
    queue: Ref<Queue>,
    blocking: bool,
    after: WaitList,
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
    after: WaitList,
    event: EventOut,
) -> Result<()> {
    known(properties.unwrap_or_default().flags, "pProperties->flags")?;
    // SAFETY: the caller vouches for the task.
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
