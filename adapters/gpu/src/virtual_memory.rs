//! A driver's virtual memory, called with its device current.

use std::ops::Range;

use ur_api::backend::{Granularity, Physical, Protection, VirtualMemory};
use ur_api::{Result, ensure, error};

use crate::{Driver, Gpu};

// SAFETY, for every block below: the driver's method has the same contract.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<D: Driver> VirtualMemory for Gpu<D> {
    fn granularity(&self) -> Result<Granularity> {
        self.shared.with(|driver| calls(driver)?.granularity())
    }

    fn reserve(&self, hint: usize, size: usize) -> Result<usize> {
        self.shared
            .with(|driver| calls(driver)?.reserve(hint, size))
    }

    unsafe fn unreserve(&self, range: Range<usize>) -> Result<()> {
        (self.shared).regardless(|driver| unsafe { calls(driver)?.unreserve(range) })
    }

    fn create(&self, size: usize) -> Result<Physical> {
        self.shared.with(|driver| calls(driver)?.create(size))
    }

    unsafe fn destroy(&self, memory: Physical) -> Result<()> {
        (self.shared).regardless(|driver| unsafe { calls(driver)?.destroy(memory) })
    }

    unsafe fn map(&self, range: Range<usize>, memory: Physical, offset: usize) -> Result<()> {
        ensure!(
            offset == 0,
            UNSUPPORTED_FEATURE,
            "the driver maps physical memory only from its start, not from offset {offset}"
        );
        (self.shared).with(|driver| unsafe { calls(driver)?.map(range, memory, offset) })
    }

    unsafe fn unmap(&self, range: Range<usize>) -> Result<()> {
        (self.shared).regardless(|driver| unsafe { calls(driver)?.unmap(range) })
    }

    unsafe fn protect(&self, range: Range<usize>, protection: Protection) -> Result<()> {
        (self.shared).with(|driver| unsafe { calls(driver)?.protect(range, protection) })
    }
}

pub fn calls(driver: &impl Driver) -> Result<&dyn VirtualMemory> {
    let calls = driver.virtual_memory();
    calls.ok_or_else(|| error!(UNSUPPORTED_FEATURE, "the driver has no virtual memory"))
}
