//! What all handles have in common: reference counts and info queries.

use std::ffi::{CStr, c_void};
use std::fmt::Debug;
use std::ops::Deref;

use super::*;

/// A handle that answers `ur*GetInfo`.
pub trait Queried: Copy + Debug {
    type Name: Copy + Debug;

    fn query(self, name: Self::Name, room: usize, value: *mut c_void, size: *mut usize) -> Status;

    /// An answer of exactly one `T`.
    #[track_caller]
    fn info<T: Copy + Default>(self, name: Self::Name) -> T {
        let (mut value, mut size) = (T::default(), 0);
        let status = self.query(name, size_of::<T>(), (&raw mut value).cast(), &raw mut size);
        check(&format!("the query {name:?}"), status, Status::SUCCESS);
        assert_eq!(size, size_of::<T>(), "the size of {name:?}");
        value
    }

    #[track_caller]
    fn list<T: Copy + Default>(self, name: Self::Name) -> Vec<T> {
        let (call, mut size) = (format!("the query {name:?}"), 0);
        check(
            &call,
            self.query(name, 0, null_mut(), &raw mut size),
            Status::SUCCESS,
        );
        assert_eq!(size % size_of::<T>(), 0, "the size of {name:?}");
        let mut items = vec![T::default(); size / size_of::<T>()];
        if size > 0 {
            check(
                &call,
                self.query(name, size, items.as_mut_ptr().cast(), null_mut()),
                Status::SUCCESS,
            );
        }
        items
    }

    #[track_caller]
    fn text(self, name: Self::Name) -> String {
        let bytes = self.list(name);
        let text = CStr::from_bytes_with_nul(&bytes).expect("one NUL, at the end");
        text.to_str().expect("UTF-8").to_owned()
    }

    #[track_caller]
    fn flag(self, name: Self::Name) -> bool {
        self.info::<Bool>(name) != 0
    }
}

/// A handle with a reference count.
pub trait Counted: Queried {
    const COUNT: Self::Name;

    fn retain(self) -> Status;
    fn release(self) -> Status;

    #[track_caller]
    fn references(self) -> u32 {
        self.info(Self::COUNT)
    }
}

macro_rules! handles {
    ($($handle:ty: $name:ident, $query:ident $(, $retain:ident, $release:ident)?;)*) => {$(
        impl Queried for $handle {
            type Name = $name;

            fn query(self, name: $name, room: usize, value: *mut c_void, size: *mut usize) -> Status {
                ur!($query(self, name, room, value, size))
            }
        }

        $(impl Counted for $handle {
            const COUNT: $name = $name::REFERENCE_COUNT;

            fn retain(self) -> Status {
                ur!($retain(self))
            }

            fn release(self) -> Status {
                ur!($release(self))
            }
        })?
    )*};
}

handles! {
    AdapterHandle: AdapterInfo, urAdapterGetInfo, urAdapterRetain, urAdapterRelease;
    PlatformHandle: PlatformInfo, urPlatformGetInfo;
    DeviceHandle: DeviceInfo, urDeviceGetInfo, urDeviceRetain, urDeviceRelease;
    ContextHandle: ContextInfo, urContextGetInfo, urContextRetain, urContextRelease;
    QueueHandle: QueueInfo, urQueueGetInfo, urQueueRetain, urQueueRelease;
    EventHandle: EventInfo, urEventGetInfo, urEventRetain, urEventRelease;
    MemHandle: MemInfo, urMemGetInfo, urMemRetain, urMemRelease;
    SamplerHandle: SamplerInfo, urSamplerGetInfo, urSamplerRetain, urSamplerRelease;
    PhysicalMemHandle: PhysicalMemInfo, urPhysicalMemGetInfo, urPhysicalMemRetain, urPhysicalMemRelease;
    UsmPoolHandle: UsmPoolInfo, urUSMPoolGetInfo, urUSMPoolRetain, urUSMPoolRelease;
    ProgramHandle: ProgramInfo, urProgramGetInfo, urProgramRetain, urProgramRelease;
    KernelHandle: KernelInfo, urKernelGetInfo, urKernelRetain, urKernelRelease;
    ExpCommandBufferHandle: ExpCommandBufferInfo, urCommandBufferGetInfoExp, urCommandBufferRetainExp, urCommandBufferReleaseExp;
}

/// An address in a context answers `urUSMGetMemAllocInfo`.
impl Queried for (ContextHandle, Ptr) {
    type Name = UsmAllocInfo;

    fn query(
        self,
        name: UsmAllocInfo,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        ur!(urUSMGetMemAllocInfo(
            self.0,
            self.1.raw(),
            name,
            room,
            value,
            size
        ))
    }
}

macro_rules! on_device {
    ($($handle:ty: $name:ident, $query:ident;)*) => {$(
        impl Queried for ($handle, DeviceHandle) {
            type Name = $name;

            fn query(self, name: $name, room: usize, value: *mut c_void, size: *mut usize) -> Status {
                ur!($query(self.0, self.1, name, room, value, size))
            }
        }
    )*};
}

on_device! {
    ProgramHandle: ProgramBuildInfo, urProgramGetBuildInfo;
    KernelHandle: KernelGroupInfo, urKernelGetGroupInfo;
}

/// One reference. Cloning retains, and dropping releases.
#[derive(Debug)]
pub struct Owned<H: Counted>(pub H);

impl<H: Counted> Deref for Owned<H> {
    type Target = H;

    fn deref(&self) -> &H {
        &self.0
    }
}

impl<H: Counted> Clone for Owned<H> {
    fn clone(&self) -> Self {
        check("a retain", self.0.retain(), Status::SUCCESS);
        Self(self.0)
    }
}

impl<H: Counted> Drop for Owned<H> {
    fn drop(&mut self) {
        check(
            &format!("the release of {:?}", self.0),
            self.0.release(),
            Status::SUCCESS,
        );
    }
}
