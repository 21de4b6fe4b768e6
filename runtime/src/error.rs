use std::ops::Range;

use ferrule_client::Failure;
use ur_api::ur::Status;

use crate::Access;

/// The result of any call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, with the values at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The loader, an adapter or a device refused or failed.
    #[error("{message} ({:?})", Status(*status))]
    Adapter {
        /// The `ur_result_t`.
        status: u32,
        /// The adapter's own account, or a program's build log.
        message: String,
    },
    /// A range is reversed, or leaves what it was taken from.
    #[error("{range:?} is not within 0..{limit}")]
    OutOfBounds {
        /// The range asked for.
        range: Range<usize>,
        /// The length that it had to fit.
        limit: usize,
    },
    /// The two sides of a transfer differ in size or shape.
    #[error("{from:?} bytes, rows and slices do not fit {to:?}")]
    Mismatch {
        /// The destination's bytes in a row, rows and slices.
        to: [usize; 3],
        /// The source's.
        from: [usize; 3],
    },
    /// The source and the destination of a copy share bytes.
    #[error("a copy from bytes {from:?} to {to:?} overlaps itself")]
    Overlap {
        /// The destination's bytes in the allocation.
        to: Range<usize>,
        /// The source's.
        from: Range<usize>,
    },
    /// An offset, a size or an address does not suit the element type.
    #[error("{value} is not a multiple of {unit}")]
    Misaligned {
        /// The offset, size or address.
        value: usize,
        /// What had to divide it.
        unit: usize,
    },
    /// A view does not allow this access.
    #[error("{wanted:?} access was wanted, but the view allows {allowed:?}")]
    Denied {
        /// What the call needs.
        wanted: Access,
        /// What the view allows.
        allowed: Access,
    },
    /// A live map stands in the way.
    #[error("bytes {range:?} are mapped")]
    Mapped {
        /// The map's bytes in the allocation.
        range: Range<usize>,
    },
    /// The buffer has been closed through another of its views.
    #[error("the buffer is closed")]
    Closed,
    /// Something that cannot leave its context was used in another.
    #[error("the {what} belongs to another context")]
    ForeignContext {
        /// What it is.
        what: &'static str,
    },
    /// An address is in no live allocation of the arena, or is not the start that `free` needs.
    #[error("{address:#x} names no live allocation")]
    BadAddress {
        /// The virtual pointer.
        address: usize,
    },
    /// No memory, or no range of addresses, is that large.
    #[error("there is no room for {count} elements of {size} bytes")]
    OutOfMemory {
        /// How many elements were asked for.
        count: usize,
        /// The bytes in each.
        size: usize,
    },
    /// The machine has no device that the configuration selects.
    #[error("there is no device:\n  {}", reasons.join("\n  "))]
    NoDevice {
        /// Each adapter's name and why it has none, in the words of `ferrule info`.
        reasons: Vec<String>,
    },
    /// The device, or its adapter, lacks a feature.
    #[error("{device} does not offer {what}")]
    Unsupported {
        /// The feature.
        what: &'static str,
        /// The device's name and its adapter's.
        device: String,
    },
    /// A kernel was given too few arguments, or too many.
    #[error("{kernel:?} takes {expected} arguments, not {given}")]
    ArgumentCount {
        /// The kernel's name.
        kernel: String,
        /// How many parameters it has.
        expected: usize,
        /// How many arguments there were.
        given: usize,
    },
    /// An argument is not of its parameter's type.
    #[error("argument {index} of {kernel:?} must be {expected}, not {given}")]
    ArgumentType {
        /// The kernel's name.
        kernel: String,
        /// Which argument, from 0.
        index: usize,
        /// The parameter's type.
        expected: String,
        /// The argument's.
        given: String,
    },
    /// A module has no such specialisation constant, or one of another type.
    #[error("constant {id} is {}, but was given {given}", expected.as_deref().unwrap_or("not in the module"))]
    Constant {
        /// The constant's id.
        id: u32,
        /// Its type, if the module has it.
        expected: Option<String>,
        /// The value's type.
        given: String,
    },
    /// An operand of a product or a transform does not suit the others.
    #[error("{operand} must have the shape {expected:?}, not {given:?}")]
    Shape {
        /// Which operand.
        operand: &'static str,
        /// The matrices, rows and columns that would suit. For a transform, the elements.
        expected: Vec<usize>,
        /// What it has.
        given: Vec<usize>,
    },
    /// An event has no times, because its queue was made without profiling.
    #[error("the event's queue was made without profiling")]
    NotProfiled,
    /// A pitch, a format, a name or a list makes no sense.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }

    pub(crate) fn has_status(&self, wanted: Status) -> bool {
        matches!(self, Self::Adapter { status, .. } if *status == wanted.0)
    }

    pub(crate) fn from_adapter_error(error: ur_api::Error) -> Self {
        Self::Adapter {
            status: error.status().0,
            message: error.to_string(),
        }
    }

    /// For code that is shared with the adapters.
    pub(crate) fn into_adapter_error(self) -> ur_api::Error {
        match self {
            Self::Adapter { status, message } => ur_api::Error::new(Status(status), message),
            other => ur_api::Error::new(Status::UNKNOWN, other.to_string()),
        }
    }
}

#[doc(hidden)]
impl From<Failure> for Error {
    fn from(Failure { status, message }: Failure) -> Self {
        Self::Adapter {
            status: status.0,
            message,
        }
    }
}

pub fn check_multiple(value: usize, unit: usize) -> Result<()> {
    match value.is_multiple_of(unit) {
        true => Ok(()),
        false => Err(Error::Misaligned { value, unit }),
    }
}

pub fn check_within(range: Range<usize>, limit: usize) -> Result<Range<usize>> {
    if range.start <= range.end && range.end <= limit {
        Ok(range)
    } else {
        Err(Error::OutOfBounds { range, limit })
    }
}

/// The bytes in `count` elements, which a slice could hold.
pub fn bytes_in<T>(count: usize) -> Result<usize> {
    let size = size_of::<T>();
    let layout = std::alloc::Layout::array::<T>(count);
    layout.map_or(Err(Error::OutOfMemory { count, size }), |layout| {
        Ok(layout.size())
    })
}
