use ur_api::ur::{self, QueueFlags, QueueInfo};
use ur_api::{InfoOut, Result, ensure};

use super::args::{Out, known};
use super::unanswered;
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::queue::Queue;

/// The others are honoured, or are hints.
pub(super) const UNSUPPORTED_QUEUE_FLAGS: QueueFlags = QueueFlags::ON_DEVICE
    .union(QueueFlags::ON_DEVICE_DEFAULT)
    .union(QueueFlags::USE_DEFAULT_STREAM)
    .union(QueueFlags::SYNC_WITH_DEFAULT_STREAM);

pub fn queue_create(
    context: Ref<Context>,
    device: Ref<Device>,
    properties: Option<ur::QueueProperties>,
    out: Out<ur::QueueHandle>,
) -> Result<()> {
    let flags = known(properties.unwrap_or_default().flags, "pProperties->flags")?;
    for pair in [
        QueueFlags::PRIORITY_LOW | QueueFlags::PRIORITY_HIGH,
        QueueFlags::SUBMISSION_BATCHED | QueueFlags::SUBMISSION_IMMEDIATE,
    ] {
        ensure!(
            !flags.contains(pair),
            INVALID_QUEUE_PROPERTIES,
            "{pair:?} contradict each other"
        );
    }
    let refused = flags & UNSUPPORTED_QUEUE_FLAGS;
    ensure!(
        refused.is_empty(),
        INVALID_QUEUE_PROPERTIES,
        "{refused:?} is not supported"
    );
    context.check_has(&device)?;
    out.write(Queue::new(context.share(), device.share(), flags).into_handle())
}

pub fn queue_retain(queue: Ref<Queue>) -> Result<()> {
    queue.retain();
    Ok(())
}

pub fn queue_release(queue: Ref<Queue>) -> Result<()> {
    if let Some(queue) = queue.release()? {
        queue.close();
    }
    Ok(())
}

pub fn queue_get_info(queue: Ref<Queue>, query: QueueInfo, out: InfoOut) -> Result<()> {
    match query {
        QueueInfo::CONTEXT => out.value(queue.context.handle()),
        QueueInfo::DEVICE => out.value(queue.device.handle()),
        QueueInfo::FLAGS => out.value(queue.flags),
        QueueInfo::REFERENCE_COUNT => out.value(queue.references()),
        QueueInfo::EMPTY => out.value(queue.commands.is_empty()?),
        _ => unanswered(query),
    }
}

pub fn queue_finish(queue: Ref<Queue>) -> Result<()> {
    queue.commands.finish()
}

pub fn queue_flush(queue: Ref<Queue>) -> Result<()> {
    queue.commands.flush()
}

/// libsycl asks before each submission, and no queue here ever captures.
pub fn queue_is_graph_capture_enabled_exp(_: Ref<Queue>, out: Out<bool>) -> Result<()> {
    out.write(false)
}
