"""A function's control-flow graph, made reducible, and its loops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from lanewise.errors import CompileError, Location
from lanewise.frontend.ptx.syntax import (
    PRED,
    U32,
    Function,
    Immediate,
    Instruction,
    Label,
    Operand,
    Register,
)

EXITED = Register("exited", PRED)
"""Set by an `exit` in a device function, so that each of its callers returns at once."""


@dataclass(eq=False)
class Block:
    position: float
    """In the text."""
    instructions: list[Instruction] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)
    """With two, the first is taken where the guard of `branch` holds. With none, it traps."""
    branch: Instruction | None = None
    reached: Register = field(default_factory=lambda: Register("reached", PRED))
    """The flag that says that a lane is on its way here."""


class Graph:
    def __init__(self, function: Function, may_exit: Callable[[Instruction], bool]) -> None:
        self.entry, self.exit = _Cutter(function, may_exit).run()
        self.order: list[Block] = []
        """Every edge goes forward in this, but for those that close a loop."""
        self.predecessors: dict[Block, list[Block]] = {}
        """One for each forward edge."""
        self.latches: dict[Block, list[Block]] = {}
        self.loops: dict[Block, set[Block]] = {}
        """The blocks on a cycle through each header."""
        while not self._find_loops(function.location):
            pass

    def _find_loops(self, where: Location) -> bool:
        """False if it had to mend a cycle that can be entered at several blocks."""
        spans = self._search()
        self.loops = {}
        for header in filter(self.latches.__contains__, self.order):
            first, last = spans[header]
            body, pending, doors = {header}, list(self.latches[header]), {header: None}
            while pending:
                if (block := pending.pop()) not in body:
                    body.add(block)
                    for source in self.predecessors[block] + self.latches.get(block, []):
                        if first <= spans[source][0] <= last:
                            pending.append(source)
                        else:
                            doors[block] = None
            if len(doors) > 1:
                self._make_one_door(body, list(doors), where)
                return False
            self.loops[header] = body
        return True

    def _search(self) -> dict[Block, tuple[int, int]]:
        """Depth first. Gives each block's number, and the last number among its descendants."""
        self.order, self.latches, self.predecessors = [], {}, defaultdict(list)
        numbers, spans = {self.entry: 0}, dict[Block, tuple[int, int]]()
        stack = [(self.entry, iter(self.entry.successors))]
        while stack:
            block, successors = stack[-1]
            following = next(successors, None)
            if following is None:
                spans[block] = numbers[block], len(numbers) - 1
                self.order.append(stack.pop()[0])
            elif following in numbers and following not in spans:
                self.latches.setdefault(following, []).append(block)
            else:
                self.predecessors[following].append(block)
                if following not in numbers:
                    numbers[following] = len(numbers)
                    # What comes first in the text is finished last, and so stays first.
                    later_first = sorted(following.successors, key=lambda b: -b.position)
                    stack.append((following, iter(later_first)))
        self.order.reverse()
        return spans

    def _make_one_door(self, body: set[Block], doors: list[Block], where: Location) -> None:
        """Edges into the cycle note where they were going, and a new header sends them there."""
        choice, header = Register("door", U32), Block(doors[0].position)
        _dispatch(header, choice, doors, where)
        for block in self.order:
            for slot, target in enumerate(block.successors):
                if target is doors[0] or (target in doors and block not in body):
                    note = Instruction(
                        "mov", ("u32",), (choice, Immediate(doors.index(target))), where
                    )
                    block.successors[slot] = Block(block.position, [note], [header])


def _dispatch(block: Block, index: Operand, targets: list[Block], where: Location) -> None:
    for number, target in enumerate(targets[:-1]):
        chosen, rest = Register("chosen", PRED), Block(block.position)
        test = Instruction("setp", ("eq", "u32"), (chosen, index, Immediate(number)), where)
        block.instructions.append(test)
        block.branch, block.successors = Instruction("bra", (), (), where, chosen), [target, rest]
        block = rest
    block.successors = targets[-1:]


class _Cutter:
    """Cuts a function's text into blocks."""

    def __init__(self, function: Function, may_exit: Callable[[Instruction], bool]) -> None:
        self.function, self.may_exit = function, may_exit
        self.body = function.body or []
        self.labelled = {x: Block(at) for at, x in enumerate(self.body) if isinstance(x, Label)}
        self.exit = Block(len(self.body) + 1)

    def run(self) -> tuple[Block, Block]:
        entry = block = Block(-1)
        for at, item in enumerate(self.body):
            if isinstance(item, Label):
                block.successors, block = [self.labelled[item]], self.labelled[item]
            elif item.opcode in ("bra", "brx", "ret", "exit") or _traps(item):
                following = Block(at + 0.5)
                self.leave(block, item, following)
                block = following
            else:
                block.instructions.append(item)
                if item.opcode == "call" and self.may_exit(item):
                    following = Block(at + 0.5)
                    block.branch = Instruction("ret", (), (), item.location, EXITED)
                    block.successors, block = [self.exit, following], following
        block.successors = [self.exit]
        return entry, self.exit

    def leave(self, block: Block, item: Instruction, following: Block) -> None:
        taken, where = Block(following.position - 0.25), item.location
        if item.opcode == "bra":
            taken = self.target(item, *item.operands[:1])
        elif item.opcode == "brx":
            table = item.operands[-1] if len(item.operands) == 2 else None
            names = self.function.branch_targets.get(table) if isinstance(table, Label) else None
            targets = [self.target(item, name) for name in names or [table]]
            _dispatch(taken, item.operands[0], targets, where)
        elif _traps(item):
            taken.instructions.append(replace(item, guard=None))
        elif item.opcode == "exit" and not self.function.is_kernel:
            taken.instructions.append(Instruction("mov", ("pred",), (EXITED, Immediate(1)), where))
            taken.successors = [self.exit]
        else:
            taken = self.exit
        block.successors = [taken]
        if item.guard is not None:
            block.branch, block.successors = item, [taken, following]

    def target(self, item: Instruction, label: Operand | None = None) -> Block:
        if not isinstance(label, Label) or label not in self.labelled:
            problem = f"malformed PTX: `{item.text}` names no label of this function"
            raise CompileError(problem, "", item.location)
        return self.labelled[label]


def _traps(instruction: Instruction) -> bool:
    return instruction.opcode in ("trap", "brkpt") or instruction.callee == "__assertfail"
