//! Memory that is named by address: the three kinds of USM, and pageable memory.

use std::borrow::Cow;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pageable,
    Host,
    Shared,
    Device,
}

/// An allocation, freed when dropped.
pub struct Memory<'f> {
    pub kind: Kind,
    pub start: Ptr,
    pub size: usize,
    fixture: &'f Fixture,
    pageable: Option<HostMemory>,
}

impl Fixture {
    pub fn supports(&self, kind: Kind) -> bool {
        let name = match kind {
            Kind::Pageable => return true,
            Kind::Host => DeviceInfo::USM_HOST_SUPPORT,
            Kind::Shared => DeviceInfo::USM_SINGLE_SHARED_SUPPORT,
            Kind::Device => DeviceInfo::USM_DEVICE_SUPPORT,
        };
        !self
            .device
            .info::<DeviceUsmAccessCapabilityFlags>(name)
            .is_empty()
    }

    /// The kinds of USM that the device offers. With none, the test is skipped.
    pub fn usm_kinds(&self) -> Vec<Kind> {
        let mut kinds = vec![Kind::Host, Kind::Shared, Kind::Device];
        kinds.retain(|&kind| self.supports(kind));
        if kinds.is_empty() {
            skip!("the device has no USM");
        }
        kinds
    }

    /// Those, and pageable memory.
    pub fn kinds(&self) -> Vec<Kind> {
        [vec![Kind::Pageable], self.usm_kinds()].concat()
    }

    /// Memory that holds `bytes`.
    #[track_caller]
    pub fn memory(&self, kind: Kind, bytes: &[u8]) -> Memory<'_> {
        let memory = self.allocate(kind, bytes.len());
        memory.store(bytes);
        memory
    }

    #[track_caller]
    pub fn allocate(&self, kind: Kind, size: usize) -> Memory<'_> {
        if !self.supports(kind) {
            skip!("the device has no {kind:?} USM");
        }
        if kind == Kind::Pageable {
            let host = HostMemory::zeroed(0, size);
            return Memory {
                kind,
                start: host.start(),
                size,
                fixture: self,
                pageable: Some(host),
            };
        }
        let memory = self.try_allocate(kind, null(), UsmPoolHandle::NULL, size);
        memory.unwrap_or_else(|status| {
            panic!("{size} bytes of {kind:?} USM: {status:?}. {}", last_error())
        })
    }

    pub fn try_allocate(
        &self,
        kind: Kind,
        description: *const UsmDesc,
        pool: UsmPoolHandle,
        size: usize,
    ) -> Result<Memory<'_>, Status> {
        let mut start = null_mut();
        let status = kind.allocate(
            *self.context,
            self.device,
            description,
            pool,
            size,
            &raw mut start,
        );
        if status != Status::SUCCESS {
            assert!(start.is_null(), "a refused allocation gave a pointer");
            return Err(status);
        }
        Ok(self.adopt(kind, Ptr(start as usize), size))
    }

    /// Takes charge of USM that the test allocated itself.
    pub fn adopt(&self, kind: Kind, start: Ptr, size: usize) -> Memory<'_> {
        Memory {
            kind,
            start,
            size,
            fixture: self,
            pageable: None,
        }
    }
}

impl Kind {
    /// The C function that allocates this kind of USM.
    pub fn allocate(
        self,
        context: ContextHandle,
        device: DeviceHandle,
        description: *const UsmDesc,
        pool: UsmPoolHandle,
        size: usize,
        start: *mut *mut std::ffi::c_void,
    ) -> Status {
        match self {
            Self::Pageable => unreachable!("pageable memory is not USM"),
            Self::Host => ur!(urUSMHostAlloc(context, description, pool, size, start)),
            Self::Shared => ur!(urUSMSharedAlloc(
                context,
                device,
                description,
                pool,
                size,
                start
            )),
            Self::Device => ur!(urUSMDeviceAlloc(
                context,
                device,
                description,
                pool,
                size,
                start
            )),
        }
    }
}

impl Memory<'_> {
    /// Overwrites the first bytes: with the host's own stores, where it can reach them.
    #[track_caller]
    pub fn store(&self, bytes: &[u8]) {
        match self.kind {
            Kind::Device => {
                self.fixture
                    .queue
                    .run(command::copy(self.start, Ptr::of(bytes), bytes.len()))
            }
            _ => self.start.store(bytes),
        }
    }

    #[track_caller]
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        self.part(0, self.size)
    }

    #[track_caller]
    pub fn part(&self, offset: usize, size: usize) -> Cow<'_, [u8]> {
        if self.kind != Kind::Device {
            return Cow::Borrowed((self.start + offset).view(size));
        }
        let mut bytes = vec![0; size];
        self.fixture.queue.run(command::copy(
            Ptr::of_mut(&mut bytes),
            self.start + offset,
            size,
        ));
        Cow::Owned(bytes)
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        if self.pageable.is_none() {
            ok!(urUSMFree(*self.fixture.context, self.start.raw()));
        }
    }
}
