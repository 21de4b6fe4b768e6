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
}

/// One reference to a live object.
#[derive(Debug)]
pub struct Owned<H: Handle>(pub H);

impl<H: Handle> Owned<H> {
    /// Unlike dropping it, this reports a failure, in the words of the object's adapter.
    pub fn release(self, adapter: ur::AdapterHandle) -> Result<(), Failure> {
        // SAFETY: the reference is ours and is not used again, and an adapter outlives its objects.
        unsafe { check(adapter, "a release", H::RELEASE(ManuallyDrop::new(self).0)) }
    }
}

impl<H: Handle> Drop for Owned<H> {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { H::RELEASE(self.0) };
    }
}
