"""Gives the code after Python's `int(x)` a twin for small results, which nearly all are.

Most vector units cannot convert between floats and 64-bit integers, nor multiply those.

Legal: conversions saturate, so one to 32 bits that falls short of its limits equals one to 64. Each
lane runs the rest of the region once, in one twin or the other, and no warp operation is copied.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.analysis.negative_indices import unwrapped
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant, leaves
from lanewise.ir.ops import Trait
from lanewise.ir.types import I32, I64
from lanewise.passes.editing import run_all, size

_SMALL = 1 << 29
"""Such an index, plus an extent and a small offset, fits 32 bits."""
_MAX_COPIED_OPS = 400


def narrow_conversions(kernel: Kernel, known: Known) -> bool:
    results = (op.result for op in known.by_opcode[ops.FTOSI])
    wide = {x.op for x in results if x.type is I64 and known.uniformity[x].varying}

    def visit(region: Region) -> bool:
        start = next((n for n, op in enumerate(region.ops) if op in wide), len(region.ops))
        changed = run_all(visit(inner) for op in region.ops[:start] for inner in op.regions)
        rest = region.ops[start:]
        if not rest or sum(map(size, rest)) > _MAX_COPIED_OPS or not all(map(_may_copy, rest)):
            return changed
        del region.ops[start:]
        _add_twins(Builder(region, rest[0].location), rest, [op for op in rest if op in wide])
        return True

    return bool(wide) and visit(kernel.body)


def _may_copy(op: Op) -> bool:
    return op.opcode is not ops.BREAK_IF and not op.has(Trait.CONVERGENT)


def _add_twins(builder: Builder, rest: list[Op], conversions: list[Op]) -> None:
    later = {result for op in rest for result in op.results}
    small: dict[Op, Value] = {}
    for op in conversions:
        if not leaves(op.operands, later):
            small[op] = builder.value(
                ops.FTOSI, builder.recompute(op.operands[0], later, {}), type=I32
            )
    # An index seldom counts from the end.
    checks = (x for op in rest for x in op.walk() if x.opcode is ops.CHECK)
    indices = {unwrapped(check.operands[0])[0] for check in checks}
    tests = []
    for op, x in small.items():
        tests.append(
            builder.value(ops.LT, constant(I32, -1 if op.result in indices else -_SMALL), x)
        )
        tests.append(builder.value(ops.LT, x, constant(I32, _SMALL)))
    arms = Region(), Region()
    for arm, narrowed in zip(arms, (small, {}), strict=True):
        renamed: dict[Value, Value] = {}
        with builder.inside(arm):
            for op in rest:
                if op in narrowed:
                    renamed[op.result] = builder.value(ops.SEXT, narrowed[op], type=I64)
                else:
                    builder.copy(op, renamed)
    builder.effect(ops.YIELD, *builder.branch(builder.all(tests), *arms))
