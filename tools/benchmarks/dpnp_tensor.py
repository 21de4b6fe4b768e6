"""Times dpnp.tensor operations on one of Ferrule's adapters, beside a peer.

    python tools/benchmarks/dpnp_tensor.py ADAPTER.so --against cupy
    python tools/benchmarks/dpnp_tensor.py ADAPTER.so --against intel
    python tools/benchmarks/dpnp_tensor.py ADAPTER.so --against OLDER_ADAPTER.so

`intel` is the OpenCL CPU device that `pip install dpnp` brings. An older build of the adapter
shows whether a change cost any speed. Each side runs in processes of its own, by turns, and every
result is checked against NumPy's.
"""

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Seconds = dict[str, float]
Operations = dict[str, Callable[[], Any]]
# The array library, and the variables that choose its device.
Side = tuple[str, dict[str, str]]

PEERS = ["cupy", "intel"]
# NVRTC and NVIDIA's Vulkan driver keep caches too, which would warm the cold call.
CACHES = ["FERRULE_CACHE_DIR", "CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH"]


def square(xp: Any, values: Any) -> Any:
    return xp.reshape(values, (2 ** (values.size.bit_length() // 2), -1))


def smoothed(xp: Any, start: Any) -> Any:
    """Ten steps of a five-point stencil, written with slices."""
    grid = xp.copy(start)
    for _ in range(10):
        around = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
        grid[1:-1, 1:-1] = 0.25 * around
    return grid


def operations(xp: Any, a: Any, b: Any) -> Operations:
    """Each allocates its result, as it does in most programs."""
    matrix, grid = square(xp, a), square(xp, a[: a.size // 4])
    doubles = xp.asarray(a, dtype=xp.float64)
    cumsum = getattr(xp, "cumsum", None) or xp.cumulative_sum
    return {
        "add": lambda: xp.add(a, b),
        "sin": lambda: xp.sin(a),
        "sum": lambda: xp.sum(a),
        "cumsum": lambda: cumsum(a),
        "sort": lambda: xp.sort(a),
        "transposed copy": lambda: xp.copy(matrix.T, order="C"),
        "stencil": lambda: smoothed(xp, grid),
        "broadcast add": lambda: xp.add(matrix, b[: matrix.shape[1]]),
        "exp of doubles": lambda: xp.exp(doubles),
    }


def measure(library: str, size: int, verify: bool, without: list[str]) -> dict[str, Seconds]:
    """The first call of each operation on a small array, and its median on a large one."""
    xp = importlib.import_module(library)
    host = np.random.default_rng(1).random((2, size), dtype=np.float32) - np.float32(0.25)
    a, b = xp.asarray(host[0]), xp.asarray(host[1])
    wait = a.device.synchronize if library == "cupy" else a.sycl_queue.wait

    def timed(operation: Callable[[], Any]) -> float:
        wait()
        began = time.perf_counter()
        _result = operation()
        wait()
        return time.perf_counter() - began

    def chosen(a: Any, b: Any) -> Operations:
        return {name: call for name, call in operations(xp, a, b).items() if name not in without}

    small = chosen(a[:1024], b[:1024])
    first = {name: timed(operation) for name, operation in small.items()}
    median = {}
    for name, operation in chosen(a, b).items():
        repeats = min(max(int(1 / timed(operation)), 3), 50)
        median[name] = statistics.median(timed(operation) for _ in range(repeats))
    if verify:
        exact = operations(np, *host.astype(np.float64))
        for name, operation in chosen(a, b).items():
            result, expected = xp.asnumpy(operation()), exact[name]()
            # A sum's rounding depends on its order.
            tolerance = 1e-3 if "sum" in name else 1e-6
            if not np.allclose(result, expected, rtol=tolerance, atol=tolerance):
                sys.exit(f"{library} gives a wrong {name}")
    return {"first": first, "median": median}


def run(side: Side, size: int, verify: bool, without: list[str]) -> dict[str, Seconds]:
    library, variables = side
    task = json.dumps([library, size, verify, without])
    command = [sys.executable, __file__, "--measure", task]
    output = subprocess.check_output(command, env=os.environ | variables)
    times: dict[str, Seconds] = json.loads(output)
    return times


def on_adapter(adapter: Path, cache: Path) -> Side:
    cache.mkdir()
    caches = dict.fromkeys(CACHES, str(cache))
    return "dpnp.tensor", {"UR_ADAPTERS_FORCE_LOAD": str(adapter.resolve()), **caches}


def on_peer(against: str, cache: Path) -> Side:
    if against == "cupy":
        return "cupy", {}
    if against != "intel":
        return on_adapter(Path(against), cache)
    lib = Path(sys.prefix, "lib")
    return "dpnp.tensor", {
        "OCL_ICD_FILENAMES": str(lib / "libintelocl.so"),
        "LD_LIBRARY_PATH": str(lib),
        "ONEAPI_DEVICE_SELECTOR": "opencl:cpu",
    }


def compare(adapter: Path, against: str, size: int, rounds: int, without: list[str]) -> None:
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as caches:
        ferrule = on_adapter(adapter, Path(caches, "ours"))
        peer = on_peer(against, Path(caches, "theirs"))
        for turn in range(rounds):
            ours.append(run(ferrule, size, turn == rounds - 1, without))
            theirs.append(run(peer, size, turn == rounds - 1, without))

    print(f"{size} float32 values, times in ms. A first call is on 1024 values.")
    label = against if against in PEERS else "other"
    print(f"{'':16}{'Ferrule':>10}{label:>10}{'speed':>8}{'first, cold':>14}{'warm':>8}")
    speeds = []
    for name, cold in ours[0]["first"].items():
        mine, other = (min(result["median"][name] for result in side) for side in (ours, theirs))
        warm = statistics.median(result["first"][name] for result in ours[1:])
        speeds.append(other / mine)
        times = f"{mine * 1e3:10.3f}{other * 1e3:10.3f}"
        print(f"{name:16}{times}{other / mine:8.0%}{cold * 1e3:14.1f}{warm * 1e3:8.1f}")
    print(f"{'geometric mean':36}{math.prod(speeds) ** (1 / len(speeds)):8.0%}")


def main() -> None:
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(*json.loads(sys.argv[2]))))
        return
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("adapter", type=Path, help="the adapter's shared library")
    parser.add_argument("--against", required=True, help="cupy, intel, or another adapter library")
    parser.add_argument("--log2-size", type=int, choices=range(10, 31), default=26, metavar="N")
    parser.add_argument("--rounds", type=int, choices=range(2, 100), default=2, metavar="N")
    parser.add_argument("--without", nargs="+", default=[], metavar="OPERATION")
    arguments = parser.parse_args()
    if arguments.against not in PEERS and not Path(arguments.against).is_file():
        parser.error(f"--against takes cupy, intel or a library, not {arguments.against!r}")
    size = 2**arguments.log2_size
    compare(arguments.adapter, arguments.against, size, arguments.rounds, arguments.without)


if __name__ == "__main__":
    main()
