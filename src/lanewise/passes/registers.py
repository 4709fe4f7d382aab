"""Turns each element of a local array into a value, where every index is a constant.

Legal: the array belongs to one thread, its address goes nowhere but to loads and stores, and any
two of those touch the same bytes as the same type, or none in common.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Region, Value, constant
from lanewise.ir.ops import Allocation
from lanewise.ir.types import LOCAL, Type


class _Cell(NamedTuple):
    array: Allocation
    offset: int
    type: Type


def arrays_to_registers(kernel: Kernel, known: Known) -> bool:
    cells = _promotable_accesses(kernel)
    promoted = {cell.array for cell in cells.values()}
    for op in _local_arrays(kernel):
        if op.attribute in promoted:
            kernel.remark(op.location, "registers", f"`{op.attribute.name}` is kept in registers")
    if cells:
        _promote(kernel.body, cells, {cell: constant(cell.type, 0) for cell in cells.values()}, [])
    return bool(cells)


def remark_on_arrays_in_memory(kernel: Kernel) -> None:
    for op in _local_arrays(kernel):
        message = (
            f"`{op.attribute.name}` stays in memory, as an index into it is only known at run time;"
            " index it with constants, or from short loops of constant length"
        )
        kernel.remark(op.location, "registers", message, fixed=False)


def _local_arrays(kernel: Kernel) -> list[Op]:
    return [op for op in kernel.body.walk() if op.opcode is ops.ALLOC and op.result.type is LOCAL]


def _promotable_accesses(kernel: Kernel) -> dict[Op, _Cell]:
    places = {op.result: (op.attribute, 0) for op in _local_arrays(kernel)}
    accesses: dict[Op, _Cell] = {}
    pinned: set[Allocation] = set()
    for op in kernel.body.walk() if places else ():
        for position, operand in enumerate(op.operands):
            if operand not in places:
                continue
            array, offset = places[operand]
            if op.opcode is ops.OFFSET and op.operands[1].number is not None:
                places[op.result] = array, offset + op.operands[1].number
            elif op.opcode in (ops.LOAD, ops.STORE) and position == 0:
                accesses[op] = _Cell(array, offset, (op.results or op.operands)[-1].type)
            else:
                pinned.add(array)
    layouts: dict[Allocation, set[_Cell]] = defaultdict(set)
    for cell in accesses.values():
        layouts[cell.array].add(cell)
    for array, layout in layouts.items():
        neighbours = pairwise(sorted(layout, key=lambda cell: cell.offset))
        if any(a.offset + a.type.size > b.offset for a, b in neighbours):
            pinned.add(array)
    return {op: cell for op, cell in accesses.items() if cell.array not in pinned}


def _promote(
    region: Region, cells: dict[Op, _Cell], state: dict[_Cell, Value], outputs: list[_Cell]
) -> None:
    """`state` has each cell's value; the region's yield and breaks also give those of `outputs`."""
    before, region.ops = region.ops, []
    for op in before:
        if op in cells and op.results:
            Builder(region, op.location).define(op.results, [state[cells[op]]])
            continue
        if op in cells:
            state[cells[op]] = op.operands[1]
            continue
        region.ops.append(op)
        if op.opcode is ops.YIELD or op.opcode is ops.BREAK_IF:
            op.operands += [state[cell] for cell in outputs]
        elif op.regions:
            _promote_within(op, cells, state)


def _promote_within(op: Op, cells: dict[Op, _Cell], state: dict[_Cell, Value]) -> None:
    stored = {cells[inner] for inner in op.walk() if inner in cells and not inner.results}
    written = sorted(stored, key=lambda cell: (cell.array.number, cell.offset))
    for region in op.regions:
        inner_state = state.copy()
        if op.opcode is ops.LOOP:
            op.operands += [state[cell] for cell in written]
            inner_state.update({cell: Value(cell.type) for cell in written})
            region.arguments += [inner_state[cell] for cell in written]
        _promote(region, cells, inner_state, written)
    state.update({cell: Value(cell.type, op) for cell in written})
    op.results += [state[cell] for cell in written]
