"""The three kinds of routine, as `ferrule_routines.h` describes them. Both routes take these."""

import enum
from typing import NamedTuple

from dpnp.tensor import usm_ndarray

Axes = tuple[int, int, int]


class Matrices(NamedTuple):
    """A batch of matrices over an array's memory, from its first element."""

    array: usm_ndarray
    # The batch, the rows and the columns.
    shape: Axes
    # In elements.
    strides: Axes

    @classmethod
    def of(cls, array: usm_ndarray) -> "Matrices":
        """The array as it is. A vector is one column, and a batch of one fits any batch."""
        before = () if array.ndim == 3 else (1,)
        batch, rows, columns = (before + array.shape + (1, 1))[:3]
        distance, down, across = (before + array.strides + (0, 0))[:3]
        return cls(array, (batch, rows, columns), (distance if batch > 1 else 0, down, across))

    @classmethod
    def by_columns(cls, array: usm_ndarray, shape: Axes, stride: int | None = None) -> "Matrices":
        """The array's memory as LAPACK reads it, whatever the array's own shape."""
        _, rows, columns = shape
        return cls(array, shape, (rows * columns if stride is None else stride, 1, rows))

    def transposed(self) -> "Matrices":
        (batch, rows, columns), (distance, down, across) = self.shape, self.strides
        return Matrices(self.array, (batch, columns, rows), (distance, across, down))

    def view(self) -> usm_ndarray:
        array = self.array
        memory, offset = array.usm_data, array._element_offset
        return usm_ndarray(self.shape, array.dtype, self.strides, memory, offset)


class Product(NamedTuple):
    a: Matrices
    b: Matrices
    c: Matrices
    conjugates_a: bool = False


class Transform(NamedTuple):
    input: Matrices
    output: Matrices
    lengths: tuple[int, ...]
    is_inverse: bool


class Operation(enum.IntEnum):
    LU = 0
    LU_SOLVE = 1
    CHOLESKY = 2
    QR = 3
    FORM_Q = 4
    EIGEN = 5
    SVD = 6


class Option(enum.IntFlag):
    NONE = 0
    LOWER = 1
    VECTORS = 2
    FULL = 4
    TRANSPOSE = 8
    ADJOINT = 16


class Factorisation(NamedTuple):
    operation: Operation
    a: Matrices
    vector: Matrices | None = None
    b: Matrices | None = None
    c: Matrices | None = None
    options: Option = Option.NONE
