use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::slice;

use crate::command::Operand;
use crate::{Pod, Result};

/// A region's elements on the host, for reading. Dropping it ends the map.
///
/// Forgetting it is safe: the range stays mapped until the allocation goes.
pub struct Map<'r, T> {
    operand: &'r Operand,
    address: usize,
    elements: PhantomData<&'r [T]>,
}

/// A region's elements on the host, for writing. All of them count as changed.
pub struct MapMut<'r, T>(pub(crate) Map<'r, T>);

impl<'r, T: Pod> Map<'r, T> {
    pub(crate) fn new(operand: &'r Operand, writes: bool) -> Result<Self> {
        let address = if operand.is_empty() {
            align_of::<T>()
        } else {
            operand
                .memory
                .lock()
                .map(operand.hull(), writes, align_of::<T>())?
        };
        Ok(Self {
            operand,
            address,
            elements: PhantomData,
        })
    }

    /// Ends the map. Unlike a drop, this reports a failure.
    pub fn unmap(self) -> Result<()> {
        ManuallyDrop::new(self).end()
    }
}

impl<T> Map<'_, T> {
    fn count(&self) -> usize {
        self.operand.hull().len() / size_of::<T>()
    }

    fn end(&self) -> Result<()> {
        if self.operand.is_empty() {
            return Ok(());
        }
        self.operand.memory.lock().unmap(&self.operand.hull())
    }
}

impl<T: Pod> MapMut<'_, T> {
    /// Ends the map. Unlike a drop, this reports a failure.
    pub fn unmap(self) -> Result<()> {
        self.0.unmap()
    }
}

impl<T> Deref for Map<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the bytes are aligned and initialised, any bytes are a `T`, and while the map is
        // on record nothing else writes, moves or frees them.
        unsafe { slice::from_raw_parts(self.address as *const T, self.count()) }
    }
}

impl<T> Deref for MapMut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for MapMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the bytes are aligned, initialised and writable. While a writing map is on record,
        // no command or other map has them, and nothing moves or frees them.
        unsafe { slice::from_raw_parts_mut(self.0.address as *mut T, self.0.count()) }
    }
}

impl<T> Drop for Map<'_, T> {
    fn drop(&mut self) {
        // A drop cannot report a failure. `unmap` does.
        let _ = self.end();
    }
}
