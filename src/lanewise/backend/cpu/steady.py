"""The values that a block computes once for all its threads.

These are fewer than the values that are uniform in the block. A load is never steady: in a kernel
with a data race its warps may see different values, and each must use the one that it checked.
"""

from __future__ import annotations

from functools import reduce

from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm.writer import literal
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.ops import Trait
from lanewise.ir.types import BOOL

_OF_THREAD = (ops.THREAD_IDX, ops.LANE_ID, ops.WARP_ID)


def steady_values(kernel: Kernel) -> set[Value]:
    steady: set[Value] = set()
    _find(kernel.body, steady)
    return steady


def is_steady_construct(op: Op, steady: set[Value]) -> bool:
    conditions = (leaving.operands[0] for leaving in op.regions[0].breaks)
    return _all_in(steady, op.operands[0], *conditions)


def _all_in(steady: set[Value], *values: Value) -> bool:
    return all(value.number is not None or value in steady for value in values)


def _find(region: Region, steady: set[Value]) -> None:
    for op in region.ops:
        follows = op.opcode.pure and op.opcode not in _OF_THREAD and _all_in(steady, *op.operands)
        if follows or op.opcode is ops.BARRIER_COUNT:
            steady.add(op.result)
        elif op.opcode is ops.LOOP and op.has(Trait.WAITS_FOR_BLOCK):
            _find_in_loop(op, steady)
        elif op.opcode is ops.IF and op.has(Trait.WAITS_FOR_BLOCK):
            for arm in op.regions:
                _find(arm, steady)
            given = zip(op.results, *(arm.yielded for arm in op.regions), strict=True)
            steady.update(x for x, *ways in given if _all_in(steady, op.operands[0], *ways))


def _find_in_loop(loop: Op, steady: set[Value]) -> None:
    """Assumes that every carried value is steady, and gives up those that a pass shows are not."""
    body = loop.regions[0]
    index, *carried = body.arguments
    ways_in = [loop.operands[1:], body.yielded, *(op.operands[1:] for op in body.breaks)]
    hoped = set(carried)
    while True:
        steady -= loop.defined()
        steady |= {index, *hoped}
        _find(body, steady)
        borne_out: set[Value] = set()
        if is_steady_construct(loop, steady):
            slots = zip(carried, *ways_in, strict=True)
            borne_out = {value for value, *ways in slots if _all_in(steady, value, *ways)}
        if borne_out == hoped:
            break
        hoped = borne_out
    steady.update(result for result, x in zip(loop.results, carried, strict=True) if x in hoped)


def emit_assumptions(lanes: Lanes, op: Op) -> None:
    f, suited = lanes.f, literal("i1", 1)
    for terms, bits in op.attribute:
        element = f"i{-(-bits // 64) * 64}"
        total = literal(element, 0)
        for positions, factor in terms:
            values = (op.operands[position] for position in positions)
            numbers = (f.resize(lanes.scalar(x), element, x.type is not BOOL) for x in values)
            product = reduce(lambda a, b: f.binary("mul", a, b), numbers, total.like(factor))
            total = f.binary("add", total, product)
        suited = f.binary("and", suited, f.compare("sge", total, 0))
    lanes.frame.leave_unless(suited)
