//! A piece of a device's pool.

use std::sync::Arc;

use core_mem::host::page_size;
use core_mem::pool::{Piece, Pool};
use ur_api::Result;
use ur_api::backend::{BlockHandle, MemoryKind, Place, Shareable, Sharing};

use super::{Passed, PhysicalDevice, Releases, Resource};
use crate::driver::warn_on_failure;

/// Put it in a [`Fenced`](super::Fenced). If it is merely dropped, it leaks.
#[must_use]
pub struct Memory {
    pub physical: &'static PhysicalDevice,
    piece: Piece,
    /// None for the device's own.
    pool: Option<Arc<Pool>>,
}

impl Memory {
    /// Allocates for the context of `releases`, from one of the device's pools or else its own.
    pub fn allocate(
        physical: &'static PhysicalDevice,
        pool: Option<&Arc<Pool>>,
        releases: &Releases,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
    ) -> Result<Self> {
        let (driver, source) = (&physical.driver, pool.unwrap_or(&physical.pool));
        let allocate = |_: &_| source.allocate(kind, size, alignment);
        releases.sweep();
        let piece = match driver.call_once(allocate) {
            Err(error) if error.is_out_of_memory() => {
                let capacity = source.limits().capacity;
                if size > capacity {
                    return Err(error);
                } else if source.usage().reserved.now.saturating_add(size) > capacity {
                    // Nothing that the rest of the device gives up would help.
                    releases.wait(Some(source), true);
                    driver.call_once(allocate)
                } else {
                    // The driver's own retry waits for no host task, but this context's frees
                    // behind one are what the program expects to have back.
                    driver.call(allocate).or_else(|error| {
                        match error.is_out_of_memory() && releases.wait(None, true) {
                            true => driver.call(allocate),
                            false => Err(error),
                        }
                    })
                }
            }
            outcome => outcome,
        }?;
        Ok(Self {
            physical,
            piece,
            pool: pool.cloned(),
        })
    }

    pub fn start(&self) -> Place {
        self.piece.start
    }

    /// Whether its first export may move its pages.
    pub fn moves_on_export(&self) -> bool {
        self.physical.is_the_host() && !self.piece.is_exported()
    }

    /// Describes its first `size` bytes to another process.
    ///
    /// # Safety
    /// If this [moves it](Self::moves_on_export), no command is using it.
    pub unsafe fn export(&self, size: usize) -> Result<BlockHandle> {
        let size = size.next_multiple_of(page_size()).min(self.piece.room());
        // SAFETY: the bytes are this piece's alone, and our caller answers for their use.
        let export = |driver: &dyn Sharing| unsafe { driver.export_block(self.start(), size) };
        self.physical.driver.sharing(Shareable::Blocks, export)
    }
}

impl Resource for Memory {
    fn release(self, _: &Passed) {
        let pool = self.pool.as_ref().unwrap_or(&self.physical.pool);
        // SAFETY: the piece came from this pool, and `Passed` shows that its commands have ended.
        warn_on_failure((self.physical.driver).call_once(|_| unsafe { pool.free(self.piece) }));
    }

    fn is_from(&self, pool: &Arc<Pool>) -> bool {
        self.pool.as_ref().is_some_and(|own| Arc::ptr_eq(own, pool))
    }
}
