//! The memory that a command names, before and after a device is chosen for it.

use std::ptr::NonNull;
use std::sync::Arc;

use core_mem::region::{self, Span};
use ur_api::Result;

use super::BufferUse;
use crate::memory::{Located, PhysicalDevice};
use crate::object::context::Context;
use crate::object::mem::{Mem, Storage};
use crate::object::program::Program;
use crate::object::usm::{self, Allocation};
use crate::schedule::{Access, Step, Submission, Usage};

pub enum Operand {
    /// Memory at an address, with its allocation if it is USM.
    Pointer(Located, Option<Arc<Allocation>>),
    /// Part of a buffer, whose address depends on the device that uses it.
    Buffer(Arc<Storage>, Span),
    /// Part of a device global.
    Variable(Located, Arc<Program>),
}

impl Operand {
    /// `span`, counted from a pointer of the program's.
    pub fn at(context: &Context, pointer: NonNull<u8>, span: Span) -> Result<Self> {
        let (located, allocation) = usm::resolve(context, pointer, span)?;
        Ok(Self::Pointer(located, allocation))
    }

    pub fn in_buffer(buffer: &Mem, span: Span) -> Result<Self> {
        Ok(Self::Buffer(buffer.storage.clone(), buffer.locate(span)?))
    }

    /// Its shape, at its address or at its offset in the buffer.
    pub fn span(&self) -> Span {
        match self {
            Self::Pointer(located, _) | Self::Variable(located, _) => located.addresses(),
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

    pub fn usage(&self) -> Option<&Usage> {
        match self {
            Self::Pointer(_, allocation) => allocation.as_deref().map(Allocation::usage),
            Self::Buffer(storage, _) => Some(storage.usage()),
            Self::Variable(_, program) => Some(program.usage()),
        }
    }

    pub fn for_each_access(&self, writes: bool, visit: &mut dyn FnMut(Access)) {
        let range = region::hull(&self.span());
        match self {
            Self::Pointer(_, Some(allocation)) => visit(allocation.access(range, writes)),
            Self::Pointer(..) | Self::Variable(..) => visit(Access::to_addresses(range, writes)),
            Self::Buffer(storage, span) => storage.for_each_access(span, writes, visit),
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

    /// Where the device finds its current bytes.
    pub fn read(&self, physical: &PhysicalDevice, submission: &Submission<'_>) -> Step<Located> {
        match self {
            Self::Pointer(located, _) | Self::Variable(located, _) => Ok(*located),
            Self::Buffer(storage, span) => storage.read(physical, submission, span),
        }
    }

    /// Has `write` replace all its bytes on the device.
    pub fn write(
        &self,
        physical: &PhysicalDevice,
        submission: &mut Submission<'_>,
        write: impl FnOnce(&mut Submission<'_>, Located) -> Step,
    ) -> Step {
        match self {
            Self::Pointer(located, _) | Self::Variable(located, _) => write(submission, *located),
            Self::Buffer(storage, span) => storage.write(physical, submission, span, write),
        }
    }
}
