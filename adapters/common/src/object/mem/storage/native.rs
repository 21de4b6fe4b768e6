//! Storage that the program can reach behind our back.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use core_mem::region::Span;
use ur_api::Result;

use super::{Contents, HOST, Replica, Storage};
use crate::memory::{PhysicalDevice, Reach};
use crate::object::context::Context;
use crate::object::mem::Adopted;
use crate::schedule::{Step, Submission};

#[derive(Default)]
pub(super) struct Native {
    /// The replica that is the program's own allocation.
    pub adopted: Option<usize>,
    /// The device replica whose address the program had last, or [`HOST`] for none.
    lent: AtomicUsize,
}

impl Storage {
    pub fn adopt(context: Arc<Context>, memory: Adopted) -> Arc<Self> {
        let devices = &context.physical_devices;
        let (index, count) = match devices.iter().position(|device| *device == memory.physical) {
            Some(device) if memory.start.host.is_none() => (device + 1, devices.len() + 1),
            _ if devices.len() == 1 => (HOST, 1),
            _ => (HOST, devices.len() + 1),
        };
        let mut storage = Self::empty(context, memory.size, count);
        storage.native = Native {
            adopted: Some(index),
            lent: AtomicUsize::new(index),
        };
        storage.replicas.0[index].get_or_init(|| Replica::Adopted(memory));
        storage.replicas.set_reach(Reach::Addressable);
        storage.note_written(index, &storage.whole());
        Arc::new(storage)
    }

    /// Makes `span` current on the device and counts it as written. Gives its address.
    pub fn claim(
        &self,
        physical: &PhysicalDevice,
        submission: &Submission<'_>,
        span: &Span,
    ) -> Step<usize> {
        let address = self.read(physical, submission, span)?.region.start.address;
        if self.check_writable().is_ok() {
            self.wrote(physical, submission, span);
        }
        Ok(address)
    }

    /// Claims `span` for the program, which may go on writing it at any time.
    pub fn lend(&self, physical: &'static PhysicalDevice, span: &Span) -> Result<usize> {
        let mut address = 0;
        self.replicas.set_reach(Reach::Addressable);
        physical.run_now(|submission| {
            self.claim(physical, submission, span)
                .map(|claimed| address = claimed)
        })?;
        if self.check_writable().is_ok() {
            self.native.lent.store(self.replica_of(physical), Relaxed);
        }
        Ok(address)
    }

    /// Where the lent replica is current, the program may have changed it since it was copied.
    pub(super) fn distrust_copies(&self, contents: &mut Contents, span: &Span) {
        if let Some(lent) = self.lent() {
            contents.residency.may_have_written(lent, span);
        }
    }

    /// Sends what the host has written to the lent replica, which is read with no warning.
    pub(super) fn update_lent(
        &self,
        submission: &mut Submission<'_>,
        contents: &mut Contents,
        span: &Span,
    ) -> Step {
        let Some(lent) = self.lent() else {
            return Ok(());
        };
        submission.on_host(usize::MAX)?;
        let stale = contents.residency.transfers(lent, span);
        Ok(self.refresh(contents, lent, stale)?)
    }

    pub(super) fn lent(&self) -> Option<usize> {
        Some(self.native.lent.load(Relaxed)).filter(|&index| index != HOST)
    }
}
