"""Guard entailment: a guard around all of a loop's work becomes the loop's bound.

    for k in range(391):                 for k in range((99999 - t) // 256 + 1):
        if k * 256 + t < 100000:    ->       work(k)
            work(k)

Legal: the guard holds for a first run of passes and then never again, and a pass in which it fails
does nothing. The same lanes reach the work in each pass, so warp operations there are unaffected.
"""

from __future__ import annotations

from lanewise.analysis.known import Known
from lanewise.analysis.trip_counts import passes_while
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.types import BOOL
from lanewise.passes.editing import cap_count, conjuncts, rewrite_loops, substitute


def guards_to_bounds(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        body = loop.regions[0]
        if body.breaks:
            return False
        choices = (op for op in body.ops if op.opcode in (ops.IF, ops.SELECT))
        for guard, works in ((op, works) for op in choices for works in (True, False)):
            if not _idle_unless(loop, guard.operands[0], works):
                continue
            for test, truth in conjuncts(guard.operands[0], works):
                passes = passes_while(loop, test, truth, known)
                if passes and passes.fails_for_good:
                    cap_count(builder, loop, passes.build(builder, 0))
                    substitute(body.ops, {test: constant(BOOL, truth)})
                    builder.region.ops.append(loop)
                    message = "this guard fails for good once it fails, so it now bounds the loop"
                    kernel.remark(guard.location, "guard", message)
                    return True
        return False

    return rewrite_loops(kernel.body, edit)


def _idle_unless(loop: Op, condition: Value, works: bool) -> bool:
    """Whether a pass does nothing when the condition is not `works`."""
    body, idle = loop.regions[0], int(works)
    given: dict[Value, Value] = {}
    for op in body.ops[:-1]:
        if op.opcode is ops.IF and op.operands[0] is condition:
            if len(op.regions[idle].ops) > 1:
                return False
            kept = op.regions[idle].yielded
        elif op.opcode is ops.SELECT and op.operands[0] is condition:
            kept = [op.operands[1 + idle]]
        elif op.opcode.pure:
            continue
        else:
            return False
        given.update(zip(op.results, [given.get(value, value) for value in kept], strict=True))
    yielded = [given.get(value, value) for value in body.yielded]
    return all(new is old for new, old in zip(yielded, body.arguments[1:], strict=True))
