//! Gathers this library's slices, and writes them out a buffer at a time.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::output::Output;
use crate::timeline::{Event, HEADER};
use crate::{Slice, TOTALS_VARIABLE, Totals, Track, log, typed_path};

const BUFFER: usize = 64 << 10;
/// In nanoseconds. It bounds what a crash loses, as long as the program is making calls.
const INTERVAL: u64 = 100_000_000;

static ON: AtomicBool = AtomicBool::new(false);
static RECORDER: Mutex<Option<Recorder>> = Mutex::new(None);

struct Recorder {
    timeline: Option<Destination<Vec<u8>>>,
    totals: Option<Destination<Totals>>,
    /// A slice that ends after this is written at once, with all before it.
    due: u64,
    interval: u64,
}

struct Destination<T> {
    path: PathBuf,
    output: Output,
    unwritten: T,
}

#[inline]
pub fn is_on() -> bool {
    ON.load(Relaxed)
}

/// Opens the files that the environment names, the first time that it is called.
pub fn start() {
    static START: Once = Once::new();
    START.call_once(|| {
        let recorder = Recorder {
            timeline: Destination::open("FERRULE_TRACE", |output| output.begin(HEADER)),
            totals: Destination::open(TOTALS_VARIABLE, |_| Ok(())),
            due: 0,
            interval: INTERVAL,
        };
        if recorder.has_destination() {
            *RECORDER.lock() = Some(recorder);
            ON.store(true, Relaxed);
            // SAFETY: the handlers are sound at any time, and Ferrule's libraries are never unloaded.
            unsafe {
                libc::atexit(at_exit);
                libc::pthread_atfork(None, None, Some(in_child));
            }
        }
    });
}

/// `during` is in nanoseconds on [`ur_api::clock`].
pub fn record(track: Track, slice: Slice, during: Range<u64>) {
    with_recorder(|recorder| {
        let mut is_full = false;
        if let Some(timeline) = &mut recorder.timeline {
            Event::slice(track, &slice, &during).write_line(&mut timeline.unwritten);
            is_full = timeline.unwritten.len() >= BUFFER;
        }
        if let Some(totals) = &mut recorder.totals {
            totals.unwritten.count(&slice, &during);
        }
        if is_full || recorder.interval == 0 || during.end >= recorder.due {
            recorder.due = during.end + recorder.interval;
            recorder.flush();
        }
    });
}

pub fn announce(event: &Event<'_>) {
    with_recorder(|recorder| {
        if let Some(timeline) = &mut recorder.timeline {
            event.write_line(&mut timeline.unwritten);
        }
    });
}

fn with_recorder(act: impl FnOnce(&mut Recorder)) {
    if is_on() {
        RECORDER.lock().as_mut().map(act);
    }
}

/// Later exit handlers may still release buffers, so from now on nothing is held back.
extern "C" fn at_exit() {
    with_recorder(|recorder| {
        recorder.interval = 0;
        recorder.flush();
    });
}

/// The buffer is the parent's to write, and the lock may be held by a thread that is not here.
extern "C" fn in_child() {
    ON.store(false, Relaxed);
}

impl Recorder {
    fn has_destination(&self) -> bool {
        self.timeline.is_some() || self.totals.is_some()
    }

    fn flush(&mut self) {
        self.timeline
            .take_if(|timeline| !timeline.write(std::mem::take));
        self.totals
            .take_if(|totals| !totals.write(Totals::take_line));
        ON.store(self.has_destination(), Relaxed);
    }
}

impl<T: Default> Destination<T> {
    fn open(variable: &str, begin: impl FnOnce(&mut Output) -> io::Result<()>) -> Option<Self> {
        let path = typed_path::of_variable(variable)?;
        let opened = Output::open(&path).and_then(|mut output| begin(&mut output).map(|()| output));
        Some(Self {
            output: opened.inspect_err(|cause| give_up(&path, cause)).ok()?,
            path,
            unwritten: T::default(),
        })
    }

    /// Says whether the file is still of use.
    fn write(&mut self, take: impl FnOnce(&mut T) -> Vec<u8>) -> bool {
        let written = self.output.append(&take(&mut self.unwritten));
        written
            .inspect_err(|cause| give_up(&self.path, cause))
            .is_ok()
    }
}

fn give_up(path: &Path, cause: &io::Error) {
    let path = path.display();
    log::error_once(format_args!("cannot write the trace {path}: {cause}"));
}
