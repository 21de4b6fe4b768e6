//! The driver's own handles, for programs that also call the driver themselves.

use std::sync::Arc;

use super::{Block, Mark, Recording, Stream};
use crate::ur::NativeHandle;
use crate::{Result, bail};

/// What a device gives and takes on its [`NATIVE_PLATFORM`](super::Backend::NATIVE_PLATFORM).
///
/// An adopted handle that is `owned` is destroyed when what it became is dropped. A failure to
/// adopt one leaves it alone.
pub trait Interop {
    fn device(&self) -> NativeHandle;

    /// The driver's context that the device works in.
    fn context(&self) -> Result<NativeHandle>;

    fn stream(&self, stream: &dyn Stream) -> Result<NativeHandle>;

    /// It stays valid for as long as the mark.
    fn event(&self, mark: &dyn Mark) -> Result<NativeHandle>;

    /// Whether everything on the stream has ended, whoever put it there.
    fn is_idle(&self, stream: &dyn Stream) -> Result<bool>;

    /// Runs the program's code with this device current.
    fn while_current(&self, code: &mut dyn FnMut()) -> Result<()>;

    /// None if the stream is not this device's.
    ///
    /// # Safety
    /// `handle` is a stream, and stays live while it is used.
    unsafe fn adopt_stream(
        &self,
        handle: NativeHandle,
        owned: bool,
    ) -> Result<Option<Box<dyn Stream>>>;

    /// # Safety
    /// `handle` is an event, and stays live while it is used.
    unsafe fn adopt_event(&self, handle: NativeHandle, owned: bool) -> Result<Arc<dyn Mark>>;

    /// The allocation around `address`, if the program had it from the driver for this device.
    /// [`Device::free`](super::Device::free) takes it.
    fn allocation_at(&self, address: usize) -> Result<Option<Block>>;

    /// Whether [`Self::create_graph`] works. It must not call the driver.
    fn has_graphs(&self) -> bool {
        false
    }

    fn create_graph(&self) -> Result<Box<dyn NativeGraph>> {
        bail!(UNSUPPORTED_FEATURE, "the driver has no graphs")
    }
}

/// One of the driver's graphs, which starts empty and is filled by the program.
pub trait NativeGraph: Send + Sync {
    fn handle(&self) -> NativeHandle;

    /// What the graph holds now. The result does not need the graph.
    fn instantiate(&self) -> Result<Arc<dyn Recording>>;
}
