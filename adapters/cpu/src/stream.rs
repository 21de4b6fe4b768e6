//! A stream that runs each command on the spot.

use std::any::Any;
use std::sync::Arc;

use core_mem::host::{self, Team};
use ur_api::backend::{Command, Mark, Stream};
use ur_api::{Result, bail, clock};

use crate::semaphore::EventFd;
use crate::{launch, products};

pub struct CpuStream {
    pub team: Arc<Team>,
}

/// A mark that was reached when it was made.
struct Reached(u64);

impl Stream for CpuStream {
    unsafe fn submit(&self, command: &Command<'_>) -> Result<()> {
        match command {
            // SAFETY: our caller keeps both regions valid, and the host can touch all of this
            // device's memory.
            Command::Copy { to, from } => unsafe { host::copy(&self.team, to, from) },
            // SAFETY: our caller keeps the region valid until the command ends.
            Command::Fill { to, pattern } => unsafe { host::fill(&self.team, to, pattern) },
            // SAFETY: our caller keeps the memory that the kernel touches valid until the command
            // ends.
            Command::Launch(launch) => unsafe { launch::run(&self.team, launch) }?,
            // SAFETY: as for any launch.
            Command::CooperativeLaunch(launch) => unsafe { launch::run_cooperatively(launch) }?,
            // SAFETY: our caller keeps the arrays valid until the command ends.
            Command::Routine(call) => unsafe { products::run(&self.team, call) }?,
            Command::Signal(semaphore, _)
                if let Some(semaphore) = (*semaphore as &dyn Any).downcast_ref::<EventFd>() =>
            {
                semaphore.signal()?
            }
            Command::Prefetch { .. } | Command::Advise { .. } => {}
            _ => bail!(UNSUPPORTED_FEATURE, "the CPU cannot run {command:?}"),
        }
        Ok(())
    }

    fn mark(&self, _: bool) -> Result<Arc<dyn Mark>> {
        Ok(Arc::new(Reached(clock::now())))
    }

    fn wait_for(&self, mark: &dyn Mark) -> Result<()> {
        mark.wait()
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

impl Mark for Reached {
    fn is_reached(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn time(&self) -> Result<u64> {
        Ok(self.0)
    }
}
