use std::mem::ManuallyDrop;

use ur_api::ur::{self, Status};

use crate::{Failure, check};

pub trait Handle: Copy {
    const RELEASE: unsafe extern "C" fn(Self) -> Status;
}

macro_rules! handles {
    ($($handle:ident: $release:ident,)*) => {$(
        impl Handle for ur::$handle {
            const RELEASE: unsafe extern "C" fn(Self) -> Status = ferrule_loader::$release;
        }
    )*};
}

handles! {
    AdapterHandle: urAdapterRelease,
    ContextHandle: urContextRelease,
    DeviceHandle: urDeviceRelease,
    EventHandle: urEventRelease,
    ExpCommandBufferHandle: urCommandBufferReleaseExp,
    KernelHandle: urKernelRelease,
    MemHandle: urMemRelease,
    ProgramHandle: urProgramRelease,
    QueueHandle: urQueueRelease,
    SamplerHandle: urSamplerRelease,
    UsmPoolHandle: urUSMPoolRelease,
}

/// One reference to a live object.
#[derive(Debug)]
pub struct Owned<H: Handle>(H);

impl<H: Handle> Owned<H> {
    /// # Safety
    /// The object is live, and the caller gives up one reference to it.
    pub unsafe fn new(handle: H) -> Self {
        Self(handle)
    }

    pub fn get(&self) -> H {
        self.0
    }

    /// Unlike dropping it, this reports a failure, in the words of the object's adapter.
    ///
    /// # Safety
    /// The adapter is live.
    pub unsafe fn release(self, adapter: ur::AdapterHandle) -> Result<(), Failure> {
        // SAFETY: the reference is ours, and `ManuallyDrop` keeps it from being released twice.
        unsafe { check(adapter, "a release", H::RELEASE(ManuallyDrop::new(self).0)) }
    }
}

impl<H: Handle> Drop for Owned<H> {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { H::RELEASE(self.0) };
    }
}
