//! Decides when each command runs, on which stream and on which thread.
//!
//! A [`CommandQueue`] works out what a new command must follow. If all of that has reached the
//! driver, the command goes there too, on the caller's thread, and leaves only a [`Point`] on a
//! stream behind. Otherwise it becomes a [`Command`] that holds no thread, and is woken by what it
//! waits for. A [`Fence`] is a set of both.
//!
//! This layer knows what commands do only through [`Operation`].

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
