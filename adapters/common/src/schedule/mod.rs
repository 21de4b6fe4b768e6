//! Decides when each command runs, on which stream and on which thread.
//!
//! A [`CommandQueue`] works out what a new command must follow. If all of that has reached the
//! driver, the command goes there too, on the caller's thread, and leaves only a [`Point`] on a
//! stream behind. Otherwise it becomes a [`Command`] that holds no thread, and is woken by what it
//! waits for. A [`Fence`] is a set of both.
//!
//! This layer knows what commands do only through [`Operation`].
//!
//! # Lock order
//!
//! A thread that holds one of these locks may take a later one, but never an earlier one.
//!
//! 1. A queue's state.
//! 2. A buffer's state, which the command that is being submitted takes.
//! 3. A command's state.
//! 4. A stream's handle, for each call that the driver wants made one at a time.
//! 5. A stream's list of waiters.
//! 6. A context's `Releases`, or a queue's list of callbacks.
//! 7. A thread pool, or the monitor's inbox.
//!
//! A waiter is woken under the first five, so all that it may do is pass work to a thread pool. The
//! program's code never runs under a lock, and no thread waits for a host task while it holds one.

mod command;
mod conflicts;
mod deferred;
mod failures;
mod fence;
mod monitor;
mod operation;
mod point;
mod profile;
mod queue;
mod registry;
mod serial;
mod stream;
mod stream_pool;
mod submission;
pub mod threads;
mod traced;
mod wakeup;
mod watches;

pub use command::{Command, Status, WaitList};
pub use conflicts::Access;
pub use deferred::ensure_monitor;
pub use fence::Fence;
pub use operation::{Operation, Order, Runner, Usage, UseKind};
pub use profile::Moment;
pub use queue::{CommandQueue, Request};
pub use registry::QueueRegistry;
pub use stream::Stream;
pub use stream_pool::StreamPool;
pub use submission::{Step, Stop, Submission};
pub use wakeup::{Urgency, Wakeup};

/// A caller that gets this far ahead of its commands, callbacks or frees waits for them.
pub const LONGEST_BACKLOG: usize = 1 << 15;
