"""The distributions that dpnp cannot draw on our GPUs.

Its Gumbel and Rayleigh call BLAS from C++, and its Weibull has the inverse exponent. Each is made
here from its exponential sample, so a seed gives the values that it gives on a CPU.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import dpnp
import numpy
from dpnp.random import dpnp_iface_random

from ._routes import is_ours


def replace_functions() -> None:
    for convert in gumbel, rayleigh, weibull:
        _replace(f"dpnp_rng_{convert.__name__}", convert)
    original = dpnp_iface_random.dpnp_rng_multivariate_normal

    def function(mean: Any, covariance: Any, shape: list[int]) -> Any:
        if not _draws_on_our_gpu():
            return original(mean, covariance, shape)
        sample = multivariate_normal(mean.get_pyobj(), covariance.get_pyobj(), shape)
        return SimpleNamespace(get_pyobj=lambda: sample)

    dpnp_iface_random.dpnp_rng_multivariate_normal = function


def multivariate_normal(mean: dpnp.ndarray, covariance: dpnp.ndarray, shape: list[int]) -> Any:
    """dpnp's own raises, because it puts its two arguments on different queues."""
    _, variances, axes = numpy.linalg.svd(covariance.asnumpy())
    factor = dpnp.asarray(numpy.sqrt(variances)[:, None] * axes)
    return dpnp.random.standard_normal(tuple(shape)) @ factor + dpnp.asarray(mean.asnumpy())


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


def _draws_on_our_gpu() -> bool:
    return is_ours(dpnp.get_normalized_queue_device().sycl_device)


def _replace(name: str, convert: Callable[..., None]) -> None:
    original = getattr(dpnp_iface_random, name)

    def function(*arguments: Any) -> Any:
        *parameters, size = arguments
        # With a last parameter of 0, the original only fills the array.
        if parameters[-1] == 0 or not _draws_on_our_gpu():
            return original(*arguments)
        result = dpnp_iface_random.dpnp_rng_exponential(1.0, size)
        convert(result.get_pyobj(), *parameters)
        return result

    setattr(dpnp_iface_random, name, function)
