"""Memory ops on plain integer addresses, as PTX has them.

These stand in the IR only until `pointers` has found the allocation of each access.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.ops import Opcode, Trait, Vouched

WINDOW_BYTES = 2**32
WINDOWS = {"shared": 0x7D << 56, "local": 0x7E << 56}
"""Where these spaces lie among generic addresses: beyond any address of the host. A shared address
counts from its window. An address in any other space is its own generic address."""
CONSTANTS = 0x7C << 56
"""Where the compiler's own tables and strings lie."""

NOTHING, POLLED = Vouched(), Vouched(atomic=True)


class Access(NamedTuple):
    """The attribute of an access."""

    space: str
    """`generic`, or the state space that the instruction names."""
    update: str | None = None
    """That of an atomic."""
    vouched: Vouched = NOTHING


def _opcode(name: str, traits: Trait) -> Opcode:
    return Opcode(name, ("...",), "T", traits, not traits, None, False, False, None)


ADDRESS = _opcode("address", ops.NO_TRAITS)
"""The address of its attribute, a variable, in that variable's own space."""
LOAD = _opcode("raw_load", ops.LOAD.traits)
"""Has a result for each of the consecutive elements that it reads."""
STORE = _opcode("raw_store", ops.STORE.traits)
ATOMIC = _opcode("raw_atomic", ops.ATOMIC.traits)
POINTER = _opcode("raw_pointer", ops.LOAD.traits)
"""The pointer for an address, for an instruction that makes the access itself."""
