"""Times the SYCL programs in this folder on one of Ferrule's adapters, beside its peers.

    python tools/benchmarks/kernels/run.py ADAPTER.so --icpx DPCPP/bin/icpx --against intel OLDER.so

`intel` is the OpenCL CPU device that the compiler brings, and any other peer is an adapter's
library. All sides run the same binaries, by turns. Each program checks its own results.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
# Ferrule uses no fast maths, so no peer may.
FLAGS = ["-fsycl", "-O2", "-fp-model=precise"]


class Milliseconds(NamedTuple):
    first: float
    steady: float


def build(icpx: Path, source: Path, folder: Path) -> Path:
    program = folder / source.stem
    changed = max(file.stat().st_mtime for file in [source, HERE / "bench.hpp"])
    if not program.exists() or program.stat().st_mtime < changed:
        runtime = f"-Wl,-rpath,{icpx.parent.parent / 'lib'}"
        subprocess.run([icpx, *FLAGS, source, runtime, "-o", program], check=True)
    return program


def variables(side: str, icpx: Path) -> dict[str, str]:
    """Those that make a side the program's only device."""
    if side == "intel":
        vendors = icpx.parent.parent / "etc/OpenCL/vendors"
        return {"OCL_ICD_VENDORS": str(vendors), "ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}
    return {"UR_ADAPTERS_FORCE_LOAD": str(Path(side).resolve()), "SYCL_DEVICE_ALLOWLIST": ""}


def measure(program: Path, chosen: dict[str, str]) -> Milliseconds:
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, **chosen, "FERRULE_CACHE_DIR": cache}
        done = subprocess.run([program], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{program.name} failed with {chosen}:\n{done.stderr}")
    return Milliseconds(*map(float, done.stdout.split()))


def compare(program: Path, sides: list[dict[str, str]], rounds: int) -> list[Milliseconds]:
    """The best of each side's rounds, since a busy machine only ever adds time."""
    runs = [[measure(program, side) for side in sides] for _ in range(rounds)]
    return [Milliseconds(*map(min, zip(*side, strict=True))) for side in zip(*runs, strict=True)]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("adapter")
    parser.add_argument("--icpx", type=Path, required=True)
    parser.add_argument("--against", nargs="+", default=["intel"], metavar="PEER")
    parser.add_argument("--only", nargs="+", metavar="PROGRAM")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("target/kernels"), help="for binaries")
    options = parser.parse_args()

    icpx = options.icpx.resolve()
    sources = [HERE / f"{name}.cpp" for name in options.only or []] or sorted(HERE.glob("*.cpp"))
    options.folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        programs = list(pool.map(lambda source: build(icpx, source, options.folder), sources))

    sides = [variables(side, icpx) for side in [options.adapter, *options.against]]
    peers = [f"Of {peer}" for peer in options.against]
    print_row("Program", "ms", *peers, "First pass on each side, ms")
    print_row("---", *["--:"] * (len(peers) + 2))
    ratios = []
    for program in programs:
        times = compare(program, sides, options.rounds)
        ratios.append([peer.steady / times[0].steady for peer in times[1:]])
        firsts = "; ".join(f"{side.first:.0f}" for side in times)
        print_row(program.name, f"{times[0].steady:.2f}", *map("{:.2f}".format, ratios[-1]), firsts)
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print_row("Geometric mean", "", *map("{:.2f}".format, means), "")


if __name__ == "__main__":
    main()
