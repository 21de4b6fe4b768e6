use ur_api::ur::{self, EventInfo, EventStatus, ProfilingInfo};
use ur_api::{InfoOut, Result, ensure, error};

use super::unanswered;
use crate::abi::args::{EventCallback, RawInfo, UserData};
use crate::abi::handle::{Object, Ref};
use crate::event::{Event, Listener, Progress};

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
        EventInfo::COMMAND_TYPE => out.value(event.command),
        EventInfo::REFERENCE_COUNT => out.value(event.references()),
        EventInfo::COMMAND_EXECUTION_STATUS => out.value(match event.progress() {
            Progress::Queued => EventStatus::QUEUED,
            Progress::Running => EventStatus::RUNNING,
            Progress::Issued(..) => EventStatus::SUBMITTED,
            Progress::Complete => EventStatus::COMPLETE,
            Progress::Failed(_) => {
                event.note_heard();
                EventStatus::ERROR
            }
        }),
        _ => unanswered(query),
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
    let [queued, submitted, started, ended] = event.times()?;
    // SAFETY: the caller vouches for both pointers.
    let out = unsafe { InfoOut::new(room, value, size) }?;
    out.value(match query {
        ProfilingInfo::COMMAND_QUEUED
            if event.command != ur::CommandType::TIMESTAMP_RECORDING_EXP =>
        {
            queued
        }
        ProfilingInfo::COMMAND_QUEUED | ProfilingInfo::COMMAND_SUBMIT => submitted,
        ProfilingInfo::COMMAND_START => started,
        _ => ended,
    })
}

/// # Safety
/// Each handle in the list is null or live.
pub unsafe fn event_wait(handles: &[ur::EventHandle]) -> Result<()> {
    ensure!(!handles.is_empty(), INVALID_VALUE, "numEvents is 0");
    let event = |handle: &ur::EventHandle| {
        // SAFETY: the caller vouches for the handles.
        unsafe { Ref::<Event>::new(*handle, "an entry of phEventWaitList") }
    };
    let events = || handles.iter().map(event);
    events().try_for_each(|event| event?.check_can_end())?;
    // All of them, even after a failure: the caller is about to reuse their memory.
    let outcome = events()
        .map(|event| event.and_then(|it| it.wait().inspect_err(|_| it.note_heard())))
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
    event.queue.notifier().wait_for_room();
    event.listen(Listener {
        status,
        callback,
        data,
    });
    Ok(())
}
