//! What Ferrule tells of itself: the [`log`], the timeline of `FERRULE_TRACE`, and the [`Totals`]
//! that `ferrule run --summary` prints.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! Each of Ferrule's libraries has its own copy of this crate, since a SYCL program loads the
//! adapters one by one. They meet only in the files. Nothing here may fail the program.

mod activity;
pub mod log;
mod names;
mod once;
mod output;
mod recorder;
mod timeline;
mod totals;
pub mod typed_path;

pub use activity::{Activity, Route, Slice};
pub use recorder::{is_on, record, start};
pub use timeline::Track;
pub use totals::{TOTALS_VARIABLE, Total, Totals};

use std::ops::Range;

use ur_api::clock;

/// Times what the host does. With no trace it costs one load.
#[must_use]
pub struct Stopwatch(Option<u64>);

impl Stopwatch {
    #[inline]
    pub fn start() -> Self {
        Self(is_on().then(clock::now))
    }

    /// Records the time since the start, or the last lap, on this thread's track.
    #[inline]
    pub fn lap(&mut self, activity: Activity<'_>) {
        #[cold]
        fn record_here(activity: Activity<'_>, during: Range<u64>) {
            record(Track::of_this_thread(), activity.into(), during);
        }
        if let Some(during) = self.split() {
            record_here(activity, during);
        }
    }

    /// The time since the start or the last lap, if there is a trace.
    #[inline]
    pub fn split(&mut self) -> Option<Range<u64>> {
        let began = self.0?;
        Some(began..*self.0.insert(clock::now()))
    }
}
