//! The bounded pool of pinned memory: one ring for each transfer under way.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};
use ur_api::Result;
use ur_api::backend::{Block, Device, MemoryKind, Place, Stream, StreamRole};

use super::Limits;
use crate::host::Team;

/// How many of the largest batches a ring holds at least.
const DEPTH: usize = 8;
/// When memory is short, a ring is halved down to this.
const SMALLEST_RING: usize = DEPTH * 4096;

pub struct Rings {
    device: Arc<dyn Device>,
    ring_size: usize,
    largest_batch: usize,
    limit: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Ring>,
    /// The bytes of the rings that exist or are being made.
    pinned: usize,
    /// How many rings have been given back to the driver.
    destroyed: u64,
}

pub struct Ring {
    block: Block,
    stream: Box<dyn Stream>,
    largest_batch: usize,
    /// Where the last [`Self::stalest`] ended.
    cursor: usize,
}

/// A ring, which goes back to the pool when dropped, if it is of full size.
pub struct Loan<'a> {
    pool: &'a Rings,
    ring: Option<Ring>,
}

impl Rings {
    pub fn new(device: Arc<dyn Device>, limits: Limits, threads: usize) -> Self {
        // With the default batch, each thread's share is 3 MiB: more than its core's cache keeps.
        let depth = (threads * 3 / 4).clamp(DEPTH, 2 * DEPTH);
        Self {
            device,
            ring_size: whole_slots((depth * limits.chunk).min(limits.pinned)),
            largest_batch: whole_slots(DEPTH * limits.chunk) / DEPTH,
            limit: limits.pinned,
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub fn bytes_pinned(&self) -> usize {
        self.state.lock().pinned
    }

    /// Waits for a ring if no more can be made. Fails only when there is none to wait for.
    /// A new one lies near the `team` that will fill it.
    pub fn take(&self, team: &Team) -> Result<Loan<'_>> {
        let mut state = self.state.lock();
        let mut failure = None;
        loop {
            if let Some(ring) = state.idle.pop() {
                return Ok(Loan {
                    pool: self,
                    ring: Some(ring),
                });
            }
            // Only memory that has been freed since makes another try worthwhile.
            failure.take_if(|(_, destroyed)| *destroyed != state.destroyed);
            match failure {
                Some((error, _)) if state.pinned == 0 => return Err(error),
                None if state.pinned + self.ring_size <= self.limit => {
                    state.pinned += self.ring_size;
                    let destroyed = state.destroyed;
                    let made =
                        MutexGuard::unlocked(&mut state, || team.on_its_cores(|| self.make_ring()));
                    state.pinned -= self.ring_size - made.as_ref().map_or(0, Ring::size);
                    self.changed.notify_all();
                    match made {
                        Ok(ring) => state.idle.push(ring),
                        Err(error) => failure = Some((error, destroyed)),
                    }
                }
                _ => self.changed.wait(&mut state),
            }
        }
    }

    pub fn trim(&self) -> Result<()> {
        let idle = std::mem::take(&mut self.state.lock().idle);
        let outcomes = idle.into_iter().map(|ring| self.destroy(ring));
        outcomes.reduce(Result::and).unwrap_or(Ok(()))
    }

    fn destroy(&self, Ring { block, stream, .. }: Ring) -> Result<()> {
        drop(stream);
        let size = block.size;
        // SAFETY: a transfer finishes its ring's stream before it lets go of it.
        let freed = unsafe { self.device.free(block) };
        let mut state = self.state.lock();
        state.pinned -= size;
        state.destroyed += 1;
        self.changed.notify_all();
        freed
    }

    fn make_ring(&self) -> Result<Ring> {
        let stream = self.device.create_stream(StreamRole::Staging)?;
        let mut size = self.ring_size;
        loop {
            match self.device.allocate(MemoryKind::Staging, size) {
                Err(error) if error.is_out_of_memory() && size > SMALLEST_RING => {
                    size = whole_slots(size / 2)
                }
                outcome => {
                    return Ok(Ring {
                        block: outcome?,
                        stream,
                        largest_batch: self.largest_batch.min(size / DEPTH),
                        cursor: 0,
                    });
                }
            }
        }
    }
}

fn whole_slots(size: usize) -> usize {
    (size / SMALLEST_RING).max(1) * SMALLEST_RING
}

impl Ring {
    pub fn start(&self) -> Place {
        self.block.start
    }

    pub fn size(&self) -> usize {
        self.block.size
    }

    pub fn largest_batch(&self) -> usize {
        self.largest_batch
    }

    /// So many bytes, at most the ring's size, from the part that was given out longest ago.
    pub fn stalest(&mut self, bytes: usize) -> Place {
        let fits = self.cursor + bytes <= self.size();
        let offset = if fits { self.cursor } else { 0 };
        self.cursor = offset + bytes;
        self.start().advance(offset)
    }

    pub fn stream(&self) -> &dyn Stream {
        &*self.stream
    }
}

impl Loan<'_> {
    /// For a ring whose stream may never work again. Nobody waits to hear of a failure to free it.
    pub fn discard(&mut self) {
        drop(self.ring.take().map(|ring| self.pool.destroy(ring)));
    }
}

impl Deref for Loan<'_> {
    type Target = Ring;

    fn deref(&self) -> &Ring {
        self.ring.as_ref().expect("a discarded ring is not used")
    }
}

impl DerefMut for Loan<'_> {
    fn deref_mut(&mut self) -> &mut Ring {
        self.ring.as_mut().expect("a discarded ring is not used")
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // Keeping a ring that has shrunk would slow every transfer after the shortage.
        if (self.ring.as_ref()).is_none_or(|ring| ring.size() < self.pool.ring_size) {
            return self.discard();
        }
        self.pool.state.lock().idle.extend(self.ring.take());
        self.pool.changed.notify_one();
    }
}
