"""The values of `%tid.x` and its kin."""

from __future__ import annotations

import re

from lanewise.frontend.ptx import accesses
from lanewise.frontend.ptx.machine import Machine
from lanewise.ir import ops
from lanewise.ir.nodes import Value, constant
from lanewise.ir.types import I32, I64

_POSITIONS = {
    f"%{name}.{letter}": (opcode, axis)
    for name, opcode in {
        "tid": ops.THREAD_IDX,
        "ntid": ops.BLOCK_DIM,
        "ctaid": ops.BLOCK_IDX,
        "nctaid": ops.GRID_DIM,
    }.items()
    for axis, letter in enumerate("xyz")
}

# The machine has one multiprocessor, and no driver that fills the environment registers.
_CONSTANTS = {"%smid": 0, "%nsmid": 1, "%nwarpid": 64, **{f"%envreg{n}": 0 for n in range(32)}}

_CLOCKS = ("%clock", "%clock64", "%globaltimer", "%globaltimer_lo")
_TICKS_PER_READING = 1024
_RESERVED_WORDS = 36

SIMULATED = {*_CONSTANTS, *_CLOCKS, "%warpid"}
"""Those whose values here are plausible, and not the hardware's."""

_UNMODELLED = re.compile(
    r"%(n?clusterid|cluster_\w+|is_explicit_cluster|gridid|clock_hi|globaltimer_hi|pm\d(_64)?"
    r"|\w+_smem_\w+|current_graph_exec)(\.[xyz])?"
)

# Each mask is `(first << lane) + added`.
_LANE_MASKS = {"eq": (1, 0), "lt": (1, -1), "le": (2, -1), "ge": (-1, 0), "gt": (-2, 0)}


def is_special(name: str) -> bool:
    return bool(_UNMODELLED.fullmatch(name))


def _clock(machine: Machine) -> Value:
    """Each thread's time passes only as it looks, so that results repeat and a delay still ends."""
    builder, access = machine.builder, accesses.Access("local")
    cell = machine.address_of_scratch("clock", "local", 1)
    before = builder.value(accesses.LOAD, cell, type=I64, attribute=access)
    now = builder.value(ops.ADD, before, constant(I64, _TICKS_PER_READING))
    builder.effect(accesses.STORE, cell, now, attribute=access)
    return now


def special_register(machine: Machine, name: str) -> Value | None:
    builder = machine.builder
    if name in _POSITIONS:
        opcode, axis = _POSITIONS[name]
        return builder.value(opcode, attribute=axis)
    if name in _CONSTANTS:
        return constant(I32, _CONSTANTS[name])
    if name in _CLOCKS:
        return _clock(machine)
    if name == "%reserved_smem_offset_1":
        # Where cooperative groups keep the barriers of tiles that span several warps.
        return machine.address_of_scratch("reserved shared memory", "shared", _RESERVED_WORDS)
    if name == "WARP_SZ":
        return constant(I32, machine.lanes)
    if name == "%laneid":
        return machine.lane()
    if name == "%warpid":
        warp, lane = builder.value(ops.WARP_ID), builder.value(ops.LANE_ID)
        if machine.lanes == machine.warp_size:
            return warp
        half = builder.value(ops.LSHR, lane, constant(I32, 5))
        return builder.value(ops.ADD, builder.value(ops.ADD, warp, warp), half)
    if name == "%dynamic_smem_size":
        return builder.value(ops.DYNAMIC_SHARED_SIZE)
    if mask := _LANE_MASKS.get(name.removeprefix("%lanemask_")):
        lane = machine.convert(machine.lane(), I64)
        shifted = builder.value(ops.SHL, constant(I64, mask[0]), lane)
        return builder.value(ops.ADD, shifted, constant(I64, mask[1]))
    return None
