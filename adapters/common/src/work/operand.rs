//! The memory that a command names, before and after a device is chosen for it.

use std::sync::Arc;

use core_mem::region::Span;
use ur_api::Result;
use ur_api::backend::{MemoryKind, Place, Region};

use super::BufferUse;
use crate::hardware::Hardware;
use crate::mem::Storage;
use crate::program::Program;
use crate::queue::{Step, Turn, Uses};
use crate::usm::Allocation;

pub enum Operand {
    /// Memory at an address, with its allocation if it is USM.
    Pointer(Located, Option<Arc<Allocation>>),
    /// Part of a buffer, whose address depends on the device that uses it.
    Buffer(Arc<Storage>, Span),
    /// Part of a device global.
    Variable(Located, Arc<Program>),
}

/// A region, and the device whose memory it is.
#[derive(Clone, Copy)]
pub struct Located {
    pub region: Region,
    /// None for pageable memory.
    pub owner: Option<&'static Hardware>,
}

impl Operand {
    /// Its shape, at its address or at its offset in the buffer.
    pub fn span(&self) -> Span {
        match self {
            Self::Pointer(Located { region, .. }, _)
            | Self::Variable(Located { region, .. }, _) => {
                let Place {
                    kind,
                    address,
                    host,
                    ..
                } = region.start;
                // Only imported memory has an address that the program does not know.
                let known = host.filter(|_| kind == MemoryKind::Imported);
                region.at(known.map_or(address, |host| host.addr().get()))
            }
            Self::Buffer(_, span) => *span,
        }
    }

    /// Both spans counted from one origin, if they could name the same bytes.
    pub fn beside(&self, other: &Self) -> Option<(Span, Span)> {
        match (self, other) {
            (Self::Buffer(a, _), Self::Buffer(b, _)) => {
                return Arc::ptr_eq(a, b).then(|| (self.span(), other.span()));
            }
            (Self::Pointer(a, _), Self::Pointer(b, _))
                if a.region.start.kind != b.region.start.kind =>
            {
                return None;
            }
            _ => {}
        }
        let by_address = |operand: &Self| match operand {
            Self::Pointer(..) | Self::Variable(..) => Some(operand.span()),
            Self::Buffer(storage, span) => Some(span.at(storage.home_address()? + span.start)),
        };
        by_address(self).zip(by_address(other))
    }

    pub fn check_writable(&self) -> Result<()> {
        match self {
            Self::Pointer(_, Some(allocation)) => allocation.check_writable(),
            Self::Pointer(..) | Self::Variable(..) => Ok(()),
            Self::Buffer(storage, _) => storage.check_writable(),
        }
    }

    pub fn uses(&self) -> Option<&Uses> {
        match self {
            Self::Pointer(_, allocation) => allocation.as_deref().map(Allocation::uses),
            Self::Buffer(storage, _) => Some(&storage.uses),
            Self::Variable(_, program) => Some(&program.context.launches),
        }
    }

    /// Its part of a buffer, which the command either replaces or only reads.
    pub fn buffer(&self, writes: bool) -> Option<BufferUse<'_>> {
        let Self::Buffer(storage, span) = self else {
            return None;
        };
        Some(BufferUse {
            storage,
            span,
            reads: !writes,
            writes,
        })
    }

    /// Where the turn's device finds its current bytes.
    pub fn read(&self, turn: &Turn<'_>) -> Step<Located> {
        match self {
            Self::Pointer(located, _) | Self::Variable(located, _) => Ok(*located),
            Self::Buffer(storage, span) => storage.read(turn, span),
        }
    }

    /// Has `write` replace all its bytes on the turn's device.
    pub fn write(
        &self,
        turn: &mut Turn<'_>,
        write: impl FnOnce(&mut Turn<'_>, Located) -> Step,
    ) -> Step {
        match self {
            Self::Pointer(located, _) | Self::Variable(located, _) => write(turn, *located),
            Self::Buffer(storage, span) => storage.write(turn, span, write),
        }
    }
}

impl Located {
    pub fn on(owner: &'static Hardware, region: Region) -> Self {
        Self {
            region,
            owner: Some(owner),
        }
    }

    pub fn pageable(region: Region) -> Self {
        Self {
            region,
            owner: None,
        }
    }

    /// The region as commands on `hardware` may name it. Another device's host memory is merely
    /// pageable there, and its own memory is out of reach.
    pub fn as_seen_by(self, hardware: &Hardware) -> Option<Region> {
        let Self { region, owner } = self;
        let reached = |owner: &Hardware| {
            owner == hardware || hardware.driver.reaches(&*owner.driver, region.start.kind)
        };
        if owner.is_none_or(reached) {
            return Some(region);
        }
        let host = region.start.host?;
        Some(region.at(Place::new(MemoryKind::Pageable, host.as_ptr())))
    }
}
