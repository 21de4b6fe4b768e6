//! Another API's semaphore, which only a stream can wait for or signal.

use std::fmt;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use ur_api::backend::Semaphore;
use ur_api::ur::ExpExternalSemaphoreType;
use ur_api::{Result, error};

use crate::{Driver, External, Semaphores, Shared};

pub struct GpuSemaphore<D: Driver> {
    gpu: Arc<Shared<D>>,
    pub raw: External,
}

pub fn semaphores<D: Driver>(driver: &D) -> Result<&dyn Semaphores<D::Stream>> {
    let missing = || error!(UNSUPPORTED_FEATURE, "the driver imports no semaphores");
    driver.semaphores().ok_or_else(missing)
}

impl<D: Driver> GpuSemaphore<D> {
    pub fn import(
        gpu: &Arc<Shared<D>>,
        descriptor: BorrowedFd<'_>,
        kind: ExpExternalSemaphoreType,
    ) -> Result<Self> {
        Ok(Self {
            raw: gpu.with(|driver| semaphores(driver)?.import(descriptor, kind))?,
            gpu: gpu.clone(),
        })
    }
}

impl<D: Driver> Semaphore for GpuSemaphore<D> {}

impl<D: Driver> fmt::Debug for GpuSemaphore<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

impl<D: Driver> Drop for GpuSemaphore<D> {
    fn drop(&mut self) {
        // SAFETY: the semaphore is ours, and its commands have ended.
        (self.gpu).clean_up(|driver| unsafe { semaphores(driver)?.destroy(self.raw) });
    }
}
