"""Follows Getting started and then the README, in one shell in the checkout, as a reader would.

A block of Python or C++ is saved under the name in its first line. A block of text is what the
commands before it must print. Rust is left to rustdoc, which runs it as a test of `ferrule`.
"""

import re
import shlex
import shutil
import subprocess

import pytest
from manual import ROOT, tokens

PAGES = [ROOT / "docs/getting-started.md", ROOT / "README.md"]
CI_STEPS = (ROOT / ".ci/run").read_text().splitlines()


def runs_here(line):
    """Leaves out what needs a GPU, and what CI runs as a step of its own."""
    command, _, comment = line.partition(" # ")
    return "GPU" not in comment and f"step {command.strip()}" not in CI_STEPS


def pattern(output):
    """Matches these lines in order, with any others between them and with any spacing."""
    lines = [r"\s+".join(map(re.escape, line.split())) for line in output.splitlines()]
    return r"(?s:.*?)".join(lines).replace(re.escape("..."), ".*")


@pytest.fixture
def tidy_checkout():
    before = set(ROOT.iterdir())
    yield
    for made in set(ROOT.iterdir()) - before - {ROOT / "target"}:
        shutil.rmtree(made) if made.is_dir() else made.unlink()


def test_the_commands_work_and_print_what_is_shown(tidy_checkout, tmp_path):
    # A file of the user's that has the name of an example is not overwritten.
    script, expected = ["set -eo pipefail -o noclobber"], {}
    for page in PAGES:
        script.append(f"cd {shlex.quote(str(ROOT))}")
        for block in (token for token in tokens(page) if token.type == "fence"):
            lines = block.content.splitlines()
            if block.info == "sh":
                log = tmp_path / f"{page.stem}-{block.map[0] + 1}"
                commands = "\n".join(filter(runs_here, lines))
                script.append(f"{{ :\n{commands}\n}} >{shlex.quote(str(log))} 2>&1")
            elif block.info in ("python", "cpp"):
                script.append(f"printf %s {shlex.quote(block.content)} >{lines[0].split()[1]}")
            elif block.info == "text":
                expected[log] = block.content
            else:
                assert (page.name, block.info) == ("README.md", "rust")

    shell = subprocess.run(["bash", "-c", "\n".join(script)], check=False)
    for log in sorted(tmp_path.iterdir()):
        print(f"{log.name}:\n{log.read_text()[-2000:]}")
    assert shell.returncode == 0
    assert expected
    for log, output in expected.items():
        assert re.search(pattern(output), log.read_text()), f"{log.name} does not print:\n{output}"
