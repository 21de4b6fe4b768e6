import os

import dpnp
import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

TYPES = ["f4", "f8", "c8", "c16"]
VIEWS = {
    "plain": lambda a: a,
    "column-major": lambda a: a.transpose().copy().transpose(),
    "reversed": lambda a: a[::-1].copy()[::-1],
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
}


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    "left, right",
    [
        ((5000,), (5000,)),
        ((70, 300), (300,)),
        ((300,), (300, 70)),
        ((131, 19), (19, 140)),
        ((13, 3000), (3000, 12)),
        ((9, 3, 4), (9, 4, 5)),
        ((1, 20, 7), (3, 7, 30)),
        ((4, 0), (0, 3)),
        ((0,), (0,)),
    ],
    ids=str,
)
def test_every_layout_gives_numpys_product(draw, dtype, left, right):
    a, b = draw(left, dtype), draw(right, dtype)
    for of_a in VIEWS.values():
        for of_b in VIEWS.values():
            assert_array_equal((of_a(dpnp.array(a)) @ of_b(dpnp.array(b))).asnumpy(), a @ b)


@pytest.mark.parametrize("given, result", [("i1", "i4"), ("i1", "f4"), ("f2", "f2")])
def test_narrow_types(draw, given, result):
    a, b = draw((33, 50), given), draw((50, 21), given)
    product = dpnp.matmul(dpnp.array(a), dpnp.array(b), dtype=result)
    assert_array_equal(product.asnumpy(), a.astype(result) @ b.astype(result), strict=True)


def test_a_matrix_by_its_transpose_and_a_conjugated_dot(draw):
    a = draw((40, 17), "c8")
    x = dpnp.array(a)
    assert_array_equal((x @ x.T).asnumpy(), a @ a.T)
    assert dpnp.vdot(x[:, 0], x[::-1, 1]) == numpy.vdot(a[:, 0], a[::-1, 1])


@pytest.mark.parametrize("order", "CF")
def test_the_output_may_have_any_order_or_be_an_input(draw, order):
    a = draw((2, 15, 15), "f4")
    x, out = dpnp.array(a), dpnp.full((15, 15), numpy.nan, dtype="f4", order=order)
    assert_array_equal(dpnp.matmul(x[0], x[1], out=out).asnumpy(), a[0] @ a[1])
    assert_array_equal(dpnp.matmul(x, x, out=x).asnumpy(), a @ a)


def test_a_read_only_output_is_refused():
    a, out = dpnp.ones((3, 3)), dpnp.zeros((3, 3))
    out.flags.writable = False
    with pytest.raises(ValueError, match="read-only"):
        dpnp.matmul(a, a + 1, out=out)
    assert not out.any()


def test_products_keep_their_place_among_kernels(draw):
    a = draw((64, 64), "f8") / 64
    x, expected = dpnp.array(a), a
    for _ in range(30):
        x, expected = dpnp.tanh(x @ x + 0.1), numpy.tanh(expected @ expected + 0.1)
    assert_allclose(x.asnumpy(), expected, atol=1e-9)


@pytest.mark.skipif(os.environ.get("FERRULE_DPNP") == "tf32", reason="TF32 was asked for")
def test_floats_keep_all_their_bits():
    a = dpnp.full((256, 256), 1 + 2**-20, dtype="f4")
    assert (a @ dpnp.eye(256, dtype="f4") == a).all()


def test_running_out_of_memory_raises_and_leaves_the_device_usable():
    tall = dpnp.ones((2**20, 2), dtype="f8")
    with pytest.raises(Exception, match="allocation failed"):
        tall @ tall.T
    assert_array_equal((tall.T @ tall).asnumpy(), numpy.full((2, 2), 2**20))
