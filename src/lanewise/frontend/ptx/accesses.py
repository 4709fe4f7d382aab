"""Memory ops on plain integer addresses, as PTX has them.

These stand in the IR only until `pointers` has found the allocation of each access.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.nodes import Value
from lanewise.ir.ops import Opcode, Trait

WINDOW_BYTES = 2**32
WINDOWS = {"shared": 0x7D << 56, "local": 0x7E << 56}
"""Where these spaces lie among generic addresses: beyond any address of the host. A shared address
counts from its window. An address in any other space is its own generic address."""


class Access(NamedTuple):
    """The attribute of an access."""

    space: str
    """`generic`, or the state space that the instruction names."""
    update: str | None = None
    """That of an atomic."""


def _opcode(name: str, traits: Trait) -> Opcode:
    return Opcode(name, ("...",), "T", traits, not traits, None, False, False, None)


ADDRESS = _opcode("address", ops.NO_TRAITS)
"""The address of its attribute, a variable, in that variable's own space."""
LOAD = _opcode("raw_load", ops.LOAD.traits)
"""Has a result for each of the consecutive elements that it reads."""
STORE = _opcode("raw_store", ops.STORE.traits)
ATOMIC = _opcode("raw_atomic", ops.ATOMIC.traits)


def static_address(address: Value) -> tuple[object, int] | None:
    """The variable and the offset into it, where both are plain to see."""
    offset = 0
    while (op := address.op) and op.opcode in (ops.ADD, ops.ZEXT, ops.TRUNC):
        if op.opcode is ops.ADD:
            if op.operands[1].number is None:
                return None
            offset += op.operands[1].number
        address = op.operands[0]
    if op is None or op.opcode is not ADDRESS:
        return None
    return op.attribute, (offset + WINDOW_BYTES // 2) % WINDOW_BYTES - WINDOW_BYTES // 2
