"""What Numba's modules hold under `lanewise run`.

Where Numba is installed its own code runs first, so what Lanewise has no part in stays as it is.
"""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from lanewise import cuda, types
from lanewise.runtime.streams import Stream


def _names_of(source: Any) -> dict[str, Any]:
    return {name: getattr(source, name) for name in getattr(source, "__all__", dir(source))}


def _uncompiled(function: Any = None, *arguments: Any, **options: Any) -> Any:
    """Stands in for `numba.njit`: kernels can call any Python function."""
    return function if hasattr(function, "__code__") else _uncompiled


class NumbaWarning(Warning):
    """Programs name it to silence it."""


def _numba() -> dict[str, Any]:
    ours = {"jit": _uncompiled, "njit": _uncompiled, "prange": range, "config": SimpleNamespace()}
    ours |= {"literal_unroll": cuda.literal_unroll, "types": import_module("numba.types")}
    return ours | _names_of(types) | _errors()


def _errors() -> dict[str, Any]:
    kinds = "", "Performance", "Deprecation", "PendingDeprecation"
    return {f"Numba{kind}Warning": NumbaWarning for kind in kinds}


CONTENTS: dict[str, Callable[[], dict[str, Any]]] = {
    "numba": _numba,
    "numba.core": dict,
    "numba.core.errors": _errors,
    "numba.types": lambda: _names_of(types),
    "numba.cuda": lambda: _names_of(types) | _names_of(cuda),
    "numba.cuda.cg": lambda: _names_of(cuda.cg),
    "numba.cuda.cudadrv": dict,
    "numba.cuda.cudadrv.devicearray": lambda: {"DeviceNDArray": cuda.DeviceArray},
    "numba.cuda.cudadrv.driver": lambda: {"Stream": Stream},
    "numba.cuda.libdevice": lambda: _names_of(cuda.libdevice),
    "numba.cuda.random": lambda: _names_of(cuda.random),
    "numba.cuda.types": lambda: _names_of(types),
}
"""For a module that is not installed."""
OVERLAID = "numba.cuda", "numba.cuda.random"
_SUBMODULES = "cg", "fp16", "libdevice"


def fill(module: Any, loader: Any) -> None:
    """`loader` is that of the module that is installed, if one is."""
    names = vars(module)
    if loader is None or module.__name__ != "numba.cuda":
        names.update(CONTENTS[module.__name__]())
        return
    # Numba needs NVIDIA's bindings even to be imported, and Lanewise does not.
    with suppress(ImportError):
        loader.exec_module(module)
    # The front end knows the names in Numba's own submodules, which its compiler still needs.
    ours = {name: x for name, x in _names_of(cuda).items() if name not in _SUBMODULES}
    names.update(_names_of(types) | names | ours)
