"""`lanewise.load`: the kernels and variables of a CUDA C++, HIP or PTX file."""

from __future__ import annotations

import itertools
import linecache
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import DTypeLike

from lanewise.errors import CompileError, Error, LaunchError
from lanewise.frontend.cxx import Flavour, StrPath, Unit, is_template_name, read_options, read_ptx
from lanewise.frontend.ptx import Program, names
from lanewise.frontend.ptx.data import holds_addresses, initial_bytes
from lanewise.frontend.ptx.syntax import Variable
from lanewise.ir.arithmetic import Array
from lanewise.ir.signature import address_of
from lanewise.runtime.arguments import plain
from lanewise.runtime.module_kernels import ModuleKernel

_PTX_START = re.compile(r"\ufeff?(?:\s|//.*|/\*(?s:.*?)\*/)*+\.(version|target)\b")
_string_numbers = itertools.count(1)


def load(
    path: StrPath | None = None,
    *,
    source: str | None = None,
    includes: Iterable[StrPath] | StrPath = (),
    defines: Mapping[str, object] | Iterable[str] = (),
    flags: Iterable[str] | str = (),
) -> Module:
    """Reads a `.cu`, `.hip` or `.ptx` file, or the text of one as `source`.

    `includes` are folders to search, `defines` are macros, and `flags` are nvcc's.
    """
    if (path is None) == (source is None):
        raise CompileError("`load` takes either a path or `source=`", "Pass exactly one of them.")
    if source is None:
        name = os.fsdecode(path or "")
        try:
            content = Path(name).read_bytes()
        except (OSError, ValueError) as error:
            remedy = "Check the path. To compile a string, pass it as `source=`."
            raise CompileError(f"cannot read the file: {error}", remedy) from None
    else:
        name, content = f"<source {next(_string_numbers)}>", source.encode(errors="replace")
        linecache.cache[name] = len(source), None, source.split("\n"), name
    text = content.decode(errors="replace")
    if name.endswith(".ptx") or _PTX_START.match(text):
        return _opened(name, text.removeprefix("\ufeff"))
    options = read_options(includes, defines, flags)
    return _opened(name, Unit(os.path.abspath(name) if path else name, content, options))


def _opened(name: str, origin: Unit | str) -> Module:
    program = (
        read_ptx(origin, name) if isinstance(origin, str) else origin.compile(Flavour.LIGHT)[1]
    )
    return Module(name, program, origin)


