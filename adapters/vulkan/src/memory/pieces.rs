//! Device memory for sparse buffers, in as many of the driver's allocations as its size needs.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use ash::vk;
use ur_api::backend::Physical;
use ur_api::{Error, Result};

use super::heaps::{Backing, Heap, Heaps};

/// Each backing, after the range of the whole that it holds.
#[derive(Default)]
pub struct Pieces(Vec<(Range<u64>, Backing)>);

impl Pieces {
    pub fn new(heaps: &Arc<Heaps>, needs: vk::MemoryRequirements) -> Result<Self> {
        let (step, total) = (heaps.gpu.physical.largest_allocation, needs.size);
        let piece = |start: u64| {
            let end = total.min(start + step);
            let backing = heaps.allocate(Heap::Device, needs.size(end - start))?;
            Ok((start..end, backing))
        };
        let pieces: Result<_> = (0..total).step_by(step as usize).map(piece).collect();
        pieces.map(Self).map_err(|why| match total > step {
            true => Error::new(why.status(), format!("for a part of {total} bytes, {why}")),
            false => why,
        })
    }

    pub fn whole(backing: Backing, size: usize) -> Self {
        Self(vec![(0..size as u64, backing)])
    }

    pub fn into_physical(self, size: usize) -> Physical {
        let handle = Box::into_raw(Box::new(self)) as u64;
        Physical { handle, size }
    }

    /// # Safety
    /// The memory came from [`Self::into_physical`], and has not been destroyed.
    pub unsafe fn of(memory: &Physical) -> &Self {
        // SAFETY: the handle is a live box.
        unsafe { &*(memory.handle as *const Self) }
    }

    /// For memory that is [whole](Self::whole).
    pub fn export(&self) -> Result<OwnedFd> {
        self.0[0].1.export()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What puts `part` of the memory at `offset` in a buffer.
    pub fn binds(&self, part: Range<u64>, offset: u64) -> Vec<vk::SparseMemoryBind> {
        let bind = |(held, backing): &(Range<u64>, Backing)| {
            let (start, end) = (held.start.max(part.start), held.end.min(part.end));
            (start < end).then(|| vk::SparseMemoryBind {
                resource_offset: offset + (start - part.start),
                size: end - start,
                memory: backing.memory,
                memory_offset: backing.offset + (start - held.start),
                ..Default::default()
            })
        };
        self.0.iter().filter_map(bind).collect()
    }
}
