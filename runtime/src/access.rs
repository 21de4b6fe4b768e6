use crate::{Error, Result};

/// What kernels, or the host, may do through a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Nothing.
    None,
    /// Only read.
    Read,
    /// Only write.
    Write,
    /// Both.
    ReadWrite,
}

impl Access {
    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Write | Self::ReadWrite)
    }

    pub(crate) fn permit(self, wanted: Self) -> Result<()> {
        if self == Self::ReadWrite || wanted == self || wanted == Self::None {
            return Ok(());
        }
        Err(Error::Denied {
            wanted,
            allowed: self,
        })
    }
}
