"""Three distributions, each made from dpnp's exponential one as oneMKL makes it on a CPU.

On a GPU, dpnp's Gumbel and Rayleigh call BLAS from C++, and its Weibull has the inverse exponent.
"""

from collections.abc import Callable
from typing import Any

import dpnp
from dpnp.random import dpnp_iface_random

from ._routes import is_ours


def replace_functions() -> None:
    for convert in gumbel, rayleigh, weibull:
        _replace(f"dpnp_rng_{convert.__name__}", convert)


def gumbel(sample: dpnp.ndarray, location: float, scale: float) -> None:
    dpnp.log(sample, out=sample)
    sample *= -float(scale)
    sample += location


def rayleigh(sample: dpnp.ndarray, scale: float) -> None:
    sample *= 2
    dpnp.sqrt(sample, out=sample)
    sample *= scale


def weibull(sample: dpnp.ndarray, shape: float) -> None:
    sample **= 1 / float(shape)


def _replace(name: str, convert: Callable[..., None]) -> None:
    original = getattr(dpnp_iface_random, name)

    def function(*arguments: Any) -> Any:
        *parameters, size = arguments
        # These draw on the default device. With a last parameter of 0, they only fill the array.
        if parameters[-1] == 0 or not is_ours(dpnp.get_normalized_queue_device().sycl_device):
            return original(*arguments)
        result = dpnp_iface_random.dpnp_rng_exponential(1.0, size)
        convert(result.get_pyobj(), *parameters)
        return result

    setattr(dpnp_iface_random, name, function)
