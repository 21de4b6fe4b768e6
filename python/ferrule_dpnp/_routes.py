"""Which queues we serve, and which route each routine takes on them."""

import functools
import json
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from dpctl import SyclDevice, SyclEvent, backend_type
from dpctl.program import SyclKernel

from . import _device, _host
from ._chain import Chain
from ._routines import Factorisation, Matrices, Product, Transform
from ._settings import MODE

# A library takes the matrices of a batch one by one, each in about the time that the host takes for
# one of this many elements. So the host is faster for all but a few smaller ones.
_SMALL_MATRIX = 32 * 32
_FEW_MATRICES = 8


@functools.cache
def is_ours(device: SyclDevice) -> bool:
    """Whether it is a GPU of Ferrule's, on the listing that runs dpnp's kernels."""
    is_listed = device.backend == backend_type.opencl
    return bool(device.is_gpu and is_listed and device.sycl_platform.name.startswith("Ferrule "))


def replace(module: ModuleType, name: str, ours: Callable[..., bool | None]) -> None:
    """`ours` takes a chain for the queue and `depends`. What it returns follows the events."""
    original, count = getattr(module, name), ours.__code__.co_argcount

    @functools.wraps(original)
    def function(*arguments: Any, depends: Sequence[SyclEvent] = ()) -> Any:
        if len(arguments) > count:
            *given, depends = arguments
            arguments = tuple(given)
        queue = arguments[0]
        if not is_ours(queue.sycl_device):
            return original(*arguments, depends=depends)
        with Chain(queue, depends) as chain:
            extra = ours(chain, *arguments[1:])
            return chain.end() if extra is None else (*chain.end(), extra)

    setattr(module, name, function)


def multiply(chain: Chain, product: Product) -> None:
    _check_writable(product.c)
    if kernel := _kernel(chain, "product"):
        _device.multiply(chain, kernel, product)
    else:
        _host.multiply(chain, product)
        _count("products on the host")


def transform(chain: Chain, transform: Transform) -> None:
    _check_writable(transform.output)
    if kernel := _kernel(chain, "transform"):
        _device.transform(chain, kernel, transform)
    else:
        _host.transform(chain, transform)
        _count("transforms on the host")


def factorise(chain: Chain, work: Factorisation) -> Callable[[], list[int]]:
    """Gives a function that waits for the routine, and returns each matrix's info."""
    batch, rows, columns = work.a.shape
    if 0 in work.a.shape or work.b and 0 in work.b.shape:
        return lambda: [0] * batch
    are_small = batch > _FEW_MATRICES and rows * columns < _SMALL_MATRIX
    if not are_small and (kernel := _kernel(chain, "factorisation")):
        return _device.factorise(chain, kernel, work)
    infos = _host.factorise(chain, work)
    _count("batches of small matrices on the host" if are_small else "factorisations on the host")
    return lambda: infos


def _kernel(chain: Chain, family: str) -> SyclKernel | None:
    if MODE == "host":
        return None
    return _device.kernel(chain.queue.sycl_context, chain.queue.sycl_device, f"ferrule_{family}")


def _check_writable(output: Matrices) -> None:
    if not output.array.flags.writable:
        raise ValueError("output array is read-only.")


def _count(route: str) -> None:
    """For `ferrule run --summary`, which hears of the other routes from the adapter."""
    if path := os.environ.get("_FERRULE_TOTALS"):
        with open(path, "a") as totals:
            totals.write(json.dumps({"routines": {route: 1}}) + "\n")
