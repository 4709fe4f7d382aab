"""What the tile passes share."""

from __future__ import annotations

from lanewise.ir import ops, tiles
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import TRUE, Op, Region, Value

_MASK_POSITIONS = {tiles.LOAD: 1, tiles.STORE: 2}


def mask_of(builder: Builder, access: Op) -> Value:
    own = access.operands[_MASK_POSITIONS[access.opcode] :]
    return own[0] if own else tiles.splat(builder, TRUE, access.operands[0].type.shape)


def restrict(builder: Builder, access: Op, mask: Value) -> None:
    """Makes a load or a store pass over the elements that are not in this mask, too."""
    position = _MASK_POSITIONS[access.opcode]
    if own := access.operands[position:]:
        mask = tiles.each(builder, "arith.andi", own[0], mask)
    access.operands[position : position + 1] = [mask]


def has_dot(op: Op | Region) -> bool:
    return any(inner.opcode is tiles.DOT for inner in op.walk())


def is_plain_loop(op: Op) -> bool:
    return op.opcode is ops.LOOP and not op.regions[0].breaks
