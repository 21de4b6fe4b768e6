from concurrent.futures import ThreadPoolExecutor

import dpnp
import numpy
import pytest
from dpnp.linalg import LinAlgError
from dpnp.scipy.linalg import lu_factor, lu_solve
from numpy.testing import assert_allclose, assert_array_equal

# On CUDA the first two go to cuSOLVER, and the last to the host.
BATCHES = [(), (3,), (4, 5)]


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


@pytest.mark.parametrize("batch", BATCHES, ids=str)
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_each_factorisation_gives_its_matrix_back(draw, batch, dtype):
    tall, sides = draw((*batch, 40, 25), dtype), draw((*batch, 25, 3), dtype)
    definite = adjoint(tall) @ tall
    # Well conditioned, so that one bound serves every draw. Its rows are rolled to need pivots.
    general = numpy.roll(
        definite + numpy.triu(definite, 1) / 4 + definite * numpy.eye(25, dtype=dtype), 1, axis=-2
    )
    x, a, g, b = map(dpnp.array, (tall, definite, general, sides))

    def same(got, expected):
        bound = 2000 * numpy.finfo(dtype).eps * abs(expected).max()
        assert_allclose(got.asnumpy(), expected, rtol=0, atol=bound)

    same(g @ dpnp.linalg.solve(g, b), sides)
    same(dpnp.linalg.inv(g), numpy.linalg.inv(general))
    for trans, of in enumerate([g, g.swapaxes(-1, -2), adjoint(g)]):
        same(of @ lu_solve(lu_factor(g), b, trans=trans), sides)
    same(dpnp.linalg.cholesky(a), numpy.linalg.cholesky(definite))
    same(dpnp.linalg.cholesky(a, upper=True), adjoint(numpy.linalg.cholesky(definite)))
    for mode in "reduced", "complete":
        same(dpnp.matmul(*dpnp.linalg.qr(x, mode)), tall)
    values, vectors = dpnp.linalg.eigh(dpnp.triu(a), "U")
    same(vectors * values[..., None, :] @ adjoint(vectors), definite)
    for full in False, True:
        u, s, vh = dpnp.linalg.svd(adjoint(x), full)
        same(u * s[..., None, :] @ vh[..., :25, :], adjoint(tall))


@pytest.mark.parametrize("batch", BATCHES, ids=str)
def test_a_singular_or_indefinite_matrix_raises(batch):
    a = numpy.tile(numpy.eye(3), (*batch, 1, 1))
    a.reshape(-1, 3, 3)[-1] = 1
    x = dpnp.array(a)
    with pytest.raises(LinAlgError, match="ingular"):
        dpnp.linalg.inv(x)
    for error in [LinAlgError, RuntimeError] if batch else [LinAlgError]:
        with pytest.raises(error, match="singular"):
            dpnp.linalg.solve(x, x)
    which = f" Errors in matrices with IDs: {a.size // 9 - 1}." if batch else ""
    with pytest.raises(LinAlgError, match=f"^Matrix is not positive definite.{which}$"):
        dpnp.linalg.cholesky(x)
    with pytest.warns(RuntimeWarning, match="Singular matrix"):
        lu_factor(x)
    assert_array_equal(dpnp.linalg.det(x).asnumpy(), numpy.linalg.det(a))


@pytest.mark.parametrize("upper", [False, True])
def test_cholesky_of_a_large_matrix_reads_only_its_triangle(draw, upper):
    a = draw((520, 520), "c16") + 999 * numpy.eye(520)
    numpy.fill_diagonal(a.imag, 0)
    factor = dpnp.linalg.cholesky(dpnp.array(a), upper=upper)
    assert_allclose(factor.asnumpy(), numpy.linalg.cholesky(a, upper=upper), atol=1e-12)


def test_eigenvalues_leave_a_column_major_matrix_alone(draw):
    a = draw((30, 30), "f8")
    x = dpnp.array(a, order="F")
    assert_allclose(dpnp.linalg.eigvalsh(x).asnumpy(), numpy.linalg.eigvalsh(a), atol=1e-12)
    assert_array_equal(x.asnumpy(), a)


def test_pivots_of_another_shape_are_refused(draw):
    a = dpnp.array(draw((4, 4), "f8"))
    factors, pivots = lu_factor(a)
    with pytest.raises(ValueError):
        lu_solve((factors, pivots[:2]), a)


def test_threads_with_queues_of_their_own(draw):
    systems = [draw((90, 90), "f8") + 40 * numpy.eye(90) for _ in range(4)]

    def invert(a):
        x = dpnp.array(a, sycl_queue=type(dpnp.ones(1).sycl_queue)())
        return [dpnp.linalg.inv(x) for _ in range(5)][-1].asnumpy()

    with ThreadPoolExecutor(4) as pool:
        for a, inverse in zip(systems, pool.map(invert, systems), strict=True):
            assert_allclose(a @ inverse, numpy.eye(90), atol=1e-12)
