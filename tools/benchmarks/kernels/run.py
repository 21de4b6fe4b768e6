"""Times the SYCL programs in this folder on one of Ferrule's adapters, beside its peers.

    run.py build target/kernels --icpx DPCPP/bin/icpx
    run.py compare target/kernels ADAPTER.so --against DPCPP/etc/OpenCL/vendors OLDER.so

    run.py build target/gpu-kernels --icpx DPCPP/bin/icpx --scale 4
    run.py compare target/gpu-kernels CUDA.so --against nvcc VULKAN.so

A peer is an adapter's library, a folder of OpenCL drivers that has Intel's CPU device, or `nvcc`
for each program's CUDA twin. By default it is `nvcc`, if that is on PATH. The sides run by turns,
each with empty caches, and each program checks its own results.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PROGRAMS = sorted(source.stem for source in HERE.glob("*.cpp"))
# Neither compiler is asked for fast maths, and both may contract.
ICPX = ["-fsycl", "-O2", "-fp-model=precise"]
NVCC = ["nvcc", "-O3", "-std=c++17", "-arch=native"]
# NVRTC and NVIDIA's Vulkan driver keep caches too, which would hide the cost of compiling.
CACHES = ["FERRULE_CACHE_DIR", "CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH"]


class Milliseconds(NamedTuple):
    first: float
    steady: float


class Side(NamedTuple):
    name: str
    # What follows the name of each of its programs.
    suffix: str
    variables: dict[str, str]


def side(name: str) -> Side:
    if name == "nvcc":
        return Side(name, ".twin", {})
    path = Path(name).resolve(strict=True)
    if path.is_dir():
        chosen = {"OCL_ICD_VENDORS": str(path), "ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}
        return Side("Intel's CPU device", "", chosen)
    return Side(name, "", {"UR_ADAPTERS_FORCE_LOAD": str(path), "SYCL_DEVICE_ALLOWLIST": ""})


def build(compiler: list[str], folder: Path, names: list[str], suffixes: tuple[str, str]) -> None:
    """Compiles each program that is older than its sources, at the folder's scale."""
    scale = folder / "scale"

    def compile_one(name: str) -> None:
        source, program = HERE / (name + suffixes[0]), folder / (name + suffixes[1])
        changed = max(file.stat().st_mtime for file in [source, scale, *HERE.glob("*.hpp")])
        if not program.exists() or program.stat().st_mtime < changed:
            options = [f"-DSCALE={scale.read_text()}", str(source), "-o", str(program)]
            subprocess.run(compiler + options, check=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(compile_one, names))


def build_programs(options: argparse.Namespace) -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    scale = options.folder / "scale"
    if not scale.exists() or scale.read_text() != str(options.scale):
        scale.write_text(str(options.scale))
    runtime = f"-Wl,-rpath,{options.icpx.resolve().parent.parent / 'lib'}"
    build([str(options.icpx), *ICPX, runtime], options.folder, options.only, (".cpp", ""))


def measure(program: Path, side: Side) -> Milliseconds:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | side.variables | dict.fromkeys(CACHES, cache)
        command = [f"{program.resolve()}{side.suffix}"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{program.name} failed on {side.name}:\n{done.stderr}")
    return Milliseconds(*map(float, done.stdout.split()))


def best_times(program: Path, sides: list[Side], rounds: int) -> list[Milliseconds]:
    """The best of each side's rounds, since a busy machine only ever adds time."""
    runs = [[measure(program, side) for side in sides] for _ in range(rounds)]
    return [Milliseconds(*map(min, zip(*side, strict=True))) for side in zip(*runs, strict=True)]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def compare(options: argparse.Namespace) -> None:
    if "nvcc" in options.against:
        build(NVCC, options.folder, options.only, (".cu", ".twin"))
    sides = [side(name) for name in [options.adapter, *options.against]]
    peers = [f"Of {peer.name}" for peer in sides[1:]]
    print_row("Program", "ms", *peers, "First pass on each side, ms")
    print_row("---", *["--:"] * (len(peers) + 2))
    ratios = []
    for name in options.only:
        times = best_times(options.folder / name, sides, options.rounds)
        ratios.append([peer.steady / times[0].steady for peer in times[1:]])
        firsts = "; ".join(f"{side.first:.0f}" for side in times)
        print_row(name, f"{times[0].steady:.3f}", *map("{:.2f}".format, ratios[-1]), firsts)
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print_row("Geometric mean", "", *map("{:.2f}".format, means), "")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    building, comparing = commands.add_parser("build"), commands.add_parser("compare")
    for command, action in [(building, build_programs), (comparing, compare)]:
        command.set_defaults(action=action)
        command.add_argument("folder", type=Path, help="for the binaries")
        command.add_argument("--only", nargs="+", choices=PROGRAMS, default=PROGRAMS)
    building.add_argument("--icpx", type=Path, required=True)
    building.add_argument("--scale", type=int, choices=[1, 2, 4], default=1)
    comparing.add_argument("adapter")
    present = ["nvcc"] if shutil.which("nvcc") else []
    comparing.add_argument("--against", nargs="+", default=present, metavar="PEER")
    comparing.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    options.action(options)


if __name__ == "__main__":
    main()
