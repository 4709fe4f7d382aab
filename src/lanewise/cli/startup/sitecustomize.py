"""Python runs this as it starts under `lanewise run`: `numba.cuda` and Triton then mean Lanewise.

Nothing is imported until the program asks for Numba, which need not be installed, or for Triton.
"""

import importlib
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def _uncompiled(function: Any = None, *arguments: Any, **options: Any) -> Any:
    """Stands in for `numba.njit`: kernels can call any Python function."""
    return function if hasattr(function, "__code__") else _uncompiled


def _names_of(module: str) -> dict[str, Any]:
    source = importlib.import_module(module)
    return {name: getattr(source, name) for name in source.__all__}


def _numba() -> dict[str, Any]:
    ours = {"jit": _uncompiled, "njit": _uncompiled, "prange": range}
    return ours | _names_of("lanewise.types") | {"types": importlib.import_module("numba.types")}


class _StandIn:
    def __init__(self) -> None:
        self.contents: dict[str, Callable[[], dict[str, Any]]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == "numba":
            self.contents = {"numba.cuda": lambda: _names_of("lanewise.cuda")}
            if PathFinder.find_spec(name) is None:
                self.contents |= {name: _numba, "numba.types": lambda: _names_of("lanewise.types")}
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in self.contents else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self.contents[module.__name__]())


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
        importlib.import_module("lanewise.runtime.triton.takeover").take_over()


def _run_hidden_customization() -> None:
    """This file hides any other of its name."""
    elsewhere = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    if (spec := PathFinder.find_spec(__name__, elsewhere)) and spec.loader:
        spec.loader.exec_module(importlib.import_module("importlib.util").module_from_spec(spec))


_run_hidden_customization()
sys.meta_path[:0] = _StandIn(), _AfterTriton()
