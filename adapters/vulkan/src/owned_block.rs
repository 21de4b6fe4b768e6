//! A block that the adapter uses itself, and frees when it is dropped.

use std::ops::{Deref, Range};
use std::ptr::NonNull;

use ur_api::Result;
use ur_api::backend::{Block, MemoryKind};

use crate::memory::{Buffer, Memory};

/// Its owner keeps it until no unfinished command uses it.
pub struct OwnedBlock(Block);

impl OwnedBlock {
    pub fn new(memory: &Memory, kind: MemoryKind, size: usize) -> Result<Self> {
        Ok(Self(memory.allocate(kind, size)?.into_block(kind, size)))
    }

    fn buffer(&self) -> &Buffer {
        // SAFETY: the block lives as long as `self`.
        unsafe { Buffer::at(self.start) }
    }

    /// Where the host can write the block with no flush, if it can.
    pub fn coherent_host(&self) -> Option<NonNull<u8>> {
        self.buffer().host.filter(|_| self.buffer().is_coherent())
    }

    /// # Safety
    /// As for [`Buffer::flush`].
    pub unsafe fn flush(&self, range: Range<usize>) -> Result<()> {
        match self.buffer().is_coherent() {
            true => Ok(()),
            // SAFETY: the same contract.
            false => unsafe { self.buffer().flush(range) },
        }
    }

    /// # Safety
    /// As for [`Buffer::invalidate`].
    pub unsafe fn invalidate(&self, range: Range<usize>) -> Result<()> {
        match self.buffer().is_coherent() {
            true => Ok(()),
            // SAFETY: the same contract.
            false => unsafe { self.buffer().invalidate(range) },
        }
    }
}

impl Deref for OwnedBlock {
    type Target = Block;

    fn deref(&self) -> &Block {
        &self.0
    }
}

impl Drop for OwnedBlock {
    fn drop(&mut self) {
        // SAFETY: the block came from `into_block`, and this is its only owner.
        drop(unsafe { Buffer::from_block(Block { ..self.0 }) });
    }
}
