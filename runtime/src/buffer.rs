use std::marker::PhantomData;
use std::ops::{Bound, Deref, RangeBounds};
use std::sync::Arc;

use core_mem::region::{self, Span};
use ur_api::backend::{Extent, Pitch};

use crate::command::Operand;
use crate::encoder::Place;
use crate::error::{bytes_in, check_within};
use crate::grid::padded;
use crate::memory::{self, Home, Memory, Route, User};
use crate::{Access, AsRegion, Counters, Device, Error, Pod, Region, Result};

/// Consecutive elements of an allocation. Clones and slices are views of the same memory.
///
/// A buffer belongs to no device: its bytes go where its commands run. Borrowed memory comes in
/// through [`scope`](crate::scope), and USM from [`Context::alloc`](crate::Context::alloc).
///
/// Dropping the last view waits and writes back if the memory is the user's or a borrowed native
/// handle. Any other drop returns at once, and the release follows in the background, unless
/// 32,768 of its context are waiting for theirs or no thread can be started.
///
/// ```
/// # use ferrule::{Buffer, Device, Queue};
/// let queue = Queue::on(Device::all()?[0])?;
/// let grid = Buffer::<u16>::zeroed(12)?;
/// queue.fill(&grid.rect([1, 1], [2, 2], [4, 0])?, 7)?;
/// assert_eq!(*grid.map()?, [0, 0, 0, 0, 0, 7, 7, 0, 0, 7, 7, 0]);
/// # Ok::<(), ferrule::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Buffer<'a, T>(Region<'a, T>);

impl<T: Pod> Buffer<'static, T> {
    /// `len` zeroes, which take no memory until they are used.
    pub fn zeroed(len: usize) -> Result<Self> {
        Ok(Self::whole(Memory::at(Home::new(
            bytes_in::<T>(len)?,
            None,
        ))))
    }

    /// A copy of `elements`.
    pub fn from_slice(elements: &[T]) -> Result<Self> {
        Ok(Self::whole(Memory::at(Home::copy_of(
            bytemuck::cast_slice(elements),
        )?)))
    }

    /// Works in the memory of `owner`, such as a vector or a file mapping. Changes are written back
    /// before the owner is dropped.
    pub fn from_owner(owner: impl AsMut<[T]> + Send + 'static) -> Self {
        // The owner needs a fixed address. Moving a `Box` would invalidate pointers into it, and
        // moving a `Vec` does not.
        let mut owner = vec![owner];
        let elements = owner[0].as_mut();
        let (size, address) = (size_of_val(elements), elements.as_mut_ptr() as usize);
        Self::over(
            size,
            User {
                address,
                route: Route::Back,
                _owner: Some(Box::new(owner)),
            },
        )
    }

    /// Reads the memory of `owner`, and never writes it: changes go to a shadow, and end with it.
    pub fn from_read_only_owner(owner: impl AsRef<[T]> + Send + 'static) -> Self {
        let owner = vec![owner];
        let elements = owner[0].as_ref();
        let (size, address) = (size_of_val(elements), elements.as_ptr() as usize);
        Self::over(
            size,
            User {
                address,
                route: Route::Nowhere,
                _owner: Some(Box::new(owner)),
            },
        )
    }
}

impl<'a, T: Pod> Buffer<'a, T> {
    pub(crate) fn whole(memory: Arc<Memory>) -> Self {
        const { assert!(size_of::<T>() > 0, "an element has at least one byte") };
        let span = Span::line(0, memory.size);
        Self(Region {
            operand: Operand { memory, span },
            device: Access::ReadWrite,
            host: Access::ReadWrite,
            element: PhantomData,
        })
    }

    pub(crate) fn over(size: usize, user: User) -> Self {
        Self::whole(Memory::at(Home::new(size, Some(user))))
    }

