"""Types and ops of tile kernels, in which one thread of control works on whole arrays.

Every extent is a power of two. A tile op keeps the name and attributes that Triton's IR gave it, so
that it can be handed back as it came. Control flow, `select` on a scalar condition and arithmetic
on scalar integers are the core's own ops, which is what lets the loop passes serve tile kernels.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Op, Region, Value
from lanewise.ir.ops import NO_TRAITS, OPCODES, Opcode, Trait
from lanewise.ir.types import SCALARS, Type, shaped

# Every value of these formats is a float32, which is how their constants are held.
NARROW_FLOATS = {
    name: Type(name, "float", bits, np.dtype(np.float32))
    for name, bits in {
        **dict.fromkeys(("f16", "bf16"), 16),
        **dict.fromkeys(("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ"), 8),
    }.items()
}
SCALARS.update(NARROW_FLOATS)


def pointer(name: str) -> Type:
    """The type of a pointer or a tensor descriptor, whose name says what it points to."""
    return SCALARS.setdefault(name, Type(name, "pointer", 64, np.dtype(np.int64)))


def pointee(type: Type) -> Type:
    name = type.name.partition("<")[2][:-1]
    return SCALARS[name if name.endswith(">") else name.partition(",")[0]]


def element(type: Type) -> Type:
    return SCALARS[type.name]


def count(type: Type) -> int:
    return math.prod(type.shape)


@dataclass(frozen=True)
class Combiner:
    """A function of scalars. Two are equal if they compute the same in the same way."""

    region: Region = field(compare=False, repr=False)
    outline: str = field(init=False)

    def __post_init__(self) -> None:
        numbers: dict[Value, object] = {x: n for n, x in enumerate(self.region.arguments)}
        lines = []
        for op in self.region.walk():
            reads = [numbers.get(x, f"{x.number}:{x.type}") for x in op.operands]
            lines.append((op.opcode, op.attribute, reads, [x.type for x in op.results]))
            for value in (*op.results, *(x for region in op.regions for x in region.arguments)):
                numbers[value] = len(numbers)
        object.__setattr__(self, "outline", repr(lines))


Fields = tuple[tuple[str, str], ...]
STRINGS = frozenset(("prefix", "message", "symbol"))
"""These properties hold the text itself. All others are as MLIR prints them."""


class Spelling(NamedTuple):
    """The attribute of every tile op."""

    name: str
    properties: Fields = ()
    hints: Fields = ()
    """What the author promised or asked for. The op means the same without."""
    combiner: Combiner | None = None
    results: tuple[Type, ...] = ()
    """A pure op has one result, so one of Triton's with several becomes an op for each."""
    result: int = 0

    def text(self, key: str, default: str = "") -> str:
        return dict(self.properties).get(key, default)

    def integer(self, key: str) -> int:
        return int(self.text(key).partition(":")[0])

    def integers(self, key: str) -> list[int]:
        return [int(n) for n in self.text(key).partition(":")[2][:-1].split(",") if n]


def _op(name: str, signature: str, traits: Trait = NO_TRAITS, costly: bool = False) -> Opcode:
    operands, _, result = signature.partition("->")
    typing = tuple(operands.split()), result.strip()
    made = Opcode(name, *typing, traits, not traits, None, False, costly, lambda x: Spelling(*x))
    return OPCODES.setdefault(name, made)


RANGE = _op("tile_range", "-> I")
SPLAT = _op("tile_splat", "T -> U")
BROADCAST = _op("tile_broadcast", "T -> U")
RESHAPE = _op("tile_reshape", "T -> U")
"""Keeps the elements in their order, with the last axis fastest."""
TRANSPOSE = _op("tile_transpose", "T -> U")
JOIN = _op("tile_join", "T T -> U")
"""Along a new last axis, which `SPLIT` takes away."""
SPLIT = _op("tile_split", "T -> U")
CONCATENATE = _op("tile_concatenate", "T T -> U")

EACH = _op("tile_each", "... -> T", costly=True)
"""The named function, or the combiner, of the operands' elements at each place."""
GATHER = _op("tile_gather", "T I -> U", costly=True)
DOT = _op("tile_dot", "... -> T", costly=True)
"""`a @ b + c`, summed in any order."""
FOLD = _op("tile_fold", "... -> T", costly=True)
"""Reduces an axis, in any order."""
SCAN = _op("tile_scan", "... -> T", costly=True)
HISTOGRAM = _op("tile_histogram", "I ... -> J", costly=True)
DESCRIBE = _op("tile_describe", "P ... -> T")
HINTED = _op("tile_hinted", "i64 -> i64")
"""A loop's count, with the loop's hints. Being opaque, it also keeps the loop as it was written."""

