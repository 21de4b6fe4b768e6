"""dpnp's BLAS functions, each of which is a product."""

from dpnp.backend.extensions.blas import _blas_impl
from dpnp.tensor import usm_ndarray

from ._chain import Chain
from ._routes import multiply, replace
from ._routines import Matrices, Product


def replace_functions() -> None:
    for name, function in {
        "_dot": dot,
        "_dotu": dot,
        "_dotc": conjugated_dot,
        "_gemv": gemv,
        "_gemm": gemm,
        "_gemm_batch": gemm,
        "_syrk": syrk,
    }.items():
        replace(_blas_impl, name, function)  # type: ignore[arg-type]


def dot(chain: Chain, x: usm_ndarray, y: usm_ndarray, result: usm_ndarray) -> None:
    multiply(chain, Product(Matrices.of(x).transposed(), Matrices.of(y), Matrices.of(result)))


def conjugated_dot(chain: Chain, x: usm_ndarray, y: usm_ndarray, result: usm_ndarray) -> None:
    row = Matrices.of(x).transposed()
    multiply(chain, Product(row, Matrices.of(y), Matrices.of(result), conjugates_a=True))


def gemv(chain: Chain, a: usm_ndarray, x: usm_ndarray, y: usm_ndarray, transposes: bool) -> None:
    matrix = Matrices.of(a).transposed() if transposes else Matrices.of(a)
    multiply(chain, Product(matrix, Matrices.of(x), Matrices.of(y)))


def gemm(chain: Chain, a: usm_ndarray, b: usm_ndarray, c: usm_ndarray) -> bool:
    """Says whether the result is row-major. dpnp reads `c` as it is only if that is true of `c`."""
    left, right, result = Matrices.of(a), Matrices.of(b), Matrices.of(c)
    if not {left.shape[0], right.shape[0]} <= {1, result.shape[0]}:
        raise ValueError("Array shapes do not match.")
    multiply(chain, Product(left, right, result))
    return result.strides[1:] != (1, result.shape[1])


def syrk(chain: Chain, a: usm_ndarray, c: usm_ndarray) -> None:
    multiply(chain, Product(Matrices.of(a), Matrices.of(a).transposed(), Matrices.of(c)))
