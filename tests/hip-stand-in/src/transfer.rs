//! The operands of copies and fills: checked when they are queued, and touched when they run.

use crate::call::{Outcome, require};
use crate::device::{Gpu, MAX_PITCH};
use crate::memory::{self, Kind, Pointer};

/// `hipHostMallocPortable`, which is also `hipHostRegisterPortable`.
const PORTABLE: u32 = 1;

#[derive(Clone, Copy)]
pub struct Shape {
    pub width: usize,
    pub height: usize,
}

/// Rows of bytes, in one allocation or in pageable memory.
pub struct Rows {
    first: usize,
    pitch: usize,
    shape: Shape,
    owner: Option<Pointer>,
}

impl Rows {
    pub fn line(address: usize, width: usize) -> Outcome<Self> {
        Self::new(address, width, Shape { width, height: 1 })
    }

    pub fn pitched(address: usize, pitch: usize, shape: Shape) -> Outcome<Self> {
        let Shape { width, height } = shape;
        require!(width > 0 && height > 0, INVALID_VALUE, "the size is zero");
        require!(
            (width..=MAX_PITCH).contains(&pitch),
            INVALID_PITCH,
            "the pitch {pitch} is not from the width, {width}, to {MAX_PITCH}"
        );
        Self::new(address, pitch, shape)
    }

    fn new(address: usize, pitch: usize, shape: Shape) -> Outcome<Self> {
        let last_row = pitch.saturating_mul(shape.height - 1);
        let owner = memory::resolve(address, last_row.saturating_add(shape.width))?;
        let storage = |owner: &Pointer| owner.allocation.storage + owner.offset;
        Ok(Self {
            first: owner.as_ref().map_or(address, storage),
            pitch,
            shape,
            owner,
        })
    }

    pub fn first_byte(&self) -> *mut u8 {
        self.first as *mut u8
    }

    /// `None` is pageable memory.
    pub fn kind(&self) -> Option<Kind> {
        self.owner.as_ref().map(|owner| owner.allocation.kind)
    }

    /// Checks that `gpu` may copy these rows. Between devices HIP stages what it cannot reach.
    pub fn require_copyable(&self, gpu: &Gpu) -> Outcome {
        let Some(Pointer { allocation, .. }) = &self.owner else {
            return Ok(());
        };
        let pinned = matches!(allocation.kind, Kind::Pinned | Kind::Registered);
        require!(
            !pinned || allocation.gpu == gpu || allocation.flags & PORTABLE != 0,
            INVALID_VALUE,
            "the memory was pinned for device {} and is not portable",
            allocation.gpu.ordinal
        );
        Ok(())
    }

    /// Checks that a kernel on `gpu` may touch these rows. HIP's fills are kernels.
    pub fn require_reachable(&self, gpu: &Gpu) -> Outcome {
        require!(
            self.owner.is_some(),
            INVALID_VALUE,
            "the memory is pageable"
        );
        let reached = |pointer: &Pointer| {
            pointer.allocation.kind != Kind::Device || gpu.reaches(pointer.allocation.gpu)
        };
        require!(
            self.owner.as_ref().is_some_and(reached),
            PEER_NOT_ENABLED,
            "the memory is another device's, and peer access is off"
        );
        self.require_copyable(gpu)
    }

    /// Whether the two share a byte. Rows that only interleave do not.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (mut ours, mut theirs) = (self.starts().peekable(), other.starts().peekable());
        while let (Some(&our), Some(&their)) = (ours.peek(), theirs.peek()) {
            if our + self.shape.width <= their {
                ours.next();
            } else if their + other.shape.width <= our {
                theirs.next();
            } else {
                return true;
            }
        }
        false
    }

    fn starts(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.height).map(|row| self.first + row * self.pitch)
    }

    /// # Safety
    /// The two have one shape and do not overlap, and whichever is pageable is still valid.
    pub unsafe fn copy_from(&self, source: &Self) {
        for (to, from) in self.starts().zip(source.starts()) {
            // SAFETY: an allocation's rows are in bounds and kept alive, and our caller keeps
            // pageable rows valid and the two sides apart.
            unsafe { (to as *mut u8).copy_from_nonoverlapping(from as _, self.shape.width) };
        }
    }

    /// # Safety
    /// The rows are in an allocation, and each is a whole number of patterns.
    pub unsafe fn fill(&self, pattern: &[u8]) {
        let width = self.shape.width;
        for row in self.starts().map(|start| start as *mut u8) {
            // SAFETY: every write is within the row, which the allocation keeps alive.
            unsafe {
                row.copy_from_nonoverlapping(pattern.as_ptr(), pattern.len());
                let mut filled = pattern.len();
                while filled < width {
                    let step = filled.min(width - filled).min(256 << 10);
                    row.add(filled).copy_from_nonoverlapping(row, step);
                    filled += step;
                }
            }
        }
    }
}
