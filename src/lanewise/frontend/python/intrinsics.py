"""Names that mean something only in a kernel, and the tables that find them."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn, TypeVar

from lanewise.errors import CompileError, Error
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.terms import NONE, Array, Term, describe, present, scalar

Emit = Callable[..., "Term | None"]
Implementation = TypeVar("Implementation", bound=Emit)

NAMED: dict[str, Any] = {}
"""By the name that a kernel writes, such as "cuda.atomic.add"."""
REPLACEMENTS: dict[int, Intrinsic] = {}
"""By the `id` of the host function, such as `math.sin`, that each stands in for."""


class KernelName:
    def __init__(self, name: str) -> None:
        self.__name__ = name
        NAMED[name] = self

    def __repr__(self) -> str:
        return f"<{self.__name__}>"

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise Error(
            f"`{self.__name__}` works only inside a kernel",
            "Use it in a `@cuda.jit` function, and launch that as `kernel[grid, block](...)`.",
        )


class Namespace(KernelName):
    def __getattr__(self, member: str) -> Any:
        if member.startswith("__") or f"{self.__name__}.{member}" not in NAMED:
            raise AttributeError(member)
        return NAMED[f"{self.__name__}.{member}"]

    def __dir__(self) -> list[str]:
        prefix = f"{self.__name__}."
        return [name.removeprefix(prefix) for name in NAMED if name.startswith(prefix)]


class Register(KernelName):
    """A value that is read by naming it."""

    def __init__(self, name: str, read: Callable[[Emitter], Term]) -> None:
        super().__init__(name)
        self.read = read

    __index__ = __add__ = __radd__ = __mul__ = __rmul__ = __lt__ = __gt__ = KernelName._refuse


class Intrinsic(KernelName):
    """A function. Its parameters that are annotated `Scalar` or `Array` accept nothing else."""

    def __init__(self, name: str, implementation: Emit) -> None:
        super().__init__(name)
        self._implementation = implementation

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self._refuse()

    @cached_property
    def _signature(self) -> inspect.Signature:
        whole = inspect.signature(self._implementation)
        return inspect.Signature(list(whole.parameters.values())[1:])

    def apply(self, emit: Emitter, arguments: list[Term], keywords: dict[str, Term]) -> Term:
        arguments = list(map(present, arguments))
        keywords = {name: present(term) for name, term in keywords.items()}
        for name, given in bind(self.__name__, self._signature, arguments, keywords).items():
            parameter, role = self._signature.parameters[name], f"`{name}` of `{self.__name__}`"
            for term in given if parameter.kind is parameter.VAR_POSITIONAL else [given]:
                if parameter.annotation == "Scalar":
                    scalar(term, role)
                elif parameter.annotation == "Array" and not isinstance(term, Array):
                    raise CompileError(
                        f"{role} must be an array, not {describe(term)}",
                        "Pass the array itself, not one of its elements.",
                    )
        result = self._implementation(emit, *arguments, **keywords)
        return NONE if result is None else result


def bind(
    name: str, signature: inspect.Signature, arguments: list[Any], keywords: dict[str, Any]
) -> dict[str, Any]:
    """The arguments by the names of their parameters. Defaults are left out."""
    try:
        return dict(signature.bind(*arguments, **keywords).arguments)
    except TypeError as error:
        names = ", ".join(
            f"{'*' * (parameter.kind is parameter.VAR_POSITIONAL)}{parameter.name}"
            for parameter in signature.parameters.values()
        )
        remedy = f"Call it as `{name}({names})`."
        raise CompileError(f"wrong arguments for `{name}`: {error}", remedy) from None


def intrinsic(name: str, *replaces: object) -> Callable[[Implementation], Implementation]:
    """Registers a function of an emitter and terms, under a name and for some host functions."""

    def register(implementation: Implementation) -> Implementation:
        made = Intrinsic(name, implementation)
        REPLACEMENTS.update({id(function): made for function in replaces})
        return implementation

    return register