    /// A view of some elements, at any offset, with the same access.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        let size = check_within(start..end, self.len())?.len() * size_of::<T>();
        Ok(Self(self.at(Span::line(
            self.offset() + start * size_of::<T>(),
            size,
        ))))
    }

    /// A box of one to three dimensions, fastest first. `pitches` are the elements from one row to
    /// the next and from one slice to the next, where zero means no gap.
    pub fn rect<const N: usize>(
        &self,
        origin: [usize; N],
        size: [usize; N],
        pitches: [usize; 2],
    ) -> Result<Region<'a, T>> {
        if size.contains(&0) {
            return Ok(self.at(Span::line(self.offset(), 0)));
        }
        let bytes = |count: usize| count.saturating_mul(size_of::<T>());
        let ([x, y, z], [width, height, depth]) = (padded(origin, 0), padded(size, 1));
        let extent = Extent {
            width: bytes(width),
            height,
            depth,
        };
        let [row, slice] = pitches.map(bytes);
        let span =
            region::rect([bytes(x), y, z], extent, Pitch { row, slice }).map_err(Error::invalid)?;
        let hull = region::hull(&span);
        check_within(
            hull.start / size_of::<T>()..hull.end.div_ceil(size_of::<T>()),
            self.len(),
        )?;
        Ok(self.at(span.at(self.offset() + span.start)))
    }

    /// The same bytes as other elements, whose alignment the [offset](Region::offset) must have.
    /// The user's pointer need not: a shadow makes up for it.
    pub fn cast<U: Pod>(&self) -> Result<Buffer<'a, U>> {
        self.checked_at(self.operand.span).map(Buffer)
    }

    /// A view that allows kernels and the host no more than this. Access can only be narrowed.
    pub fn restrict(&self, device: Access, host: Access) -> Result<Self> {
        self.device.permit(device)?;
        self.host.permit(host)?;
        Ok(Self(Region {
            device,
            host,
            ..self.0.clone()
        }))
    }

    /// The whole allocation, with this view's access, unless this is all of it.
    pub fn parent(&self) -> Option<Buffer<'a, u8>> {
        let whole = Span::line(0, self.operand.memory.size);
        (whole != self.operand.span).then(|| Buffer(self.at(whole)))
    }

    /// The least view around this one that `device` promises to take as a sub-buffer, and this
    /// one's byte offset in it, for a kernel to add. The offset is zero where alignment allows.
    ///
    /// Ferrule's adapters take any view as an argument. Others may need this.
    pub fn aligned_for(&self, device: Device) -> (Buffer<'a, u8>, usize) {
        let excess = self.offset() % device.0.sub_buffer_alignment;
        let span = Span::line(self.offset() - excess, self.operand.span.bytes() + excess);
        (Buffer(self.at(span)), excess)
    }

    /// Where its first element is in the user's memory, if it was made over any and is open.
    pub fn host_pointer(&self) -> Option<*const T> {
        let state = self.operand.memory.lock();
        state
            .home
            .user
            .as_ref()
            .map(|user| (user.address + self.offset()) as *const T)
    }

    /// Where kernels find its first element, if it is USM or a device global and is open.
    pub fn address(&self) -> Option<usize> {
        match self.operand.memory.lock().fixed()?.place() {
            Place::Address(address) => Some(address + self.offset()),
            Place::Object(_) => None,
        }
    }

    /// How many maps the allocation has, through any view.
    pub fn map_count(&self) -> usize {
        self.operand.memory.lock().maps.count()
    }

    /// The runtime's own work for the allocation. [`Device::counters`] has the adapter's.
    pub fn counters(&self) -> Counters {
        self.operand.memory.lock().home.counters
    }

    /// Has `callback` run after the allocation's write-back and release, on whichever thread does
    /// those. The last one registered runs first. Keep it short: other releases may wait for it.
    pub fn on_close(&self, callback: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut state = self.operand.memory.lock();
        state.check_open()?;
        state.callbacks.push(Box::new(callback));
        Ok(())
    }

    /// Waits for the allocation's commands, writes back and releases it, and gives the first error
    /// of those. From then on, all of its views give [`Error::Closed`].
    pub fn close(&self) -> Result<()> {
        let mut state = self.operand.memory.lock();
        state.check_open()?;
        state
            .maps
            .check_free(&(0..self.operand.memory.size), true)?;
        let (outcome, callbacks) = (state.close(), std::mem::take(&mut state.callbacks));
        drop(state);
        memory::run(callbacks);
        outcome
    }
}

impl<'a, T> Deref for Buffer<'a, T> {
    type Target = Region<'a, T>;

    fn deref(&self) -> &Region<'a, T> {
        &self.0
    }
}

impl<'a, T> AsRegion<'a, T> for Buffer<'a, T> {
    fn as_region(&self) -> &Region<'a, T> {
        self
    }
}
