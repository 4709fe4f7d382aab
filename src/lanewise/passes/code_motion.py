"""Gives each pure op the one place that depends only on its operands and its uses.

An op moves out of every loop in which it is invariant, and otherwise into the innermost region that
holds all its uses. There it stands just before its first use, or, if it consumes that region's
loads, just after them. Where the source spelled it no longer shows.

Legal: pure ops are total and ignore the active lanes, and each still follows its operands.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Region, Value


@dataclass(eq=False)
class _Scope:
    region: Region
    parent: _Scope | None
    position: int
    """Of the op that owns the region, in the parent."""
    depth: int
    loops: int
    placed: list[tuple[int, int, Op]] = field(default_factory=list)


_Point = tuple[_Scope, int]
"""Just before the op at that position among those of the region that stay where they are."""


def place_pure_ops(kernel: Kernel) -> None:
    _Placer(kernel).run()


def _lifted(point: _Point, depth: int) -> _Point:
    scope, position = point
    while scope.depth > depth and scope.parent:
        scope, position = scope.parent, scope.position
    return scope, position


def _before_both(a: _Point, b: _Point) -> _Point:
    depth = min(a[0].depth, b[0].depth)
    while (a := _lifted(a, depth))[0] is not (b := _lifted(b, depth))[0]:
        depth -= 1
    return a[0], min(a[1], b[1])


class _Placer:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.top = _Scope(kernel.body, None, 0, 0, 0)
        self.scopes: list[_Scope] = []
        self.earliest: dict[Value, _Point] = {}
        self.latest: dict[Value, _Point] = {}
        self.loops_around: dict[Op, int] = {}
        self.twins: dict[Value, Value] = {}
        self.by_meaning: dict[object, Value] = {}
        self.demanded: dict[Op, None] = {}
        """The pure ops, each after its operands, in the order that the fixed ops need them."""

    def run(self) -> None:
        self.scan(self.top)
        for rank, op in reversed(list(enumerate(self.demanded))):
            scope, position = point = self.choose(op)
            scope.placed.append((position, rank, op))
            self.use(op, point)
        for scope in self.scopes:
            scope.region.ops = [op for _, _, op in sorted(scope.placed, key=lambda at: at[:2])]

    def scan(self, scope: _Scope) -> None:
        self.scopes.append(scope)
        self.earliest.update(dict.fromkeys(scope.region.arguments, (scope, 0)))
        for op in scope.region.ops:
            op.operands = [self.twins.get(operand, operand) for operand in op.operands]
            if op.opcode.pure:
                self.note_pure(op, scope)
                continue
            position = len(scope.placed)
            self.demand(op)
            self.use(op, (scope, position))
            scope.placed.append((position, len(self.demanded) + 2**40, op))
            for region in op.regions:
                loops = scope.loops + (op.opcode is ops.LOOP)
                self.scan(_Scope(region, scope, position, scope.depth + 1, loops))
            self.earliest.update(dict.fromkeys(op.results, (scope, position + 1)))

    def note_pure(self, op: Op, scope: _Scope) -> None:
        # Sharing a costly op between two branches would run it when neither is taken.
        if not op.opcode.costly:
            meaning = op.opcode, op.attribute, op.result.type, *op.operands
            self.twins[op.result] = self.by_meaning.setdefault(meaning, op.result)
        points = (self.earliest[operand] for operand in op.operands if operand.number is None)
        latest_operand = max(points, key=lambda at: (at[0].depth, at[1]), default=(self.top, 0))
        self.earliest[op.result] = latest_operand
        self.loops_around[op] = scope.loops

    def demand(self, user: Op) -> None:
        stack = [(user, iter(user.operands))]
        while stack:
            source = next((x.op for x in stack[-1][1] if x.op and x.op.opcode.pure), None)
            if source is None:
                op, _ = stack.pop()
                if stack:
                    self.demanded[op] = None
            elif source not in self.demanded:
                stack.append((source, iter(source.operands)))

    def use(self, user: Op, point: _Point) -> None:
        for operand in user.operands:
            if operand.op and operand.op.opcode.pure:
                other = self.latest.get(operand)
                self.latest[operand] = _before_both(other, point) if other else point

    def choose(self, op: Op) -> _Point:
        home, ready = self.earliest[op.result]
        scope, position = self.latest[op.result]
        while scope.loops > home.loops and scope.parent:
            scope, position = scope.parent, scope.position
        if scope.loops < self.loops_around[op] and (
            op.opcode.costly or op.result.type.kind == "float"
        ):
            message = "this is the same in every pass, so it is computed once, before the loop"
            self.kernel.remark(op.location, "invariant", message)
        return scope, ready if scope is home and ready else position
