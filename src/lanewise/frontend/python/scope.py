"""The names that one inlined call can see."""

from __future__ import annotations

import builtins
from dataclasses import dataclass

from lanewise.errors import CompileError
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.forms import Variables
from lanewise.frontend.python.objects import lift, suggestion
from lanewise.frontend.python.source import Definition, PythonFunction
from lanewise.frontend.python.terms import Conflict, Term


@dataclass(eq=False)
class Scope:
    function: PythonFunction
    """For an inner function, the one that it stands in."""
    definition: Definition
    variables: Variables
    caller: Scope | None
    enclosing: Scope | None = None

    def __post_init__(self) -> None:
        self._local_names = self.definition.liveness.assigned.union(self.variables)

    def stack(self) -> list[Scope]:
        """This scope and those of the calls that led to it."""
        return [self, *(self.caller.stack() if self.caller else ())]

    def read(self, emit: Emitter, name: str) -> Term:
        if name in self._local_names:
            return self._local(name)
        if self.enclosing is not None:
            return self.enclosing.read(emit, name)
        function = self.function.py_func
        free_names = function.__code__.co_freevars
        if name in free_names and function.__closure__:
            try:
                host = function.__closure__[free_names.index(name)].cell_contents
            except ValueError:
                remedy = "Assign it before the kernel is first launched."
                raise CompileError(f"`{name}` has no value yet", remedy) from None
            return lift(emit, host, name)
        namespaces = function.__globals__, vars(builtins)
        for namespace in namespaces:
            if name in namespace:
                return lift(emit, namespace[name], name)
        raise CompileError(
            f"`{name}` is not defined",
            suggestion(name, self._local_names.union(*namespaces))
            or "Define or import it, or pass it as an argument.",
        )

    def _local(self, name: str) -> Term:
        if name not in self.variables:
            raise CompileError(
                f"`{name}` is read before it is assigned", "Give it a value before this line."
            )
        return usable(self.variables[name], f"`{name}`")


def usable(term: Term, what: str) -> Term:
    if isinstance(term, Conflict):
        raise CompileError(f"{what} is {term.reason}", "Give it one type on every path.")
    return term
