"""dpnp's FFT functions. The arrays' own strides are used, which its descriptors only repeat."""

import math
from collections.abc import Sequence
from typing import Any

from dpctl import SyclEvent, SyclQueue
from dpnp.backend.extensions.fft import _fft_impl
from dpnp.fft import dpnp_utils_fft
from dpnp.tensor import usm_ndarray

from ._chain import Chain
from ._routes import is_ours, transform
from ._routines import Matrices, Transform


def replace_functions() -> None:
    for kind in "Complex64", "Complex128", "Real32", "Real64":
        name = f"{kind}Descriptor"
        setattr(_fft_impl, name, _uncommitted(getattr(_fft_impl, name)))
    in_place, out_of_place = _fft_impl._fft_in_place, _fft_impl._fft_out_of_place
    scale = dpnp_utils_fft._scale_result

    def fft_in_place(
        descriptor: Any, a: usm_ndarray, is_forward: bool, depends: Sequence[SyclEvent] = ()
    ) -> Any:
        if not is_ours(a.sycl_device):
            return in_place(descriptor, a, is_forward, depends=depends)
        return fft_out_of_place(descriptor, a, a, is_forward, depends)

    def fft_out_of_place(
        descriptor: Any,
        a: usm_ndarray,
        result: usm_ndarray,
        is_forward: bool,
        depends: Sequence[SyclEvent] = (),
    ) -> Any:
        if not is_ours(a.sycl_device):
            return out_of_place(descriptor, a, result, is_forward, depends=depends)
        with Chain(a.sycl_queue, depends) as chain:
            fft(chain, descriptor.lengths, a, result, is_forward)
            return chain.end()

    def scale_result(
        result: Any, shape: Any, norm: str | None, is_forward: bool, index: int
    ) -> Any:
        """dpnp divides even by 1, which takes longer than the transform."""
        is_unscaled = norm != "ortho" and is_forward != (norm == "forward")
        if is_unscaled and is_ours(result.sycl_device):
            return result
        return scale(result, shape, norm, is_forward, index)

    _fft_impl._fft_in_place, _fft_impl._fft_out_of_place = fft_in_place, fft_out_of_place
    dpnp_utils_fft._scale_result = scale_result


def _uncommitted(original: Any) -> type:
    class Descriptor(original):  # type: ignore[misc]
        """Remembers its lengths, and is never committed to one of our GPUs."""

        def __init__(self, lengths: int | Sequence[int]) -> None:
            super().__init__(lengths)
            self.lengths = tuple(lengths) if isinstance(lengths, Sequence) else (lengths,)

        def commit(self, queue: SyclQueue) -> None:
            if not is_ours(queue.sycl_device):
                super().commit(queue)

    return Descriptor


def fft(
    chain: Chain, lengths: tuple[int, ...], a: usm_ndarray, result: usm_ndarray, is_forward: bool
) -> None:
    """Goes through a copy on each side that the routine cannot take as it lies."""
    is_real, rank = a.dtype != result.dtype, len(lengths)
    if is_real and not is_forward:
        # The routine overwrites this input, of which dpnp passes more than is used.
        a = chain.copy(a[..., : lengths[-1] // 2 + 1])
    axes = list(range(-rank, 0))
    if not is_real and rank > 1:
        by_stride = sorted(axes, key=lambda axis: -a.strides[axis])
        if _flatten(a, by_stride) and _flatten(result, by_stride):
            axes = by_stride
    source = _flatten(a, axes, is_real) or _dense(chain.copy(a), rank)
    in_place = _flatten(result, axes, is_real)
    target = in_place or _dense(chain.empty(result.shape, result.dtype), rank)
    transform(chain, Transform(source, target, tuple(lengths[it] for it in axes), not is_forward))
    if not in_place:
        chain.copy(target.array, result)


def _flatten(array: usm_ndarray, axes: list[int], is_real: bool = False) -> Matrices | None:
    """The array as vectors that list its points along `axes`, if one stride does that."""
    shape, strides = array.shape, array.strides
    batch, distance = (shape[0], strides[0]) if array.ndim > len(axes) else (1, 1)
    axes = [axis for axis in axes if shape[axis] != 1]
    step, points = strides[axes[-1]] if axes else 1, 1
    for axis in reversed(axes):
        if strides[axis] != step * points:
            return None
        points *= shape[axis]
    if step <= 0 or batch > 1 and distance <= 0:
        return None
    # Reals are read in pairs.
    if is_real and (step != 1 or array.dtype.kind == "f" and array._pointer % (2 * array.itemsize)):
        return None
    return Matrices(array, (batch, points, 1), (distance, step, 1))


def _dense(array: usm_ndarray, rank: int) -> Matrices:
    points = math.prod(array.shape[-rank:])
    return Matrices.by_columns(array, (array.size // points, points, 1))
