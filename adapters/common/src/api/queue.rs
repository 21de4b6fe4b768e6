use ur_api::ur::{self, QueueFlags, QueueInfo};
use ur_api::{InfoOut, Result, ensure};

use super::unanswered;
use crate::abi::args::{Out, known};
use crate::abi::handle::{Object, Ref};
use crate::context::Context;
use crate::device::Device;
use crate::hardware::warn_on_failure;
use crate::queue::Queue;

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
    ensure!(
        !flags.intersects(QueueFlags::ON_DEVICE | QueueFlags::ON_DEVICE_DEFAULT),
        INVALID_QUEUE_PROPERTIES,
        "queues on the device are not supported"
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
        warn_on_failure(queue.finish());
    }
    Ok(())
}

pub fn queue_get_info(queue: Ref<Queue>, query: QueueInfo, out: InfoOut) -> Result<()> {
    match query {
        QueueInfo::CONTEXT => out.value(queue.context.handle()),
        QueueInfo::DEVICE => out.value(queue.device.handle()),
        QueueInfo::FLAGS => out.value(queue.flags),
        QueueInfo::REFERENCE_COUNT => out.value(queue.references()),
        QueueInfo::EMPTY => out.value(queue.is_empty()?),
        _ => unanswered(query),
    }
}

pub fn queue_finish(queue: Ref<Queue>) -> Result<()> {
    queue.finish()
}

pub fn queue_flush(queue: Ref<Queue>) -> Result<()> {
    queue.timeline.flush()
}

/// libsycl asks before each submission, and no queue here ever captures.
pub fn queue_is_graph_capture_enabled_exp(_: Ref<Queue>, out: Out<bool>) -> Result<()> {
    out.write(false)
}
