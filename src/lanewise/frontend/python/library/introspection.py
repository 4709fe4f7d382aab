"""Questions about types, which are all answered at compile time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lanewise.errors import CompileError
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.intrinsics import intrinsic
from lanewise.frontend.python.promotion import BOOLEAN
from lanewise.frontend.python.signatures import as_dtype
from lanewise.frontend.python.terms import (
    Array,
    Compound,
    Scalar,
    Static,
    Term,
    describe,
    element_type,
    is_complex,
    number,
    number_type,
)

_KINDS: dict[object, str] = {bool: "b", int: "iub", float: "f", complex: "c"}


@intrinsic("type", type)
def _type(emit: Emitter, x: Term) -> Term:
    return Static(number_type(x).type)


@intrinsic("np.dtype", np.dtype)
def _dtype(emit: Emitter, dtype: Term) -> Term:
    return Static(element_type(dtype))


def _limits(of: Callable[[Any], object], kinds: str, emit: Emitter, dtype: Term) -> Term:
    element = dtype.dtype if isinstance(dtype, Scalar) else element_type(dtype)
    if element.kind not in kinds:
        raise CompileError(
            f"`np.{of.__name__}` does not describe {element}",
            "Use `np.finfo` for floats, and `np.iinfo` for integers.",
        )
    return Static(of(element))


intrinsic("np.finfo", np.finfo)(partial(_limits, np.finfo, "f"))
intrinsic("np.iinfo", np.iinfo)(partial(_limits, np.iinfo, "iu"))


def _is_instance(term: Term, wanted: Term) -> bool:
    match wanted, term:
        case tuple() as choices, _:
            return any(_is_instance(term, choice) for choice in choices)
        case Static(type() as host), Scalar() | Compound("complex"):
            dtype = number_type(term)
            return dtype.kind in _KINDS[host] if host in _KINDS else issubclass(dtype.type, host)
        case Static(type() as host), Array():
            return issubclass(np.ndarray, host)
        case Static(type() as host), _:
            return isinstance(term.object if isinstance(term, Static) else term, host)
        case Static(host), _ if (named := as_dtype(host)) is not None:
            return (isinstance(term, Scalar) or is_complex(term)) and number_type(term) == named
    raise CompileError(f"`isinstance` needs a type, not {describe(wanted)}", "Name a type.")


@intrinsic("isinstance", isinstance)
def _isinstance(emit: Emitter, x: Term, types: Term) -> Term:
    return number(_is_instance(x, types), BOOLEAN)
