use ur_api::ur::{self, EventInfo, EventStatus, ProfilingInfo};
use ur_api::{InfoOut, Result, bail, ensure, error};

use super::args::{Out, RawInfo, known};
use super::unanswered;
use crate::handle::callback::{EventCallback, UserData};
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::{Event, Reuse};
use crate::object::ipc::SharedEvent;
use crate::schedule::{Command, Moment, Status, WaitList};

pub fn event_create_exp(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: ur::ExpEventDesc,
    out: Out<ur::EventHandle>,
) -> Result<()> {
    context.check_has(&device)?;
    let kind = match known(desc.flags, "pEventDesc->flags")? {
        ur::ExpEventFlags::ENABLE_PROFILING => Reuse::Profiled,
        ur::ExpEventFlags::IPC_EXP => Reuse::Exportable(SharedEvent::new()?),
        none if none.is_empty() => Reuse::Plain,
        _ => bail!(INVALID_VALUE, "an event cannot be both shared and profiled"),
    };
    out.write(Event::reusable(&context, &device, kind).into_handle())
}

pub fn event_retain(event: Ref<Event>) -> Result<()> {
    event.retain();
    Ok(())
}

pub fn event_release(event: Ref<Event>) -> Result<()> {
    event.release().map(drop)
}

pub fn event_get_info(event: Ref<Event>, query: EventInfo, out: InfoOut) -> Result<()> {
    match query {
        EventInfo::COMMAND_QUEUE => {
            out.value(event.own_queue().map(Object::handle).unwrap_or_default())
        }
        EventInfo::CONTEXT => out.value(event.queue.context.handle()),
        EventInfo::COMMAND_TYPE => out.value(event.command_type),
        EventInfo::REFERENCE_COUNT => out.value(event.references()),
        EventInfo::COMMAND_EXECUTION_STATUS => out.value(status(&event.command())),
        _ => unanswered(query),
    }
}

fn status(command: &Command) -> EventStatus {
    match command.status() {
        Status::Queued => EventStatus::QUEUED,
        Status::Submitted => EventStatus::SUBMITTED,
        Status::Running => EventStatus::RUNNING,
        Status::Complete => EventStatus::COMPLETE,
        Status::Failed(_) => {
            command.note_heard();
            EventStatus::ERROR
        }
    }
}

/// # Safety
/// As for any info query.
pub unsafe fn event_get_profiling_info(
    event: Ref<Event>,
    query: ProfilingInfo,
    (room, value, size): RawInfo,
) -> Result<()> {
    // Unlike other queries, this one has its own result for a size of zero.
    ensure!(value.is_null() || room != 0, INVALID_VALUE, "propSize is 0");
    let is_timestamp = event.command_type == ur::CommandType::TIMESTAMP_RECORDING_EXP;
    let time = event.command().time(match query {
        ProfilingInfo::COMMAND_QUEUED if !is_timestamp => Moment::Queued,
        ProfilingInfo::COMMAND_QUEUED | ProfilingInfo::COMMAND_SUBMIT => Moment::Submitted,
        ProfilingInfo::COMMAND_START => Moment::Started,
        _ => Moment::Ended,
    })?;
    // SAFETY: the program passes null or writable pointers, as for any query.
    unsafe { InfoOut::new(room, value, size) }?.value(time)
}

/// # Safety
/// Each handle in the list is null or live.
pub unsafe fn event_wait(handles: &[ur::EventHandle]) -> Result<()> {
    ensure!(!handles.is_empty(), INVALID_VALUE, "numEvents is 0");
    let command = |handle: &ur::EventHandle| {
        // SAFETY: the program passes null or live handles.
        Ok(unsafe { Ref::<Event>::new(*handle, "an entry of phEventWaitList") }?.command())
    };
    let commands = handles.iter().map(command).collect::<Result<WaitList>>()?;
    Command::check_can_end(&commands)?;
    // All of them, even after a failure: the caller is about to reuse their memory.
    let outcome = (commands.iter())
        .map(|command| command.wait().inspect_err(|_| command.note_heard()))
        .fold(Ok(()), Result::and);
    outcome.map_err(|cause| error!(IN_EVENT_LIST_EXEC_STATUS, "a command failed: {cause}"))
}

pub fn event_set_callback(
    event: Ref<Event>,
    status: ur::ExecutionInfo,
    callback: EventCallback,
    data: UserData,
) -> Result<()> {
    ensure!(
        status != ur::ExecutionInfo::QUEUED,
        UNSUPPORTED_ENUMERATION,
        "every event has been queued"
    );
    event.set_callback(status, callback, data)
}
