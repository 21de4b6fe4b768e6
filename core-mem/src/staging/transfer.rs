//! One transfer's way through a ring.
//!
//! Only the leading thread calls the driver: calls from many threads contend, and were measured
//! to halve the rate. It takes pieces like the others whenever the driver needs nothing.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{hint, thread};

use ferrule_trace::{Activity, Stopwatch};
use ur_api::Result;
use ur_api::backend::{Command, Mark, Place, Region, Stream};

use super::rings::Ring;
use crate::host::{Seat, Team};
use crate::region::{Chunk, Chunks, simplify};
use crate::{KIB, MIB};

const MOST_SLOTS: usize = 32;
/// How many of the largest batches an upload goes round. More would not stay in the shared cache.
const UPLOAD_DEPTH: usize = 6;

/// The host's work on one piece, given its place in the ring and whether the device lags.
pub type OnHost<'a> = &'a (dyn Fn(&Region, Chunk, bool) + Sync);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Up,
    Down,
}

pub struct Transfer<'a> {
    stream: &'a dyn Stream,
    direction: Direction,
    on_device: Region,
    on_host: OnHost<'a>,
    batches: Chunks,
    first_slot: Place,
    slot_size: usize,
    slots: usize,
    /// What one thread copies at a time. The leader looks at the driver after each.
    piece_size: usize,
    /// As many as the largest batch has. A smaller one's last pieces are empty.
    pieces_per_batch: usize,
    /// How many batches the device has moved.
    moved: AtomicUsize,
    /// From when a batch has to queue at the device until the device runs dry.
    device_lags: AtomicBool,
    next_piece: AtomicUsize,
    /// For each slot, how many pieces the host has done there, in all its batches so far.
    pieces_done: [AtomicUsize; MOST_SLOTS],
    abandoned: AtomicBool,
}

enum Attempt {
    Worked,
    MustWait,
    NothingLeft,
}

impl<'a> Transfer<'a> {
    pub fn new(
        ring: &'a mut Ring,
        direction: Direction,
        on_device: Region,
        slot_size: usize,
        on_host: OnHost<'a>,
    ) -> Self {
        let batches = Chunks::new(on_device.extent, slot_size);
        let slots_in = |bytes: usize| (bytes / slot_size).min(batches.count()).min(MOST_SLOTS);
        let (slots, first_slot) = match direction {
            Direction::Up => (slots_in(UPLOAD_DEPTH * ring.largest_batch()), ring.start()),
            // The device writes at half its rate to lines that a core's cache still holds.
            Direction::Down => {
                let slots = slots_in(ring.size());
                (slots, ring.stalest(slots * slot_size))
            }
        };
        let piece_size = if slot_size < 4 * MIB { 64 } else { 128 } * KIB;
        Self {
            pieces_per_batch: Chunks::new(batches.get(0).extent, piece_size).count(),
            piece_size,
            slots,
            first_slot,
            stream: ring.stream(),
            direction,
            on_device,
            on_host,
            batches,
            slot_size,
            moved: AtomicUsize::new(0),
            device_lags: AtomicBool::new(false),
            next_piece: AtomicUsize::new(0),
            pieces_done: [const { AtomicUsize::new(0) }; MOST_SLOTS],
            abandoned: AtomicBool::new(false),
        }
    }

    /// # Safety
    /// The device can use its region.
    pub unsafe fn run(&self, team: &Team) -> Result<()> {
        let outcome = OnceLock::new();
        team.run_fairly(self.batches.count() * self.pieces_per_batch, &|seat| {
            let _leaving = AbandonOnPanic(&self.abandoned);
            if seat.leads {
                // SAFETY: the same contract.
                let led = outcome.get_or_init(|| unsafe { self.lead() });
                self.abandoned.fetch_or(led.is_err(), Relaxed);
            } else {
                self.help(seat);
            }
        });
        let outcome = outcome.into_inner().unwrap_or(Ok(()));
        // Nothing may still be moving when the ring, or the caller's memory, is used again.
        outcome.inspect_err(|_| drop(self.stream.finish()))
    }

