"""Translates calls. Every Python function is inlined."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from lanewise.errors import CompileError
from lanewise.frontend.python import forms
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.forms import Variables
from lanewise.frontend.python.intrinsics import NAMED, REPLACEMENTS, Intrinsic, bind
from lanewise.frontend.python.objects import lift
from lanewise.frontend.python.recursion import CALL, run_with_stack
from lanewise.frontend.python.scope import Scope, usable
from lanewise.frontend.python.signatures import as_dtype
from lanewise.frontend.python.source import Definition, PythonFunction
from lanewise.frontend.python.statements import Statements
from lanewise.frontend.python.terms import (
    NONE,
    Array,
    Compound,
    Conflict,
    Scalar,
    Static,
    Term,
    describe,
    present,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Region
from lanewise.ir.signature import (
    Argument,
    ArrayArgument,
    NoneArgument,
    ScalarArgument,
    TupleArgument,
    like,
)

_MAX_TRANSLATIONS = 16
_LIBRARIES = ("numpy.", "numba.", "lanewise.runtime.", "random.")
"""Their Python functions are host code, which is not worth an error from deep within it."""


@dataclass(frozen=True)
class _Closure:
    definition: Definition
    enclosing: Scope


def _is_host_code(function: Any) -> bool:
    module = f"{function.__module__}."
    return module.startswith(_LIBRARIES) and ".tests." not in module


def parameters(function: PythonFunction) -> inspect.Signature:
    return inspect.signature(function.py_func, follow_wrapped=False)


def with_defaults(emit: Emitter, signature: inspect.Signature, given: Variables) -> Variables:
    variables = {}
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            raise CompileError(f"`**{name}` is not supported in a kernel", "Name each parameter.")
        default = () if parameter.kind is parameter.VAR_POSITIONAL else parameter.default
        variables[name] = given[name] if name in given else lift(emit, default, name)
    return variables


def _numba_signature(dispatcher: Any) -> Any:
    """The one that a Numba device function declares. Kernels ignore that of an `@njit` helper."""
    is_device = type(dispatcher).__module__.startswith("numba.cuda")
    if is_device and not getattr(dispatcher, "_can_compile", True):
        declared = dispatcher.nopython_signatures
        return declared[0] if len(declared) == 1 else None
    return None


def _as_declared(emit: Emitter, term: Term, declared: Argument, role: str) -> Term:
    match declared, present(term):
        case ScalarArgument(dtype), Array(_, record, ()) if dtype.names and dtype == record:
            return term
        case ScalarArgument(dtype), (Scalar() | Compound("complex")) as given if not dtype.names:
            return emit.as_type(given, dtype)
        case ArrayArgument(dtype, ndim), Array() as array:
            if (array.dtype, array.ndim) == (dtype, ndim):
                return array
        case TupleArgument(types), tuple() as items if len(items) == len(types):
            return tuple(_as_declared(emit, *pair, role) for pair in zip(items, types, strict=True))
        case NoneArgument(), _ if term == NONE:
            return NONE
    raise CompileError(
        f"{role} is {describe(term)}, which does not fit the declared signature",
        "Change the signature, or leave it out.",
    )


class Translator(Statements):
    """Translates the body of one kernel or of one inlined call."""

    def returned(self, term: Term) -> Term:
        if self.scope.caller is None and term != NONE:
            raise CompileError(
                f"a kernel cannot return {describe(term)}", "Store the result in an array argument."
            )
        signature = None if self.scope.enclosing else self.scope.function.signature
        if signature is None or signature.result is None:
            return term
        return _as_declared(self.emit, term, signature.result, "the result")

    def closure(self, node: ast.Lambda | ast.FunctionDef) -> Term:
        listed = node.args
        is_decorated = isinstance(node, ast.FunctionDef) and node.decorator_list
        if is_decorated or listed.posonlyargs or listed.kwonlyargs or listed.vararg or listed.kwarg:
            raise CompileError(
                "an inner function can have only plain parameters, and no decorator",
                "Define it outside the kernel.",
            )
        closure = Static(_Closure(Definition(node), self.scope))
        return Compound("closure", (closure, *map(self.evaluate, listed.defaults)))

    def call(self, function: Term, arguments: list[Term], keywords: dict[str, Term]) -> Term:
        match function:
            case Compound("method", (method, receiver)):
                return self.call(method, [receiver, *arguments], keywords)
            case Compound("closure", (Static(closure), *defaults)):
                return self._call_closure(closure, defaults, arguments, keywords)
            case Static(host) if callable(host) or isinstance(host, PythonFunction):
                if (result := self._call_host(host, arguments, keywords)) is not None:
                    return result
        raise CompileError(
            f"{describe(function)} cannot be called in a kernel",
            "A kernel can call `math` and `cuda` functions, casts, and your own Python functions. "
            "Compute anything else on the host, and pass it in.",
        )

    def _call_host(
        self, host: Any, arguments: list[Term], keywords: dict[str, Term]
    ) -> Term | None:
        host = REPLACEMENTS.get(id(host), host)
        if isinstance(host, Intrinsic):
            return host.apply(self.emit, arguments, keywords)
        if isinstance(host, PythonFunction):
            return self._call_function(host, arguments, keywords)
        if (dtype := as_dtype(host)) is not None:
            if dtype.kind == "c" and len(arguments) == 2:
                arguments = [NAMED["complex"].apply(self.emit, arguments, {})]
            if len(arguments) != 1 or keywords:
                raise CompileError("a cast takes one argument", f"Write `{dtype}(x)`.")
            return self.emit.as_type(present(arguments[0]), dtype)
        if isinstance(host, type) and issubclass(host, tuple) and hasattr(host, "_fields"):
            signature = inspect.signature(host)
            given = bind(host.__name__, signature, arguments, keywords)
            return like(host, map(present, with_defaults(self.emit, signature, given).values()))
        plain = getattr(host, "py_func", host)
        if inspect.isfunction(plain) and (plain is not host or not _is_host_code(plain)):
            if plain not in self.emit.wrapped:
                self.emit.wrapped[plain] = PythonFunction(plain, _numba_signature(host))
            return self._call_function(self.emit.wrapped[plain], arguments, keywords)
        return None

    def _call_function(
        self, function: PythonFunction, arguments: list[Term], keywords: dict[str, Term]
    ) -> Term:
        name, signature = function.py_func.__name__, parameters(function)
        variables = with_defaults(self.emit, signature, bind(name, signature, arguments, keywords))
        if function.signature is not None:
            declared = function.signature.arguments
            if len(declared) != len(variables):
                raise CompileError(
                    f"`{name}` has {len(variables)} parameters and {len(declared)} declared types",
                    "Declare one type for each parameter.",
                )
            variables = {
                parameter: _as_declared(self.emit, term, wanted, f"`{parameter}` of `{name}`")
                for (parameter, term), wanted in zip(variables.items(), declared, strict=True)
            }
        return self._inline(name, Scope(function, function.definition, variables, self.scope))

    def _call_closure(
        self,
        closure: _Closure,
        defaults: list[Term],
        arguments: list[Term],
        keywords: dict[str, Term],
    ) -> Term:
        node, enclosing = closure.definition.node, closure.enclosing
        name = getattr(node, "name", "lambda")
        if enclosing not in self.scope.stack():
            raise CompileError(
                f"`{name}` is called after the function that defines it has returned",
                "Define it outside, and pass what it needs as arguments.",
            )
        names = [parameter.arg for parameter in node.args.args]
        preset = dict(zip(reversed(names), reversed(defaults), strict=False))
        plain = inspect.Parameter.POSITIONAL_OR_KEYWORD
        signature = inspect.Signature(
            [
                inspect.Parameter(each, plain, default=preset.get(each, inspect.Parameter.empty))
                for each in names
            ]
        )
        variables = preset | bind(name, signature, arguments, keywords)
        scope = Scope(enclosing.function, closure.definition, variables, self.scope, enclosing)
        return self._inline(name, scope)

    def _inline(self, name: str, scope: Scope) -> Term:
        emit, identity = self.emit, (scope.function.py_func, scope.definition.node)
        if identity in emit.recursions:
            return emit.recursions[identity](scope.variables)
        if any(identity == (s.function.py_func, s.definition.node) for s in self.scope.stack()):
            raise Recurs(identity)
        location, code, given = emit.location, emit.region.ops, dict(scope.variables)
        length = len(code)
        try:
            result = Translator(emit, scope).run()
        except Recurs as recurs:
            if recurs.args != (identity,):
                raise
            del code[length:]
            result = _Recursion(emit, name, identity, replace(scope, variables=given)).run()
        emit.location = location
        return usable(result, f"the result of `{name}`")


class Recurs(Exception):
    """Goes back to the outermost call of the function that it names."""


class _Recursion:
    """Translates a function that calls itself, until its parameters and result are stable."""

    def __init__(self, emit: Emitter, name: str, identity: Hashable, scope: Scope) -> None:
        self.emit, self.name, self.identity, self.scope = emit, name, identity, scope
        self.parameters: Term = tuple(scope.variables.values())
        self.result: Term | None = None

    def run(self) -> Term:
        emit = self.emit
        emit.recursions[self.identity] = self._call
        try:
            for _ in range(_MAX_TRANSLATIONS):
                before = self.parameters, self.result
                body = self._translate()
                if (self.parameters, self.result) == before and self.result is not None:
                    break
            else:
                raise self._unstable()
        finally:
            del emit.recursions[self.identity]
        given = forms.operands(emit, tuple(self.scope.variables.values()), self.parameters)
        results = iter(run_with_stack(emit, self.identity, body, given))
        return forms.fill(self.result, lambda _: next(results))

    def _unstable(self) -> CompileError:
        problem = f"`{self.name}` calls itself, and its arguments or results keep changing type"
        return CompileError(problem, "Give each one type, or write it as a loop.")

    def _translate(self) -> Region:
        with self.emit.inside(Region(forms.holes(self.parameters))) as body:
            arguments = iter(body.arguments)
            terms: Any = forms.fill(self.parameters, lambda _: next(arguments))
            variables = dict(zip(self.scope.variables, terms, strict=True))
            translator = Translator(self.emit, replace(self.scope, variables=variables))
            if self.result is None:
                # The first guess comes from the paths that make no call.
                translator.postponed = []
                self.result = forms.unify(present(translator.run()), None)
            else:
                self.result = self._widened(self.result, result := translator.run())
                self.emit.effect(ops.YIELD, *forms.operands(self.emit, result, self.result))
        return body

    def _widened(self, form: Term, term: Term) -> Term:
        if isinstance(wider := forms.unify(form, term), Conflict):
            raise self._unstable()
        return wider

    def _call(self, variables: Variables) -> Term:
        given = tuple(variables[name] for name in self.scope.variables)
        self.parameters = self._widened(self.parameters, given)
        if self.result is None:
            raise self._unstable()
        operands = forms.operands(self.emit, given, self.parameters)
        results = iter(
            self.emit.append(CALL, operands, forms.holes(self.result), self.identity).results
        )
        return forms.fill(self.result, lambda _: next(results))
