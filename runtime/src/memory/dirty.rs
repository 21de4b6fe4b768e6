//! The bytes that a write-back must carry.

use core_mem::region::Span;
use core_mem::{Residency, Transfer};

const ORIGINAL: usize = 0;
const COPY: usize = 1;

/// Where a copy of an allocation has changed since it was made.
pub struct Dirty {
    residency: Residency,
    whole: Span,
}

impl Dirty {
    pub fn new(size: usize) -> Self {
        let (mut residency, whole) = (Residency::new(2), Span::line(0, size));
        residency.written(ORIGINAL, &whole);
        residency.copied(COPY, &whole);
        Self { residency, whole }
    }

    pub fn note_written(&mut self, span: &Span) {
        self.residency.written(COPY, span);
    }

    /// How to bring the changes back from a device, in few copies however scattered they are.
    pub fn transfers(&self) -> Vec<Transfer> {
        self.residency.transfers(ORIGINAL, &self.whole)
    }

    /// Exactly the bytes that have changed.
    pub fn spans(&self) -> Vec<Span> {
        let stale = self.residency.stale(ORIGINAL, &self.whole);
        stale.into_iter().map(|stale| stale.span).collect()
    }
}
