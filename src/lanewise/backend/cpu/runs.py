"""Accesses in which each lane has a short vector of its own.

The lanes' vectors move whole and are transposed in registers, which takes about a quarter of the
instructions that going element by element does.
"""

from __future__ import annotations

from lanewise.backend.cpu.addresses import layout_of, record_bytes
from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.cpu.masking import by_fullness
from lanewise.backend.cpu.opcodes import RUN_BYTES
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.backend.llvm.writer import Function, Operand, i64
from lanewise.ir.nodes import Op, Value


def elements_of(access: Op) -> list[Value]:
    return access.results or access.operands[1:]


def emit_load_run(lanes: Lanes, op: Op) -> None:
    f, element, length = lanes.f, element_of(op.result.type), len(op.results)
    pick = lanes.picker(op.operands[0])
    results = [f.stack(element, width=lanes.width) for _ in op.results]

    def for_everyone() -> None:
        parts = []
        for rows in _registers(lanes, op):
            runs = ([f.load(element, f.pointer(pick(i64(x))), length) for x in row] for row in rows)
            parts.append(_transposed(f, [*map(f.concatenate, runs)]))
        for result, *vectors in zip(results, *parts, strict=True):
            f.store(result, f.concatenate(vectors))

    def in_turn() -> None:
        with lanes.each_lane() as lane:
            run = f.load(element, f.pointer(pick(lane)), length)
            for place, result in enumerate(results):
                f.store(f.index(result, element, lane), f.extract(run, place))

    by_fullness(lanes, for_everyone, in_turn)
    for value, result in zip(op.results, results, strict=True):
        lanes.bind(value, f.freeze(f.load(element, result, lanes.width)))


def emit_store_run(lanes: Lanes, op: Op) -> None:
    f, (address, *values) = lanes.f, op.operands
    pick, length = lanes.picker(address), len(values)
    spread, size = layout_of(lanes.spreads, op)

    def interleaved() -> None:
        vectors = [lanes.vector(value) for value in values]
        count = min(lanes.frame.processor.vector_bytes // size, spread.group)
        order = [n * count + lane for lane in range(count) for n in range(length)]
        for first in range(0, lanes.width, count):
            parts = f.concatenate([f.permute(x, range(first, first + count)) for x in vectors])
            f.store(f.pointer(pick(i64(first))), f.permute(parts, order))

    def transposed() -> None:
        vectors = [lanes.vector(value) for value in values]
        for rows in _registers(lanes, op):
            own = range(rows[0].start, rows[0].stop)
            registers = _transposed(f, [f.permute(vector, own) for vector in vectors])
            for row, register in zip(rows, registers, strict=True):
                for number, lane in enumerate(row):
                    run = f.permute(register, range(number * length, (number + 1) * length))
                    f.store(f.pointer(pick(i64(lane))), run)

    def in_turn() -> None:
        pickers = [lanes.picker(value) for value in values]
        with lanes.each_lane() as lane:
            start = f.pointer(pick(lane))
            for place, value in enumerate(each(lane) for each in pickers):
                f.store(f.index(start, value.element, place), value)

    if record_bytes(spread, size) == length * size:
        by_fullness(lanes, interleaved, in_turn)
    elif length * size == RUN_BYTES:
        by_fullness(lanes, transposed, in_turn)
    else:
        in_turn()


def _registers(lanes: Lanes, op: Op) -> list[list[range]]:
    """For each register's worth of lanes, those whose runs lie side by side in one register."""
    length = len(elements_of(op))
    count = min(lanes.frame.processor.vector_bytes // op.moved.type.size, lanes.width)
    firsts = range(0, lanes.width, count)
    return [[range(first + n, first + count, length) for n in range(length)] for first in firsts]


def _transposed(f: Function, registers: list[Operand]) -> list[Operand]:
    """Transposes each square of runs by interleaving, which never leaves 128 bits of a register."""
    half, width = len(registers) // 2, registers[0].width
    low = [
        first + place + source
        for first in range(0, width, 2 * half)
        for place in range(half)
        for source in (0, width)
    ]
    for _ in range(half.bit_length()):
        pairs = zip(registers[:half], registers[half:], strict=True)
        registers = [f.permute(a, [x + n for x in low], b) for a, b in pairs for n in (0, half)]
    return registers
