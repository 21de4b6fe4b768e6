"""Times dpnp's products, FFTs and factorisations on Ferrule's adapters, beside CuPy or NumPy.

    python tools/benchmarks/dpnp_routines.py libur_adapter_cuda.so.0 libur_adapter_vulkan.so.0

Ferrule's Python package must be installed. Each side runs in processes of its own, by turns, and
every result is checked on the host. A call is timed in two ways: in a row of calls with one wait at
the end, as in a program, and alone with a wait after it, which adds the time that Python takes.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Times = dict[str, list[float]]


class Case(NamedTuple):
    inputs: list[Any]
    run: Callable[..., Any]
    # Takes the inputs and then the results, and gives two arrays that should be equal.
    check: Callable[..., tuple[Any, Any]]


def cases(xp: Any, shrink: int) -> dict[str, Case]:
    random, linalg = np.random.default_rng(1), xp.linalg
    side, order, points = 4096 // shrink, 2048 // shrink, 2**24 // shrink**2
    found = {}
    for real, complex_ in (np.float32, np.complex64), (np.float64, np.complex128):
        a, b = random.standard_normal((2, side, side), real)
        signal = random.standard_normal(2 * points, real).view(complex_)
        square, v = a[:order, :order].copy(), b[0, :order].copy()
        definite = (square + square.T) / 2 + np.diag(np.full(order, 2 * order**0.5, real))
        for name, case in {
            f"product, {side}²": Case([a, b], xp.matmul, lambda a, b, c: (a[::64] @ b, c[::64])),
            f"by a vector, {side}²": Case([a, b[0]], xp.matmul, lambda a, x, y: (a @ x, y)),
            f"FFT, {points}": Case([signal], xp.fft.fft, lambda x, y: (np.fft.fft(x), y)),
            f"solve, {order}²": Case([definite, v], linalg.solve, lambda a, b, x: (b, a @ x)),
            f"cholesky, {order}²": Case([definite], linalg.cholesky, lambda a, c: (a, c @ c.T)),
            f"eigh, {order}²": Case([definite], linalg.eigh, lambda a, w, v: (a, v * w @ v.T)),
            f"svd, {order}²": Case([square], linalg.svd, lambda a, u, s, vh: (a, u * s @ vh)),
        }.items():
            found[f"{name}, {real.__name__}"] = case
    return found


def measure(library: str, shrink: int, only: str) -> Times:
    xp = importlib.import_module(library)
    to_host = getattr(xp, "asnumpy", np.asarray)
    wait: Callable[[], object] = int
    if library != "numpy":
        array = xp.zeros(1)
        wait = array.device.synchronize if library == "cupy" else array.sycl_queue.wait

    def timed(case: Case, inputs: list[Any], calls: int) -> float:
        wait()
        began = time.perf_counter()
        for _ in range(calls):
            _result = case.run(*inputs)
        wait()
        return (time.perf_counter() - began) / calls

    times, checks = {}, []
    for name, case in cases(xp, shrink).items():
        if only not in name:
            continue
        inputs = [xp.asarray(it) for it in case.inputs]
        result = case.run(*inputs)
        results = result if isinstance(result, tuple) else [result]
        checks.append((name, case, list(map(to_host, results))))
        once = timed(case, inputs, 1)
        if once > 0.2:
            times[name] = [once, once]
            continue
        calls = min(int(0.1 / once) + 1, 50)
        in_a_row = statistics.median(timed(case, inputs, calls) for _ in range(5))
        times[name] = [in_a_row, statistics.median(timed(case, inputs, 1) for _ in range(calls))]
    # Last, because the threads of NumPy's BLAS keep the cores busy for a while.
    for name, case, results in checks:
        expected, got = case.check(*case.inputs, *results)
        bound = 2000 * np.finfo(got.dtype).eps * np.linalg.norm(got)
        if not np.linalg.norm(got - expected) < bound:
            sys.exit(f"{library} gives a wrong {name}")
    return times


def compare(arguments: argparse.Namespace) -> None:
    sides: list[tuple[str, str, dict[str, str]]] = [(arguments.against, arguments.against, {})]
    for adapter in arguments.adapters:
        label = adapter.name.removeprefix("libur_adapter_").partition(".")[0]
        sides.append((label, "dpnp", {"UR_ADAPTERS_FORCE_LOAD": str(adapter.resolve())}))
    runs: list[list[Times]] = [[] for _ in sides]
    for _ in range(arguments.rounds):
        for (_, library, variables), done in zip(sides, runs, strict=True):
            task = json.dumps([library, arguments.shrink, arguments.only])
            command = [sys.executable, __file__, "--measure", task]
            done.append(json.loads(subprocess.check_output(command, env=os.environ | variables)))

    print(
        "Milliseconds for a call in a row of them; its speed beside the peer; and that when alone."
    )
    print(f"{'':32}{sides[0][0]:>10}" + "".join(f"{label:>10}{'':12}" for label, *_ in sides[1:]))
    for name in runs[0][0]:
        peer, *ours = (np.min([times[name] for times in done], axis=0) for done in runs)
        cells = (f"{it[0] * 1e3:10.3f}{peer[0] / it[0]:6.0%}{peer[1] / it[1]:6.0%}" for it in ours)
        print(f"{name:32}{peer[0] * 1e3:10.3f}{''.join(cells)}")


def main() -> None:
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(*json.loads(sys.argv[2]))))
        return
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("adapters", type=Path, nargs="+", help="the adapters' shared libraries")
    parser.add_argument("--against", choices=["cupy", "numpy"], default="cupy")
    parser.add_argument("--shrink", type=int, choices=[1, 2, 4, 8, 16], default=1)
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases whose names have it")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=2, metavar="N")
    compare(parser.parse_args())


if __name__ == "__main__":
    main()
