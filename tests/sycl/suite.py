#!/usr/bin/env python3
"""Builds the SYCL programs into a folder, and runs them from it.

    tests/sycl/suite.py build FOLDER [NAME...]
    UR_ADAPTERS_FORCE_LOAD=ADAPTER FOLDER/suite.py run [NAME...]

The folder gets this script and the compiler's runtime too, so it can be copied to a machine that
has only Python.

Each file in programs/ checks its own results with check.hpp, and is built at -O2 and at -O0.
A build takes eight seconds, so related cases share a program. Its first comment may say:

    // flags: -fp-model=precise     more options for the compiler
    // aborts: TEXT                 it must end by SIGABRT, with this text on standard error
"""

import argparse
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
LEVELS = {"O2": ["-O2"], "O0": ["-O0", "-g"]}


def stated(source, key):
    """The values of the lines `// key: value` in the comment that a source file begins with."""
    comment = re.match(r"(//.*\n)*", source.read_text()).group()
    return re.findall(rf"^// {key}: (.+)$", comment, re.MULTILINE)


def chosen(files, names):
    """The files whose names contain one of `names`, or all of them if none is given."""
    files = [file for file in sorted(files) if not names or any(n in file.name for n in names)]
    return files or sys.exit("no program matches")


def compile_program(icpx, source, level, folder):
    """Returns the compiler's complaint, or None. A program that is up to date is left alone."""
    program = folder / "bin" / f"{source.stem}-{level}"
    inputs = [source, Path(icpx), *source.parent.glob("*.hpp")]
    if program.exists() and all(i.stat().st_mtime < program.stat().st_mtime for i in inputs):
        return None
    program.unlink(missing_ok=True)
    flags = [flag for line in stated(source, "flags") for flag in shlex.split(line)]
    # The host's debug information is most of a program's size, and the device's is not touched.
    link = ["-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib", "-Wl,--strip-debug"]
    command = [icpx, "-fsycl", *LEVELS[level], *flags, str(source), *link, "-o", str(program)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        return f"{shlex.join(command)}\n{done.stdout}{done.stderr}"
    program.with_suffix(".json").write_text(json.dumps({"aborts": stated(source, "aborts")}))
    return None


def copy_runtime(icpx, folder):
    """Copies what the programs load from the compiler's installation."""
    libraries = Path(icpx).resolve().parent.parent / "lib"
    programs = [str(file.with_suffix("")) for file in folder.glob("bin/*.json")]
    # libsycl reaches OpenCL's functions through this one, to retain native handles.
    opencl = libraries / "libur_adapter_opencl.so.0"
    environment = {**os.environ, "LD_LIBRARY_PATH": str(libraries)}
    listing = subprocess.check_output(["ldd", *programs, opencl], env=environment, text=True)
    for file in {opencl, *map(Path, re.findall(r"=> (/.+) \(0x", listing))}:
        copy = folder / "lib" / file.name
        if file.parent.resolve() == libraries and not copy.exists():
            shutil.copy(file, copy)


def build(options):
    icpx = shutil.which(options.icpx) or sys.exit(f"{options.icpx} is not found; see --icpx")
    folder = options.folder
    for part in ["bin", "lib"]:
        (folder / part).mkdir(parents=True, exist_ok=True)
    sources = list(HERE.glob("programs/*.cpp"))
    for file in folder.glob("bin/*"):
        if file.stem.rpartition("-")[0] not in [source.stem for source in sources]:
            file.unlink()
    jobs = [(source, level) for source in chosen(sources, options.names) for level in LEVELS]
    with ThreadPoolExecutor(options.jobs) as pool:
        complaints = list(filter(None, pool.map(lambda j: compile_program(icpx, *j, folder), jobs)))
    if complaints:
        sys.exit("\n".join(complaints))
    copy_runtime(icpx, folder)
    shutil.copy(__file__, folder)
    print(f"{len(jobs)} programs are in {folder}")


def fault(status, stderr, aborts):
    """What is wrong with the way a program ended, or None."""
    if status != (-signal.SIGABRT if aborts else 0):
        ending = f"signal {-status}" if status < 0 else f"exit code {status}"
        return f"{ending}, where it should abort" if aborts else ending
    missing = [text for text in aborts if text not in stderr]
    return f"standard error lacks {missing}" if missing else None


def run_program(description, environment, timeout):
    """Returns the fault or None, and all that the program printed."""
    command = [description.with_suffix("")]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=environment, stdout=pipe, stderr=pipe, text=True, errors="replace"
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            return f"still running after {timeout} s", "".join(process.communicate())
    aborts = json.loads(description.read_text())["aborts"]
    return fault(process.returncode, stderr, aborts), stdout + stderr


def run(options):
    programs = chosen(HERE.glob("bin/*.json"), options.names)
    failed = 0
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(options.jobs) as pool:
        # With an empty cache every kernel is built afresh.
        environment = {"FERRULE_CACHE_DIR": cache, **os.environ}
        results = pool.map(lambda it: run_program(it, environment, options.timeout), programs)
        for program in programs:
            problem, output = next(results)
            device = re.search(r"^device: (.*)", output, re.MULTILINE)
            verdict = f"FAILED: {problem}\n{output}" if problem else "ok"
            print(f"{program.stem} on {device[1] if device else 'its device'} ... {verdict}")
            failed += bool(problem)
    print(f"{len(programs) - failed} passed, {failed} failed")
    sys.exit(bool(failed))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    building, running = commands.add_parser("build"), commands.add_parser("run")
    building.add_argument("folder", type=Path)
    building.add_argument("--icpx", default="icpx", help="the compiler")
    running.add_argument("--timeout", type=int, default=300, help="seconds for each program")
    for command, action in [(building, build), (running, run)]:
        command.add_argument("names", nargs="*", help="only programs whose names contain one")
        command.add_argument("--jobs", type=int, default=min(4, len(os.sched_getaffinity(0))))
        command.set_defaults(action=action)
    # Only a command's own parser takes names that follow its options.
    command = commands.choices.get("".join(sys.argv[1:2]))
    options = command.parse_intermixed_args(sys.argv[2:]) if command else parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    options.action(options)


if __name__ == "__main__":
    main()
