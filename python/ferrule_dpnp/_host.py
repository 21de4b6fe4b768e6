"""The host route: copy, compute on the CPU, and copy back. It needs no SYCL device for the CPU."""

from typing import Any

import numpy
from dpnp import tensor
from numpy.typing import NDArray

from . import _host_fft, _host_lapack
from ._chain import Chain
from ._routines import Factorisation, Matrices, Operation, Option, Product, Transform


def multiply(chain: Chain, product: Product) -> None:
    dtype = product.c.array.dtype
    a, b = (_download(chain, it).astype(dtype, copy=False) for it in (product.a, product.b))
    with numpy.errstate(all="ignore"):
        _upload(chain, product.c, (a.conj() if product.conjugates_a else a) @ b)


def transform(chain: Chain, transform: Transform) -> None:
    source, target, lengths, is_inverse = transform
    points = numpy.ascontiguousarray(_download(chain, source)[..., 0])
    result = numpy.empty(target.shape[:2], target.array.dtype)
    _host_fft.transform(points, result, lengths, is_inverse)
    _upload(chain, target, result.reshape(target.shape))


def factorise(chain: Chain, work: Factorisation) -> list[int]:
    operation, arrays = work.operation, (work.a, work.vector, work.b, work.c)
    # Which of the four it reads and writes.
    reads, writes = {
        Operation.LU_SOLVE: ({0, 1, 2}, {2}),
        Operation.FORM_Q: ({0, 1}, {0}),
        Operation.SVD: ({0}, {1, 2, 3}),
    }.get(operation, ({0}, {0, 1, 2, 3}))
    if operation == Operation.EIGEN and Option.VECTORS not in work.options:
        writes = {1}

    def on_host(index: int, matrices: Matrices | None) -> NDArray[Any]:
        if matrices is None:
            return numpy.empty((work.a.shape[0], 0, 0))
        if index in reads:
            return numpy.ascontiguousarray(_download(chain, matrices.transposed()))
        return numpy.empty(matrices.transposed().shape, matrices.array.dtype)

    copies = [on_host(index, it) for index, it in enumerate(arrays)]
    infos = _host_lapack.factorise(operation, work.options, *copies)
    for index, matrices in enumerate(arrays):
        if matrices and index in writes:
            _upload(chain, matrices.transposed(), copies[index])
    return infos


def _download(chain: Chain, matrices: Matrices) -> NDArray[Any]:
    if 0 in matrices.shape:
        return numpy.empty(matrices.shape, matrices.array.dtype)
    view = matrices.view()
    # `asnumpy` copies the whole allocation.
    if view.usm_data.nbytes > 2 * view.nbytes:
        view = chain.copy(view)
    chain.wait()
    return numpy.asarray(tensor.asnumpy(view))


def _upload(chain: Chain, matrices: Matrices, values: NDArray[Any]) -> None:
    chain.wait()
    matrices.view()[...] = values
