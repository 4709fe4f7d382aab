"""Does before a loop what its first pass is sure to do.

Legal: the caller runs this only if there is a first pass. A load is made early only after every
check that stands before it, since any of those might be what guards it. A check may then fault
before that pass's stores, but not before its prints or traps.
"""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.analysis.known import Known
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Value, constant
from lanewise.ir.ops import Trait
from lanewise.ir.polling import synchronizes
from lanewise.ir.types import I64


def foreseeable(loop: Op, known: Known) -> list[Op]:
    """The ops at the start of a pass, up to the first that cannot be run early or passed over."""
    return list(_foreseeable(loop, known))


def _foreseeable(loop: Op, known: Known) -> Iterator[Op]:
    unknown: set[Value] = set()
    writers: list[Op] = []
    for op in loop.regions[0].ops[:-1]:
        is_known = unknown.isdisjoint(op.operands)
        if op.opcode is ops.CHECK and not is_known:
            return
        if op.opcode is ops.LOAD:
            is_known &= not known.aliasing.may_write(writers, op.operands[0])
        if is_known and (op.opcode.pure or op.opcode in (ops.LOAD, ops.CHECK)):
            yield op
        elif op.opcode is ops.BREAK_IF or shows_or_orders(op):
            return
        else:
            unknown.update(op.results)
            writers += [op] * op.has(Trait.WRITES)
            if op.opcode is ops.STORE and is_known:
                yield op


def shows_or_orders(op: Op) -> bool:
    """Whether it does anything that an access must not be moved across, but for plain stores."""
    shows = (x.opcode.traits & Trait.OBSERVABLE and x.opcode is not ops.CHECK for x in op.walk())
    return any(shows) or synchronizes(op)


def run_early(builder: Builder, loop: Op, early: list[Op], last: Op) -> dict[Value, Value]:
    """Copies the `foreseeable` ops up to `last`, less the stores. Gives the copies' values."""
    first = [constant(I64, 0), *loop.operands[1:]]
    renamed = dict(zip(loop.regions[0].arguments, first, strict=True))
    for op in early[: early.index(last) + 1]:
        if op.opcode is not ops.STORE:
            builder.copy(op, renamed)
    return renamed
