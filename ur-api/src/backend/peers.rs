use super::Device;
use crate::Result;

/// A device's access to the device memory of another of its backend.
pub trait Peers {
    fn link(&self, peer: &dyn Device) -> Result<Link>;

    /// Changes what [`Device::reaches`] says of a peer whose link has access. No unfinished
    /// command depends on access that is turned off.
    fn set_access(&self, peer: &dyn Device, on: bool) -> Result<()>;
}

/// What a device could do to a peer's memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    pub access: bool,
    pub atomics: bool,
}
