"""Votes, shuffles and reductions. In lockstep, the live lanes of a mask are its active ones."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lanewise.backend.cpu.lanes import Lanes
from lanewise.backend.llvm import arithmetic
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.backend.llvm.writer import Operand, literal
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value


def emit_warp_op(lanes: Lanes, op: Op) -> None:
    f, mask = lanes.f, op.operands[0]

    def among(named: Operand) -> Operand:
        takers = lanes.among_active(f.resize(named, lanes.everyone.element))
        return _EMITTERS[op.opcode](lanes, op, takers)

    uniform = lanes.spreads[mask].uniform
    result = (
        among(lanes.scalar(mask)) if uniform else _per_value(lanes, op, mask, lambda x, _: among(x))
    )
    lanes.bind(op.result, result)


def _per_value(
    lanes: Lanes, op: Op, key: Value, compute: Callable[[Operand, Operand], Operand]
) -> Operand:
    """Runs `compute` on each distinct value of the key and the lanes that hold it."""
    f, element = lanes.f, element_of(op.result.type)
    keys, pick = lanes.vector(key), lanes.picker(key)
    remaining, results = f.variable(lanes.active), f.variable(literal(element, 0, lanes.width))
    with f.loop() as end:
        own = pick(lanes.first(f.load(lanes.active.element, remaining)))
        alike = f.compare("eq", keys, f.splat(own, lanes.width))
        result = compute(own, lanes.to_bits(alike))
        result = result if result.width else f.splat(result, lanes.width)
        f.store(results, f.select(alike, result, f.load(element, results, lanes.width)))
        rest = f.update(remaining, "and", f.invert(lanes.to_bits(alike)))
        f.jump_if(f.compare("eq", rest, 0), end)
    return f.load(element, results, lanes.width)


def _ballot(lanes: Lanes, op: Op, takers: Operand) -> Operand:
    return lanes.f.resize(lanes.f.binary("and", takers, lanes.bits(op.operands[1])), "i64")


def _match(lanes: Lanes, op: Op, takers: Operand) -> Operand:
    def peers(_: Operand, alike: Operand) -> Operand:
        return lanes.f.resize(lanes.f.binary("and", takers, alike), "i64")

    return _per_value(lanes, op, op.operands[1], peers)


def _offered(lanes: Lanes, op: Op, takers: Operand, otherwise: float) -> Operand:
    vector = lanes.vector(op.operands[1])
    return lanes.f.select(lanes.to_vector(takers), vector, vector.like(otherwise))


def _shuffle(lanes: Lanes, op: Op, takers: Operand) -> Operand:
    f, mode, operand = lanes.f, op.attribute, op.operands[2]
    offered = _offered(lanes, op, takers, 0)
    is_broadcast = mode == "index" and lanes.spreads[operand].uniform
    if operand.number is not None and not is_broadcast:
        order = ops.source_lanes(mode, np.full(lanes.width, operand.number), lanes.width)
        return f.permute(offered, order.tolist())
    sources = lanes.spreads[operand]
    if mode == "index" and not is_broadcast and sources.group == lanes.width <= sources.modulus:
        return f.permute(offered, [(sources.residue + x) % lanes.width for x in sources.offsets])
    read, pick = lanes.spill(offered), lanes.picker(operand)

    def from_source(lane: Operand) -> Operand:
        source = f.resize(f.binary("and", pick(lane), lanes.width - 1), "i64")
        if mode != "index":
            source = f.binary({"up": "sub", "down": "add", "xor": "xor"}[mode], lane, source)
            source = f.select(f.compare("ult", source, lanes.width), source, lane)
        return read(source)

    return (
        from_source(literal("i64", 0))
        if is_broadcast
        else lanes.gather(offered.element, from_source)
    )


def _reduce(lanes: Lanes, op: Op, takers: Operand) -> Operand:
    f = lanes.f
    partial = _offered(lanes, op, takers, ops.identity(op.attribute, op.result.type))
    while half := partial.width // 2:
        halves = [f.permute(partial, range(start, start + half)) for start in (0, half)]
        partial = arithmetic.emit(f, ops.REDUCTIONS[op.attribute], halves)
    return f.extract(partial, 0)


_EMITTERS = {ops.BALLOT: _ballot, ops.MATCH: _match, ops.SHUFFLE: _shuffle, ops.REDUCE: _reduce}
