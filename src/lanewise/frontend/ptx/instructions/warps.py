"""Votes, shuffles and the other operations among the lanes of a warp.

A PTX mask has 32 bits. Where the machine's warp has 64 lanes, each half is a warp of its own.
"""

from __future__ import annotations

from lanewise.frontend.ptx.step import Step, handles
from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Value, constant
from lanewise.ir.types import BOOL, I32, I64

_SHUFFLES = {"up": "up", "down": "down", "bfly": "xor", "idx": "index"}


def _half(s: Step) -> Value:
    """The first lane of this lane's 32."""
    return s.op(ops.AND, s.op(ops.LANE_ID), 32) if s.machine.warp_size > 32 else constant(I32, 0)


def to_machine(s: Step, mask: Value) -> Value:
    """The machine's mask for one of 32 bits."""
    wide = s.convert(mask, I64)
    return s.op(ops.SHL, wide, s.convert(_half(s), I64)) if s.machine.warp_size > 32 else wide


def from_machine(s: Step, mask: Value) -> Value:
    if s.machine.warp_size > 32:
        mask = s.op(ops.LSHR, mask, s.convert(_half(s), I64))
    return s.convert(mask, I32)


def _members(s: Step, position: int) -> Value:
    """The mask at that position, or the active lanes for an instruction of before `.sync`."""
    given = s.read(position, I32) if s.take("sync") else from_machine(s, s.op(ops.ACTIVEMASK))
    return to_machine(s, given)


@handles("activemask")
def _active_mask(s: Step) -> None:
    s.type("b32")
    s.write(0, from_machine(s, s.op(ops.ACTIVEMASK)))


@handles("vote")
def _vote(s: Step) -> None:
    mode, mask, truth = s.need("all", "any", "uni", "ballot"), _members(s, 2), s.read(1, BOOL)
    s.type("b32" if mode == "ballot" else "pred")

    def nobody(voter: Value) -> Value:
        return s.op(ops.EQ, s.op(ops.BALLOT, mask, voter), 0)

    if mode == "ballot":
        s.write(0, from_machine(s, s.op(ops.BALLOT, mask, truth)))
    elif mode == "any":
        s.write(0, s.op(ops.NOT, nobody(truth)))
    else:
        everybody = nobody(s.op(ops.NOT, truth))
        s.write(0, everybody if mode == "all" else s.op(ops.OR, everybody, nobody(truth)))


def shuffle(
    s: Step,
    mode: str,
    mask: Value,
    value: Value,
    step: Value,
    segment: Value,
    clamp: Value,
    lanes: int,
) -> tuple[Value, Value]:
    """The value read, and whether its lane was in range, in a warp of that many lanes.

    `segment` has the bits of a lane's number that say which part of the warp it is in.
    """
    last, machine_lane = lanes - 1, s.op(ops.LANE_ID)
    is_whole = lanes == s.machine.warp_size
    lane = machine_lane if is_whole else s.op(ops.AND, machine_lane, last)
    step, within = s.op(ops.AND, step, last), s.op(ops.XOR, segment, last)
    first = constant(I32, 0) if segment.number == 0 else s.op(ops.AND, lane, segment)
    limit = s.op(ops.ADD, first, s.op(ops.AND, clamp, within))
    if mode == "index":
        source = s.op(ops.ADD, first, s.op(ops.AND, step, within))
    else:
        source = s.op({"up": ops.SUB, "down": ops.ADD, "xor": ops.XOR}[mode], lane, step)
    outside = s.op(ops.LT, source, limit) if mode == "up" else s.op(ops.LT, limit, source)
    if mode == "index":
        step = source if is_whole else s.op(ops.ADD, source, _half(s))
    result = s.op(ops.SHUFFLE, mask, value, step, attribute=mode)
    # The IR's shuffle already stops at the edge of the machine's warp.
    if not (is_whole and limit.number == (0 if mode == "up" else last)):
        result = s.op(ops.SELECT, outside, value, result)
    return result, s.op(ops.NOT, outside)


@handles("shfl")
def _shuffle(s: Step) -> None:
    mode, type, control = _SHUFFLES[s.need(*_SHUFFLES)], s.type("b32"), s.read(3, I32)
    segment = s.op(ops.AND, s.op(ops.LSHR, control, 8), 31)
    operands = _members(s, 4), s.read(1, type), s.read(2, I32)
    results = shuffle(s, mode, *operands, segment, control, 32)
    for destination, result in zip(s.items(0), results, strict=False):
        s.write(destination, result)


@handles("match")
def _match(s: Step) -> None:
    mode, mask = s.need("any", "all"), _members(s, 2)
    peers = s.op(ops.MATCH, mask, s.read(1, s.type("b32", "b64")))
    if mode == "any":
        s.write(0, from_machine(s, peers))
        return
    agree = s.op(ops.EQ, peers, s.op(ops.BALLOT, mask, TRUE))
    results = s.op(ops.SELECT, agree, from_machine(s, peers), 0), agree
    for destination, result in zip(s.items(0), results, strict=False):
        s.write(destination, result)


@handles("redux")
def _reduce(s: Step) -> None:
    name, type = s.need("add", "min", "max", "and", "or", "xor"), s.type("s32", "u32", "b32")
    if name in ("min", "max") and not type.signed:
        name = f"u{name}"
    s.write(0, s.op(ops.REDUCE, _members(s, 2), s.read(1, type), attribute=name))


@handles("elect")
def _elect(s: Step) -> None:
    leader = s.op(ops.CTZ, from_machine(s, s.op(ops.BALLOT, _members(s, 1), TRUE)))
    number, is_leader = s.items(0, 2)
    s.write(number, leader)
    s.write(is_leader, s.op(ops.EQ, leader, s.op(ops.AND, s.op(ops.LANE_ID), 31)))
