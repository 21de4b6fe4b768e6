"""Each distribution's mean and variance, beside those of NumPy's sample of it."""

import inspect

import dpnp
import numpy
import pytest

SIZE = 40_000
# Each has a finite fourth moment, which the test of its variance needs.
PARAMETERS = {
    "beta": (2.0, 5.0),
    "binomial": (20, 0.3),
    "chisquare": (5,),
    "choice": (9,),
    "dirichlet": ([2.0, 3.0],),
    "exponential": (2.5,),
    "f": (6.0, 30.0),
    "gamma": (2.5, 1.5),
    "geometric": (0.3,),
    "gumbel": (1.0, 2.0),
    "hypergeometric": (12, 20, 9),
    "laplace": (1.0, 2.0),
    "logistic": (1.0, 2.0),
    "lognormal": (0.5, 0.4),
    "logseries": (0.6,),
    "multinomial": (10, [0.2, 0.5, 0.3]),
    "multivariate_normal": ([1.0, -2.0], [[2.0, 0.6], [0.6, 0.5]]),
    "negative_binomial": (5, 0.4),
    "noncentral_chisquare": (4.0, 2.0),
    "noncentral_f": (6.0, 30.0, 2.0),
    "normal": (1.0, 2.0),
    "pareto": (12.0,),
    "poisson": (4.5,),
    "power": (3.0,),
    "randint": (-4, 11),
    "random": (),
    "random_sample": (),
    "ranf": (),
    "rayleigh": (2.0,),
    "sample": (),
    "standard_cauchy": (),
    "standard_exponential": (),
    "standard_gamma": (3.0,),
    "standard_normal": (),
    "standard_t": (12.0,),
    "triangular": (-1.0, 0.5, 3.0),
    "uniform": (-2.0, 5.0),
    "vonmises": (0.5, 8.0),
    "wald": (2.0, 6.0),
    "weibull": (3.0,),
    "zipf": (9.0,),
}
# On every device, dpnp counts only the failures in one and has the classical form of the other.
SHIFTS = {"geometric": 1, "pareto": -1}


def sample(library, name):
    library.random.seed(1)
    values = getattr(library.random, name)(*PARAMETERS[name], size=SIZE)
    values = dpnp.asnumpy(values).astype(float)
    # Cauchy's has no moments.
    return numpy.arctan(values) if name == "standard_cauchy" else values


@pytest.mark.parametrize("name", PARAMETERS)
def test_moments(name, monkeypatch):
    # dpnp leaves a few to NumPy, and by default raises instead.
    monkeypatch.setattr(dpnp.config, "__DPNP_RAISE_EXCEPION_ON_NUMPY_FALLBACK__", 0)
    ours, theirs = sample(dpnp, name), sample(numpy, name)
    ours += SHIFTS.get(name, 0)
    assert ours.shape == theirs.shape
    for moment in lambda it: it, lambda it: (it - it.mean(axis=0)) ** 2:
        got, expected = moment(ours), moment(theirs)
        error = expected.std(axis=0) * (2 / SIZE) ** 0.5
        assert (abs(got.mean(axis=0) - expected.mean(axis=0)) < 5 * error).all()


@pytest.mark.xfail(strict=True, reason="dpnp's variance is 14% too low there, on a CPU too")
def test_von_mises_of_a_middling_concentration(monkeypatch):
    monkeypatch.setitem(PARAMETERS, "vonmises", (0.5, 3.0))
    test_moments("vonmises", monkeypatch)


def test_no_distribution_is_left_out():
    functions = inspect.getmembers(dpnp.random, inspect.isfunction)
    sized = {name for name, it in functions if "size" in inspect.signature(it).parameters}
    assert sized - set(PARAMETERS) == {"random_integers"}


@pytest.mark.parametrize("name", ["gumbel", "rayleigh", "weibull"])
def test_ours_take_any_size_and_a_last_parameter_of_zero(name):
    function, parameters = getattr(dpnp.random, name), PARAMETERS[name]
    assert [function(*parameters, size).shape for size in (None, (2, 0), (2, 3))] == [
        (),
        (2, 0),
        (2, 3),
    ]
    assert function(*parameters[:-1], 0, 2).tolist() == [parameters[0] * (name == "gumbel")] * 2
