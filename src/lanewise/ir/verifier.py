"""Checks that a kernel is well formed.

Checked: each value is defined once, before its uses and in an enclosing region; operands, results
and attributes fit the op table; casts change the width the right way; each region ends with its
only `yield`; yields and breaks fit their `if` or `loop`.

Not checked: that memory accesses are guarded, and that an `undefined` constant is never observed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op, Region, Value
from lanewise.ir.types import BOOL, I64, Type


class InvalidIR(ValueError):
    pass


def _is_integer(type: Type) -> bool:
    return type.kind == "int" and type.bits > 1


_LETTERS: dict[str, Callable[[Type], bool]] = {
    **dict.fromkeys("IJ", _is_integer),
    **dict.fromkeys("FG", lambda type: type.kind == "float"),
    **dict.fromkeys("TU", lambda type: True),
    "B": lambda type: type.kind == "int",
    "P": lambda type: type.kind == "pointer",
}

_RULES: dict[ops.Opcode, Callable[[Op, list[Type]], bool]] = {
    ops.SEXT: lambda op, types: op.result.type.bits > types[0].bits,
    ops.ZEXT: lambda op, types: op.result.type.bits > types[0].bits,
    ops.TRUNC: lambda op, types: op.result.type.bits < types[0].bits,
    ops.FCAST: lambda op, types: op.result.type.bits != types[0].bits,
    ops.BITCAST: lambda op, types: op.result.type.bits == types[0].bits,
    ops.LOAD: lambda op, types: op.result.type is not BOOL,
    ops.STORE: lambda op, types: types[1] is not BOOL,
    ops.SHUFFLE: lambda op, types: types[1] is not BOOL,
    ops.MATH: lambda op, types: types == [op.result.type] * ops.MATH_FUNCTIONS[op.attribute],
    ops.ATOMIC: lambda op, types: types[1:] == [op.result.type] * (1 + (op.attribute == "cas")),
    ops.PRINT: lambda op, types: len(op.attribute) // 2 == len(types),
}


def verify(kernel: Kernel) -> None:
    _Verifier().region(kernel.body, [], [], in_loop=False)


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def _require(holds: bool, op: Op, problem: str) -> None:
    if not holds:
        signature = f"{_types(op.operands)} -> {_types(op.results)}"
        raise InvalidIR(f"{op.location}: `{op.opcode}` {signature} {problem}")


def _fits_signature(op: Op) -> bool:
    wanted, types = list(op.opcode.operands), _types(op.operands)
    if wanted[-1:] == ["..."]:
        wanted.pop()
        types = types[: len(wanted)]
    if len(wanted) != len(types):
        return False
    if not op.regions and op.opcode.result != "...":
        wanted += op.opcode.result.split()
        types += _types(op.results)
    bound: dict[str, Type] = {}
    return len(wanted) == len(types) and all(
        _LETTERS[want](type) and bound.setdefault(want, type) is type
        if want in _LETTERS
        else type.name == want
        for want, type in zip(wanted, types, strict=True)
    )


def _fits_attribute(op: Op) -> bool:
    make = op.opcode.attribute
    try:
        return op.attribute is None if make is None else bool(make(op.attribute) == op.attribute)
    except (ValueError, TypeError):
        return False


class _Verifier:
    def __init__(self) -> None:
        self.visible: set[Value] = set()
        self.seen: set[Value] = set()

    def region(
        self, region: Region, arguments: list[Type], results: list[Type], in_loop: bool
    ) -> None:
        if not region.ops or region.ops[-1].opcode is not ops.YIELD:
            raise InvalidIR("a region does not end with `yield`")
        last = region.ops[-1]
        _require(_types(region.arguments) == arguments, last, "ends a region with wrong arguments")
        _require(_types(last.operands) == results, last, f"should give {results}")
        self.define(region.arguments, last)
        for op in region.ops:
            _require(op is last or op.opcode is not ops.YIELD, op, "is not last in its region")
            self.op(op)
            if op.opcode is ops.BREAK_IF:
                _require(in_loop, op, "is not directly in a loop")
                _require(_types(op.operands[1:]) == results, op, f"should give {results}")
        self.visible.difference_update(region.arguments, *(op.results for op in region.ops))

    def op(self, op: Op) -> None:
        in_scope = (value.number is not None or value in self.visible for value in op.operands)
        _require(all(in_scope), op, "uses a value that is not defined there")
        _require(
            len(op.regions) == {ops.IF: 2, ops.LOOP: 1}.get(op.opcode, 0), op, "has bad regions"
        )
        _require(_fits_signature(op), op, "does not fit its signature")
        _require(_fits_attribute(op), op, f"has the bad attribute {op.attribute!r}")
        rule = _RULES.get(op.opcode)
        _require(rule is None or rule(op, _types(op.operands)), op, "has types that do not agree")
        results, is_loop = _types(op.results), op.opcode is ops.LOOP
        if is_loop:
            _require(_types(op.operands[1:]) == results, op, "carries other types than it gives")
        for region in op.regions:
            self.region(region, [I64, *results] if is_loop else [], results, is_loop)
        _require(all(result.op is op for result in op.results), op, "does not own its results")
        self.define(op.results, op)

    def define(self, values: list[Value], op: Op) -> None:
        _require(self.seen.isdisjoint(values), op, "defines a value twice")
        self.seen.update(values)
        self.visible.update(values)
