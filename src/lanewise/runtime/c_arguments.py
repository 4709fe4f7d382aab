"""Converts what a launch is given to the parameters of a C kernel."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.errors import LaunchError
from lanewise.frontend.ptx import names
from lanewise.frontend.ptx.syntax import Function, Variable
from lanewise.runtime.arguments import plain

_SIGNED = re.compile(r"(signed )?(char|short|int|long|long long)")
_UNSIGNED = re.compile(r"unsigned [\w ]+|bool")


@dataclass(frozen=True)
class CParameter:
    label: str
    size: int
    kind: str
    """`f`, `i` or `u` as in NumPy, `*` for a pointer, `V` for a struct, or `?` for an integer whose
    C type is not known, and so may be a pointer too."""

    @property
    def number_type(self) -> np.dtype[Any] | None:
        return None if self.kind in "*V" else np.dtype(f"{self.kind.replace('?', 'i')}{self.size}")

    def convert(self, given: Any) -> Any:
        if isinstance(given, int) and self.kind == "?" and given >= 1 << 8 * self.size - 1:
            return plain(given, self.label, np.dtype(f"u{self.size}"))
        if self.kind == "V":
            return self._struct(given)
        if self.kind in "*?" and self.size == 8 and given is None:
            return np.uint64(0)
        value = plain(given, self.label, self.number_type)
        if isinstance(value, np.ndarray):
            if self.kind in "*?" and self.size == 8:
                return value
            raise self._mismatch("an array", "Pass a number.")
        if self.kind == "*":
            if isinstance(value, np.integer) and value == 0:
                return np.uint64(0)
            raise self._mismatch(repr(given), "Pass an array, or None for a null pointer.")
        if not isinstance(value, np.generic) or value.dtype.kind not in "biuf":
            raise self._mismatch(repr(given), "Pass a number.")
        if value.itemsize != self.size or (value.dtype.kind == "f") != (self.kind == "f"):
            remedy = f"Pass a Python number, or a numpy.{self.number_type}."
            raise self._mismatch(f"a numpy.{value.dtype}", remedy)
        return value.view(np.uint8) if value.dtype.kind == "b" else value

    def _mismatch(self, found: str, remedy: str) -> LaunchError:
        kinds = {"*": "a pointer", "V": "a struct", "f": "a float"}
        wanted = f"{kinds.get(self.kind, 'an integer')} of {self.size} bytes"
        return LaunchError(f"{self.label} is {found}, but the kernel takes {wanted}", remedy)

    def _struct(self, given: Any) -> Any:
        if isinstance(given, tuple):
            fields, size, _ = self._laid_out(given)
            value: Any = tuple(fields)
        elif isinstance(given, np.generic | np.ndarray) and not given.dtype.hasobject:
            value = np.frombuffer(given.tobytes(), np.uint8).copy()
            size = value.size
        else:
            remedy = "Pass a NumPy record, or a tuple of arrays and NumPy scalars."
            raise self._mismatch(f"a {type(given).__name__}", remedy)
        if size != self.size:
            remedy = "Give it the struct's fields. A dtype needs `align=True` to be padded as in C."
            raise self._mismatch(f"{size} bytes long", remedy)
        return value

    def _laid_out(self, fields: tuple[Any, ...]) -> tuple[list[Any], int, int]:
        """The fields with C's padding between them, and the size and alignment of the whole."""
        flat: list[Any] = []
        size, alignment = 0, 1
        for field in fields:
            if isinstance(field, tuple):
                parts, length, unit = self._laid_out(field)
            elif isinstance(field, np.generic) and field.dtype.kind in "biuf":
                parts, length, unit = [field], field.itemsize, field.itemsize
            elif isinstance(field, int | float | np.generic):
                problem = f"the field {field!r} of {self.label} has no C type"
                raise LaunchError(problem, "Pass a NumPy scalar, such as numpy.int32(3).")
            else:
                parts = [np.uint64(0) if field is None else plain(field, self.label)]
                length = 8
                unit = 8
            flat += [np.uint8(0)] * (-size % unit) + parts
            size, alignment = size + -size % unit + length, max(alignment, unit)
        return flat + [np.uint8(0)] * (-size % alignment), size + -size % alignment, alignment


def c_parameters(kernel: Function) -> list[CParameter]:
    """PTX gives sizes alone. A mangled name tells pointers and signs too."""
    declared = names.parameter_types(kernel.name)
    if len(declared) != len(kernel.parameters):
        declared = [""] * len(kernel.parameters)
    return [
        CParameter(f"argument {n + 1}", variable.size, _kind(variable, spelling))
        for n, (variable, spelling) in enumerate(zip(kernel.parameters, declared, strict=True))
        if isinstance(variable, Variable)
    ]


def _kind(variable: Variable, spelling: str) -> str:
    if variable.is_array:
        return "V"
    if variable.element.ir.kind == "float" or spelling in ("float", "double"):
        return "f"
    if variable.size == 8 and spelling.endswith("*"):
        return "*"
    return "i" if _SIGNED.fullmatch(spelling) else "u" if _UNSIGNED.fullmatch(spelling) else "?"
