//! Small pinned blocks, for short transfers of pageable memory and for long lists of arguments.

use parking_lot::Mutex;
use ur_api::Result;
use ur_api::backend::{MemoryKind, Place};

use super::host;
use crate::memory::Memory;
use crate::owned_block::OwnedBlock;

const SIZE: usize = 256 << 10;
const MOST_SPARE: usize = 64;

pub struct Scratch {
    block: OwnedBlock,
    used: usize,
}

impl Scratch {
    pub fn has_room(&self, size: usize) -> bool {
        self.used + size <= SIZE
    }

    /// The next `size` bytes, for which there must be room.
    pub fn carve(&mut self, size: usize) -> Place {
        let place = self.block.start.advance(self.used);
        self.used += size.next_multiple_of(16);
        place
    }

    /// Shows `size` bytes of words to the device, and gives their address. There must be room.
    pub fn publish(&mut self, size: usize, words: impl Iterator<Item = [u8; 8]>) -> Result<u64> {
        let place = self.carve(size);
        // SAFETY: the bytes were just carved, so they are mapped and nobody else's.
        unsafe {
            let start = host(place)?.cast();
            (words.zip(0..size / 8)).for_each(|(word, index)| start.add(index).write(word));
            self.block.flush(place.offset..place.offset + size)?;
        }
        Ok(place.address as u64)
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
        let block = OwnedBlock::new(memory, MemoryKind::Staging, SIZE)?;
        Ok(Scratch { block, used: 0 })
    }

    pub fn put_back(&self, mut scratch: Scratch) {
        scratch.used = 0;
        let mut spares = self.0.lock();
        if spares.len() < MOST_SPARE {
            spares.push(scratch);
        }
    }
}
