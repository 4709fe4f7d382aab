"""A Python kernel as numba-cuda compiles it, which takes no GPU."""

from __future__ import annotations

import gc
import importlib
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import packages_distributions
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any
from unittest import mock

import numpy as np

from lanewise import cuda
from lanewise.frontend.python import PythonFunction
from lanewise.frontend.python.signatures import ScalarType


def is_installed() -> bool:
    return "numba_cuda" in packages_distributions()


def frozen(function: Any, callers: tuple[Any, ...] = ()) -> Any:
    """With the globals that it and its helpers have now, which are those that a launch sees."""

    def freeze(value: Any) -> Any:
        is_helper = isinstance(value, PythonFunction) or _is_users_function(value)
        if not is_helper:
            return value
        return None if value in (function, *callers) else frozen(value, (function, *callers))

    return _rebound(getattr(function, "py_func", function), freeze)


def compile_with_numba(
    function: Any, arguments: Sequence[Any], target: str, **options: Any
) -> tuple[str, str, list[Any]]:
    """The PTX of a `frozen` function, its entry, and what that is passed."""
    numba, peer = importlib.import_module("numba"), importlib.import_module("numba.cuda")
    ours = {id(getattr(cuda, name)): name for name in cuda.__all__}

    def translate(value: Any) -> Any:
        if isinstance(value, ScalarType):
            return numba.from_dtype(value.dtype)
        if isinstance(value, ModuleType) and value.__name__.endswith((".cuda", ".types")):
            return importlib.import_module(value.__name__.replace("lanewise", "numba"))
        if _is_users_function(value):
            return peer.jit(device=True)(_rebound(value, translate))
        return getattr(peer, ours[id(value)]) if id(value) in ours else value

    capability = divmod(int(re.findall(r"\d+", target)[0]), 10)
    kernel, signature = _rebound(function, translate), tuple(map(numba.typeof, arguments))
    # Numba asks the driver what to compile a device function for.
    with (
        mock.patch("numba.cuda.dispatcher.get_current_device") as device,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        device().compute_capability = capability
        ptx, _ = peer.compile_ptx(kernel, signature, cc=capability, device=False, **options)
    return ptx, re.findall(r"\.entry ([\w$]+)", ptx)[0], [*_parameters(arguments)]


def _parameters(arguments: Sequence[Any]) -> Iterator[Any]:
    for x in arguments:
        if isinstance(x, tuple):
            yield from _parameters(x)
        elif isinstance(x, np.ndarray):
            # An array's owner and parent come first, and a kernel reads neither.
            yield from map(np.int64, (0, 0, x.size, x.itemsize))
            yield from (x, *map(np.int64, x.shape + x.strides))
        else:
            yield np.int64(0) if x is None else x


def _is_users_function(value: Any) -> bool:
    packages = "lanewise", "numba", "numpy"
    return isinstance(value, FunctionType) and str(value.__module__).split(".")[0] not in packages


def _rebound(function: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy that names other objects in place of those from outside it."""
    named = function.__globals__.keys() & _names(function.__code__)
    outside = {name: convert(function.__globals__[name]) for name in named}
    closure = function.__closure__ or ()
    cells = tuple(x if _is_empty(x) else CellType(convert(x.cell_contents)) for x in closure)
    namespace = function.__globals__ | outside
    return FunctionType(function.__code__, namespace, None, function.__defaults__, cells)


def _is_empty(cell: CellType) -> bool:
    return not gc.get_referents(cell)


def _names(code: CodeType) -> set[str]:
    inner = (_names(x) for x in code.co_consts if isinstance(x, CodeType))
    return set(code.co_names).union(*inner)
