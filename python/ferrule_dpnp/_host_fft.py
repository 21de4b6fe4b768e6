"""Transforms by oneMKL's DFTI interface, which uses all the host's cores where NumPy's uses one."""

from ctypes import byref, c_int64, c_void_p
from typing import Any

from numpy.typing import NDArray

from . import _onemkl

# The enumerators of mkl_dfti.h.
_NUMBER_OF_TRANSFORMS, _CONJUGATE_EVEN_STORAGE, _PLACEMENT = 7, 10, 11
_INPUT_DISTANCE, _OUTPUT_DISTANCE = 14, 15
_COMPLEX, _REAL, _SINGLE, _DOUBLE, _COMPLEX_COMPLEX, _NOT_IN_PLACE = 32, 33, 35, 36, 39, 44


def transform(
    source: NDArray[Any], target: NDArray[Any], lengths: tuple[int, ...], is_inverse: bool
) -> None:
    """Each array is contiguous, with a row for each transform. A real one has a single axis."""
    domain = _COMPLEX if source.dtype == target.dtype else _REAL
    precision = _SINGLE if source.dtype.char in "fF" else _DOUBLE
    sizes = c_int64(lengths[0]) if len(lengths) == 1 else (c_int64 * len(lengths))(*lengths)
    settings = {
        _PLACEMENT: _NOT_IN_PLACE,
        _NUMBER_OF_TRANSFORMS: len(source),
        _INPUT_DISTANCE: source.shape[1],
        _OUTPUT_DISTANCE: target.shape[1],
    }
    if domain == _REAL:
        settings[_CONJUGATE_EVEN_STORAGE] = _COMPLEX_COMPLEX
    descriptor = c_void_p()
    _call("CreateDescriptor", byref(descriptor), precision, domain, c_int64(len(lengths)), sizes)
    try:
        for setting, value in settings.items():
            _call("SetValue", descriptor, setting, c_int64(value))
        _call("CommitDescriptor", descriptor)
        name = "ComputeBackward" if is_inverse else "ComputeForward"
        _call(name, descriptor, source.ctypes, target.ctypes)
    finally:
        _call("FreeDescriptor", byref(descriptor))


def _call(name: str, *arguments: object) -> None:
    if status := _onemkl.function(f"Dfti{name}")(*arguments):
        raise RuntimeError(f"oneMKL's Dfti{name} failed with status {status}.")
