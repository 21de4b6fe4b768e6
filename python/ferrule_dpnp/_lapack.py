"""dpnp's LAPACK functions. Each reads its arrays' memory as column-major matrices."""

from collections.abc import Callable

from dpnp import tensor
from dpnp.backend.extensions.lapack import _lapack_impl
from dpnp.backend.extensions.lapack._lapack_impl import LinAlgError, Transpose
from dpnp.tensor import usm_ndarray as Array
from dpnp.tensor._tensor_impl import _eye

from ._chain import Chain
from ._routes import factorise, replace
from ._routines import Factorisation, Matrices, Operation, Option

columns = Matrices.by_columns
# cuSOLVER factorises a lower triangle twice as fast as an upper one. From here on, that is worth
# two transposed copies.
_LARGE_ORDER = 512


class BatchError(LinAlgError, RuntimeError):  # type: ignore[misc]
    """dpnp documents LinAlgError, and on a CPU raises RuntimeError. Either catches this."""


def replace_functions() -> None:
    functions: dict[str, Callable[..., None]] = {
        "getrf": getrf,
        "getrf_batch": getrf_batch,
        "getri_batch": getri_batch,
        "getrs": getrs,
        "getrs_batch": getrs_batch,
        "gesv": gesv,
        "gesv_batch": gesv,
        "potrf": potrf,
        "potrf_batch": potrf_batch,
        "geqrf": geqrf,
        "geqrf_batch": geqrf_batch,
        "orgqr": orgqr,
        "ungqr": orgqr,
        "orgqr_batch": orgqr_batch,
        "ungqr_batch": orgqr_batch,
        "syevd": syevd,
        "heevd": syevd,
        "syevd_batch": syevd,
        "heevd_batch": syevd,
        "gesvd": gesvd,
        "gesvd_batch": gesvd,
    }
    for name, function in functions.items():
        replace(_lapack_impl, f"_{name}", function)


def getrf(chain: Chain, a: Array, pivots: Array, infos: list[int]) -> None:
    m, n = a.shape
    getrf_batch(chain, a, pivots, infos, m, n, 0, 0, 1)


def getrf_batch(
    chain: Chain,
    a: Array,
    pivots: Array,
    infos: list[int],
    m: int,
    n: int,
    stride: int,
    pivot_stride: int,
    batch: int,
) -> None:
    vector = columns(pivots, (batch, min(m, n), 1), pivot_stride)
    work = Factorisation(Operation.LU, columns(a, (batch, m, n), stride), vector)
    infos[:] = factorise(chain, work)()


def getri_batch(
    chain: Chain,
    a: Array,
    pivots: Array,
    infos: list[int],
    n: int,
    stride: int,
    pivot_stride: int,
    batch: int,
) -> None:
    """Solves for the identity. dpnp has already raised if a matrix is singular."""
    identity = chain.empty((n, n), a.dtype)
    chain.add(_eye(0, identity, chain.queue, chain.depends))
    factors = chain.copy(a)
    chain.copy(tensor.broadcast_to(identity, a.shape), a)
    getrs_batch(chain, factors, pivots, a, Transpose.N, n, n, n * n, pivot_stride, stride, batch)


