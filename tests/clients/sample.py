"""Runs a seeded sample of someone else's pytest suite, and groups its failures by cause.

    PYTHONPATH=tests/clients pytest -p sample --results FILE [--sample N] [--seconds S] ...
    python tests/clients/sample.py FILE

A larger sample begins with the smaller one, and a test that FILE already holds is not run again.
With pytest-xdist, a crash or a lost device costs one test.
"""

import hashlib
import json
import os
import re
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

UNFINISHED = "crashed or hung"


def pytest_addoption(parser):
    parser.addoption("--results", type=Path, required=True, help="a file of JSON lines")
    parser.addoption("--sample", type=int, help="how many tests to take")
    parser.addoption("--seed", default="1")
    parser.addoption("--seconds", type=float, default=1e9, help="when to start no more")


def pytest_configure(config):
    config.pluginmanager.register(Sample(config.option))


class Sample:
    def __init__(self, options):
        self.options = options
        self.done = read(options.results)
        # Workers inherit it, so one that replaces another gets no more time.
        deadline = str(time.time() + options.seconds)
        self.deadline = float(os.environ.setdefault("SAMPLE_DEADLINE", deadline))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        """One test of each file, and then the rest, in an order that only the seed decides."""
        items.sort(key=lambda it: digest(self.options.seed + name(it)))
        firsts = set({item.path: item for item in reversed(items)}.values())
        items.sort(key=lambda item: item not in firsts)
        items[:] = [it for it in items[: self.options.sample] if name(it) not in self.done]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item):
        if time.time() > self.deadline:
            item.session.shouldstop = "the time is up"
        self.write(item, UNFINISHED)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if report.failed:
            cause = call.excinfo.exconly() if call.excinfo else str(report.longrepr)
            self.write(item, "failed", cause[:1500], report.longreprtext[-3000:])
            if not device_works():
                os._exit(1)
        elif report.skipped or report.when == "call":
            self.write(item, report.outcome, seconds=report.duration)
        return report

    def write(self, item, outcome, cause="", details="", seconds=0.0):
        entry = {"outcome": outcome, "cause": cause, "details": details, "seconds": seconds}
        with self.options.results.open("a") as file:
            file.write(json.dumps({"test": name(item), **entry}) + "\n")


def name(item):
    return f"{item.path.parent.name}/{item.path.name}::{item.nodeid.partition('::')[2]}"


def digest(text):
    return hashlib.sha256(text.encode()).digest()


def device_works():
    """After a kernel's bad access, a GPU fails everything that the process asks of it."""
    import dpctl.memory

    try:
        memory, sent = dpctl.memory.MemoryUSMDevice(8), os.urandom(8)
        memory.copy_from_host(sent)
        return memory.tobytes() == sent
    except Exception:
        return False


def read(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return {entry["test"]: entry for entry in map(json.loads, lines)}


def summarise(results):
    counts = Counter(entry["outcome"] for entry in results.values())
    print(f"{len(results)} tests:", ", ".join(f"{n} {it}" for it, n in counts.most_common()))
    if ran := len(results) - counts["skipped"]:
        print(f"{counts['passed'] / ran:.2%} of those that did not skip themselves passed")
    causes = defaultdict(list)
    for test, entry in sorted(results.items()):
        if entry["outcome"] in ("passed", "skipped"):
            continue
        cause = " ".join(entry["cause"].split()) or UNFINISHED
        if cause.startswith(("assert", "AssertionError")):
            cause = f"a wrong value in {test.partition('[')[0]}"
        causes[re.sub(r"_Z\w+|(?<![A-Za-z_])(0x\w+|\d+)", "_", cause)[:300]].append(test)
    for cause, tests in sorted(causes.items(), key=lambda it: -len(it[1])):
        print(f"\n{len(tests)} x {cause}", *tests[:3], sep="\n    ")
    return not causes


if __name__ == "__main__":
    sys.exit(0 if summarise(read(Path(sys.argv[1]))) else 1)
