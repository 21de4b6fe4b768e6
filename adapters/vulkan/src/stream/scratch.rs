//! Small pinned blocks, through which short transfers of pageable memory pass.

use parking_lot::Mutex;
use ur_api::Result;
use ur_api::backend::{Block, MemoryKind, Place};

use crate::memory::{Buffer, Memory};

const SIZE: usize = 256 << 10;
const MOST_SPARE: usize = 64;

pub struct Scratch {
    start: Place,
    used: usize,
}

impl Scratch {
    pub fn has_room(&self, size: usize) -> bool {
        self.used + size <= SIZE
    }

    /// The next `size` bytes, for which there must be room.
    pub fn carve(&mut self, size: usize) -> Place {
        let place = self.start.advance(self.used);
        self.used += size.next_multiple_of(16);
        place
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let block = Block {
            start: self.start,
            size: SIZE,
        };
        // SAFETY: the block is this one's own.
        drop(unsafe { Buffer::from_block(block) });
    }
}

/// The scratch blocks that no stream is using.
#[derive(Default)]
pub struct Spares(Mutex<Vec<Scratch>>);

impl Spares {
    pub fn take(&self, memory: &Memory) -> Result<Scratch> {
        if let Some(scratch) = self.0.lock().pop() {
            return Ok(scratch);
        }
        let kind = MemoryKind::Staging;
        let start = memory.allocate(kind, SIZE)?.into_block(kind, SIZE).start;
        Ok(Scratch { start, used: 0 })
    }

    pub fn put_back(&self, mut scratch: Scratch) {
        scratch.used = 0;
        let mut spares = self.0.lock();
        if spares.len() < MOST_SPARE {
            spares.push(scratch);
        }
    }
}
