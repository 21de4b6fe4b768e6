/// How a device treats the memory behind a `USE_HOST_POINTER` buffer.
///
/// An adapter keeps the host-pointer contract for whatever pointer it is given. The policy tells
/// the runtime above which parts of the work are left to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostPtrPolicy {
    /// The alignment, a power of two, at which the device uses host memory in place.
    pub alignment: usize,
    /// Who makes the aligned copy of a pointer that misses the alignment.
    pub staging: Owner,
    /// Who brings the changed bytes back to the pointer that the buffer was created with.
    pub write_back: Owner,
}

/// `ferrule_owner_t`.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Runtime = 0,
    Adapter = 1,
}

impl HostPtrPolicy {
    pub const fn owned_by(owner: Owner, alignment: usize) -> Self {
        Self {
            alignment,
            staging: owner,
            write_back: owner,
        }
    }
}

/// What is safe to assume of a device that declares nothing.
impl Default for HostPtrPolicy {
    fn default() -> Self {
        Self::owned_by(Owner::Runtime, 4096)
    }
}
