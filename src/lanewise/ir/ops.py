"""The op table: each op's typing, traits and, for a pure op, its value.

A signature reads `operands -> result`. A concrete type stands for itself. A letter stands for one
type throughout: `I` and `J` integers, `F` and `G` floats, `B` an integer or a truth value, `P` a
pointer, `T` and `U` anything. `...` takes any further values. A letter that only the result has
is chosen by whoever builds the op.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntFlag, auto
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import Bytes
from lanewise.ir import arithmetic
from lanewise.ir.arithmetic import Array, as_unsigned, unsigned
from lanewise.ir.types import I64, Type


class Trait(IntFlag):
    READS = auto()
    WRITES = auto()
    ORDERS = auto()
    """Other threads' writes may become visible here."""
    OBSERVABLE = auto()
    """May stop the kernel or show outside it."""
    CONVERGENT = auto()
    """Depends on the active lanes: never moved, merged or copied across a divergent branch."""
    WAITS_FOR_LANES = auto()
    """Waits for the live lanes that its first operand, a mask, names."""
    WAITS_FOR_BLOCK = auto()
    CONTROL = auto()


NO_TRAITS = Trait(0)
EFFECTS = (
    Trait.WRITES | Trait.ORDERS | Trait.OBSERVABLE | Trait.WAITS_FOR_LANES | Trait.WAITS_FOR_BLOCK
)
"""An op with one of these must run even if nothing uses its result."""


class Parameter(NamedTuple):
    """The attribute of `param`, with the launch facts that hold for it."""

    position: int
    name: str
    lowest: int | None = None
    highest: int | None = None
    """The limits of an integer, or of the offset from a pointer of any byte of its array."""
    exclusive: bool = False
    """No other pointer parameter reaches the same bytes."""


class Allocation(NamedTuple):
    """The attribute of `alloc`. Equal attributes name the same bytes."""

    number: int
    name: str
    size: int | None
    """In bytes; None is the launch's dynamic shared memory."""
    data: bytes | None = None
    """The contents of constant memory."""


class Vouched(NamedTuple):
    """What the source vouches for at a `load` or `store`. A pass may drop it, but never add it."""

    alignment: int = 0
    """Divides the address, in the lanes that make the access. A vector's first element has it."""
    read_only: bool = False
    """Nothing writes these bytes while the kernel runs."""
    volatile: bool = False
    """The access is meant to race. A `fence` beside it keeps it in its place."""
    atomic: bool = False
    """So is this one, and the memory model says what it then sees."""


@dataclass(frozen=True, eq=False, slots=True)
class Opcode:
    name: str
    operands: tuple[str, ...]
    result: str
    traits: Trait
    pure: bool
    """Has no traits. Pure ops are total, so they may run anywhere that their operands exist."""
    evaluate: Callable[..., Array] | None
    commutes: bool
    costly: bool
    """Worth a branch to avoid."""
    attribute: Callable[[Any], Any] | None
    """Makes the op's attribute from plain literals."""

    def __repr__(self) -> str:
        return self.name

    def apply(self, result: Type, attribute: Any, *operands: Array) -> Array:
        assert self.evaluate is not None
        with np.errstate(all="ignore"):
            if self.attribute is not None:
                return self.evaluate(attribute, *operands).astype(result.dtype)
            if self.result.isupper() and self.result not in self.operands:
                return self.evaluate(*operands, result).astype(result.dtype)
            return self.evaluate(*operands).astype(result.dtype)


OPCODES: dict[str, Opcode] = {}


def _op(
    name: str,
    signature: str,
    evaluate: Callable[..., Array] | None = None,
    traits: Trait = NO_TRAITS,
    *,
    commutes: bool = False,
    costly: bool = False,
    attribute: Callable[[Any], Any] | None = None,
) -> Opcode:
    operands, _, result = signature.partition("->")
    typing = tuple(operands.split()), result.strip()
    OPCODES[name] = Opcode(name, *typing, traits, not traits, evaluate, commutes, costly, attribute)
    return OPCODES[name]


def _one_of(*choices: object) -> Callable[[Any], Any]:
    return lambda literal: choices[choices.index(literal)]


def _vouched(fields: Any) -> Vouched | None:
    return Vouched(*fields) if fields else None


def _convert(x: Array, to: Type) -> Array:
    return x.astype(to.dtype)


def _convert_unsigned(x: Array, to: Type) -> Array:
    return as_unsigned(x).astype(to.dtype)


