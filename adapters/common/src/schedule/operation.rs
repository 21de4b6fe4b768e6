//! All that the scheduler knows of what a command does.

use parking_lot::Mutex;

use super::conflicts::Access;
use super::fence::{Fence, Member};
use super::submission::{Step, Submission};

pub trait Operation: Send + 'static {
    fn runner(&self) -> Runner;

    /// Visits the memory that it may use, which orders it on an out-of-order queue.
    fn for_each_access(&self, visit: &mut dyn FnMut(Access));

    /// Visits the record of each thing that must outlast it.
    fn for_each_usage(&self, visit: &mut dyn FnMut(&Usage, UseKind));

    /// If this stops for any reason but a failure, it must have put nothing on a stream. It is
    /// then run again.
    ///
    /// # Safety
    /// The program's pointers in the operation stay valid until its command ends.
    unsafe fn run(&self, submission: &mut Submission<'_>) -> Step;
}

/// Which thread runs an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    /// The caller's if that takes no waiting, and otherwise a worker.
    Any,
    /// It is the program's code, or waits for it, and gets a thread of its own.
    HostTask,
    /// It reaches the driver before the call returns, as the program's own driver calls need.
    NativeCommand,
}

/// A command's place among the others of an out-of-order queue, besides its wait list and memory.
#[derive(Clone, Copy, Default)]
pub struct Order {
    pub follows_earlier: bool,
    pub precedes_later: bool,
}

/// The commands that have used something.
#[derive(Default)]
pub struct Usage(Mutex<[Fence; 2]>);

/// `urUSMFree` waits for transfers, but never for kernels.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum UseKind {
    Transfer,
    Kernel,
}

impl Order {
    /// That of every command on an in-order queue.
    pub const STRICT: Self = Self {
        follows_earlier: true,
        precedes_later: true,
    };
}

impl Usage {
    #[inline]
    pub(super) fn note(&self, kind: UseKind, command: &Member) {
        self.0.lock()[kind as usize].add(command);
    }

    /// The transfers so far, unless they are known to have ended.
    #[inline]
    pub fn pending_transfers(&self) -> Option<Fence> {
        let transfers = &mut self.0.lock()[UseKind::Transfer as usize];
        (!transfers.has_passed()).then(|| transfers.clone())
    }

    /// All the commands so far.
    pub fn fence(&self) -> Fence {
        join(self.0.lock().clone())
    }

    /// All the commands so far, if there are any. They are then forgotten here.
    #[inline]
    pub fn take(&self) -> Option<Fence> {
        take(&mut self.0.lock())
    }

    /// Likewise for the last owner, who needs no lock.
    #[inline]
    pub fn take_last(&mut self) -> Option<Fence> {
        take(self.0.get_mut())
    }
}

#[inline]
fn take(fences: &mut [Fence; 2]) -> Option<Fence> {
    (!fences.iter().all(Fence::is_empty)).then(|| join(std::mem::take(fences)))
}

fn join([transfers, mut kernels]: [Fence; 2]) -> Fence {
    kernels.extend(&transfers);
    kernels
}
