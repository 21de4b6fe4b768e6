"""Runs a few of the array library's kernels, and compares their results with NumPy's."""

import importlib.util
import sys

import dpctl
import numpy

# It moved from dpctl to dpnp with oneAPI 2026. The rest of dpnp would need oneMKL.
if dpnp := importlib.util.find_spec("dpnp"):
    sys.modules["dpnp"] = importlib.util.module_from_spec(dpnp)
tensor = importlib.import_module("dpnp.tensor" if dpnp else "dpctl.tensor")

queue = dpctl.SyclQueue()
assert queue.sycl_device.sycl_platform.name == "Ferrule cpu"
host = numpy.random.default_rng(1).integers(-999, 999, (48, 48))
device = tensor.asarray(host, sycl_queue=queue)

for compute in [
    lambda xp, x: 3 * x + x.T,
    lambda xp, x: xp.sum(x, axis=1),
    lambda xp, x: xp.sort(x, axis=1),
    lambda xp, x: x[x > 0],
    lambda xp, x: x @ x,
]:
    numpy.testing.assert_equal(tensor.asnumpy(compute(tensor, device)), compute(numpy, host))
print("ok")
