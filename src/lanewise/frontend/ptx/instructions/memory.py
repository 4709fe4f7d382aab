"""Loads, stores, atomics and fences."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.frontend.ptx.step import Step, handles
from lanewise.frontend.ptx.syntax import VECTORS, PtxType, Symbol
from lanewise.ir import ops
from lanewise.ir.nodes import constant
from lanewise.ir.ops import Vouched
from lanewise.ir.types import I32, I64

SCOPES = {"cta": "block", "cluster": "device", "gpu": "device", "gl": "device", "sys": "system"}
ORDERS = ("volatile", "relaxed", "acquire", "release", "acq_rel")
CACHE_HINTS = (
    *("ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "weak"),
    *("L2::64B", "L2::128B", "L2::256B", "L1::no_allocate", "L1::evict_unchanged"),
    *(f"L{level}::evict_{when}" for level in (1, 2) for when in ("normal", "first", "last")),
)


def take_hints(s: Step) -> None:
    while s.take(*CACHE_HINTS):
        pass
    if s.take("L2::cache_hint"):
        s.operand(s.count - 1)


def vector_length(s: Step) -> int:
    return VECTORS.get(s.take(*VECTORS) or "", 1)


@contextmanager
def ordered(s: Step) -> Iterator[None]:
    """Takes an access's hints, semantics and scope, and puts it between the fences they imply."""
    take_hints(s)
    s.take("mmio")
    order = s.take(*ORDERS)
    scope = SCOPES[s.take(*SCOPES) or "gpu"]
    if order in ("release", "acq_rel"):
        s.builder.effect(ops.FENCE, attribute=scope)
    elif order and s.opcode in ("ld", "st"):
        # This keeps the access from being shared with another, or moved out of its loop.
        s.builder.effect(ops.FENCE, attribute="block")
    yield
    if order in ("acquire", "acq_rel"):
        s.builder.effect(ops.FENCE, attribute=scope)


def _vouched(s: Step, type: PtxType, count: int) -> Vouched:
    orders = set(ORDERS).intersection(s.modifiers)
    # Elsewhere a kernel that is wrong to say so should still see what it wrote.
    is_read_only = "nc" in s.modifiers and s.machine.is_nvidia
    alignment = type.size * count if count > 1 else 0
    return Vouched(alignment, is_read_only, "volatile" in orders, bool(orders - {"volatile"}))


@handles("ld", "ldu")
def _load(s: Step) -> None:
    type, destinations = s.type(), s.items(0, vector_length(s))
    if type.bits == 1:
        raise s.unmodelled()
    vouched = _vouched(s, type, len(destinations))
    with ordered(s):
        values = s.load(s.space(), s.address(1), type.ir, len(destinations), vouched)
    for destination, value in zip(destinations, values, strict=True):
        s.write(destination, value, type.signed)


@handles("st")
def _store(s: Step) -> None:
    type, sources = s.type(), s.items(1, vector_length(s))
    if type.bits == 1 or Symbol("_") in sources:
        raise s.unmodelled()
    values, vouched = [s.read(source, type) for source in sources], _vouched(s, type, len(sources))
    with ordered(s):
        s.store(s.space(), s.address(0), *values, vouched=vouched)


@handles("atom", "red")
def _atomic(s: Step) -> None:
    type = s.type("b16", "b32", "b64", "s32", "s64", "u32", "u64", "f32", "f64")
    update = s.need("add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas")
    if not type.is_integer:
        if update not in ("add", "exch"):
            raise s.unmodelled()
        update = update.replace("add", "fadd")
    elif update in ("min", "max") and not type.signed:
        update = f"u{update}"
    update = update.replace("exch", "exchange")
    first, count = int(s.opcode == "atom"), vector_length(s)
    space, address = s.space(), s.address(first)
    columns = [s.items(first + 1 + n, count) for n in range(1 + (update == "cas"))]
    given = [[s.read(item, type) for item in row] for row in zip(*columns, strict=True)]
    with ordered(s):
        olds = [
            s.atomic(space, s.op(ops.ADD, address, n * type.size), update, *row)
            for n, row in enumerate(given)
        ]
    for destination, old in zip(s.items(0, count) if first else (), olds, strict=False):
        s.write(destination, old)


@handles("membar", "fence")
def _fence(s: Step) -> None:
    if s.take("proxy"):
        # Every access here goes through one proxy, so there is nothing between them to order.
        s.need("async", "alias")
        s.space()
        return
    s.take("sc", "acq_rel", "acquire", "release")
    s.builder.effect(ops.FENCE, attribute=SCOPES[s.need(*SCOPES)])


@handles("nanosleep")
def _sleep(s: Step) -> None:
    s.type("u32")
    s.builder.effect(ops.SLEEP, s.read(0, I32))


@handles("prefetch", "prefetchu", "applypriority", "discard", "pmevent")
def _hint(s: Step) -> None:
    """These change no result."""
    s.modifiers.clear()
    s.seen.update(range(s.count))


@handles("createpolicy")
def _cache_policy(s: Step) -> None:
    _hint(s)
    s.write(0, constant(I64, 0))


@handles("trap", "brkpt")
def _trap(s: Step) -> None:
    s.builder.effect(ops.TRAP, attribute=f"the kernel ran `{s.opcode}`")
