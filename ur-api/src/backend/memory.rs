use std::ptr::NonNull;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// Ordinary host memory, which the driver knows nothing about.
    Pageable,
    /// The program's own memory, which the device uses in place.
    Imported,
    /// Pinned host memory that only the staging pipeline sees.
    Staging,
    /// Pinned host memory, at one address for the host and the device.
    Host,
    /// Memory that may move between the two, at one address for both.
    Shared,
    /// The device's own memory. No other host pointer ever has its address.
    Device,
}

/// One byte of memory, under each of the names that someone needs for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub kind: MemoryKind,
    /// The device's address. For USM it is the pointer that the program holds.
    pub address: usize,
    /// The host's address, where the host can touch it.
    pub host: Option<NonNull<u8>>,
    /// Whatever the backend wants to find the block by, such as a `VkBuffer`.
    pub block: u64,
    /// The distance from the start of the block.
    pub offset: usize,
}

// SAFETY: a place is only a name; every access through it is `unsafe`.
unsafe impl Send for Place {}
// SAFETY: as above.
unsafe impl Sync for Place {}

impl Place {
    /// The start of memory that needs no name but its address.
    pub fn new(kind: MemoryKind, pointer: *mut u8) -> Self {
        Self {
            kind,
            address: pointer as usize,
            host: NonNull::new(pointer).filter(|_| kind != MemoryKind::Device),
            block: 0,
            offset: 0,
        }
    }

    /// The place `bytes` further on in the same block.
    #[must_use]
    pub fn advance(self, bytes: usize) -> Self {
        let advance = |host: NonNull<u8>| NonNull::new(host.as_ptr().wrapping_add(bytes));
        Self {
            address: self.address + bytes,
            host: self.host.and_then(advance),
            offset: self.offset + bytes,
            ..self
        }
    }
}

/// One allocation from the driver.
#[derive(Debug)]
pub struct Block {
    pub start: Place,
    pub size: usize,
}

/// The bytes in a row, the rows in a slice, and the slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

impl Extent {
    pub const fn line(width: usize) -> Self {
        Self {
            width,
            height: 1,
            depth: 1,
        }
    }

    pub const fn bytes(self) -> usize {
        self.width * self.height * self.depth
    }

    /// The pitches that leave no gap.
    pub const fn packed(self) -> Pitch {
        Pitch {
            row: self.width,
            slice: self.width * self.height,
        }
    }
}

/// The bytes from the start of one row, and of one slice, to the start of the next.
/// Rows and slices never overlap, but `slice` need not be a multiple of `row`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitch {
    pub row: usize,
    pub slice: usize,
}

/// A strided box of bytes: the operand of every copy and fill, in one to three dimensions.
/// It starts at a [`Place`], or at an offset where the memory is not chosen yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region<Start = Place> {
    pub start: Start,
    pub extent: Extent,
    pub pitch: Pitch,
}

impl<Start> Region<Start> {
    pub const fn line(start: Start, size: usize) -> Self {
        Self::packed(start, Extent::line(size))
    }

    pub const fn packed(start: Start, extent: Extent) -> Self {
        Self {
            start,
            extent,
            pitch: extent.packed(),
        }
    }

    /// The same shape somewhere else.
    pub const fn at<Other>(&self, start: Other) -> Region<Other> {
        Region {
            start,
            extent: self.extent,
            pitch: self.pitch,
        }
    }

    pub const fn bytes(&self) -> usize {
        self.extent.bytes()
    }

    /// The distance from the first byte to just past the last.
    pub const fn span(&self) -> usize {
        if self.bytes() == 0 {
            return 0;
        }
        let last_slice = (self.extent.depth - 1) * self.pitch.slice;
        last_slice + (self.extent.height - 1) * self.pitch.row + self.extent.width
    }

    pub const fn is_contiguous(&self) -> bool {
        self.span() == self.bytes()
    }
}
