"""Functions that a module calls but does not define: the driver's, and our HIP header's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from lanewise.frontend.ptx.instructions.warps import shuffle
from lanewise.frontend.ptx.parameters import Piece, extract
from lanewise.frontend.ptx.printing import print_formatted, strings_at
from lanewise.frontend.ptx.program import ACTIVEMASK
from lanewise.frontend.ptx.recursion import OVERFLOW, STACK_BYTES
from lanewise.frontend.ptx.step import Step
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.types import F32, F64, I32, I64, Type

MATH_PREFIX = "__lanewise_math_"


class Builtin(NamedTuple):
    emit: Callable[..., Value | None]
    parameters: tuple[Type, ...]

    def call(self, s: Step, arguments: Sequence[Sequence[Piece]]) -> list[Value]:
        if len(arguments) != len(self.parameters):
            raise s.malformed(f"the function takes {len(self.parameters)} arguments")
        pairs = zip(arguments, self.parameters, strict=True)
        result = self.emit(s, *(extract(s, pieces, 0, type) for pieces, type in pairs))
        return [result] if result else []


def _assertion_failed(s: Step, message: Value, *_: Value) -> None:
    tests = " or ".join(f"`{text}`" for text in strings_at(message).values())
    s.builder.effect(ops.TRAP, attribute=f"assertion failed: {tests}".removesuffix(": "))


def _overflow(s: Step) -> None:
    problem = f"this recursion needs more than {STACK_BYTES} bytes of stack"
    s.builder.effect(ops.TRAP, attribute=problem)


def _ballot(s: Step, mask: Value, vote: Value) -> Value:
    return s.op(ops.BALLOT, mask, s.op(ops.NOT, s.op(ops.EQ, vote, 0)))


def _shuffle(mode: str, s: Step, mask: Value, value: Value, step: Value, width: Value) -> Value:
    lanes = s.machine.warp_size
    segment = s.op(ops.AND, s.op(ops.SUB, 0, width), lanes - 1)
    clamp = constant(I32, 0 if mode == "up" else lanes - 1)
    result, _ = shuffle(s, mode, mask, value, step, segment, clamp, lanes)
    # Unlike PTX's, a distance of a whole warp or more is out of range, and does not wrap.
    return (
        result if mode == "index" else s.op(ops.SELECT, s.op(ops.ULT, step, lanes), result, value)
    )


def _math(name: str, s: Step, *operands: Value) -> Value:
    return s.op(ops.MATH, *operands, attribute=name)


BUILTINS = {
    "vprintf": Builtin(print_formatted, (I64, I64)),
    "__assertfail": Builtin(_assertion_failed, (I64, I64, I32, I64, I64)),
    OVERFLOW: Builtin(_overflow, ()),
    ACTIVEMASK: Builtin(lambda s: s.op(ops.ACTIVEMASK), ()),
    "__lanewise_ballot": Builtin(_ballot, (I64, I32)),
    "__lanewise_match": Builtin(lambda s, *given: s.op(ops.MATCH, *given), (I64, I64)),
    "__lanewise_syncwarp": Builtin(lambda s, mask: s.builder.effect(ops.SYNCWARP, mask), (I64,)),
    **{
        f"{MATH_PREFIX}{name}{suffix}": Builtin(partial(_math, name), (type,) * count)
        for name, count in ops.MATH_FUNCTIONS.items()
        for type, suffix in ((F32, "f"), (F64, ""))
    },
    **{
        f"__lanewise_shuffle_{mode}": Builtin(partial(_shuffle, mode), (I64, I32, I32, I32))
        for mode in ("index", "up", "down", "xor")
    },
}
