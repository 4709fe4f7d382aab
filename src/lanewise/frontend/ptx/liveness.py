"""Which registers may still be read at each block. Only those are merged after a branch or loop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from lanewise.frontend.ptx.graph import EXITED, Block, Graph
from lanewise.frontend.ptx.machine import CARRY
from lanewise.frontend.ptx.parameters import Cells
from lanewise.frontend.ptx.syntax import Instruction, Register


class Liveness:
    """A set of registers is an integer's bits. One that never crosses an edge has no bit."""

    def __init__(self, graph: Graph, cells: Cells, results: list[Register]) -> None:
        summaries = {block: _summary(block, cells) for block in graph.order}
        summaries[graph.exit] = dict.fromkeys(results), {}, {}
        self._registers = list({r: None for read, _, _ in summaries.values() for r in read})
        self._numbers = {register: n for n, register in enumerate(self._registers)}
        self._live = {block: self._bits(read) for block, (read, _, _) in summaries.items()}
        self._written = {block: self._bits(summary[1]) for block, summary in summaries.items()}
        kept = {block: ~self._bits(summary[2]) for block, summary in summaries.items()}
        changed = True
        while changed:
            changed = False
            for block in reversed(graph.order):
                live = self._live[block] | (self.at(block.successors) & kept[block])
                changed |= live != self._live[block] and bool(graph.loops)
                self._live[block] = live

    def _bits(self, registers: Iterable[Register]) -> int:
        return sum(1 << self._numbers[r] for r in registers if r in self._numbers)

    def at(self, blocks: Iterable[Block]) -> int:
        live = 0
        for block in blocks:
            live |= self._live[block]
        return live

    def written_in(self, blocks: Iterable[Block]) -> int:
        written = 0
        for block in blocks:
            written |= self._written[block]
        return written

    def holds(self, bits: int, register: Register) -> bool:
        return register in self._numbers and bool(bits >> self._numbers[register] & 1)

    def members(self, bits: int) -> Iterator[Register]:
        while bits:
            number = bits.bit_length() - 1
            bits ^= 1 << number
            yield self._registers[number]


_Registers = dict[Register, None]


def _summary(block: Block, cells: Cells) -> tuple[_Registers, _Registers, _Registers]:
    """What the block reads before writing, what it may write, and what it is sure to write."""
    exposed: _Registers = {}
    written: _Registers = {}
    replaced: _Registers = {}
    for instruction in [*block.instructions, *filter(None, [block.branch])]:
        reads, writes = _effects(instruction, cells)
        for register in reads:
            if register not in replaced:
                exposed[register] = None
        for register in writes:
            written[register] = None
            if instruction.guard is None:
                replaced[register] = None
    return exposed, written, replaced


def _effects(instruction: Instruction, cells: Cells) -> tuple[list[Register], list[Register]]:
    operands, first = instruction.operands, int(instruction.has_destination)
    reads, writes = instruction.reads(), instruction.writes()
    match instruction.opcode:
        case "ld":
            reads += cells.touched_by(instruction)
        case "st":
            writes += cells.touched_by(instruction)
        case "call":
            reads += [EXITED, *cells.within(operands[first:])]
            writes += [EXITED, *cells.within(operands[:first])]
        case "addc" | "subc" | "madc":
            reads.append(CARRY)
    if "cc" in instruction.modifiers:
        writes.append(CARRY)
    return reads, writes
