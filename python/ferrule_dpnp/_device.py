"""The fast route: the kernels of `ferrule_routines.h`, as commands on dpnp's queue."""

import ctypes
import functools
import struct
import threading
from collections.abc import Callable

import numpy
from dpctl import RawKernelArg, SyclContext, SyclDevice, SyclEvent, SyclQueue
from dpctl._sycl_queue import SyclKernelSubmitError
from dpctl.memory import MemoryUSMHost
from dpctl.program import SyclKernel, create_program_from_spirv

from ._chain import Chain
from ._routines import Factorisation, Matrices, Operation, Product, Transform
from ._settings import MODE

_IL = struct.pack(
    "15I8s",
    *(0x07230203, 0x10000, 0, 1, 0, 0x20011, 4, 0x20011, 5, 0x20011, 6, 0x3000E, 2, 2, 0x30004),
    b"ferrule",
)
_TYPES = {numpy.dtype(it): code for code, it in enumerate("i1 i4 i8 f2 f4 f8 c8 c16".split())}
_CONJUGATE_A = 1
_ALLOW_TF32 = 4
_NULL = ctypes.c_uint64(0)
# No routine gives this info, so it shows that one never ran.
_UNWRITTEN = -(2**31)
# An array of this many bytes gets a block of its own from the driver.
_LARGE = 32 << 20


class _Unfinished(threading.local):
    """The latest large routines. A loop that ran far ahead of the device would need new memory for
    each result and workspace, which takes longer than a transform."""

    def __init__(self) -> None:
        self.events: list[SyclEvent] = []

    def add(self, event: SyclEvent) -> None:
        self.events.append(event)
        if len(self.events) > 2:
            self.events.pop(0).wait()


_unfinished = _Unfinished()


@functools.lru_cache(maxsize=64)
def kernel(context: SyclContext, device: SyclDevice, name: str) -> SyclKernel | None:
    """None if the device lacks it. The adapter then logs why."""
    program = create_program_from_spirv(SyclQueue(context, device), _IL)
    return program.get_sycl_kernel(name) if program.has_sycl_kernel(name) else None


def multiply(chain: Chain, kernel: SyclKernel, product: Product) -> None:
    a, b, c, conjugates_a = product
    flags = _CONJUGATE_A * conjugates_a | _ALLOW_TF32 * (MODE == "tf32")
    head = struct.pack("3I4Q", _type(a), _type(c), flags, *c.shape, a.shape[2])
    _launch(chain, kernel, head + _layouts(a, b, c) + struct.pack("4d", 1, 0, 0, 0), [a, b, c])


def transform(chain: Chain, kernel: SyclKernel, transform: Transform) -> None:
    source, target, lengths, is_inverse = transform
    sizes = source.shape[0], *(1, 1, *lengths)[-3:]
    head = struct.pack("3I4Q", _type(source), _type(target), is_inverse, *sizes)
    _launch(chain, kernel, head + _layouts(source, target), [source, target])


def factorise(chain: Chain, kernel: SyclKernel, work: Factorisation) -> Callable[[], list[int]]:
    """Gives a function that waits for the routine, and returns each matrix's info."""
    operation, a, vector, b, c, options = work
    k = b.shape[2] if b and operation == Operation.LU_SOLVE else vector.shape[1] if vector else 0
    memory = MemoryUSMHost(4 * a.shape[0], queue=chain.queue)
    info = numpy.frombuffer(memory, numpy.int32)
    info.fill(_UNWRITTEN)
    head = struct.pack("3I4Q", operation, _type(a), options, *a.shape, k)
    _launch(chain, kernel, head + _layouts(a, vector, b, c), [a, vector, b, c], memory)
    [event] = chain.depends

    def wait() -> list[int]:
        event.wait()
        if info[0] == _UNWRITTEN:
            raise _failure(kernel)
        return list(info.tolist())

    return wait


def _type(matrices: Matrices) -> int:
    return _TYPES[matrices.array.dtype]


def _layouts(*arrays: Matrices | None) -> bytes:
    layouts = ((it.array._element_offset, *it.strides) if it else (0,) * 4 for it in arrays)
    return b"".join(struct.pack("4q", *layout) for layout in layouts)


def _launch(
    chain: Chain,
    kernel: SyclKernel,
    description: bytes,
    arrays: list[Matrices | None],
    *others: MemoryUSMHost,
) -> None:
    memory = [*(it.array.usm_data if it else _NULL for it in arrays), *others]
    arguments = [RawKernelArg(description), *memory]
    try:
        event = chain.queue.submit_async(kernel, arguments, [1], None, chain.depends)
    except SyclKernelSubmitError as error:
        raise _failure(kernel) from error
    chain.add((chain.queue._submit_keep_args_alive(memory, [event]), event))
    if arrays[-1] and arrays[-1].array.nbytes >= _LARGE:
        _unfinished.add(event)


def _failure(kernel: SyclKernel) -> RuntimeError:
    """dpctl passes on no cause."""
    return RuntimeError(
        f"{kernel.get_function_name()} failed on the device, most likely for want of memory. "
        "Run with FERRULE_LOG=debug to see the cause."
    )
