"""Python runs this as it starts under `lanewise run`: `numba.cuda` and Triton then mean Lanewise.

Nothing is imported until the program asks for Numba, which need not be installed, or for Triton.
"""

import importlib.util
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class _Numba:
    """Has `lanewise_numba` fill in the modules that it names."""

    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "numba" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and not name.startswith("numba.cuda"):
            return None
        stand_in, loader = import_module("lanewise_numba"), spec and spec.loader
        if name not in (stand_in.OVERLAID if spec else stand_in.CONTENTS):
            return None
        spec = spec or ModuleSpec(name, None, is_package=True)
        spec.loader, spec.loader_state = self, loader  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        import_module("lanewise_numba").fill(module, module.__spec__.loader_state)


class _AfterTriton:
    """Lets Triton be imported as ever, and then takes over its launches."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "triton" else None
        if spec and spec.loader:
            self.loader = spec.loader
            spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        # Triton's interpreter is what a program without a GPU would otherwise ask for.
        os.environ.pop("TRITON_INTERPRET", None)
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        import_module("lanewise.runtime.triton.takeover").take_over()


def _run_hidden_customization() -> None:
    """This file hides any other of its name."""
    elsewhere = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    if (spec := PathFinder.find_spec(__name__, elsewhere)) and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_run_hidden_customization()
sys.meta_path[:0] = _Numba(), _AfterTriton()
