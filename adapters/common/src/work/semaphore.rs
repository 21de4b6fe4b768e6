//! A wait for another API's semaphore, or a signal of it.

use std::sync::Arc;
use std::time::Duration;

use ferrule_trace::Activity;
use ur_api::backend::Command;
use ur_api::ur::ExpExternalSemaphoreType;

use crate::object::external::ExternalSemaphore;
use crate::schedule::{Runner, Step, Submission};

/// How often a wait on the host leaves the driver, and so notices that the process is exiting.
const SLICE: Duration = Duration::from_millis(100);

pub struct SemaphoreCommand {
    pub semaphore: Arc<ExternalSemaphore>,
    pub is_signal: bool,
    pub value: u64,
}

impl SemaphoreCommand {
    pub fn runner(&self) -> Runner {
        let ExternalSemaphore { kind, device, .. } = &*self.semaphore;
        let is_binary = *kind != ExpExternalSemaphoreType::TIMELINE_FD;
        match self.is_signal {
            // Vulkan lets nobody wait for a binary semaphore until its signal has been submitted.
            true if is_binary && !device.physical.is_the_host() => Runner::NativeCommand,
            false if self.semaphore.imported.semaphore.is_awaited_on_host() => Runner::HostTask,
            _ => Runner::Any,
        }
    }

    pub fn run(&self, submission: &mut Submission<'_>) -> Step {
        let (semaphore, driver) = (
            &*self.semaphore.imported.semaphore,
            &self.semaphore.device.driver,
        );
        let command = match self.is_signal {
            true => Command::Signal(semaphore, self.value),
            false if semaphore.is_awaited_on_host() => {
                return submission.do_on_host(Activity::Semaphore, || {
                    while !driver.call_once(|_| semaphore.wait(self.value, SLICE))? {}
                    Ok(())
                });
            }
            false => Command::Wait(semaphore, self.value),
        };
        // SAFETY: the command names no memory, and the semaphore is fenced.
        unsafe { submission.submit(&command, Activity::Semaphore) }
    }
}
