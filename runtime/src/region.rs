use std::fmt;
use std::marker::PhantomData;

use core_mem::region::{self, Span};

use crate::command::Operand;
use crate::error::check_multiple;
use crate::{Access, Error, Map, MapMut, Pod, Result};

/// A box of elements in one to three dimensions, which commands and maps take.
///
/// It shares its allocation and keeps it alive. `'a` is the borrow of the user's memory, if any.
#[derive(Clone)]
pub struct Region<'a, T> {
    pub(crate) operand: Operand,
    pub(crate) device: Access,
    pub(crate) host: Access,
    pub(crate) element: PhantomData<(&'a (), T)>,
}

/// A [`Region`], or a [`Buffer`](crate::Buffer) as a whole.
pub trait AsRegion<'a, T> {
    /// The elements that it stands for.
    fn as_region(&self) -> &Region<'a, T>;
}

impl<'a, T> AsRegion<'a, T> for Region<'a, T> {
    fn as_region(&self) -> &Self {
        self
    }
}

impl<'a, T: Pod> Region<'a, T> {
    /// How many elements it has, without the gaps between rows.
    pub fn len(&self) -> usize {
        self.operand.span.bytes() / size_of::<T>()
    }

    /// Whether it has no element.
    pub fn is_empty(&self) -> bool {
        self.operand.is_empty()
    }

    /// How many bytes of the allocation come before it.
    pub fn offset(&self) -> usize {
        self.operand.span.start
    }

    /// The elements from one row to the next, and from one slice to the next, as a map has them.
    pub fn pitches(&self) -> [usize; 2] {
        let pitch = self.operand.span.pitch;
        [pitch.row, pitch.slice].map(|bytes| bytes / size_of::<T>())
    }

    /// What kernels may do with it. This does not bind copies and fills.
    pub fn device_access(&self) -> Access {
        self.device
    }

    /// What maps, reads and writes may do with it.
    pub fn host_access(&self) -> Access {
        self.host
    }

    /// Waits for the commands that write it, and shows it from its first element to its last, gaps
    /// included. Until the guard goes, whatever would write there gives [`Error::Mapped`].
    pub fn map(&self) -> Result<Map<'_, T>> {
        Map::new(self.for_host(Access::Read)?, false)
    }

    /// As [`map`](Self::map), for writing too. It excludes every other use of its range.
    pub fn map_mut(&self) -> Result<MapMut<'_, T>> {
        Map::new(self.for_host(Access::ReadWrite)?, true).map(MapMut)
    }

    /// A copy of its elements, without the gaps.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let (map, mut elements) = (self.map()?, zeroed_vec(self.len())?);
        let span = self.operand.span;
        if !self.is_empty() {
            let rows = elements.chunks_mut(span.extent.width / size_of::<T>());
            for (row, offset) in rows.zip(region::row_offsets(&span)) {
                row.copy_from_slice(&map[offset / size_of::<T>()..][..row.len()]);
            }
        }
        map.unmap().map(|()| elements)
    }

    /// Its bytes, if the host may do this to them.
    pub(crate) fn for_host(&self, wanted: Access) -> Result<&Operand> {
        self.host.permit(wanted).map(|()| &self.operand)
    }

    /// Other bytes of the allocation, with the same access. They must lie within it.
    pub(crate) fn at<U: Pod>(&self, span: Span) -> Region<'a, U> {
        const { assert!(size_of::<U>() > 0, "an element has at least one byte") };
        Region {
            operand: Operand {
                memory: self.operand.memory.clone(),
                span,
            },
            device: self.device,
            host: self.host,
            element: PhantomData,
        }
    }

    /// As `at`, for a span whose elements may be misaligned or cut.
    pub(crate) fn checked_at<U: Pod>(&self, span: Span) -> Result<Region<'a, U>> {
        check_multiple(span.start, align_of::<U>())?;
        check_multiple(span.extent.width, size_of::<U>())?;
        Ok(self.at(span))
    }
}

impl<T> fmt::Debug for Region<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region")
            .field("bytes", &self.operand.span)
            .field("device", &self.device)
            .field("host", &self.host)
            .finish()
    }
}

pub fn zeroed_vec<T: Pod>(count: usize) -> Result<Vec<T>> {
    let size = size_of::<T>();
    bytemuck::try_zeroed_vec(count).map_err(|()| Error::OutOfMemory { count, size })
}
