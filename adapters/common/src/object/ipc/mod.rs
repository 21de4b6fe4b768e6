//! Handles that name memory and events to another process of the same user.
//!
//! A handle holds no descriptor and nothing of the driver's. It names a socket of the exporting
//! process, which sends those to whoever presents the handle. The importer of an allocation keeps
//! its connection open, and for that long the exporter does not reuse the memory.

mod handle;
mod server;
mod signal;
mod wire;

use std::collections::HashMap;

use parking_lot::Mutex;
use ur_api::{Result, error};

pub use handle::{IpcHandle, Kind, Subject};
pub use server::Answer;
pub use signal::{PendingSignal, SharedEvent};
pub use wire::Reply;

/// The handles that a context has given out, by their addresses.
#[derive(Default)]
pub struct Exports(Mutex<HashMap<usize, Export>>);

/// Other processes can open it until it is dropped.
struct Export(Box<IpcHandle>);

impl Exports {
    /// Makes a handle, whose bytes last until it is [put](Self::put). `answer` is called on another
    /// thread each time that it is opened.
    pub fn add(
        &self,
        subject: Subject,
        answer: impl Fn() -> Result<Answer> + Send + Sync + 'static,
    ) -> Result<*const IpcHandle> {
        let export = Export(Box::new(server::offer(subject, answer)?));
        let bytes = &raw const *export.0;
        self.0.lock().insert(bytes.addr(), export);
        Ok(bytes)
    }

    pub fn put(&self, kind: Kind, address: usize) -> Result<()> {
        let mut exports = self.0.lock();
        let is_known = exports
            .get(&address)
            .is_some_and(|export| export.0.is(kind));
        let removed = is_known.then(|| exports.remove(&address));
        (removed.map(drop)).ok_or_else(|| {
            error!(
                INVALID_VALUE,
                "{address:#x} is no {kind:?} handle that this context has given out"
            )
        })
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        server::withdraw(&self.0);
    }
}