class Module:
    """Kernels by name, as in `module["scale"]`, and the variables that they share."""

    def __init__(self, name: str, program: Program, origin: Unit | str | None = None) -> None:
        """`origin` is the C++ that the program was compiled from, or else its own text."""
        self.name = name
        self._origin = origin
        self._kernels: dict[str, ModuleKernel] = {}
        self._asked: dict[str, ModuleKernel] = {}
        self._variables: dict[str, Variable] = {}
        """Those with a name in the source, which every compilation of the unit shares."""
        self._storage: dict[Variable, Array] = {}
        self._exposed: list[Array] = []
        self._instances: list[str] = []
        self._add(program)

    def __repr__(self) -> str:
        return f"<Module {self.name}: {', '.join(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """As its source, with what its variables hold now."""
        if self._exposed:
            problem = f"{self.name} cannot be pickled, since it follows this process's pointers"
            raise Error(problem, "Load it, and call `expose`, in each process.")
        origin = replace(self._origin) if isinstance(self._origin, Unit) else self._origin
        contents = {
            name: self._storage[x] for name, x in self._variables.items() if not holds_addresses(x)
        }
        return _opened, (self.name, origin), (self._instances, contents)

    def __setstate__(self, state: tuple[list[str], dict[str, Array]]) -> None:
        instances, contents = state
        for name in instances:
            self[name]
        storage = {names.demangled(name): self._storage[x] for name, x in self._variables.items()}
        for name, held in contents.items():
            storage[names.demangled(name)][:] = held

    def __iter__(self) -> Iterator[str]:
        """The name of each kernel: with its parameters only where it is overloaded."""
        short = [names.qualified(mangled) for mangled in self._kernels]
        for mangled, name in zip(self._kernels, short, strict=True):
            yield name if short.count(name) == 1 else names.demangled(mangled)

    def __len__(self) -> int:
        return len(self._kernels)

    def __contains__(self, name: str) -> bool:
        return bool(names.matching(name, self._kernels))

    def __getitem__(self, name: str) -> ModuleKernel:
        if name not in self._asked:
            found = names.matching(str(name), self._kernels)
            if not found and isinstance(self._origin, Unit) and is_template_name(str(name)):
                found = self._instantiate(self._origin, name)
            self._asked[name] = self._kernels[self._only(found, "kernel", name, list(self))]
        return self._asked[name]

    def variable(self, name: str, dtype: DTypeLike | None = None) -> Array:
        """The memory of a `__constant__` or `__device__` variable, to read or assign into.

        PTX gives a scalar's type but not its sign, and an array's or a struct's size alone.
        """
        known = [names.qualified(mangled) for mangled in self._variables]
        variable = self._variables[
            self._only(names.matching(name, self._variables), "variable", name, known)
        ]
        element = variable.element
        own = np.dtype(np.uint8) if element.bits == 8 else element.ir.dtype
        wanted = own if dtype is None else np.dtype(dtype)
        if wanted.hasobject or not wanted.itemsize or variable.size % wanted.itemsize:
            problem = f"`{name}` has {variable.size} bytes, which is no whole number of {wanted}"
            raise LaunchError(problem, "Pass the dtype of its elements.")
        return self._storage[variable].view(wanted)

    def expose(self, *arrays: Any) -> None:
        """Lets kernels follow pointers, read from memory, into arrays that they are not passed.

        The module keeps these arrays alive.
        """
        for given in arrays:
            array = plain(given, "of `expose`")
            if not isinstance(array, np.ndarray) or not array.flags.writeable:
                raise LaunchError("`expose` takes writable arrays", "Pass an array, or a copy.")
            self._exposed.append(array)
        self._bind()

    def _only(self, found: list[str], what: str, name: str, known: list[str]) -> str:
        if len(found) == 1:
            return found[0]
        if found:
            choices = "; ".join(map(names.demangled, found))
            raise CompileError(f"several {what}s are called `{name}`", f"Name one of: {choices}.")
        remedy = f"Its {what}s are: {'; '.join(known)}." if known else f"It has no {what}s."
        raise CompileError(f"{self.name} has no {what} `{name}`", remedy)

    def _instantiate(self, unit: Unit, name: str) -> list[str]:
        before = set(self._kernels)
        try:
            self._add(unit.compile(Flavour.LIGHT, instance=name)[1], name)
        except CompileError as error:
            problem = f"{self.name} has no kernel `{name}`, and {error.problem}"
            raise CompileError(problem, f"Its kernels are: {'; '.join(self)}.") from None
        self._instances.append(name)
        return [mangled for mangled in self._kernels if mangled not in before]

    def _add(self, program: Program, instance: str | None = None) -> None:
        known = set(map(names.demangled, self._kernels))
        kernels = [
            f for f in program.module.kernels.values() if names.demangled(f.name) not in known
        ]
        self._allocate(program)
        for function in kernels:
            self._kernels[function.name] = ModuleKernel(
                self, program, function, self._origin, instance
            )
        self._bind()

    def _allocate(self, program: Program) -> None:
        shared = {names.demangled(name): variable for name, variable in self._variables.items()}
        fresh = []
        for variable in program.all_variables():
            is_named = names.is_from_source(variable.name)
            if is_named and (twin := shared.get(names.demangled(variable.name))):
                self._storage[variable] = self._storage[twin]
                continue
            if is_named:
                self._variables[variable.name] = variable
            self._storage[variable] = _aligned_bytes(variable)
            fresh.append(variable)

        for variable in fresh:
            data = np.frombuffer(
                initial_bytes(variable, lambda x: address_of(self._storage[x])), np.uint8
            )
            self._storage[variable][: data.size] = data

    def _bind(self) -> None:
        spans = [byte_bounds(array) for array in (*self._exposed, *self._storage.values())]
        table = np.array([(low, high - low) for low, high in spans], np.int64).reshape(-1)
        for kernel in self._kernels.values():
            program, function = kernel.program, kernel.function
            arrays = [self._storage[variable] for variable in program.variables(function)]
            needs_table = bool(spans) and program.may_load_addresses(function)
            kernel.implicit = (*arrays, table) if needs_table else tuple(arrays)
            kernel.exposed = (*self._exposed, *self._storage.values()) if needs_table else ()
            kernel.needs_host = needs_table and any(type(x) is np.ndarray for x in self._exposed)


def _aligned_bytes(variable: Variable) -> Array:
    alignment = min(max(variable.alignment, 16), 4096)
    try:
        room = np.zeros(variable.size + alignment, np.uint8)
    except MemoryError:
        problem = f"there is no memory for the {variable.size} bytes of `{variable.name}`"
        raise CompileError(problem, "Make it smaller.", variable.location) from None
    return room[-address_of(room) % alignment :][: variable.size]
