"""Ferrule's Python package, through stock dpnp, on the default device. `run` runs it."""

import dpnp
import numpy
import pytest


@pytest.fixture(autouse=True, scope="session")
def on_a_gpu():
    device = dpnp.ones(1).sycl_device
    assert device.is_gpu and device.sycl_platform.name.startswith("Ferrule"), device


@pytest.fixture
def draw():
    """Makes seeded arrays of small whole numbers, whose sums are exact in any order."""
    random = numpy.random.default_rng(1)

    def draw(shape, dtype):
        values = random.integers(-3, 4, shape).astype(dtype)
        if values.dtype.kind == "c":
            values += 1j * random.integers(-3, 4, shape)
        return values

    return draw
