"""Translates statements, turning `break`, `continue` and `return` into structured control flow."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

from lanewise.errors import CompileError
from lanewise.frontend.python import (
    arrays,
    elementwise,
    flow,
    liveness,
    loops,
    operators,
    sequences,
)
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.expressions import Expressions, unsupported
from lanewise.frontend.python.flow import RESULT, Exit, Exits, Way
from lanewise.frontend.python.forms import Variables
from lanewise.frontend.python.operators import Operand
from lanewise.frontend.python.raising import END_THREAD
from lanewise.frontend.python.scope import Scope
from lanewise.frontend.python.terms import NONE, Array, Compound, Static, Term, describe, present
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Value, constant
from lanewise.ir.types import I32

Block = Sequence[ast.stmt]
Ending = Callable[[], Exits]
"""What it means to run off the end of a block."""

_JUMPS = {ast.Continue: Way.CONTINUE, ast.Break: Way.BREAK, ast.Return: Way.RETURN}


def _last_ways(block: Block) -> set[Way]:
    """How the last statement of a block may leave it."""
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _last_ways(last.body) | _last_ways(last.orelse)
    return {_JUMPS.get(type(last), Way.NEXT)}  # type: ignore[arg-type]


def _conjuncts(test: ast.expr) -> list[ast.expr]:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return [conjunct for operand in test.values for conjunct in _conjuncts(operand)]
    return [test]


class Statements(Expressions):
    """A method that takes `top` is given the loop's body while it emits directly into that."""

    def __init__(self, emit: Emitter, scope: Scope) -> None:
        super().__init__(emit, scope)
        self._live = scope.definition.liveness
        self._loops: list[ast.stmt] = []
        self._marks_end = emit.check and scope.caller is None

    @abstractmethod
    def returned(self, term: Term) -> Term:
        """What the caller receives for `return term`."""

    def run(self) -> Term:
        exits = self._block(self.scope.definition.body, self.scope.variables, self._end)
        return exits[Way.RETURN].variables[RESULT] if exits else NONE

    def _end(self) -> Exits:
        if self._marks_end:
            # Tells the checker that this thread has not returned early, as would excuse it from
            # the barriers that it went around.
            self.emit.effect(ops.SLEEP, constant(I32, 0))
        return flow.only(Way.RETURN, {RESULT: NONE})

    def _leave(self, way: Way, live: liveness.Names) -> Exits:
        return flow.only(way, {n: term for n, term in self.scope.variables.items() if n in live})

    def _block(
        self, block: Block, variables: Variables, ending: Ending, top: loops.Body | None = None
    ) -> Exits:
        for position, statement in enumerate(block):
            self.locate(statement)
            self.scope.variables, rest, is_whole = dict(variables), block[position + 1 :], False
            try:
                if isinstance(statement, ast.If):
                    exits, is_whole = self._if(statement, rest, ending, top)
                else:
                    exits = self._statement(statement)
            except CompileError as error:
                self.postpone(error)
                continue
            if top is not None:
                exits = top.depart(exits, Way.BREAK, Way.RETURN)
            if is_whole:
                return exits
            if exits.keys() != {Way.NEXT}:
                return self._resume(exits, rest, ending)
            variables = exits[Way.NEXT].variables
        self.scope.variables = variables
        return ending()

    def _resume(self, exits: Exits, rest: Block, ending: Ending) -> Exits:
        """Goes on in the lanes that have not left."""
        if Way.NEXT not in exits:
            return exits
        taken, variables = exits[Way.NEXT]
        go_on = partial(self._block, rest, variables, ending)
        return flow.branch(self.emit, taken, go_on, partial(flow.without, exits, Way.NEXT))

    def _if(
        self, node: ast.If, rest: Block, ending: Ending, top: loops.Body | None
    ) -> tuple[Exits, bool]:
        """Also says whether it has translated the rest of the block, and the ending."""
        condition, arms = self.condition(node.test), [node.body, node.orelse]
        if condition.number is not None:
            chosen = node.body if condition.number else node.orelse
            return self._block([*chosen, *rest], self.scope.variables, ending, top), True
        # An arm that always leaves needs no flag if the rest goes in the other arm. But at the top
        # of a loop, one that always leaves the loop becomes a `break_if`.
        leaves = [
            Way.NEXT not in ways and (top is None or Way.CONTINUE in ways)
            for ways in map(_last_ways, arms)
        ]
        takes_rest = any(leaves) or not (rest or self._marks_end)
        if takes_rest:
            staying = 1 if leaves[0] else 0
            arms[staying] = [*arms[staying], *rest]
        else:
            ending = partial(self._leave, Way.NEXT, self._live.after[node])
        translations = (partial(self._block, arm, self.scope.variables, ending) for arm in arms)
        return flow.branch(self.emit, condition, *translations), takes_rest

    def _statement(self, node: ast.stmt) -> Exits:
        match node:
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Break():
                return self._leave(Way.BREAK, self._live.after[self._loops[-1]])
            case ast.Continue():
                return self._leave(Way.CONTINUE, self._live.at_head[self._loops[-1]])
            case ast.Return(value):
                result = self.evaluate_optional(value) if value else NONE
                return flow.only(Way.RETURN, {RESULT: self.returned(result)})
            case ast.Raise(exception):
                message = self._raised(exception)
                self.emit.effect(ops.TRAP, attribute=message if self.emit.raises else END_THREAD)
                return {}
            case ast.Assign(targets, value):
                self._assign_all(targets, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign_all([target], value)
            case ast.AugAssign():
                self._update(node)
            case ast.Expr(value):
                self.evaluate(value)
            case ast.Assert(test, message) if self.emit.raises:
                fails = self.emit.negation(self.condition(test))
                self.emit.trap_if(fails, self._message("AssertionError", message))
            case ast.FunctionDef(name):
                self.scope.variables[name] = self.closure(node)
            case ast.Global(names) if self._live.assigned.isdisjoint(names):
                pass
            case ast.Delete(targets) if all(isinstance(each, ast.Name) for each in targets):
                pass
            case ast.Pass() | ast.Assert() | ast.AnnAssign():
                pass
            case _:
                raise unsupported(node)
        return flow.only(Way.NEXT, self.scope.variables)

    def _raised(self, exception: ast.expr | None) -> str:
        call = exception if isinstance(exception, ast.Call) else None
        kind = call.func if call else exception
        match self.evaluate(kind) if kind else NONE:
            case Static(type() as raised) if issubclass(raised, BaseException):
                return self._message(raised.__name__, call.args[0] if call and call.args else None)
        raise CompileError("`raise` needs an exception class", 'Write `raise ValueError("why")`.')

    def _message(self, kind: str, text: ast.expr | None) -> str:
        if isinstance(text, ast.Constant | ast.Name | ast.Attribute):
            match self.evaluate(text):
                case Static(str() as known):
                    return f"{kind}: {known}"
        return kind

    def _assign_all(self, targets: Sequence[ast.expr], value: ast.expr) -> None:
        pairs = [(targets[0], value)]
        if isinstance(targets[0], ast.Tuple) and isinstance(value, ast.Tuple):
            pairs = list(zip(targets[0].elts, value.elts, strict=False))
        self.receivers |= {item: name.id for name, item in pairs if isinstance(name, ast.Name)}
        term = self.evaluate_optional(value)
        for target in targets:
            self._assign(target, term)

    def _assign(self, target: ast.expr, term: Term) -> None:
        match target:
            case ast.Name(name):
                self.scope.variables[name] = term
            case ast.Subscript() | ast.Attribute():
                elementwise.assign(self.emit, self._place(target), present(term))
            case ast.Tuple(targets) | ast.List(targets):
                if starred := [each for each in targets if isinstance(each, ast.Starred)]:
                    raise unsupported(starred[0])
                items = sequences.unpack(self.emit, present(term), len(targets))
                for each, item in zip(targets, items, strict=True):
                    self._assign(each, item)
            case _:
                raise unsupported(target)

    def _place(self, target: ast.Subscript | ast.Attribute) -> Array:
        container = self.evaluate(target.value)
        if isinstance(target, ast.Attribute):
            if isinstance(container, Array) and container.dtype.names:
                return arrays.field(self.emit, container, target.attr)
            raise unsupported(target)
        if place := sequences.place(self.emit, container, self.evaluate(target.slice)):
            return place
        raise CompileError(
            f"cannot assign to an item of {describe(container)}",
            "Only arrays can be changed. For scratch space, use `cuda.local.array`.",
        )

    def _update(self, node: ast.AugAssign) -> None:
        place = None if isinstance(node.target, ast.Name) else self._place(node.target)
        old = arrays.read(self.emit, place) if place else self.evaluate(node.target)
        symbol, change = type(node.op), self.operand(node.value)
        if isinstance(old, Array):
            combine = partial(operators.binary, self.emit, symbol)
            elementwise.compute(self.emit, old, [old, change.term], combine)
            return
        new = operators.contracted(self.emit, symbol, Operand(old), change).term
        if place:
            elementwise.assign(self.emit, place, new)
        else:
            self._assign(node.target, new)

    def _loop(self, node: ast.For | ast.While) -> Exits:
        live, outer_errors = self._live.at_head[node], self.postponed
        ending = partial(self._leave, Way.CONTINUE, live)
        if isinstance(node, ast.For):
            header, (count, one_pass) = node.target, self._passes(node, ending)
        else:
            header, count = node.test, i64(ops.FOREVER)
            one_pass = partial(self._while_pass, node, ending)

        def translate(body: loops.Body) -> None:
            self.scope.variables, self.postponed = dict(body.variables), []
            exits = one_pass(body)
            body.depart(exits, Way.BREAK, Way.RETURN, Way.CONTINUE)

        carried = sorted(liveness.assigned(header, *node.body) & live)
        self._loops.append(node)
        try:
            key = self.emit.calls, node
            body = loops.settle(self.emit, key, self.scope.variables, carried, translate)
        finally:
            errors, self.postponed = self.postponed, outer_errors
            self._loops.pop()
        if errors:
            self.postpone(errors[0])
        is_counted = isinstance(node, ast.For)
        return self._after_loop(node, body.finish(count, is_counted, has_else=bool(node.orelse)))

    def _passes(self, node: ast.For, ending: Ending) -> tuple[Value, Callable[[loops.Body], Exits]]:
        """How many passes a `for` makes, and the function that translates one."""

        def visit(item: Term, variables: Variables, top: loops.Body | None = None) -> Exits:
            self.scope.variables = dict(variables)
            self._assign(node.target, item)
            return self._block(node.body, self.scope.variables, ending, top)

        def visit_each(items: tuple[Term, ...], position: int, body: loops.Body) -> Exits:
            this = partial(visit, items[position], body.variables)
            if position == len(items) - 1:
                return this()
            is_due = self.emit.value(ops.EQ, body.pass_number, i64(position))
            later = partial(visit_each, items, position + 1, body)
            return flow.branch(self.emit, is_due, this, later)

        match self.evaluate(node.iter):
            case Compound("literal_unroll", ()) | ():
                return i64(0), lambda body: ending()
            case Compound("literal_unroll", items):
                return i64(len(items)), partial(visit_each, items, 0)
            case iterable:
                count, item = sequences.iterate(self.emit, iterable)
                return count, lambda body: visit(item(body.pass_number), body.variables, body)

    def _while_pass(self, node: ast.While, ending: Ending, body: loops.Body) -> Exits:
        """Leaves the loop at each part of the test that fails."""
        for conjunct in _conjuncts(node.test):
            holds = self.condition(conjunct)
            if holds is not TRUE:
                fails = Exit(self.emit.negation(holds), dict(self.scope.variables))
                body.depart({Way.NEXT: fails}, Way.NEXT)
            if holds is FALSE:
                return {}
        return self._block(node.body, self.scope.variables, ending, body)

    def _after_loop(self, node: ast.For | ast.While, exits: Exits) -> Exits:
        if Way.BREAK not in exits and not node.orelse:
            return exits
        # A `break` in the `else` clause belongs to the next loop out.
        exits = {Way.PAST_ELSE if way is Way.BREAK else way: exit for way, exit in exits.items()}
        ending = partial(self._leave, Way.PAST_ELSE, self._live.after[node])
        exits = self._resume(exits, node.orelse, ending)
        return {Way.NEXT if way is Way.PAST_ELSE else way: exit for way, exit in exits.items()}
