//! Which commands of an out-of-order queue pass each other, and which may not.

mod barriers;
mod conflicts;
mod passing;
mod setting;

use crate::client::*;

/// An out-of-order queue, with one command that waits for a gate on another queue.
pub struct Stalled {
    pub gate: Gate,
    pub waiting: Event,
    pub queue: Queue,
    _gate_queue: Queue,
}

impl Stalled {
    pub fn new(f: &Fixture, first: Command) -> Self {
        Self::behind(f, &Holder::HostTask, first)
    }

    pub fn behind(f: &Fixture, holder: &Holder, first: Command) -> Self {
        let (gate_queue, queue) = (f.new_queue(IN_ORDER), f.new_queue(OUT_OF_ORDER));
        let gate = holder.gate(&gate_queue);
        Self {
            waiting: queue.submit(first, &[*gate.event]),
            gate,
            queue,
            _gate_queue: gate_queue,
        }
    }

    /// Asserts that `command` ends while the gate is shut.
    #[track_caller]
    pub fn assert_passes(&self, command: Command) {
        self.queue.submit(command, &[]).wait();
        assert_eq!(self.waiting.status(), EventStatus::QUEUED);
    }

    /// Asserts that `command`, with no wait list, ends only after the first one.
    #[track_caller]
    pub fn assert_holds(self, command: Command) {
        let event = self.queue.submit(command, &[]);
        self.gate.open_during(|| event.wait());
        assert!(self.waiting.is_complete());
    }
}
