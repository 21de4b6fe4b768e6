"""oneMKL's public functions for the host, with 64-bit integers.

dpnp is linked with that library, so it is loaded already, whichever SYCL devices are listed.
"""

import ctypes
import functools
from collections.abc import Callable

from dpnp.backend.extensions.lapack import _lapack_impl


@functools.cache
def function(name: str) -> Callable[..., int]:
    """The dynamic linker also searches the libraries that dpnp's own was linked with."""
    found = ctypes.CDLL(_lapack_impl.__file__)[name]
    found.restype = ctypes.c_int64
    return found
