//! Storage that the program can reach behind our back.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use core_mem::Residency;
use core_mem::region::Span;
use ur_api::Result;

use super::{HOST, Replica, Storage};
use crate::context::Context;
use crate::hardware::Hardware;
use crate::native::memory::Adopted;
use crate::queue::{Step, Turn};

#[derive(Default)]
pub(super) struct Native {
    /// The replica that is the program's own allocation.
    pub adopted: Option<usize>,
    /// The device replica whose address the program had last, or [`HOST`] for none.
    lent: AtomicUsize,
}

impl Storage {
    pub fn adopt(context: Arc<Context>, memory: Adopted) -> Arc<Self> {
        let devices = &context.hardware;
        let (index, count) = match devices.iter().position(|it| *it == memory.hardware) {
            Some(device) if memory.start.host.is_none() => (device + 1, devices.len() + 1),
            _ if devices.len() == 1 => (HOST, 1),
            _ => (HOST, devices.len() + 1),
        };
        let mut storage = Self::empty(context, memory.size, count);
        storage.native = Native {
            adopted: Some(index),
            lent: AtomicUsize::new(index),
        };
        storage.replicas[index].get_or_init(|| Replica::Adopted(memory));
        storage.note_written(index, &storage.whole());
        Arc::new(storage)
    }

    /// Makes `span` current on the turn's device and counts it as written. Gives its address.
    pub fn claim(&self, turn: &Turn<'_>, span: &Span) -> Step<usize> {
        let address = self.read(turn, span)?.region.start.address;
        if self.check_writable().is_ok() {
            self.wrote(turn, span);
        }
        Ok(address)
    }

    /// Claims `span` for the program, which may go on writing it at any time.
    pub fn lend(&self, hardware: &'static Hardware, span: &Span) -> Result<usize> {
        let mut address = 0;
        hardware.run_now(|turn| self.claim(turn, span).map(|it| address = it))?;
        if self.check_writable().is_ok() {
            self.native.lent.store(self.replica_of(hardware), Relaxed);
        }
        Ok(address)
    }

    /// Where the lent replica is current, the program may have changed it since it was copied.
    pub(super) fn distrust_copies(&self, residency: &mut Residency, span: &Span) {
        if let Some(lent) = self.lent() {
            residency.may_have_written(lent, span);
        }
    }

    /// Sends what the host has written to the lent replica, which is read with no warning.
    pub(super) fn update_lent(
        &self,
        turn: &mut Turn<'_>,
        residency: &mut Residency,
        span: &Span,
    ) -> Step {
        let Some(lent) = self.lent() else {
            return Ok(());
        };
        turn.on_host(usize::MAX)?;
        let stale = residency.transfers(lent, span);
        Ok(self.refresh(residency, lent, stale)?)
    }

    fn lent(&self) -> Option<usize> {
        Some(self.native.lent.load(Relaxed)).filter(|&index| index != HOST)
    }
}