def getrs(chain: Chain, a: Array, pivots: Array, b: Array, of: Transpose) -> None:
    n = a.shape[0]
    if a.shape != (n, n) or pivots.shape != (n,) or b.ndim > 2:
        raise ValueError(f"Shapes {a.shape}, {pivots.shape} and {b.shape} do not make a system.")
    getrs_batch(chain, a, pivots, b, of, n, b.size // n, 0, 0, 0, 1)


def getrs_batch(
    chain: Chain,
    a: Array,
    pivots: Array,
    b: Array,
    of: Transpose,
    n: int,
    k: int,
    stride: int,
    pivot_stride: int,
    b_stride: int,
    batch: int,
) -> None:
    if pivots.dtype != tensor.int64:
        raise ValueError("The type of 'ipiv_array' must be int64.")
    if a.size < batch * n * n or pivots.size < batch * n or b.size < batch * n * k:
        raise ValueError(f"Shapes {a.shape}, {pivots.shape} and {b.shape} do not make systems.")
    work = Factorisation(
        Operation.LU_SOLVE,
        columns(a, (batch, n, n), stride),
        columns(pivots if pivots.flags.c_contiguous else chain.copy(pivots), (batch, n, 1)),
        columns(b, (batch, n, k), b_stride),
        options={Transpose.T: Option.TRANSPOSE, Transpose.C: Option.ADJOINT}.get(of, Option.NONE),
    )
    factorise(chain, work)


def gesv(chain: Chain, a: Array, b: Array) -> None:
    """The batch is the last axis, if there is one."""
    n, batch = a.shape[0], _last_axis(a)
    if b.shape[0] != n or a.ndim == 3 and b.shape[-1] != batch:
        raise ValueError(f"The shapes {a.shape} and {b.shape} of the system do not match.")
    matrices = columns(a, (batch, n, n))
    pivots = columns(chain.empty((batch, n), tensor.int64), (batch, n, 1))
    infos = factorise(chain, Factorisation(Operation.LU, matrices, pivots))
    # It is submitted before the wait, so that the device does not idle.
    sides = columns(b, (batch, n, b.size // (batch * n)))
    factorise(chain, Factorisation(Operation.LU_SOLVE, matrices, pivots, sides))
    if any(infos()):
        error = BatchError if a.ndim == 3 else LinAlgError
        raise error("The input coefficient matrix is singular.")


def potrf(chain: Chain, a: Array, is_lower: int) -> None:
    n = len(a)
    if is_lower or n < _LARGE_ORDER:
        failed = _cholesky(chain, columns(a, (1, n, n)), is_lower)
    else:
        transposed = chain.copy(a.T)
        failed = _cholesky(chain, columns(transposed, (1, n, n)), is_lower=True)
        chain.copy(transposed.T, a)
    if failed:
        raise LinAlgError("Matrix is not positive definite.")


def potrf_batch(chain: Chain, a: Array, is_lower: int, n: int, stride: int, batch: int) -> None:
    if failed := _cholesky(chain, columns(a, (batch, n, n), stride), is_lower):
        which = ", ".join(map(str, failed))
        raise LinAlgError(f"Matrix is not positive definite. Errors in matrices with IDs: {which}.")


def geqrf(chain: Chain, a: Array, tau: Array) -> None:
    n, m = a.shape
    geqrf_batch(chain, a, tau, m, n, 0, 0, 1)


def geqrf_batch(
    chain: Chain, a: Array, tau: Array, m: int, n: int, stride: int, tau_stride: int, batch: int
) -> None:
    vector = columns(tau, (batch, min(m, n), 1), tau_stride)
    factorise(chain, Factorisation(Operation.QR, columns(a, (batch, m, n), stride), vector))


def orgqr(chain: Chain, m: int, n: int, k: int, a: Array, tau: Array) -> None:
    orgqr_batch(chain, a, tau, m, n, k, 0, 0, 1)


def orgqr_batch(
    chain: Chain,
    a: Array,
    tau: Array,
    m: int,
    n: int,
    k: int,
    stride: int,
    tau_stride: int,
    batch: int,
) -> None:
    vector = columns(tau, (batch, k, 1), tau_stride)
    factorise(chain, Factorisation(Operation.FORM_Q, columns(a, (batch, m, n), stride), vector))


def syevd(chain: Chain, has_vectors: int, is_lower: int, a: Array, values: Array) -> None:
    n, batch = a.shape[0], _last_axis(a)
    if not has_vectors and a.ndim == 2:
        # dpnp may pass the user's own array, which the routine would destroy.
        a = chain.copy(a.T)
    options = Option.VECTORS * has_vectors | Option.LOWER * is_lower
    matrices, vector = columns(a, (batch, n, n)), columns(values, (batch, n, 1))
    work = Factorisation(Operation.EIGEN, matrices, vector, options=Option(options))
    if any(factorise(chain, work)()):
        raise BatchError("Eigenvalues did not converge.")


def gesvd(chain: Chain, job: int, _: int, a: Array, values: Array, u: Array, vt: Array) -> None:
    """dpnp gives no matrix with more columns than rows, and the same job for both sides."""
    (m, n), batch = a.shape[:2], _last_axis(a)
    work = Factorisation(Operation.SVD, columns(a, (batch, m, n)), columns(values, (batch, n, 1)))
    if job != ord("N"):
        options = Option.VECTORS | (Option.FULL if job == ord("A") else Option.NONE)
        left, right = columns(u, (batch, m, u.shape[1])), columns(vt, (batch, n, n))
        work = work._replace(b=left, c=right, options=options)
    if any(factorise(chain, work)()):
        raise BatchError("SVD did not converge.")


def _cholesky(chain: Chain, matrices: Matrices, is_lower: int) -> list[int]:
    """Gives the index of each matrix that is not positive definite."""
    options = Option.LOWER if is_lower else Option.NONE
    infos = factorise(chain, Factorisation(Operation.CHOLESKY, matrices, options=options))
    return [index for index, info in enumerate(infos()) if info]


def _last_axis(a: Array) -> int:
    """The batch, for the functions that put it last."""
    return int(a.shape[2]) if a.ndim == 3 else 1
