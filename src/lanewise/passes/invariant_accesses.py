"""Moves invariant checks, loads, branches and inner loops out. `code_motion` moves the pure ops.

Legal: see `first_pass` for what may run early. A load moves only if the loop cannot change or wait
for its bytes. A branch or an inner loop moves only if it does nothing but compute and load.
"""

from __future__ import annotations

import math

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, leaves
from lanewise.ir.ops import Trait
from lanewise.ir.polling import synchronizes
from lanewise.passes.editing import if_any_pass, rewrite_loops
from lanewise.passes.first_pass import foreseeable, run_early, shows_or_orders

MAX_HELD_LOADS = 64
"""On a GPU each takes a register for the whole loop, and many more would spill."""

_MOVABLE = (ops.LOAD, ops.CHECK, ops.IF, ops.LOOP, ops.BREAK_IF, ops.YIELD)


def hoist_invariants(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        body, varying = loop.regions[0], set(known.inside(loop))
        candidates = [op for op in body.ops[:-1] if op.opcode in _MOVABLE]
        if not any(varying.isdisjoint(op.operands) for op in candidates):
            return False
        early = foreseeable(loop, known)
        reached, hoisted = _reached(loop, early), dict[Op, None]()
        room = MAX_HELD_LOADS - _held_loads(loop, varying) if kernel.for_gpu else math.inf
        for op in body.ops[:-1]:
            if op.opcode is ops.BREAK_IF or (op.opcode is ops.LOAD and room <= 0):
                continue
            if _may_leave(op, loop, varying, reached, known):
                room -= op.opcode is ops.LOAD
                hoisted[op] = None
                varying.difference_update(op.results)
        if all(op.opcode.pure for op in hoisted):
            return False

        with builder.inside(Region()) as arm:
            checks = [op for op in early if op.opcode is ops.CHECK]
            readers = [op for op in hoisted if op.has(Trait.READS | Trait.OBSERVABLE)]
            last = max(map(body.ops.index, readers), default=0)
            if checks := [op for op in checks if body.ops.index(op) < last]:
                run_early(builder, loop, early, checks[-1])
            body.ops = [op for op in body.ops if op not in hoisted]
            results, loop.results = loop.results, [Value(x.type, loop) for x in loop.results]
            arm.ops += [*hoisted, loop]
            builder.effect(ops.YIELD, *loop.results)
        if_any_pass(builder, loop, arm, results)
        for op in (op for op in hoisted if not op.opcode.pure):
            what = "work" if op.regions else "a load" if op.results else "a bounds check"
            kernel.remark(op.location, "invariant", f"{what} here is done once, before the loop")
        return True

    return rewrite_loops(kernel.body, edit)


def _held_loads(loop: Op, inside: set[Value]) -> int:
    outer = {x for op in loop.walk() for x in op.operands if x not in inside}
    return sum(1 for x in leaves(outer) if x.made_by(ops.LOAD))


def _reached(loop: Op, early: list[Op]) -> set[Op]:
    """The ops that the first pass is sure to come to, with no check before them that must wait."""
    found, ahead = set(), set(early)
    for op in loop.regions[0].ops:
        if op.opcode is ops.BREAK_IF or (op.opcode is ops.CHECK and op not in ahead):
            break
        if shows_or_orders(op):
            break
        found.add(op)
    return found


def _may_leave(op: Op, loop: Op, varying: set[Value], reached: set[Op], known: Known) -> bool:
    if not varying.isdisjoint(op.operands):
        return False
    if op.opcode.pure:
        return True
    parts, own = list(op.walk()), known.inside(op)
    if any(not x.opcode.pure and x.opcode not in _MOVABLE for x in parts):
        return False
    if any(value in varying and value not in own for x in parts for value in x.operands):
        return False
    loads = [x for x in parts if x.opcode is ops.LOAD]
    if op not in reached and any(x.opcode in (ops.LOAD, ops.CHECK, ops.LOOP) for x in parts):
        return False
    if loads and synchronizes(loop):
        return False
    return not any(known.aliasing.may_write([loop], x.operands[0]) for x in loads)
