use super::{Call, Launch, Place, Recording, Region, Semaphore};
use crate::ur;

/// One piece of work for a [`Stream`](super::Stream). What it borrows lasts only for the call.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Command<'a> {
    /// Copies between two regions of the same extent.
    Copy {
        to: Region,
        from: Region,
    },
    /// Repeats `pattern` through the region's bytes, running on from one row into the next.
    /// The last repeat may be cut short.
    Fill {
        to: Region,
        pattern: &'a [u8],
    },
    Launch(Launch<'a>),
    /// A launch whose groups all run at once, so that they may wait for each other. There are at
    /// most [`resident_groups`](super::Cooperative::resident_groups) of them.
    CooperativeLaunch(Launch<'a>),
    Replay(&'a dyn Recording),
    /// A product, transform or factorisation that the device's libraries have planned.
    Routine(Call<'a>),
    /// Holds later commands back for a semaphore of this device. A binary one ignores the value.
    Wait(&'a dyn Semaphore, u64),
    /// It must have reached the driver when `submit` returns, unbatched.
    Signal(&'a dyn Semaphore, u64),
    /// A hint to move shared memory ahead of its use.
    Prefetch {
        start: Place,
        size: usize,
        to_host: bool,
    },
    /// A hint on how shared memory will be used.
    Advise {
        start: Place,
        size: usize,
        advice: ur::UsmAdviceFlags,
    },
}
