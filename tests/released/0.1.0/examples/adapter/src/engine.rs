//! The simulated hardware: it runs packets, one after another.

use std::sync::{Arc, OnceLock};

use ur_api::backend::Region;

use crate::memory::storage;

/// The size of the fill unit's register. Ferrule recasts a longer pattern as copies.
pub const LONGEST_PATTERN: usize = 16;

/// Holds the time at which an engine passed it.
#[derive(Clone, Default)]
pub struct Fence(pub Arc<OnceLock<u64>>);

/// A command as the engine takes it. It borrows nothing, since it runs after `submit` has returned.
pub enum Packet {
    Copy { to: Region, from: Region },
    Fill { to: Region, pattern: Vec<u8> },
    Signal(Fence),
    Wait(Fence),
}

impl Packet {
    /// # Safety
    /// The regions lie in live blocks, and a copy does not overlap itself.
    pub unsafe fn run(self) {
        match self {
            Self::Copy { to, from } => {
                for (target, source) in rows(to).zip(rows(from)) {
                    // SAFETY: the caller vouches for both rows.
                    unsafe { target.copy_from_nonoverlapping(source, to.extent.width) };
                }
            }
            Self::Fill { to, pattern } => {
                let (width, length) = (to.extent.width, pattern.len());
                let burst = length * width.div_ceil(length).min(256);
                let repeats = pattern.repeat(burst / length + 1);
                for (index, start) in rows(to).enumerate() {
                    // The pattern runs on from one row into the next.
                    let source = &repeats[index * width % length..];
                    // SAFETY: the caller vouches for the row.
                    let row = unsafe { std::slice::from_raw_parts_mut(start, width) };
                    for part in row.chunks_mut(burst) {
                        part.copy_from_slice(&source[..part.len()]);
                    }
                }
            }
            Self::Signal(fence) => {
                fence.0.get_or_init(ur_api::clock::now);
            }
            Self::Wait(fence) => {
                fence.0.wait();
            }
        }
    }
}

/// The first byte of each row of a region.
fn rows(
    Region {
        start,
        extent,
        pitch,
    }: Region,
) -> impl Iterator<Item = *mut u8> {
    let offsets = (0..extent.depth)
        .flat_map(move |z| (0..extent.height).map(move |y| z * pitch.slice + y * pitch.row));
    offsets.map(move |offset| storage(start.advance(offset)))
}
