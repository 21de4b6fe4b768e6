use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use core_mem::FreeList;
use parking_lot::RwLock;

use crate::error::bytes_in;
use crate::memory::Memory;
use crate::{Access, Buffer, Error, Pod, Pointer, Result};

/// `malloc` and `free` over buffers, for code that does arithmetic on pointers.
///
/// Its addresses are plain integers that name no real memory. Each allocation is a zeroed
/// [`Buffer`], and lies a multiple of 16 bytes from the base. Calls on one allocation take
/// O(log n), and any thread may make them.
///
/// ```
/// let arena = ferrule::Arena::default();
/// let address = arena.malloc(100)?;
/// let (buffer, offset) = arena.resolve(address + 40)?;
/// assert_eq!((buffer.len(), offset), (100, 40));
/// arena.free(address)?;
/// assert!(arena.resolve(address).is_err());
/// # Ok::<(), ferrule::Error>(())
/// ```
pub struct Arena(RwLock<Space>);

const GRAIN: usize = 16;

#[derive(Default)]
struct Space {
    live: BTreeMap<usize, Arc<Memory>>,
    /// No two of its ranges touch.
    free: FreeList,
}

impl Arena {
    /// An arena whose lowest address is `base`. That of the default is 4096.
    pub fn new(base: NonZeroUsize) -> Self {
        let mut space = Space::default();
        space.give(base.get()..usize::MAX);
        Self(RwLock::new(space))
    }

    /// The address of `size` new bytes, in the smallest free range that fits. Size zero gives 0.
    pub fn malloc(&self, size: usize) -> Result<usize> {
        if size == 0 {
            return Ok(0);
        }
        let memory = Buffer::<u8>::zeroed(size)?.operand.memory.clone();
        let (needed, mut space) = (size.next_multiple_of(GRAIN), self.0.write());
        let fit = space.free.take_best_fit(needed);
        let Range { start, end } = fit.ok_or(Error::OutOfMemory {
            count: size,
            size: 1,
        })?;
        space.free.insert(start + needed..end);
        space.live.insert(start, memory);
        Ok(start)
    }

    /// Frees what `malloc` gave, or nothing if that was 0. Views and commands keep the buffer.
    pub fn free(&self, address: usize) -> Result<()> {
        self.remove(address, true)
    }

    /// As [`free`](Self::free), but the range is never reused, so a stale pointer stays an error.
    pub fn retire(&self, address: usize) -> Result<()> {
        self.remove(address, false)
    }

    /// Frees every allocation. Retired ranges stay retired.
    pub fn free_all(&self) {
        let mut space = self.0.write();
        let live = std::mem::take(&mut space.live);
        live.iter()
            .for_each(|(&start, memory)| space.give(reserved(start, memory)));
        // Unlock before the buffers are dropped, since their callbacks may use the arena.
        drop(space);
    }

    /// How many allocations are live.
    pub fn count(&self) -> usize {
        self.0.read().live.len()
    }

    /// The allocation that holds `address`, and the address's offset in it.
    pub fn resolve(&self, address: usize) -> Result<(Buffer<'static, u8>, usize)> {
        let space = self.0.read();
        let below = space.live.range(..=address).next_back();
        let holder = below.filter(|(start, memory)| address - **start < memory.size);
        let (start, memory) = holder.ok_or(Error::BadAddress { address })?;
        Ok((Buffer::whole(memory.clone()), address - start))
    }

    /// A pointer to `len` elements at `address`, all in one allocation. Null with none is valid.
    pub fn pointer<T: Pod>(
        &self,
        address: usize,
        len: usize,
        access: Access,
    ) -> Result<Pointer<'static, T>> {
        let (buffer, offset) = match (address, len) {
            (0, 0) => (Buffer::zeroed(0)?, 0),
            _ => self.resolve(address)?,
        };
        Pointer::new(
            &buffer.slice(offset..offset + bytes_in::<T>(len)?)?.cast()?,
            access,
        )
    }

    fn remove(&self, address: usize, reuse: bool) -> Result<()> {
        if address == 0 {
            return Ok(());
        }
        let mut space = self.0.write();
        let memory = space
            .live
            .remove(&address)
            .ok_or(Error::BadAddress { address })?;
        if reuse {
            space.give(reserved(address, &memory));
        }
        // Unlock before the buffer is dropped, since its callbacks may use the arena.
        drop(space);
        Ok(())
    }
}

impl Default for Arena {
    fn default() -> Self {
        Self::new(const { NonZeroUsize::new(4096).unwrap() })
    }
}

fn reserved(start: usize, memory: &Memory) -> Range<usize> {
    start..start + memory.size.next_multiple_of(GRAIN)
}

impl Space {
    /// Frees a range, and joins it with its neighbours.
    fn give(&mut self, range: Range<usize>) {
        let joined = self.free.merge(range, &(0..usize::MAX));
        self.free.insert(joined);
    }
}
