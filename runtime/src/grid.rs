/// The work-items of a launch. A count, or an array of one to three, converts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub(crate) dimensions: u32,
    pub(crate) global: [usize; 3],
    pub(crate) group: Option<[usize; 3]>,
    pub(crate) offset: Option<[usize; 3]>,
}

impl Grid {
    /// `global` work-items in all, in groups of a size that the adapter would otherwise choose.
    pub fn grouped<const N: usize>(global: [usize; N], group: [usize; N]) -> Self {
        Self {
            group: Some(padded(group, 1)),
            ..global.into()
        }
    }

    /// The same work-items, with global ids that start at `offset`.
    #[must_use]
    pub fn with_offset<const N: usize>(self, offset: [usize; N]) -> Self {
        Self {
            dimensions: self.dimensions.max(N as u32),
            offset: Some(padded(offset, 0)),
            ..self
        }
    }
}

impl<const N: usize> From<[usize; N]> for Grid {
    fn from(global: [usize; N]) -> Self {
        Self {
            dimensions: N as u32,
            global: padded(global, 1),
            group: None,
            offset: None,
        }
    }
}

impl From<usize> for Grid {
    fn from(count: usize) -> Self {
        [count].into()
    }
}

pub fn padded<const N: usize>(given: [usize; N], unused: usize) -> [usize; 3] {
    const { assert!(1 <= N && N <= 3, "there are one to three dimensions") };
    std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(unused))
}
