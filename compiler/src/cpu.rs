//! How kernels that were translated for [`Target::C`](crate::Target::C) are called.

use std::ffi::c_void;

/// The size of a sub-group in kernels that require none.
pub const SUB_GROUP_SIZE: u32 = 32;
/// The largest sub-group size that a kernel may require.
pub(crate) const LARGEST_SUB_GROUP: u32 = 64;
/// The most work-items in a group.
pub const MAX_GROUP_SIZE: u32 = 2048;
/// The alignment of the scratch area.
pub const SCRATCH_ALIGN: usize = crate::limits::ALIGNMENT as usize;

/// A kernel's exported function. It runs the groups `first..end` on the calling thread, where
/// groups are numbered with dimension 0 varying fastest.
///
/// `args` holds one pointer for each [parameter](crate::Param) and then one for the
/// [`Grid`](crate::Grid), each to its value at any alignment.
/// `scratch` is this thread's own, [`Scratch::bytes`] long and aligned to [`SCRATCH_ALIGN`]; its
/// contents do not matter.
///
/// It returns 0, or 1 as soon as a work-item fails an assertion, reaches `OpUnreachable` or
/// recurses too deep.
pub type Entry = unsafe extern "C" fn(
    args: *const *const c_void,
    launch: *const Launch,
    first: u64,
    end: u64,
    scratch: *mut u8,
) -> u32;

/// The groups to run. Unused dimensions have one group of size 1.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Launch<'a> {
    pub groups: [u64; 3],
    /// None is 0, and their product is at most [`MAX_GROUP_SIZE`].
    pub group_size: [u64; 3],
    /// The dynamic local memory, which [`Local`](crate::ParamKind::Local) parameters point into.
    pub local_bytes: u64,
    pub root_barrier: RootBarrier<'a>,
}

/// A closure that C can call. A group calls it to wait until every other has come too.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RootBarrier<'a> {
    call: extern "C" fn(&&(dyn Fn() + Sync)),
    wait: &'a &'a (dyn Fn() + Sync),
}

impl<'a> RootBarrier<'a> {
    /// For a launch whose groups never wait for each other.
    pub const NONE: Self = Self::new(&(&(|| ()) as &(dyn Fn() + Sync)));

    /// `wait` must not panic.
    pub const fn new(wait: &'a &'a (dyn Fn() + Sync)) -> Self {
        extern "C" fn call(wait: &&(dyn Fn() + Sync)) {
            wait();
        }
        Self { call, wait }
    }
}

/// What the size of a kernel's scratch area depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scratch {
    /// Bytes that every launch needs.
    pub fixed: u64,
    /// Bytes for each lane group, which is the work-items that one loop runs.
    pub per_lane_group: u64,
    /// The most work-items in a lane group.
    pub lane_group_size: u32,
    /// Whether each row of the work-group begins a new lane group.
    pub by_rows: bool,
}

impl Scratch {
    /// The size of one thread's scratch area, all local memory included.
    pub fn bytes(&self, launch: &Launch) -> u64 {
        let [x, y, z] = launch.group_size;
        let width = u64::from(self.lane_group_size.max(1));
        let lane_groups = if self.by_rows {
            x.div_ceil(width) * y * z
        } else {
            (x * y * z).div_ceil(width)
        };
        self.fixed
            + launch.local_bytes.next_multiple_of(SCRATCH_ALIGN as u64)
            + lane_groups * self.per_lane_group
    }
}