# Where the thread is. The attribute is the axis.
_AXIS = _one_of(0, 1, 2)
THREAD_IDX = _op("thread_idx", "-> i32", attribute=_AXIS)
BLOCK_IDX = _op("block_idx", "-> i32", attribute=_AXIS)
BLOCK_DIM = _op("block_dim", "-> i32", attribute=_AXIS)
GRID_DIM = _op("grid_dim", "-> i32", attribute=_AXIS)
LANE_ID = _op("lane_id", "-> i32")
WARP_ID = _op("warp_id", "-> i32")
DYNAMIC_SHARED_SIZE = _op("dynamic_shared_size", "-> i64")
PARAM = _op("param", "-> T", attribute=lambda fields: Parameter(*fields))

COPY = _op("copy", "T -> T", np.copy)
SELECT = _op("select", "i1 T T -> T", np.where)

# Integers wrap. Division by zero gives zero. A shift by the width or more shifts everything out.
ADD = _op("add", "I I -> I", np.add, commutes=True)
SUB = _op("sub", "I I -> I", np.subtract)
MUL = _op("mul", "I I -> I", np.multiply, commutes=True)
FLOORDIV = _op("floordiv", "I I -> I", arithmetic.floor_divide, costly=True)
FLOORMOD = _op("floormod", "I I -> I", np.remainder, costly=True)
# These round toward zero, as C does.
SDIV = _op("sdiv", "I I -> I", arithmetic.truncating_divide, costly=True)
SREM = _op("srem", "I I -> I", np.fmod, costly=True)
UDIV = _op("udiv", "I I -> I", unsigned(np.floor_divide), costly=True)
UREM = _op("urem", "I I -> I", unsigned(np.remainder), costly=True)
QUOTIENTS, REMAINDERS = (FLOORDIV, SDIV, UDIV), (FLOORMOD, SREM, UREM)
DIVISIONS = QUOTIENTS + REMAINDERS
MIN = _op("min", "I I -> I", np.minimum, commutes=True)
MAX = _op("max", "I I -> I", np.maximum, commutes=True)
UMIN = _op("umin", "I I -> I", unsigned(np.minimum), commutes=True)
UMAX = _op("umax", "I I -> I", unsigned(np.maximum), commutes=True)
AND = _op("and", "B B -> B", np.bitwise_and, commutes=True)
OR = _op("or", "B B -> B", np.bitwise_or, commutes=True)
XOR = _op("xor", "B B -> B", np.bitwise_xor, commutes=True)
NOT = _op("not", "i1 -> i1", np.logical_not)
SHL = _op("shl", "I I -> I", unsigned(np.left_shift))
LSHR = _op("lshr", "I I -> I", unsigned(np.right_shift))
ASHR = _op("ashr", "I I -> I", np.right_shift)
POPCOUNT = _op("popcount", "I -> I", arithmetic.popcount)
CLZ = _op("clz", "I -> I", arithmetic.leading_zeros)
CTZ = _op("ctz", "I -> I", arithmetic.trailing_zeros)
BREV = _op("brev", "I -> I", arithmetic.reverse_bits)

# The other comparisons are these, swapped or negated. A comparison with NaN is false.
EQ = _op("eq", "B B -> i1", np.equal, commutes=True)
LT = _op("lt", "I I -> i1", np.less)
ULT = _op("ult", "I I -> i1", unsigned(np.less))
FEQ = _op("feq", "F F -> i1", np.equal, commutes=True)
FLT = _op("flt", "F F -> i1", np.less)
FLE = _op("fle", "F F -> i1", np.less_equal)

# IEEE 754, rounded to nearest. The sign and payload of a NaN are unspecified.
FADD = _op("fadd", "F F -> F", np.add, commutes=True)
FSUB = _op("fsub", "F F -> F", np.subtract)
FMUL = _op("fmul", "F F -> F", np.multiply, commutes=True)
FDIV = _op("fdiv", "F F -> F", np.divide, costly=True)
FMA = _op("fma", "F F F -> F", arithmetic.fma)
FNEG = _op("fneg", "F -> F", np.negative)
FABS = _op("fabs", "F -> F", np.fabs)
SQRT = _op("sqrt", "F -> F", np.sqrt, costly=True)
FLOOR = _op("floor", "F -> F", np.floor)
CEIL = _op("ceil", "F -> F", np.ceil)
FTRUNC = _op("ftrunc", "F -> F", np.trunc)
RINT = _op("rint", "F -> F", np.rint)
COPYSIGN = _op("copysign", "F F -> F", np.copysign)
# These pass over a NaN, and give the first of two equal operands.
FMIN = _op("fmin", "F F -> F", arithmetic.float_min)
FMAX = _op("fmax", "F F -> F", arithmetic.float_max)
# So do these, but for them -0 is below +0, as for a GPU's own instructions.
FMINNUM = _op("fminnum", "F F -> F", arithmetic.minimum_number, commutes=True)
FMAXNUM = _op("fmaxnum", "F F -> F", lambda x, y: -arithmetic.minimum_number(-x, -y), commutes=True)

