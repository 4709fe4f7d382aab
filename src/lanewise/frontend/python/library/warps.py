"""Warp operations: CUDA's, which take a mask, and ours, which act on the active lanes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lanewise.frontend.python import promotion
from lanewise.frontend.python.emitter import Emitter, i64
from lanewise.frontend.python.intrinsics import Register, intrinsic
from lanewise.frontend.python.library.reductions import GREATEST, LEAST
from lanewise.frontend.python.promotion import FLOAT32, INT32, UINT32, UINT64, DType
from lanewise.frontend.python.terms import Scalar, Term, boolean, integer, number
from lanewise.ir import ops, types
from lanewise.ir.nodes import TRUE, Value
from lanewise.ir.ops import Opcode

Mask = Callable[[], Value]
"""Called last, so that `activemask` stands right before the op that uses it."""

_EVERY_LANE = number(-1)
_SHUFFLES = {"": "index", "_up": "up", "_down": "down", "_xor": "xor"}
_SUMS = {"i": ops.ADD, "u": ops.ADD, "f": ops.FADD}

for _name in ("cuda.laneid", "warp.lane"):
    Register(_name, lambda emit: Scalar(emit.value(ops.LANE_ID), INT32))
for _name in ("cuda.warpsize", "warp.size"):
    Register(_name, lambda emit: number(emit.warp_size, INT32))


def _given(emit: Emitter, mask: Scalar) -> Mask:
    mask = integer(mask, "a mask")
    lanes = emit.wide(emit.converted(mask, UINT32) if emit.warp_size == 32 else mask)
    return lambda: lanes


def _active(emit: Emitter) -> Mask:
    return partial(emit.value, ops.ACTIVEMASK)


def _as_mask(emit: Emitter, lanes: Value, narrow: DType) -> Scalar:
    return emit.converted(Scalar(lanes, UINT64), narrow if emit.warp_size == 32 else UINT64)


def _at_least_32_bits(emit: Emitter, x: Scalar) -> Scalar:
    return (
        emit.converted(x, FLOAT32 if x.dtype.kind == "f" else INT32) if x.dtype.itemsize < 4 else x
    )


@intrinsic("cuda.activemask")
def _activemask(emit: Emitter) -> Term:
    return _as_mask(emit, emit.value(ops.ACTIVEMASK), UINT32)


@intrinsic("cuda.lanemask_lt")
def _lanemask_lt(emit: Emitter) -> Term:
    own = emit.value(ops.SHL, i64(1), emit.wide(Scalar(emit.value(ops.LANE_ID), INT32)))
    return _as_mask(emit, emit.value(ops.SUB, own, i64(1)), UINT32)


@intrinsic("cuda.syncwarp")
def _syncwarp(emit: Emitter, mask: Scalar = _EVERY_LANE) -> None:
    emit.effect(ops.SYNCWARP, _given(emit, mask)())


def _nobody(emit: Emitter, mask: Mask, predicate: Value) -> Value:
    return emit.is_zero(emit.value(ops.BALLOT, mask(), predicate))


def _any(emit: Emitter, mask: Mask, predicate: Value) -> Value:
    return emit.negation(_nobody(emit, mask, predicate))


def _all(emit: Emitter, mask: Mask, predicate: Value) -> Value:
    return _nobody(emit, mask, emit.negation(predicate))


def _unanimous(emit: Emitter, mask: Mask, predicate: Value) -> Value:
    return emit.value(ops.OR, _all(emit, mask, predicate), _nobody(emit, mask, predicate))


Vote = Callable[[Emitter, Mask, Value], Value]


def _vote_sync(vote: Vote, emit: Emitter, mask: Scalar, predicate: Scalar) -> Term:
    return boolean(vote(emit, _given(emit, mask), emit.truth(predicate)))


def _vote(vote: Vote, emit: Emitter, predicate: Scalar) -> Term:
    return boolean(vote(emit, _active(emit), emit.truth(predicate)))


for _name, _how in {"any": _any, "all": _all}.items():
    intrinsic(f"cuda.{_name}_sync")(partial(_vote_sync, _how))
    intrinsic(f"warp.{_name}")(partial(_vote, _how))
intrinsic("cuda.eq_sync")(partial(_vote_sync, _unanimous))


@intrinsic("cuda.ballot_sync")
def _ballot_sync(emit: Emitter, mask: Scalar, predicate: Scalar) -> Term:
    votes = emit.value(ops.BALLOT, _given(emit, mask)(), emit.truth(predicate))
    return _as_mask(emit, votes, INT32)


@intrinsic("warp.ballot")
def _ballot(emit: Emitter, predicate: Scalar) -> Term:
    truth = emit.truth(predicate)
    return Scalar(emit.value(ops.BALLOT, emit.value(ops.ACTIVEMASK), truth), UINT64)


def _matching(emit: Emitter, lanes: Value, value: Scalar) -> Value:
    bits = _at_least_32_bits(emit, value).value
    if bits.type.kind == "float":
        bits = emit.value(ops.BITCAST, bits, type=types.integer(bits.type.bits))
    return emit.value(ops.MATCH, lanes, bits)


@intrinsic("cuda.match_any_sync")
def _match_any_sync(emit: Emitter, mask: Scalar, value: Scalar) -> Term:
    return _as_mask(emit, _matching(emit, _given(emit, mask)(), value), INT32)


@intrinsic("cuda.match_all_sync")
def _match_all_sync(emit: Emitter, mask: Scalar, value: Scalar) -> Term:
    lanes = _given(emit, mask)()
    alike = _matching(emit, lanes, value)
    agree = emit.value(ops.EQ, alike, emit.value(ops.BALLOT, lanes, TRUE))
    return _as_mask(emit, emit.select(agree, alike, i64(0)), INT32), boolean(agree)


def _shuffled(emit: Emitter, mode: str, mask: Mask, value: Scalar, lane: Scalar) -> Term:
    sent, source = _at_least_32_bits(emit, value), emit.cast(integer(lane, "a lane"), INT32)
    received = emit.value(ops.SHUFFLE, mask(), sent.value, source, attribute=mode)
    return emit.converted(Scalar(received, sent.dtype), value.dtype)


@intrinsic("cuda.shfl_sync")
def _shuffle_sync(emit: Emitter, mask: Scalar, value: Scalar, src_lane: Scalar) -> Term:
    return _shuffled(emit, "index", _given(emit, mask), value, src_lane)


@intrinsic("cuda.shfl_xor_sync")
def _shuffle_xor_sync(emit: Emitter, mask: Scalar, value: Scalar, lane_mask: Scalar) -> Term:
    return _shuffled(emit, "xor", _given(emit, mask), value, lane_mask)


def _shift_sync(mode: str, emit: Emitter, mask: Scalar, value: Scalar, delta: Scalar) -> Term:
    return _shuffled(emit, mode, _given(emit, mask), value, delta)


intrinsic("cuda.shfl_up_sync")(partial(_shift_sync, "up"))
intrinsic("cuda.shfl_down_sync")(partial(_shift_sync, "down"))


def _shuffle(mode: str, emit: Emitter, value: Scalar, lane: Scalar) -> Term:
    return _shuffled(emit, mode, _active(emit), value, lane)


for _suffix, _mode in _SHUFFLES.items():
    intrinsic(f"warp.shuffle{_suffix}")(partial(_shuffle, _mode))


def _reduce(opcodes: dict[str, Opcode], emit: Emitter, value: Scalar) -> Term:
    sent = _at_least_32_bits(emit, value)
    how = opcodes[sent.dtype.kind].name
    result = emit.value(ops.REDUCE, emit.value(ops.ACTIVEMASK), sent.value, attribute=how)
    return emit.converted(Scalar(result, sent.dtype), value.dtype)


intrinsic("warp.min")(partial(_reduce, LEAST))
intrinsic("warp.max")(partial(_reduce, GREATEST))


@intrinsic("warp.sum")
def _sum(emit: Emitter, value: Scalar) -> Term:
    return _reduce(_SUMS, emit, emit.converted(value, promotion.arithmetic(value.dtype)))
