use crate::error::check_within;
use crate::{Buffer, Pod, Result};

/// A batch of matrices in a buffer, for [`Queue::matmul`](crate::Queue::matmul).
#[derive(Clone, Debug)]
pub struct Matrix<'a, T> {
    /// From its first element to its last.
    pub(crate) buffer: Buffer<'a, T>,
    pub(crate) shape: [usize; 3],
    pub(crate) strides: [usize; 3],
    pub(crate) is_conjugated: bool,
}

impl<'a, T: Pod> Matrix<'a, T> {
    /// One matrix at the start of `buffer`, row after row.
    pub fn new(buffer: &Buffer<'a, T>, rows: usize, columns: usize) -> Result<Self> {
        Self::strided(buffer, [1, rows, columns], [0, columns, 1])
    }

    /// `shape` counts the matrices, their rows and their columns, and `strides` are the elements from
    /// one of each to the next. A stride of 0 repeats, as when a batch shares one operand.
    pub fn strided(buffer: &Buffer<'a, T>, shape: [usize; 3], strides: [usize; 3]) -> Result<Self> {
        let reach = |end: usize, axis: usize| {
            end.saturating_add((shape[axis] - 1).saturating_mul(strides[axis]))
        };
        let len = match shape.contains(&0) {
            true => 0,
            false => (0..3).fold(1, reach),
        };
        Ok(Self {
            buffer: buffer.slice(check_within(0..len, buffer.len())?)?,
            shape,
            strides,
            is_conjugated: false,
        })
    }

    /// The same elements, with rows and columns exchanged. Nothing moves.
    #[must_use]
    pub fn transposed(mut self) -> Self {
        self.shape.swap(1, 2);
        self.strides.swap(1, 2);
        self
    }

    /// As [`transposed`](Self::transposed), and a product reads each element as its conjugate.
    #[must_use]
    pub fn adjoint(mut self) -> Self {
        self.is_conjugated ^= true;
        self.transposed()
    }
}
