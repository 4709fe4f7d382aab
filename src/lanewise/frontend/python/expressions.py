"""Translates expressions."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

from lanewise.errors import CompileError, Location
from lanewise.frontend.python import flow, objects, operators
from lanewise.frontend.python.emitter import CallSite, Emitter
from lanewise.frontend.python.flow import RESULT, Way
from lanewise.frontend.python.library import reductions
from lanewise.frontend.python.operators import Operand
from lanewise.frontend.python.scope import Scope, usable
from lanewise.frontend.python.terms import NONE, Compound, Term, boolean, describe, present
from lanewise.ir.nodes import FALSE, TRUE, Value
from lanewise.ir.types import BOOL

MAX_EXPRESSIONS = 200_000

_USE_A_LOOP = "Write a `for` loop over a tuple or a `cuda.local.array`."
_USE_A_TUPLE = "Use a tuple or a `cuda.local.array`."
_RETURN_A_TUPLE = "Return the value, or store it in an array."
_UNSUPPORTED: dict[type[ast.AST], tuple[str, str]] = {
    ast.List: ("a list", _USE_A_TUPLE),
    ast.Set: ("a set", _USE_A_TUPLE),
    ast.Dict: ("a dict", _USE_A_TUPLE),
    ast.ListComp: ("a comprehension", _USE_A_LOOP),
    ast.SetComp: ("a comprehension", _USE_A_LOOP),
    ast.DictComp: ("a comprehension", _USE_A_LOOP),
    ast.GeneratorExp: ("a generator", _USE_A_LOOP),
    ast.Yield: ("`yield`", _RETURN_A_TUPLE),
    ast.YieldFrom: ("`yield`", _RETURN_A_TUPLE),
    ast.JoinedStr: ("an f-string", "Pass the pieces to `print` one by one."),
    ast.Try: ("`try`", "Test for the problem with `if`."),
    ast.With: ("`with`", "Move it to the host code around the launch."),
    ast.Match: ("this kind of pattern", "Match numbers and named constants, or use `if`."),
    ast.Delete: ("deleting an item", "Remove it: arrays and tuples keep their length."),
    ast.Import: ("`import`", "Import at the top of the file."),
    ast.ImportFrom: ("`import`", "Import at the top of the file."),
    ast.Global: ("assigning to a global", _RETURN_A_TUPLE),
    ast.Nonlocal: ("`nonlocal`", _RETURN_A_TUPLE),
    ast.Attribute: ("assigning to an attribute", "Assign to a variable, an element or a field."),
    ast.Starred: ("`*` in an assignment", "Name each item, or slice the tuple."),
    ast.keyword: ("`**` in a call", "Write each keyword argument out."),
}
_KEEP_THE_CALLERS_LINE = "lanewise.frontend.", "lanewise.cuda.random."


def unsupported(node: ast.AST) -> CompileError:
    fallback = f"`{type(node).__name__}` syntax", "Move it out of the kernel."
    what, remedy = _UNSUPPORTED.get(type(node), fallback)
    return CompileError(f"{what} is not supported in a kernel", remedy)


class Expressions(ABC):
    def __init__(self, emit: Emitter, scope: Scope) -> None:
        self.emit = emit
        self.scope = scope
        self.receivers: dict[ast.expr, str] = {}
        """The variable that an expression is assigned to, which names an array made there."""
        self.postponed: list[CompileError] | None = None
        """Within a loop, the errors that a later translation of it may be free of."""

    @abstractmethod
    def call(self, function: Term, arguments: list[Term], keywords: dict[str, Term]) -> Term: ...

    @abstractmethod
    def closure(self, node: ast.Lambda | ast.FunctionDef) -> Term: ...

    def locate(self, node: ast.expr | ast.stmt) -> None:
        function = self.scope.function
        if not f"{function.py_func.__module__}.".startswith(_KEEP_THE_CALLERS_LINE):
            self.emit.location = Location(function.location.file, node.lineno)

    def postpone(self, error: CompileError) -> None:
        """Early passes over a loop lack the types that its later statements assign."""
        if self.postponed is None:
            raise error
        self.postponed.append(self.emit.located(error))

    def evaluate(self, node: ast.expr) -> Term:
        return present(self.evaluate_optional(node))

    def evaluate_optional(self, node: ast.expr) -> Term:
        """Keeps track of whether the result is None."""
        outer = self.emit.location
        self.locate(node)
        self.emit.expressions += 1
        if self.emit.expressions > MAX_EXPRESSIONS:
            problem = f"with its calls inlined, the kernel has over {MAX_EXPRESSIONS:,} expressions"
            raise CompileError(problem, "Use loops, or split it into several kernels.")
        term = self._evaluate(node)
        self.emit.location = outer
        return term

    def _evaluate(self, node: ast.expr) -> Term:
        emit = self.emit
        match node:
            case ast.Name(name):
                return self.scope.read(emit, name)
            case ast.Constant(literal):
                return objects.lift(emit, literal, "this literal")
            case ast.BinOp():
                return self.operand(node).term
            case ast.Subscript(container, index):
                return objects.item(emit, self.evaluate(container), self.evaluate(index))
            case ast.Attribute(owner, name):
                return objects.attribute(emit, self.evaluate(owner), name)
            case ast.Call():
                return self._call(node)
            case ast.Tuple(items):
                return tuple(map(present, self._spread(items)))
            case ast.Slice(lower, upper, step):
                bounds = (self.evaluate(bound) if bound else NONE for bound in (lower, upper, step))
                return Compound("slice", tuple(bounds))
            case ast.Compare(left, comparisons, rights):
                links = list(zip(comparisons, rights, strict=True))
                return self._chain(self.evaluate_optional(left), links)
            case ast.UnaryOp(ast.Not(), operand):
                return boolean(emit.negation(self.condition(operand)))
            case ast.UnaryOp(operator, operand):
                return operators.unary(emit, type(operator), self.evaluate(operand))
            case ast.BoolOp(operator, operands):
                return self._short_circuit(operator, operands, self.evaluate)
            case ast.IfExp(test, then, otherwise):
                arms = (partial(self.evaluate_optional, arm) for arm in (then, otherwise))
                return self._choose(self.condition(test), *arms)
            case ast.NamedExpr(ast.Name(name), value):
                self.scope.variables[name] = term = self.evaluate_optional(value)
                return term
            case ast.Lambda():
                return self.closure(node)
        raise unsupported(node)

    def operand(self, node: ast.expr) -> Operand:
        """Follows the left operands in a loop, since a generated sum may be very long."""
        outer, chain = self.emit.location, []
        while isinstance(node, ast.BinOp):
            chain.append(node)
            node = node.left
        left = Operand(self.evaluate(node))
        for link in reversed(chain):
            self.locate(link)
            left = operators.contracted(self.emit, type(link.op), left, self.operand(link.right))
        self.emit.location = outer
        return left

    def condition(self, node: ast.expr) -> Value:
        location = self.emit.location
        try:
            if isinstance(node, ast.BoolOp):
                term = self._short_circuit(
                    node.op, node.values, lambda operand: boolean(self.condition(operand))
                )
            else:
                term = self.evaluate(node)
            return self.emit.truth(term)
        except CompileError as error:
            self.postpone(error)
            self.emit.location = location
            return Value(BOOL)

    def _short_circuit(
        self, operator: ast.boolop, operands: Sequence[ast.expr], of: Callable[[ast.expr], Term]
    ) -> Term:
        first = of(operands[0])
        if len(operands) == 1:
            return first
        holds = self.emit.truth(first)
        rest = partial(self._short_circuit, operator, operands[1:], of)
        is_and = isinstance(operator, ast.And)
        decided = boolean(FALSE if is_and else TRUE) if first == boolean(holds) else first
        if is_and:
            return self._choose(holds, rest, lambda: decided)
        return self._choose(holds, lambda: decided, rest)

    def _chain(self, left: Term, links: Sequence[tuple[ast.cmpop, ast.expr]]) -> Term:
        comparison, node = links[0]
        right = self.evaluate_optional(node)
        if isinstance(comparison, ast.In | ast.NotIn):
            holds = reductions.contains(self.emit, left, present(right))
            holds = holds if isinstance(comparison, ast.In) else self.emit.negation(holds)
        else:
            holds = operators.compare(self.emit, type(comparison), left, right)
        if len(links) == 1:
            return boolean(holds)
        return self._choose(holds, partial(self._chain, right, links[1:]), lambda: boolean(FALSE))

    def _choose(
        self, condition: Value, then: Callable[[], Term], otherwise: Callable[[], Term]
    ) -> Term:
        """Evaluates each side only in the lanes that need it."""
        before = self.scope.variables

        def arm(evaluate: Callable[[], Term]) -> flow.Exits:
            self.scope.variables = dict(before)
            try:
                term = evaluate()
            except CompileError as error:
                self.postpone(error)
                return {}
            return flow.only(Way.NEXT, self.scope.variables | {RESULT: term})

        exits = flow.branch(self.emit, condition, partial(arm, then), partial(arm, otherwise))
        if not exits:
            assert self.postponed
            raise self.postponed[-1]
        self.scope.variables = exits[Way.NEXT].variables
        return usable(self.scope.variables.pop(RESULT), "this expression")

    def _spread(self, nodes: Sequence[ast.expr]) -> list[Term]:
        terms: list[Term] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                terms.append(self.evaluate_optional(node))
            elif isinstance(items := self.evaluate(node.value), tuple):
                terms += items
            else:
                raise CompileError(
                    f"`*` needs a tuple, not {describe(items)}", "Write the items out."
                )
        return terms

    def _call(self, node: ast.Call) -> Term:
        function, arguments, keywords = self.evaluate(node.func), self._spread(node.args), {}
        for keyword in node.keywords:
            if keyword.arg is None:
                raise unsupported(keyword)
            keywords[keyword.arg] = self.evaluate_optional(keyword.value)
        outer = self.emit.calls
        self.emit.calls += (CallSite(self.scope.function.py_func, node, self.receivers.get(node)),)
        try:
            return self.call(function, arguments, keywords)
        finally:
            self.emit.calls = outer
