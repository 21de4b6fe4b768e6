//! The CPU's baseline: `memcpy` and `memset` on the calling thread.

use std::hint::black_box;

use anyhow::{Result, bail};

use crate::memory::{Direction, Kind, Route, Rows};
use crate::ur::Queue;

/// Its memory is the queue's host USM, so that both sides of a figure get the same kind of pages.
pub struct Host<'a>(pub &'a Queue<'a>);

impl Route for Host<'_> {
    fn allocate(&self, _: Kind, size: usize) -> Result<*mut u8> {
        self.0.allocate(Kind::Pinned, size)
    }

    unsafe fn free(&self, _: Kind, start: *mut u8) -> Result<()> {
        // SAFETY: `Route` makes the caller pass a live allocation, which came from this queue.
        unsafe { self.0.free(Kind::Pinned, start) }
    }

    unsafe fn copy(&self, _: Direction, to: *mut u8, from: *const u8, size: usize) -> Result<()> {
        // SAFETY: `Route` makes the caller pass valid, disjoint ranges, and here all are host memory.
        unsafe { black_box(to).copy_from_nonoverlapping(from, size) };
        Ok(())
    }

    unsafe fn copy_rows(&self, _: Direction, _: *mut u8, _: *const u8, _: Rows) -> Result<()> {
        bail!("the C library has no strided copy")
    }

    unsafe fn fill(&self, to: *mut u8, size: usize, pattern: &[u8]) -> Result<()> {
        let &[byte] = pattern else {
            bail!("memset takes one byte, not {}", pattern.len());
        };
        // SAFETY: as in `copy`.
        unsafe { black_box(to).write_bytes(byte, size) };
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }
}