_UPDATES = Trait.READS | Trait.WRITES | Trait.ORDERS
LOAD = _op("tile_load", "P ... -> T", Trait.READS)
"""`pointers [, mask [, others]]`. Without `others`, a masked element is anything."""
VOLATILE_LOAD = _op("tile_volatile_load", "P ... -> T", Trait.READS | Trait.ORDERS)
STORE = _op("tile_store", "P T ...", Trait.WRITES)
"""`pointers, values [, mask]`. Of several elements with one address, any may be the last."""
ORDERED_STORE = _op("tile_ordered_store", "P T ...", Trait.WRITES | Trait.ORDERS)
ATOMIC = _op("tile_atomic", "P ... -> T", _UPDATES)
READ_BLOCK = _op("tile_read_block", "P ... -> T", Trait.READS)
WRITE_BLOCK = _op("tile_write_block", "P ...", Trait.WRITES)
"""These two go through a tensor descriptor."""
BARRIER = _op("tile_barrier", "", Trait.ORDERS)
PRINT = _op("tile_print", "...", Trait.OBSERVABLE)
ASSERT = _op("tile_assert", "i1", Trait.OBSERVABLE)
ASSUME = _op("tile_assume", "i1", Trait.OBSERVABLE)

ADD_POINTER = "tt.addptr"
WHERE = "arith.select"
CORE = {
    **{f"arith.{op}i": op for op in (ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR)},
    "arith.minsi": ops.MIN,
    "arith.maxsi": ops.MAX,
    "arith.minui": ops.UMIN,
    "arith.maxui": ops.UMAX,
    "arith.extsi": ops.SEXT,
    "arith.extui": ops.ZEXT,
    "arith.trunci": ops.TRUNC,
}
"""The functions that are core ops. Of these, the core has only some on truth values."""
ON_TRUTHS = (ops.AND, ops.OR, ops.XOR, ops.ZEXT)
PARTIAL = {
    "arith.divsi": ops.SDIV,
    "arith.remsi": ops.SREM,
    "arith.divui": ops.UDIV,
    "arith.remui": ops.UREM,
    "arith.shli": ops.SHL,
    "arith.shrui": ops.LSHR,
    "arith.shrsi": ops.ASHR,
}
"""The functions that agree with a core op wherever they are defined, which is not everywhere."""
POSITIONS = {"tt.get_program_id": ops.BLOCK_IDX, "tt.get_num_programs": ops.GRID_DIM}
COMPARISONS = (
    (ops.EQ, False, False),
    (ops.EQ, False, True),
    *(
        (opcode, swapped, negated)
        for opcode in (ops.LT, ops.ULT)
        for swapped, negated in ((False, False), (True, True), (True, False), (False, True))
    ),
)
"""By the predicate of `arith.cmpi`: the op, whether to swap its operands, and to negate it."""


def compare(builder: Builder, predicate: int, a: Value, b: Value) -> Value:
    opcode, swapped, negated = COMPARISONS[predicate]
    outcome = builder.value(opcode, *((b, a) if swapped else (a, b)))
    return builder.value(ops.NOT, outcome) if negated else outcome


def is_each(op: Op | None, *names: str) -> bool:
    return op is not None and op.opcode is EACH and op.attribute.name in names


def made_by_each(value: Value, *names: str) -> list[Value]:
    return value.op.operands if value.op and is_each(value.op, *names) else []


def each(builder: Builder, name: str, *operands: Value, type: Type | None = None) -> Value:
    """The result is like the first operand unless `type` says otherwise."""
    return builder.value(EACH, *operands, type=type or operands[0].type, attribute=Spelling(name))


def splat(builder: Builder, scalar: Value, shape: tuple[int, ...]) -> Value:
    if not shape:
        return scalar
    type = shaped(scalar.type.name, shape)
    return builder.value(SPLAT, scalar, type=type, attribute=Spelling("tt.splat"))


def scalar_of(tile: Value) -> Value | None:
    """What every element is, if they are plainly all the same."""
    while source := tile.made_by(SPLAT) or tile.made_by(BROADCAST) or tile.made_by(RESHAPE):
        tile = source[0]
    return None if tile.type.shape else tile
