//! The entry points, each named after its C function. They check what [`args`] could not, and leave
//! the work to the objects.

#![allow(
    clippy::too_many_arguments,
    reason = "the specification sets the signatures"
)]

mod adapter;
pub mod args;
mod bindless;
mod bindless_handles;
mod capabilities;
mod checked;
mod command_buffer;
mod command_buffer_append;
mod context;
mod device;
mod device_global;
mod device_info;
mod enqueue;
mod enqueue_buffer;
mod enqueue_usm;
mod event;
mod external;
pub mod guard;
mod image;
mod ipc;
mod kernel;
mod launch;
mod mem;
mod native;
mod native_mem;
mod native_queue;
mod peer;
mod platform;
mod program;
mod queue;
mod sampler;
mod usm;
mod usm_host;
mod usm_ordered;
mod usm_pool;
mod virtual_mem;

use ur_api::ur::Enumerated;
use ur_api::{Result, bail};

pub use self::adapter::*;
pub use self::bindless::*;
pub use self::bindless_handles::*;
pub use self::command_buffer::*;
pub use self::command_buffer_append::*;
pub use self::context::*;
pub use self::device::*;
pub use self::device_global::*;
pub use self::device_info::*;
pub use self::enqueue::*;
pub use self::enqueue_buffer::*;
pub use self::enqueue_usm::*;
pub use self::event::*;
pub use self::external::*;
pub use self::image::*;
pub use self::ipc::*;
pub use self::kernel::*;
pub use self::launch::*;
pub use self::mem::*;
pub use self::native::*;
pub use self::native_mem::*;
pub use self::native_queue::*;
pub use self::peer::*;
pub use self::platform::*;
pub use self::program::*;
pub use self::queue::*;
pub use self::sampler::*;
pub use self::usm::*;
pub use self::usm_host::*;
pub use self::usm_ordered::*;
pub use self::usm_pool::*;
pub use self::virtual_mem::*;

use args::known;

/// The result of an info query that has no answer.
fn unanswered(query: impl Enumerated) -> Result<()> {
    bail!(
        UNSUPPORTED_ENUMERATION,
        "{:?} is not supported",
        known(query, "propName")?
    )
}
