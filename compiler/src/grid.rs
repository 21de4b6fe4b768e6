//! What every kernel is told of its launch, in an argument after its own.

/// The range that a program asked for. A driver may be given it in several parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub offset: [u64; 3],
    /// The work-items along each axis.
    pub size: [u64; 3],
    /// The groups along each axis, in all parts together.
    pub groups: [u32; 3],
    /// Where this part begins.
    pub first_group: [u32; 3],
    pub dimensions: u32,
}

impl Grid {
    pub const BYTES: usize = 80;
    /// Where the argument has each field.
    pub(crate) const OFFSET: usize = 0;
    pub(crate) const SIZE: usize = 24;
    pub(crate) const GROUPS: usize = 48;
    pub(crate) const FIRST_GROUP: usize = 60;
    pub(crate) const DIMENSIONS: usize = 72;

    /// The field `groups` of an argument.
    pub fn groups_in(bytes: &[u8; Self::BYTES]) -> [u32; 3] {
        [0, 1, 2].map(|axis| u32::from_ne_bytes(bytes.as_chunks().0[Self::GROUPS / 4 + axis]))
    }

    /// The argument, laid out as `Grid` in `emit/library/base.h`.
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        let (wide, narrow) = bytes.split_at_mut(size_of::<[u64; 6]>());
        let sizes = [self.offset, self.size];
        for (word, size) in wide.as_chunks_mut().0.iter_mut().zip(sizes.as_flattened()) {
            *word = size.to_ne_bytes();
        }
        let counts = [self.groups, self.first_group, [self.dimensions, 0, 0]];
        for (word, count) in (narrow.as_chunks_mut().0.iter_mut()).zip(counts.as_flattened()) {
            *word = count.to_ne_bytes();
        }
        bytes
    }
}
