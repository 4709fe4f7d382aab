"""Flattens a chain of nested guards, such as an unrolled loop's, so that its loads overlap.

Nested, each load is issued only after the one before it has been used. Side by side, the levels
become predicated instructions, whose loads can all be in flight at once.

Legal: each level runs under the conjunction of the guards that it was under, in the same order.
What depends on no load is pure, so it may run in any lane.
"""

from __future__ import annotations

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import TRUE, Kernel, Op, Region, Value, undefined
from lanewise.ir.types import GLOBAL

_MIN_LEVELS, _MAX_LEVELS = 3, 16
_MAX_OPS_PER_LEVEL = 16


def batch_guarded_loads(kernel: Kernel) -> bool:
    return _region(kernel, kernel.body)


def _region(kernel: Kernel, region: Region) -> bool:
    changed, before, region.ops = False, region.ops, []
    for op in before:
        if chain := _chain(op):
            _flatten(Builder(region, op.location), chain)
            kernel.remark(op.location, "batch", "these guarded loads are issued together")
            changed = True
            continue
        for inner in op.regions:
            changed |= _region(kernel, inner)
        region.ops.append(op)
    return changed


def _arms(branch: Op) -> tuple[Region, Region]:
    """The one that goes on, and the one that leaves."""
    then, otherwise = branch.regions
    return (then, otherwise) if len(otherwise.ops) == 1 else (otherwise, then)


def _chain(top: Op) -> list[Op] | None:
    """The nested branches, outermost first, if each only loads, computes and enters the next."""
    chain, loaded, branch = list[Op](), set[Value](), top
    while branch.opcode is ops.IF and branch.operands[0] not in loaded:
        onward, leaving = _arms(branch)
        work, inner = onward.ops[:-1], [op for op in onward.ops if op.regions]
        if inner and inner != work[-1:]:
            return None
        plain = work[: len(work) - len(inner)]
        if (
            len(leaving.ops) > 1
            or len(plain) > _MAX_OPS_PER_LEVEL
            or not all(map(_may_move, plain))
        ):
            return None
        for op in plain:
            if op.opcode is ops.LOAD or not loaded.isdisjoint(op.operands):
                loaded.add(op.result)
        chain.append(branch)
        if not inner:
            loading = sum(any(x.opcode is ops.LOAD for x in _arms(level)[0].ops) for level in chain)
            return chain if loading >= _MIN_LEVELS and len(chain) <= _MAX_LEVELS else None
        branch = inner[0]
    return None


def _may_move(op: Op) -> bool:
    if op.opcode is ops.LOAD:
        return op.operands[0].type is GLOBAL and not (op.attribute and op.attribute.volatile)
    return op.opcode.pure and not op.opcode.costly


def _flatten(builder: Builder, chain: list[Op]) -> None:
    outcomes = [_outcomes(chain, result) for result in chain[0].results]
    current = [outcome[0] for outcome in outcomes]
    reached, renamed = TRUE, dict[Value, Value]()
    for level, branch in enumerate(chain):
        onward, condition = _arms(branch)[0], branch.operands[0]
        if onward is not branch.regions[0]:
            condition = builder.value(ops.NOT, condition)
        reached = builder.value(ops.AND, reached, condition)
        guarded = Builder(location=branch.location)
        for op in (x for x in onward.ops[:-1] if not x.regions):
            if op.opcode is ops.LOAD or not renamed.keys().isdisjoint(op.operands):
                guarded.copy(op, renamed)
            else:
                builder.region.ops.append(op)
        # First what the chain gives if it ends here, then all else that later levels may read.
        own = [op.result for op in onward.ops[:-1] if not op.regions and op.result in renamed]
        given = [outcome[min(level + 1, len(outcome) - 1)] for outcome in outcomes]
        given += [value for value in own if value not in given]
        guarded.effect(ops.YIELD, *(renamed.get(value, value) for value in given))
        skipping = builder.yielding(*current, *(undefined(x.type) for x in given[len(current) :]))
        results = builder.branch(reached, guarded.region, skipping)
        renamed |= {
            value: result for value, result in zip(given, results, strict=True) if value in own
        }
        current = results[: len(current)]
    builder.define(chain[0].results, current)


def _outcomes(chain: list[Op], result: Value) -> list[Value]:
    """A result's value if no level is entered, if one is, and so on. The last is for the rest."""
    given = []
    for branch in chain:
        if result.op is not branch:
            break
        slot, (onward, leaving) = branch.results.index(result), _arms(branch)
        given.append(leaving.yielded[slot])
        result = onward.yielded[slot]
    return [*given, result]
