//! A queue, as the program holds it.

use std::sync::Arc;

use ur_api::Result;
use ur_api::backend::{Priority, Stream};
use ur_api::ur::{self, QueueFlags};

use super::context::Context;
use super::device::Device;
use super::exit;
use crate::driver::{settings, warn_on_failure};
use crate::handle::{Header, Object, object};
use crate::memory::{Passed, Reach, Resource};
use crate::schedule::{Command, CommandQueue};

#[repr(C)]
pub struct Queue {
    header: Header,
    pub commands: Arc<CommandQueue>,
    pub context: Arc<Context>,
    pub device: Arc<Device>,
    pub flags: QueueFlags,
}
object!(Queue, QueueHandle, b"FR_queue", INVALID_QUEUE);

/// What the unfinished commands of a queue that is gone still need.
struct Remains {
    commands: Arc<CommandQueue>,
    _context: Arc<Context>,
}

impl Queue {
    pub fn new(context: Arc<Context>, device: Arc<Device>, flags: QueueFlags) -> Arc<Self> {
        let priority = match flags {
            _ if flags.contains(QueueFlags::PRIORITY_HIGH) => Priority::High,
            _ if flags.contains(QueueFlags::PRIORITY_LOW) => Priority::Low,
            _ => Priority::Normal,
        };
        let is_in_order = !flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE)
            || settings::queues_run_in_order();
        let (driver, registry) = (device.driver.clone(), device.physical.queues.clone());
        exit::watch_thread();
        Arc::new(Self {
            header: context.header().child::<Self>(),
            commands: CommandQueue::new(driver, priority, is_in_order, registry),
            context,
            device,
            flags,
        })
    }

    pub fn is_profiled(&self) -> bool {
        self.flags.contains(QueueFlags::PROFILING_ENABLE)
    }

    /// Runs on a stream of the program's. The queue has had no command yet.
    pub fn adopt_stream(&self, stream: Box<dyn Stream>) {
        self.commands.adopt_stream(stream);
        self.note_shared();
    }

    /// The driver's handle of the stream on which the program may put work of its own.
    pub fn native_stream(&self) -> Result<ur::NativeHandle> {
        let stream = self.commands.streams.primary().raw()?;
        let native = (self.device.driver).interop(|interop| interop.stream(&*stream))?;
        // What a native command puts on the stream is no secret from the scheduler.
        if !Command::is_running_natively_on(&self.commands) && self.commands.share_stream()? {
            self.note_shared();
        }
        Ok(native)
    }

    /// For the program's last release. From the queue's own host task it returns at once.
    pub fn close(&self) {
        if self.commands.fence().check_can_pass().is_ok() {
            warn_on_failure(self.commands.finish());
            self.commands.stop_sharing();
        }
    }

    fn note_shared(&self) {
        (self.context.releases).note_shared(self.commands.streams.primary());
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let remains = Remains {
            commands: self.commands.clone(),
            _context: self.context.clone(),
        };
        (self.context.releases).release_after(self.commands.fence(), Reach::Named, remains);
    }
}

impl Resource for Remains {
    fn release(self, _: &Passed) {
        self.commands.close();
    }
}
