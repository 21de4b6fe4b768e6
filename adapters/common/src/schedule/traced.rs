//! A stream's row in the trace. What runs on the device is timed there, between two marks.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ferrule_trace::{Slice, Track};
use ur_api::backend::Mark;
use ur_api::{Result, clock};

/// A command that is submitted with this many unfinished is shown with no duration.
const MOST_RUNNING: usize = 4096;

pub struct Row {
    track: Track,
    running: VecDeque<Running>,
    /// The device's clock and the host's agree only so well, and slices must not overlap.
    latest: u64,
}

pub struct Running {
    pub slice: Slice,
    pub marks: Result<[Arc<dyn Mark>; 2]>,
    /// The stream's count of submissions, with this one.
    pub count: u64,
}

impl Row {
    pub fn new(device: &str) -> Self {
        Self {
            track: Track::named(&format!("queue on {device}")),
            running: VecDeque::new(),
            latest: 0,
        }
    }

    pub fn record(&mut self, slice: Slice, during: Range<u64>) {
        let began = during.start.max(self.latest);
        self.latest = during.end.max(began);
        ferrule_trace::record(self.track, slice, began..self.latest);
    }

    pub fn watch(&mut self, command: Running) {
        if self.running.len() == MOST_RUNNING {
            self.collect(|_| false);
        }
        if self.running.len() < MOST_RUNNING {
            self.running.push_back(command);
        } else {
            ferrule_trace::record(self.track, command.slice, self.latest..self.latest);
        }
    }

    /// Records the commands that have ended. The driver is asked only when there are too many.
    pub fn collect(&mut self, has_passed: impl Fn(u64) -> bool) {
        let may_ask = self.running.len() == MOST_RUNNING;
        let has_ended =
            |command: &mut Running| has_passed(command.count) || may_ask && command.has_ended();
        while let Some(command) = self.running.pop_front_if(has_ended) {
            let timed = command.marks.and_then(|[began, ended]| {
                ended.wait()?;
                Ok(began.time()?..ended.time()?)
            });
            let now = clock::now();
            self.record(command.slice, timed.unwrap_or(now..now));
        }
    }
}

impl Running {
    fn has_ended(&self) -> bool {
        let reached = self.marks.as_ref().map(|[_, ended]| ended.is_reached());
        !matches!(reached, Ok(Ok(false)))
    }
}
