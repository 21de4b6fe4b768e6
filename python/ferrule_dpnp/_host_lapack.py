"""Factorisations by oneMKL's LAPACK, through its Fortran interface. NumPy has no LU."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

from . import _onemkl
from ._routines import Operation, Option

Array = NDArray[Any]


class Scratch(NamedTuple):
    """A workspace, and its length. With no length, LAPACK is asked for one and is then told it."""

    dtype: numpy.dtype[Any]
    length: int | None = None


# Arrays are batches, whose matrices are passed one after another.
Argument = int | bytes | Array | Scratch


def factorise(
    operation: Operation, options: Option, a: Array, vector: Array, b: Array, c: Array
) -> list[int]:
    """Each array is contiguous, and its axes are the batch, the columns and the rows."""
    _, n, m = a.shape
    is_complex, work, real = a.dtype.kind == "c", Scratch(a.dtype), a.real.dtype
    side = b"L" if Option.LOWER in options else b"U"
    has_vectors = Option.VECTORS in options
    match operation:
        case Operation.LU:
            return _call("getrf", a, m, n, a, m, vector)
        case Operation.LU_SOLVE:
            if vector.min() < 1 or vector.max() > n:
                raise ValueError(f"A pivot is not one of the matrix's {n} rows.")
            of = {Option.TRANSPOSE: b"T", Option.ADJOINT: b"C"}.get(options, b"N")
            return _call("getrs", a, of, n, b.shape[1], a, n, vector, b, n)
        case Operation.CHOLESKY:
            return _call("potrf", a, side, n, a, n)
        case Operation.QR:
            return _call("geqrf", a, m, n, a, m, vector, work)
        case Operation.FORM_Q:
            name = "ungqr" if is_complex else "orgqr"
            return _call(name, a, m, n, vector.shape[2], a, m, vector, work)
        case Operation.EIGEN:
            name, job = "heevd" if is_complex else "syevd", b"V" if has_vectors else b"N"
            more = [*[Scratch(real)] * is_complex, Scratch(numpy.dtype("i8"))]
            return _call(name, a, job, side, n, a, n, vector, work, *more)
        case Operation.SVD:
            job = (b"A" if Option.FULL in options else b"S") if has_vectors else b"N"
            more = [Scratch(real, 5 * n)] * is_complex
            return _call("gesvd", a, job, job, m, n, a, m, vector, b, m, c, n, work, *more)


def _call(name: str, like: Array, *arguments: Argument) -> list[int]:
    """Calls the routine for `like`'s type, once for each matrix of the batch."""
    prefix = {"f": "s", "d": "d", "F": "c", "D": "z"}[like.dtype.char]
    function = _onemkl.function(f"{prefix}{name}_64")
    info = ctypes.c_int64()
    scratch = {
        place: numpy.zeros(it.length or 1, it.dtype)
        for place, it in enumerate(arguments)
        if isinstance(it, Scratch)
    }
    asked = [place for place in scratch if arguments[place][1] is None]  # type: ignore[index]

    def prepare(is_query: bool) -> Callable[[int], int]:
        pointers: list[Any] = []
        batches = []
        for place, it in enumerate(arguments):
            if isinstance(it, Scratch):
                pointers.append(scratch[place].ctypes)
                if place in asked:
                    pointers.append(_integer(-1 if is_query else scratch[place].size))
            elif isinstance(it, numpy.ndarray):
                pointers.append(ctypes.c_void_p())
                batches.append((pointers[-1], it.ctypes.data, it.strides[0]))
            else:
                pointers.append(_integer(it) if isinstance(it, int) else it)
        # Fortran passes the length of each string last.
        lengths = [ctypes.c_size_t(1) for it in arguments if isinstance(it, bytes)]
        pointers += [ctypes.byref(info), *lengths]

        def run(index: int) -> int:
            for pointer, start, stride in batches:
                pointer.value = start + index * stride
            function(*pointers)
            return info.value

        return run

    if asked:
        prepare(is_query=True)(0)
        for place in asked:
            # A large length comes back rounded, as a float.
            length = int(float(scratch[place][0].real) * 1.000001) + 1
            scratch[place] = numpy.empty(length, scratch[place].dtype)
    return list(map(prepare(is_query=False), range(len(like))))


def _integer(value: int) -> Any:
    return ctypes.byref(ctypes.c_int64(value))
