"""Tells hatchling what of `cargo xtask dist` goes into the wheel."""

import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Never the loader: Intel's has the same name, in the same folder.
DATA = [
    "lib/libur_adapter_*.so.0",
    "include/ferrule_*.h",
    "share/bash-completion/*/*",
    "share/fish/*/*",
    "share/zsh/*/*",
]


class Dist(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        dist = Path(os.environ.get("FERRULE_BUILD_DIST") or self.build_dist()).resolve()
        description = (dist / "lib/pkgconfig/ferrule.pc").read_text()
        [(major, minor)] = re.findall(r"^glibc=(\d+)\.(\d+)$", description, re.MULTILINE)

        files = [file for pattern in DATA for file in dist.glob(pattern)]
        build_data["shared_data"] = {str(file): str(file.relative_to(dist)) for file in files}
        build_data["shared_scripts"] = {str(dist / "bin/ferrule"): "ferrule"}
        build_data["tag"] = f"py3-none-manylinux_{major}_{minor}_{platform.machine()}"
        build_data["pure_python"] = False

    def build_dist(self) -> str:
        profile = os.environ.get("FERRULE_BUILD_PROFILE") or "release"
        command = ["cargo", "xtask", "dist", "--profile", profile]
        try:
            return subprocess.check_output(command, cwd=self.root, text=True).strip()
        except FileNotFoundError:
            self.app.abort("Building Ferrule needs Rust, but `cargo` is not on the path.")
            raise
