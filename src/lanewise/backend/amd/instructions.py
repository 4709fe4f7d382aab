"""The instructions that only AMD's GPUs have."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

from lanewise.backend.amd.architectures import ARCHITECTURES
from lanewise.backend.amd.printing import write_message
from lanewise.backend.gpu.code import GpuOptions
from lanewise.backend.gpu.vendor import Printed, Vendor
from lanewise.backend.llvm.writer import Function, Operand, literal
from lanewise.ir import ops
from lanewise.ir.nodes import ANY_BLOCK, Kernel, Op
from lanewise.ir.types import CONSTANT, GENERIC, GLOBAL, LOCAL, SHARED, Type

_REGISTERS = {ops.THREAD_IDX: "workitem", ops.BLOCK_IDX: "workgroup"}
_ALWAYS = {
    *_REGISTERS,
    *(ops.BLOCK_DIM, ops.GRID_DIM, ops.DYNAMIC_SHARED_SIZE),
    *(ops.FENCE, ops.SLEEP, ops.SYNCWARP, ops.BALLOT),
}
# Byte offsets in the implicit arguments of code object version 5, and in the dispatch packet.
_BLOCK_COUNTS, _GROUP_SIZES, _PRINTF_BUFFER = 0, 12, 72
_GROUP_SEGMENT_SIZE = 28
_SIMD_UNITS = 4


class Amd(Vendor):
    lockstep = True
    calling_convention = "amdgpu_kernel"
    variable_linkage = "weak protected"
    by_value = "ptr addrspace(4)", "byref"
    address_spaces: ClassVar[Mapping[Type, int]] = {
        GENERIC: 0,
        GLOBAL: 1,
        SHARED: 3,
        CONSTANT: 4,
        LOCAL: 5,
    }
    scopes: ClassVar[Mapping[str, str]] = {"block": "workgroup", "device": "agent", "system": ""}
    # LLVM ends the process past 64 KiB of shared memory, or 128 KiB of stack with its spills.
    max_bytes: ClassVar[Mapping[Type, int]] = {SHARED: 64 << 10, LOCAL: 96 << 10}

    def __init__(self, target: str, kernel: Kernel, options: GpuOptions) -> None:
        super().__init__(target, kernel, options)
        self.warp_size = ARCHITECTURES[target].warp_size

    def attributes(self) -> dict[str, str]:
        threads, options = self.kernel.threads, self.options
        sizes = (
            (1, options.max_threads or threads)
            if self.kernel.block == ANY_BLOCK
            else (threads,) * 2
        )
        waves = -(-(options.min_blocks or 0) * self.kernel.warps // _SIMD_UNITS)
        limits = {
            "amdgpu-flat-work-group-size": ",".join(map(str, sizes)),
            "uniform-work-group-size": "true",
            "amdgpu-num-vgpr": options.max_registers,
            "amdgpu-waves-per-eu": min(waves, ARCHITECTURES[self.target].waves),
        }
        return {name: str(limit) for name, limit in limits.items() if limit}

    def has(self, op: Op) -> bool:
        return op.attribute == "index" if op.opcode is ops.SHUFFLE else op.opcode in _ALWAYS

    def emit(self, f: Function, op: Op, operands: list[Operand]) -> Operand | None:
        if op.opcode in _REGISTERS:
            return f.call("i32", f"llvm.amdgcn.{_REGISTERS[op.opcode]}.id.{'xyz'[op.attribute]}")
        match op.opcode:
            case ops.BLOCK_DIM:
                return _field(f, "implicitarg", _GROUP_SIZES + 2 * op.attribute, "i16")
            case ops.GRID_DIM:
                return _field(f, "implicitarg", _BLOCK_COUNTS + 4 * op.attribute, "i32")
            case ops.DYNAMIC_SHARED_SIZE:
                total = _field(f, "dispatch", _GROUP_SEGMENT_SIZE, "i32")
                return f.binary("sub", total, f.call("i32", "llvm.amdgcn.groupstaticsize"))
            case ops.BALLOT:
                mask, vote = operands
                votes = f.call(mask.element, f"llvm.amdgcn.ballot.{mask.element}", vote)
                return f.binary("and", votes, mask)
            case ops.SHUFFLE:
                lane = f.binary("and", operands[2], self.warp_size - 1)
                return f.call(
                    "i32", "llvm.amdgcn.ds.bpermute", f.binary("shl", lane, 2), operands[1]
                )
            case ops.SYNCWARP:
                _synchronize(f, "wave.barrier", "wavefront")
            case ops.FENCE:
                f.do(f'fence syncscope("{self.scopes[op.attribute]}") seq_cst')
            case ops.SLEEP:
                f.call("void", "llvm.amdgcn.s.sleep", literal("i32", 1))
        return None

    def barrier(self, f: Function, vote: Operand | None, aligned: bool) -> None:
        _synchronize(f, "s.barrier", "workgroup")

    def printf(self, f: Function, format: bytes, arguments: Sequence[Printed]) -> None:
        buffer = _field(f, "implicitarg", _PRINTF_BUFFER, "ptr addrspace(1)")
        write_message(f, buffer, format, [word for word, _ in arguments])

    def fault(self, f: Function, details: Sequence[Operand], others_may_hang: bool) -> None:
        f.call("void", "llvm.trap")
        f.do("unreachable")


def _field(f: Function, record: str, offset: int, element: str) -> Operand:
    start = f.call("ptr addrspace(4)", f"llvm.amdgcn.{record}.ptr")
    address = f.value(start.element, f"getelementptr inbounds i8, {start}, i64 {offset}")
    return f.value(element, f"load {element}, {address}, align {math.gcd(offset, 4)}")


def _synchronize(f: Function, instruction: str, scope: str) -> None:
    """The instruction alone orders no memory."""
    f.do(f'fence syncscope("{scope}") release')
    f.call("void", f"llvm.amdgcn.{instruction}")
    f.do(f'fence syncscope("{scope}") acquire')