MATH_FUNCTIONS = {
    **dict.fromkeys(("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"), 1),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan"), 1),
    **dict.fromkeys(("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"), 1),
    **dict.fromkeys(("erf", "erfc", "tgamma", "lgamma"), 1),
    **dict.fromkeys(("pow", "atan2", "hypot", "fmod", "remainder", "nextafter"), 2),
}
"""C's functions of these names, with their numbers of operands. Targets may be 4 ulp off."""
MATH = _op("math", "F ... -> F", arithmetic.c_math, costly=True, attribute=_one_of(*MATH_FUNCTIONS))

SEXT = _op("sext", "I -> J", _convert)
ZEXT = _op("zext", "B -> J", _convert_unsigned)
TRUNC = _op("trunc", "I -> J", _convert)
FCAST = _op("fcast", "F -> G", _convert)
# A float16 is held as its bits, and only converted.
FROM_HALF = _op("from_half", "i16 -> f32", lambda x: x.view(np.float16))
TO_HALF = _op("to_half", "f32 -> i16", lambda x: x.astype(np.float16).view(np.int16))
SITOF = _op("sitof", "I -> F", _convert)
UITOF = _op("uitof", "I -> F", _convert_unsigned)
# These round toward zero and saturate; NaN gives zero.
FTOSI = _op("ftosi", "F -> I", lambda x, to: arithmetic.saturate(x, to, signed=True))
FTOUI = _op("ftoui", "F -> I", lambda x, to: arithmetic.saturate(x, to, signed=False))
BITCAST = _op("bitcast", "T -> U", lambda x, to: x.view(to.dtype))

# Memory is untyped bytes, and fresh shared and local memory holds anything.
ALLOC = _op("alloc", "-> P", attribute=lambda fields: Allocation(*fields))
OFFSET = _op("offset", "P i64 -> P", np.add)
LOAD = _op("load", "P -> T", traits=Trait.READS, attribute=_vouched)
STORE = _op("store", "P T", traits=Trait.WRITES, attribute=_vouched)
CHECK = _op(
    "check",
    "i64 i64",
    traits=Trait.OBSERVABLE,
    attribute=lambda what: what if isinstance(what, str) else Bytes(*what),
)
"""Faults unless 0 <= index < extent. The extent is never negative. The attribute names the axis."""

ATOMIC_UPDATES: dict[str, Any] = {
    **{op.name: op.evaluate for op in (ADD, AND, OR, XOR, MIN, MAX, UMIN, UMAX, FADD, FMIN, FMAX)},
    "exchange": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
    "inc": unsigned(lambda old, limit: np.where(old >= limit, 0, old + 1)),
    "dec": unsigned(lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1)),
    # Unlike `fmin` and `fmax`, these leave a NaN in memory.
    "fless": lambda old, new: np.where(new < old, new, old),
    "fgreater": lambda old, new: np.where(new > old, new, old),
}
_UPDATES = Trait.READS | Trait.WRITES | Trait.ORDERS
ATOMIC = _op("atomic", "P T ... -> T", traits=_UPDATES, attribute=_one_of(*ATOMIC_UPDATES))
"""Gives the old value."""
ACCESSES = (LOAD, STORE, ATOMIC)
FENCE = _op("fence", "", traits=Trait.ORDERS, attribute=_one_of("block", "device", "system"))
SLEEP = _op("sleep", "i32", traits=Trait.ORDERS)

_BARRIER = Trait.CONVERGENT | Trait.WAITS_FOR_BLOCK | Trait.ORDERS
BARRIER = _op("barrier", "", traits=_BARRIER)
BARRIER_COUNT = _op("barrier_count", "i1 -> i32", traits=_BARRIER)

# Masks have 64 bits at either warp size. A mask-free operation passes `activemask` as its mask.
# Those who take part are the live lanes in the mask.
_SYNC = Trait.CONVERGENT | Trait.WAITS_FOR_LANES
ACTIVEMASK = _op("activemask", "-> i64", traits=Trait.CONVERGENT)
SYNCWARP = _op("syncwarp", "i64", traits=_SYNC | Trait.ORDERS)
BALLOT = _op("ballot", "i64 i1 -> i64", traits=_SYNC)
MATCH = _op("match", "i64 I -> i64", traits=_SYNC)
"""The mask of those who hold the same value."""
SHUFFLE = _op(
    "shuffle", "i64 T i32 -> T", traits=_SYNC, attribute=_one_of("index", "up", "down", "xor")
)
"""Reads the lane that `source_lanes` gives, or zero if that lane takes no part."""
REDUCTIONS = {op.name: op for op in (ADD, AND, OR, XOR, MIN, MAX, UMIN, UMAX, FADD, FMIN, FMAX)}
REDUCE = _op("reduce", "i64 T -> T", traits=_SYNC, attribute=_one_of(*REDUCTIONS))
"""Folds the upper half of the warp onto the lower until one lane is left."""

