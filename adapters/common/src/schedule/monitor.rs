//! One thread that polls the streams whose progress something is waiting for.
//!
//! A driver's wait would need a thread for each stream, and its callbacks may not call it back.

use std::mem;
use std::sync::Arc;
#[cfg(not(test))]
use std::thread;
use std::time::{Duration, Instant};

#[cfg(test)]
use parking_lot::thread;
use parking_lot::{Condvar, Mutex};
use ur_api::Result;

use super::point;
use super::stream::Stream;
use super::threads::MONITOR;
use super::wakeup::Urgency;
use crate::driver::contain;

/// After any news, a waiting command is polled for without a pause for this long.
const SPIN: Duration = Duration::from_millis(1);
/// From then on a pause is this fraction of the time since, which bounds the delay that it adds.
const PAUSE_DIVISOR: u32 = 32;
const LONGEST_PROMPT_PAUSE: Duration = Duration::from_millis(1);
const SHORTEST_LAZY_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_LAZY_PAUSE: Duration = Duration::from_millis(20);

static INBOX: Mutex<Inbox> = Mutex::new(Inbox {
    streams: Vec::new(),
    is_hurried: false,
    is_running: false,
});
static HURRY: Condvar = Condvar::new();

struct Inbox {
    streams: Vec<Arc<Stream>>,
    is_hurried: bool,
    is_running: bool,
}

/// Polls a stream until nothing watches it any more.
pub fn add(stream: Arc<Stream>) {
    let mut inbox = INBOX.lock();
    inbox.streams.push(stream);
    if !mem::replace(&mut inbox.is_running, true) {
        MONITOR.push(run);
    }
}

/// Cuts the current pause short.
pub fn hurry() {
    INBOX.lock().is_hurried = true;
    HURRY.notify_one();
}

fn run() {
    let (mut streams, mut latest_news) = (Vec::new(), Instant::now());
    let mut pause = SHORTEST_LAZY_PAUSE;
    loop {
        let mut inbox = INBOX.lock();
        if !pause.is_zero() {
            HURRY.wait_while_for(&mut inbox, |inbox| !inbox.is_hurried, pause);
        }
        let mut has_news = mem::take(&mut inbox.is_hurried) || !inbox.streams.is_empty();
        streams.append(&mut inbox.streams);
        if streams.is_empty() {
            inbox.is_running = false;
            return;
        }
        drop(inbox);

        let mut most_urgent = None;
        streams.retain(|stream| {
            has_news |= contain(|| advance(stream)).unwrap_or(true);
            let mut watches = stream.watches.lock();
            most_urgent = most_urgent.max(watches.urgency());
            watches.is_monitored = watches.urgency().is_some();
            watches.is_monitored
        });

        if has_news {
            latest_news = Instant::now();
        }
        pause = pause_after(latest_news.elapsed(), most_urgent);
        thread::yield_now();
    }
}

/// Says whether the stream has made progress. A failure has woken its waiters.
fn advance(stream: &Stream) -> Result<bool> {
    let mut watches = stream.watches.lock();
    if watches.urgency().is_some() && watches.first_probe().is_none() {
        drop(watches);
        let probe = stream.try_cover(stream.submitted());
        let probe = probe.inspect_err(|_| stream.recover())?;
        watches = stream.watches.lock();
        probe.into_iter().for_each(|probe| watches.add_probe(probe));
    }
    let (mut next, mut has_advanced) = (watches.first_probe(), false);
    drop(watches);
    while let Some(probe) = next
        && point::poll(stream, &probe)?
    {
        next = stream.watches.lock().first_probe();
        has_advanced = true;
    }
    Ok(has_advanced)
}

fn pause_after(silence: Duration, most_urgent: Option<Urgency>) -> Duration {
    let share = silence / PAUSE_DIVISOR;
    match most_urgent {
        Some(Urgency::Prompt) if silence < SPIN => Duration::ZERO,
        Some(Urgency::Prompt) => share.min(LONGEST_PROMPT_PAUSE),
        _ => share.clamp(SHORTEST_LAZY_PAUSE, LONGEST_LAZY_PAUSE),
    }
}
