"""Places each thread's local arrays in the block's scratch memory.

Where every access to an array has one size, the lanes' copies are interleaved element by element,
so that a uniform index is a vector access. Otherwise they lie one after another.
"""

from __future__ import annotations

from collections import defaultdict

from lanewise.analysis.linear import Sums
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.ops import Allocation
from lanewise.ir.types import I64, LOCAL, SHARED
from lanewise.passes.editing import rewrite


def place_local_memory(kernel: Kernel) -> bool:
    arrays, granules = _trace(kernel)
    if not arrays:
        return False
    width = kernel.warp_size
    # Without barriers, each warp has finished with its arrays before the next starts.
    in_turn = not any(op.has(ops.Trait.WAITS_FOR_BLOCK) for op in kernel.body.ops)

    def times(builder: Builder, value: Value, factor: int) -> Value:
        return builder.value(ops.MUL, value, constant(I64, factor))

    def place(builder: Builder, op: Op) -> bool:
        if op.result not in arrays:
            return False
        size = -(-op.attribute.size // 8) * 8
        everyone = op.attribute._replace(size=size * width * (1 if in_turn else kernel.warps))
        address = builder.value(ops.ALLOC, type=SHARED, attribute=everyone)
        for position, stride in (
            (ops.WARP_ID, 0 if in_turn else size * width),
            (ops.LANE_ID, granules.get(op.attribute, size)),
        ):
            number = builder.value(ops.SEXT, builder.value(position), type=I64)
            address = builder.value(ops.OFFSET, address, times(builder, number, stride))
        builder.define(op.results, [builder.value(ops.BITCAST, address, type=LOCAL)])
        return True

    def spread_out(builder: Builder, op: Op) -> bool:
        if arrays.get(op.result) not in granules:
            return False
        op.operands[1] = times(builder, op.operands[1], width)
        builder.region.ops.append(op)
        return True

    rewrite(kernel.body, ops.OFFSET, spread_out)
    return rewrite(kernel.body, ops.ALLOC, place)


def _trace(kernel: Kernel) -> tuple[dict[Value, Allocation], dict[Allocation, int]]:
    """The array of each plain local address, and the element size of those that can interleave."""
    arrays: dict[Value, Allocation] = {}
    sizes: dict[Allocation, set[int | None]] = defaultdict(set)
    steps: dict[Allocation, set[int]] = defaultdict(set)
    sums = Sums()
    for op in kernel.body.walk():
        if op.opcode is ops.ALLOC and op.result.type is LOCAL:
            arrays[op.result] = op.attribute
        for position, operand in enumerate(op.operands):
            array = arrays.get(operand)
            if array and op.opcode is ops.OFFSET:
                arrays[op.result], offset = array, sums[op.operands[1]]
                steps[array].update([offset.constant, *offset.terms.values()])
            elif array:
                is_access = op.opcode in ops.ACCESSES and position == 0
                sizes[array].add(op.moved.type.size if is_access else None)
    return arrays, {
        array: size
        for array, (size, *others) in sizes.items()
        if size and not others and all(step % size == 0 for step in steps[array])
    }
