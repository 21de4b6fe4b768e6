"""Serves dpnp's products, linear algebra and FFTs on Ferrule's GPUs, where oneMKL cannot.

Python runs this file whenever it starts, so it imports nothing until dpnp is imported.
Only `install` is public. docs/guides/dpnp.md describes what users see.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def install() -> None:
    """Takes effect when dpnp has been imported. The wheel's `.pth` file calls this."""
    if "dpnp" in sys.modules:
        _activate(sys.modules["dpnp"])
    elif not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


def _activate(dpnp: "ModuleType") -> None:
    from ._activation import activate

    activate(getattr(dpnp, "__version__", None))


class _Finder:
    """Leaves the finding of dpnp to the finders after it, and adds a step to its loading."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != "dpnp":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (it.find_spec(name, path, target) for it in later)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: "ModuleType") -> None:
                execute(module)
                _activate(module)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
