//! The Trace Event Format, in its array form, whose closing bracket is optional so that writers can append.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::process;

use serde::Serialize;

use crate::{Slice, recorder};

pub const HEADER: &[u8] = b"[\n";

/// A row of the timeline.
#[derive(Clone, Copy)]
pub struct Track(i32);

#[derive(Serialize)]
#[serde(tag = "ph")]
pub enum Event<'a> {
    #[serde(rename = "X")]
    Slice {
        name: &'a str,
        cat: &'a str,
        pid: u32,
        tid: i32,
        ts: f64,
        dur: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        args: Option<Size>,
    },
    #[serde(rename = "M")]
    Metadata {
        name: &'a str,
        pid: u32,
        tid: i32,
        args: Name<'a>,
    },
}

#[derive(Serialize)]
pub struct Size {
    bytes: usize,
}

#[derive(Serialize)]
pub struct Name<'a> {
    name: &'a str,
}

impl Track {
    pub fn of_this_thread() -> Self {
        // SAFETY: the call has no conditions.
        Self(unsafe { libc::gettid() })
    }

    /// A new row. Its number is random, since libraries share no counter, and above any thread's.
    pub fn named(name: &str) -> Self {
        let tid = (RandomState::new().hash_one(()) >> 34) as i32 | 1 << 30;
        recorder::announce(&Event::Metadata {
            name: "thread_name",
            pid: process::id(),
            tid,
            args: Name { name },
        });
        Self(tid)
    }
}

impl<'a> Event<'a> {
    pub fn slice(track: Track, slice: &'a Slice, during: &Range<u64>) -> Self {
        let microseconds = |nanoseconds| nanoseconds as f64 / 1e3;
        Self::Slice {
            name: &slice.name,
            cat: slice.category,
            pid: process::id(),
            tid: track.0,
            ts: microseconds(during.start),
            dur: microseconds(during.end.saturating_sub(during.start)),
            args: slice.bytes.map(|bytes| Size { bytes }),
        }
    }

    pub fn write_line(&self, lines: &mut Vec<u8>) {
        if serde_json::to_writer(&mut *lines, self).is_ok() {
            lines.extend_from_slice(b",\n");
        }
    }
}
