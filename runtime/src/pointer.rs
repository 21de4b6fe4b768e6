use crate::error::check_within;
use crate::{Access, Arg, Buffer, Error, Pod, Result};

/// A position in a range of elements, with an access mode. It cannot leave its range.
///
/// It converts to a kernel's [`Arg`], which reaches from the position to the end of the range.
#[derive(Clone, Debug)]
pub struct Pointer<'a, T> {
    range: Buffer<'a, T>,
    rest: Buffer<'a, T>,
}

impl<'a, T: Pod> Pointer<'a, T> {
    /// The start of `range`, through which kernels get `access`.
    pub fn new(range: &Buffer<'a, T>, access: Access) -> Result<Self> {
        let range = range.restrict(access, range.host_access())?;
        Ok(Self {
            rest: range.clone(),
            range,
        })
    }

    /// The pointer moved by `count` elements, either way, at most to just past the last.
    pub fn offset(&self, count: isize) -> Result<Self> {
        let (here, limit) = (self.range.len() - self.rest.len(), self.range.len());
        let there = here.checked_add_signed(count).ok_or_else(|| {
            Error::Invalid(format!(
                "{count} elements from element {here} is before the range"
            ))
        })?;
        check_within(0..there, limit)?;
        Ok(Self {
            range: self.range.clone(),
            rest: self.range.slice(there..)?,
        })
    }

    /// The elements from here to the end of the range.
    pub fn buffer(&self) -> &Buffer<'a, T> {
        &self.rest
    }
}

impl<'a, T: Pod> From<&Pointer<'a, T>> for Arg<'a> {
    fn from(pointer: &Pointer<'a, T>) -> Self {
        Self::memory(&pointer.rest, pointer.rest.device_access())
    }
}
