//! Memory, events and semaphores that another process or another API has too.

mod bad_handles;
mod descriptors;
pub mod external_memory;
pub mod ipc;
pub mod peer;
mod processes;
pub mod renderer;
pub mod semaphores;