    unsafe fn lead(&self) -> Result<()> {
        let (count, stream) = (self.batches.count(), self.stream);
        let mut moving: VecDeque<Arc<dyn Mark>> = VecDeque::new();
        let (mut submitted, mut idle) = (0, Backoff::default());
        let mut watch = Stopwatch::start();
        while !self.abandoned.load(Relaxed) {
            while submitted < count && self.device_may_move(submitted) {
                // SAFETY: the host has done with the slot, and the caller of `run` keeps the region
                // valid.
                unsafe { stream.submit(&self.command(submitted)) }?;
                watch.lap(Activity::Chunk(self.slot(submitted).bytes()));
                submitted += 1;
                // The last batch needs no mark: finishing the stream is quicker. Nor does an upload
                // that fits the ring, where marks would only leave gaps between the copies.
                if submitted < count && self.host_awaits_device() {
                    moving.push_back(stream.mark(false)?);
                }
            }
            while self.host_awaits_device()
                && moving.front().map_or(Ok(false), |mark| mark.is_reached())?
            {
                moving.pop_front();
                self.moved.fetch_add(1, Release);
            }
            self.note_backlog(moving.len());
            match self.attempt_piece() {
                Attempt::Worked => idle = Backoff::default(),
                Attempt::NothingLeft if submitted == count && self.direction == Direction::Up => {
                    return stream.finish();
                }
                Attempt::NothingLeft if submitted == count => break,
                Attempt::MustWait if submitted == count && moving.is_empty() => {
                    stream.finish()?;
                    self.moved.store(count, Release);
                }
                _ => idle.wait(),
            }
        }
        Ok(())
    }

    /// One batch is no sign either way. Only a change is stored, as every thread reads the flag.
    fn note_backlog(&self, batches: usize) {
        if batches != 1 && self.device_lags.load(Relaxed) != (batches > 1) {
            self.device_lags.store(batches > 1, Relaxed);
        }
    }

    fn help(&self, seat: &Seat) {
        let mut idle = Backoff::default();
        while !self.abandoned.load(Relaxed) && !seat.is_surplus() {
            match self.attempt_piece() {
                Attempt::Worked => idle = Backoff::default(),
                Attempt::MustWait => idle.wait(),
                Attempt::NothingLeft => return,
            }
        }
    }

    /// A piece is claimed only when it can be done, so a sleeping thread holds nobody up.
    fn attempt_piece(&self) -> Attempt {
        let (count, open) = (self.batches.count(), self.open_to_host());
        let limit = open.min(count) * self.pieces_per_batch;
        let claim = |next| (next < limit).then_some(next + 1);
        let Ok(index) = self.next_piece.fetch_update(Relaxed, Relaxed, claim) else {
            return if open >= count {
                Attempt::NothingLeft
            } else {
                Attempt::MustWait
            };
        };
        let (number, index) = (index / self.pieces_per_batch, index % self.pieces_per_batch);
        let batch = self.batches.get(number);
        let pieces = Chunks::new(batch.extent, self.piece_size);
        if index < pieces.count() {
            let piece = pieces.get(index);
            let slot = piece.of(&self.slot(number));
            (self.on_host)(&slot, piece.within(&batch), self.device_lags.load(Relaxed));
        }
        self.pieces_done[number % self.slots].fetch_add(1, Release);
        Attempt::Worked
    }

    /// The host may work on the batches before this one.
    fn open_to_host(&self) -> usize {
        let moved = self.moved.load(Acquire);
        match self.direction {
            Direction::Up => moved + self.slots,
            Direction::Down => moved,
        }
    }

    fn host_awaits_device(&self) -> bool {
        self.open_to_host() < self.batches.count()
    }

    fn device_may_move(&self, batch: usize) -> bool {
        // Going up the host has filled this batch; going down it has emptied the slot's last one.
        let rounds = batch / self.slots + usize::from(self.direction == Direction::Up);
        self.pieces_done[batch % self.slots].load(Acquire) >= rounds * self.pieces_per_batch
    }

    fn command(&self, batch: usize) -> Command<'static> {
        let (pinned, on_device) = simplify(
            self.slot(batch),
            self.batches.get(batch).of(&self.on_device),
        );
        match self.direction {
            Direction::Up => Command::Copy {
                to: on_device,
                from: pinned,
            },
            Direction::Down => Command::Copy {
                to: pinned,
                from: on_device,
            },
        }
    }

    /// Where a batch lies in the ring, packed.
    fn slot(&self, batch: usize) -> Region {
        let start = self.first_slot.advance(batch % self.slots * self.slot_size);
        Region::packed(start, self.batches.get(batch).extent)
    }
}

/// Keeps the other threads from waiting for one that has panicked.
struct AbandonOnPanic<'a>(&'a AtomicBool);

impl Drop for AbandonOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.store(true, Relaxed);
        }
    }
}

/// Most waits last a few microseconds; one behind a long kernel must not burn every core.
#[derive(Default)]
struct Backoff(u32);

impl Backoff {
    fn wait(&mut self) {
        self.0 = self.0.saturating_add(1);
        match self.0 {
            ..256 => hint::spin_loop(),
            256..2048 => thread::yield_now(),
            _ => thread::sleep(Duration::from_micros(50)),
        }
    }
}
