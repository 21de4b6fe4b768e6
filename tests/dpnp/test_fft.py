import dpnp
import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

VIEWS = {
    "plain": lambda a: a,
    "transposed": lambda a: a.transpose(),
    "rolled axes": lambda a: a.transpose(1, 2, 0),
    "strided": lambda a: a[:, ::2],
    "reversed": lambda a: a[..., ::-1],
    "misaligned": lambda a: a.reshape(-1)[1:],
    "one row": lambda a: a[1:2, :, 3:4].repeat(2, axis=0),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("name", ["fft", "ifft", "fftn", "rfft", "rfftn", "irfft", "irfftn"])
@pytest.mark.parametrize("real, tolerance", [("f4", 1e-4), ("f8", 1e-12)])
def test_every_layout_gives_numpys_transform(draw, view, name, real, tolerance):
    a = draw((4, 6, 7), real if name.startswith("r") else numpy.result_type(real, "c8"))
    x = dpnp.array(a)
    # An inverse real transform of a single point has no default length.
    if name.startswith("ir") and view(a).shape[-1] == 1:
        a, x = a.transpose(), x.transpose()
        view = VIEWS["plain"]
    result, expected = getattr(dpnp.fft, name)(view(x)), getattr(numpy.fft, name)(view(a))
    assert result.dtype == expected.dtype
    assert_allclose(result.asnumpy(), expected, atol=tolerance)
    assert_array_equal(x.asnumpy(), a)


@pytest.mark.parametrize("norm", [None, "backward", "forward", "ortho"])
@pytest.mark.parametrize("name", ["fft", "ifft"])
def test_each_norm_in_place(draw, name, norm):
    a = draw((3, 20), "c16")
    x = dpnp.array(a)
    assert getattr(dpnp.fft, name)(x, norm=norm, out=x) is x
    assert_allclose(x.asnumpy(), getattr(numpy.fft, name)(a, norm=norm), atol=1e-12)


def test_more_sizes_than_plans_are_kept(draw):
    signals = [draw(length, "f8") for length in range(1, 80)]
    spectra = [dpnp.fft.rfft(dpnp.array(signal)) for signal in signals]
    for signal, spectrum in zip(signals, spectra, strict=True):
        assert_allclose(spectrum.asnumpy(), numpy.fft.rfft(signal), atol=1e-11)


@pytest.mark.parametrize("name, dtype", [("fft", "c16"), ("fft2", "c16"), ("rfft", "f8")])
def test_a_broadcast_input(draw, name, dtype):
    a = draw((4, 6), dtype)
    result = getattr(dpnp.fft, name)(dpnp.broadcast_to(dpnp.array(a), (3, 4, 6)))
    assert_allclose(result.asnumpy(), getattr(numpy.fft, name)([a] * 3), atol=1e-12)
