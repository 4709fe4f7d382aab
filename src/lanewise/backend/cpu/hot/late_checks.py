"""Cheapens the checks of indices that come from memory, which no block can settle as it starts."""

from __future__ import annotations

from lanewise.analysis.intervals import Interval
from lanewise.analysis.known import Known
from lanewise.analysis.negative_indices import unwrapped
from lanewise.analysis.trip_counts import value_in_pass
from lanewise.backend.cpu.control import MAX_UNPOLLED_PASSES
from lanewise.backend.cpu.hot.recomputing import recomputed
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import FALSE, Kernel, Op, Region, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.types import I64
from lanewise.passes.editing import arm_with_copy, is_plain, rewrite_loops, run_all, substitute

_STEPS = Interval(-(2**40), 2**40)


def check_before_loops(kernel: Kernel, known: Known) -> bool:
    """Gives a loop a twin without checks, which runs if its first and last indices are in bounds.

    Legal: an index that moves by the same step in each pass lies between its first and last values,
    and in so few passes it cannot wrap around. A warp's lanes all take the same twin.
    """

    def is_linear(loop: Op, check: Op) -> bool:
        index, extent = unwrapped(check.operands[0])[0], check.operands[1]
        line = known.line(index, loop)
        if line is None or extent in known.inside(loop):
            return False
        is_uniform = all(known.uniformity[x].uniform for x in (index, extent, loop.operands[0]))
        return is_uniform and known.polynomials.interval(line.step, loop).within(_STEPS)

    def edit(builder: Builder, loop: Op) -> bool:
        body = loop.regions[0]
        if not is_plain(loop) or loop.has(Trait.WAITS_FOR_BLOCK):
            return False
        checks = [op for op in body.ops if op.opcode is ops.CHECK and is_linear(loop, op)]
        if not checks or any(op.opcode is ops.LOOP for op in body.walk()):
            return False
        last = builder.value(ops.SUB, loop.operands[0], constant(I64, 1))
        tests = [builder.value(ops.ULT, last, constant(I64, MAX_UNPOLLED_PASSES))]
        for index, extent in (op.operands for op in checks):
            for number in constant(I64, 0), last:
                end = value_in_pass(builder, loop, unwrapped(index)[0], number, known)
                tests.append(builder.value(ops.ULT, end, extent))
        unchecked, twin = arm_with_copy(builder, loop)
        _drop_checks(twin, [body.ops.index(op) for op in checks])
        checked, _ = arm_with_copy(builder, loop)
        builder.define(loop.results, builder.branch(builder.all(tests), unchecked, checked))
        return True

    return rewrite_loops(kernel.body, edit)


def _drop_checks(loop: Op, positions: list[int]) -> None:
    body = loop.regions[0]
    signs = (unwrapped(body.ops[position].operands[0])[1] for position in positions)
    substitute(body.ops, dict.fromkeys(filter(None, signs), FALSE))
    body.ops = [op for position, op in enumerate(body.ops) if position not in positions]


def check_before_wrapping(kernel: Kernel, known: Known) -> bool:
    """Tests a uniform index as it was written, and wraps it around only if that fails.

    Legal: an index that passes is not negative. The ops that use the wrapped one are pure, so they
    can be computed again for the accesses that follow.
    """
    spreads = known.uniformity

    def visit(region: Region, renamed: dict[Value, Value]) -> bool:
        changed, before, region.ops = False, region.ops, []
        for op in before:
            builder = Builder(region, op.location)
            changed |= run_all(visit(inner, renamed.copy()) for inner in op.regions)
            if op.opcode is ops.CHECK and all(spreads[x].uniform for x in op.operands):
                (index, extent), (plain, sign) = op.operands, unwrapped(op.operands[0])
                if sign and index not in renamed:
                    with builder.inside(Region()) as wrapped:
                        builder.region.ops.append(op)
                        builder.effect(ops.YIELD, index)
                    passes = builder.value(ops.ULT, plain, extent)
                    (renamed[index],) = builder.branch(passes, builder.yielding(plain), wrapped)
                    changed = True
                    continue
            if renamed and op.opcode.traits & (Trait.READS | Trait.WRITES):
                op.operands[0] = recomputed(builder, op.operands[0], renamed.copy())
            region.ops.append(op)
        return changed

    return visit(kernel.body, {})
