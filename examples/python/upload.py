"""Uploads a NumPy array, computes on the default device, and checks the answers against NumPy's."""

import dpnp.tensor as dpt
import numpy as np

host = np.random.default_rng(1).random(1 << 22, dtype=np.float32)
array = dpt.asarray(host)

waves = dpt.sin(array) * array
expected = np.sin(host) * host
np.testing.assert_allclose(dpt.asnumpy(waves), expected, rtol=1e-5)
np.testing.assert_allclose(float(dpt.sum(waves)), expected.sum(dtype=np.float64), rtol=1e-3)
np.testing.assert_array_equal(dpt.asnumpy(dpt.sort(array)), np.sort(host))

device = array.sycl_device
print(f"{device.name} ({device.device_type.name}, {device.sycl_platform.name}) agrees with NumPy")