PRINT = _op("print", "...", traits=Trait.OBSERVABLE, attribute=tuple)
"""The attribute alternates literal text with a style for each operand: see `printed`."""
TRAP = _op("trap", "", traits=Trait.OBSERVABLE, attribute=str)
TRACE = _op("trace", "P i32 i32", traits=Trait.OBSERVABLE, attribute=int)
"""On the CPU, adds the attribute and the active lanes' two numbers to a log of the launch."""

# Instructions that stay as their author wrote them, for NVIDIA's targets alone. The attribute is
# their text, in which `$0`, `$1`, ... stand for the results and then the operands.
PTX = _op("ptx", "... -> T", attribute=str)
PTX_WARP = _op("ptx_warp", "... -> ...", traits=Trait.CONVERGENT, attribute=str)
_STAYS = Trait.CONVERGENT | Trait.ORDERS
PTX_ORDER = _op("ptx_order", "... -> ...", traits=_STAYS | Trait.OBSERVABLE, attribute=str)
PTX_READ = _op("ptx_read", "P ... -> ...", traits=_STAYS | Trait.READS, attribute=str)
PTX_WRITE = _op("ptx_write", "P ... -> ...", traits=_STAYS | _UPDATES, attribute=str)
"""Like `ptx_read`, it may reach any byte of the allocations that its pointers are in."""
VERBATIM = (PTX, PTX_WARP, PTX_ORDER, PTX_READ, PTX_WRITE)

IF = _op("if", "i1", traits=Trait.CONTROL)
"""Runs one of two regions, and gives what it yields."""
RARE = "rare"
"""The attribute of a loop that is there to be right, and is not worth optimizing."""
LOOP = _op("loop", "i64 ...", traits=Trait.CONTROL, attribute=_one_of(None, RARE))
"""`loop count, initial...` runs its region `count` times, or not at all if that is below one.

The region's arguments are the number of the pass, from zero, and the carried values. The results
are the carried values after the last pass, or those of the `break_if` that ended the loop.
"""
BREAK_IF = _op("break_if", "i1 ...", traits=Trait.CONTROL)
"""Stands directly in a loop's region, never in an `if` within it."""
YIELD = _op("yield", "...", traits=Trait.CONTROL)

FOREVER = I64.highest
"""The count of a loop that only a `break_if` ends."""


def source_lanes(mode: str, operand: Array, warp_size: int) -> Array:
    """The lane that each lane of a shuffle reads. Past the warp's edge, that is itself."""
    lane, operand = np.arange(warp_size), operand % warp_size
    moved = {"index": operand, "up": lane - operand, "down": lane + operand, "xor": lane ^ operand}
    return np.where((moved[mode] >= 0) & (moved[mode] < warp_size), moved[mode], lane)


def identity(reduction: str, of: Type) -> int | float:
    """What a lane that takes no part adds to a `reduce`."""
    if of.kind == "float":
        return -0.0 if reduction == "fadd" else float("nan")
    return {"min": of.highest, "max": of.lowest, "umin": -1, "and": -1}.get(reduction, 0)


def printed(pieces: tuple[str, ...], numbers: list[Any]) -> str:
    """The text of a `print`, whose integer operands have 64 bits.

    A style is one of those below, or else a format for Python's `%`.
    """
    styles: dict[str, Callable[[Any], str]] = {
        "d": str,
        "u": lambda n: str(n % 2**64),
        "f": "{:f}".format,
        "b": lambda n: str(bool(n)),
        "spaces": lambda n: " " * n,
        "bytes": lambda n: struct.pack("<q", n).rstrip(b"\0").decode(errors="surrogateescape"),
    }

    def styled(style: str, number: Any) -> str:
        if style in styles:
            return styles[style](number)
        return str(style % (number % 2**64 if style[-1] in "uxXo" else number))

    operands = iter(numbers)
    text = "".join(styled(p, next(operands)) if i % 2 else p for i, p in enumerate(pieces))
    # A character may lie across two operands.
    return text.encode(errors="surrogateescape").decode(errors="replace")
