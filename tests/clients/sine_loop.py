"""Repeats `x = sin(x)` on 32 MB, checks the result, and prints how many MiB it grew by at most."""

from pathlib import Path

import dpnp.tensor as dpt
import numpy as np

ELEMENTS = 4_000_000
ROUNDS = 100
# The input repeats, so that NumPy need follow only this many elements.
PERIOD = 1000


def mib(field: str) -> int:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(f"{field}:") + 1]) // 1024


def main() -> None:
    expected = np.linspace(0.0, 3.0, PERIOD)
    x = dpt.asarray(np.tile(expected, ELEMENTS // PERIOD))
    # The first launch builds the kernel, which is no part of the loop.
    dpt.asnumpy(dpt.sin(x[:PERIOD]))

    before = mib("VmRSS")
    for _ in range(ROUNDS):
        x = dpt.sin(x)
    x.sycl_queue.wait()
    growth = mib("VmHWM") - before

    for _ in range(ROUNDS):
        expected = np.sin(expected)
    if not np.allclose(dpt.asnumpy(x).reshape(-1, PERIOD), expected, rtol=1e-12, atol=0):
        raise SystemExit("the result is wrong")
    print(growth)


if __name__ == "__main__":
    main()
