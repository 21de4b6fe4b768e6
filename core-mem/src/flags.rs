//! The rules for `ur_mem_flags_t`.

use std::ptr::NonNull;

use ur_api::ur::MemFlags;
use ur_api::{Result, bail, ensure};

const HOST_POINTER_FLAGS: MemFlags = MemFlags::USE_HOST_POINTER
    .union(MemFlags::ALLOC_HOST_POINTER)
    .union(MemFlags::ALLOC_COPY_HOST_POINTER);

/// What kernels may do to a memory object. It does not bind enqueued copies, fills and maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadWrite,
    ReadOnly,
    WriteOnly,
}

impl Access {
    pub fn of(flags: MemFlags) -> Result<Self> {
        Ok(Self::named_by(flags)?.unwrap_or(Self::ReadWrite))
    }

    /// The access of a sub-buffer, which inherits its parent's and may only narrow it.
    pub fn narrow(self, flags: MemFlags) -> Result<Self> {
        ensure!(
            !flags.intersects(HOST_POINTER_FLAGS),
            INVALID_VALUE,
            "a sub-buffer takes its host pointer from its parent, but has {flags:?}"
        );
        let child = Self::named_by(flags)?.unwrap_or(self);
        ensure!(
            self == Self::ReadWrite || self == child,
            INVALID_VALUE,
            "a {self:?} buffer cannot have a {child:?} sub-buffer"
        );
        Ok(child)
    }

    fn named_by(flags: MemFlags) -> Result<Option<Self>> {
        Ok(match flags - HOST_POINTER_FLAGS {
            none if none.is_empty() => None,
            MemFlags::READ_WRITE => Some(Self::ReadWrite),
            MemFlags::READ_ONLY => Some(Self::ReadOnly),
            MemFlags::WRITE_ONLY => Some(Self::WriteOnly),
            several => bail!(INVALID_VALUE, "{several:?} contradict each other"),
        })
    }
}

/// Where a new memory object's bytes come from, and where they live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    /// The caller's memory is the object's home for as long as it lives.
    Borrowed(NonNull<u8>),
    Owned {
        /// The object lives in host memory that the device can reach.
        on_host: bool,
        copy_of: Option<NonNull<u8>>,
    },
}

impl Backing {
    pub fn of(flags: MemFlags, host: *mut u8) -> Result<Self> {
        let host = NonNull::new(host);
        let borrows = flags.contains(MemFlags::USE_HOST_POINTER);
        let on_host = flags.contains(MemFlags::ALLOC_HOST_POINTER);
        let needs_pointer = borrows || flags.contains(MemFlags::ALLOC_COPY_HOST_POINTER);
        ensure!(
            needs_pointer == host.is_some(),
            INVALID_HOST_PTR,
            "pHost is {host:?} with {flags:?}"
        );
        ensure!(
            !(borrows && on_host),
            INVALID_VALUE,
            "USE_HOST_POINTER and ALLOC_HOST_POINTER contradict each other"
        );
        Ok(match host {
            Some(host) if borrows => Self::Borrowed(host),
            copy_of => Self::Owned { on_host, copy_of },
        })
    }
}
