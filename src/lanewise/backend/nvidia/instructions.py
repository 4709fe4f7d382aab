"""The instructions that only NVIDIA's GPUs have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from lanewise.analysis.intervals import Interval
from lanewise.backend.gpu.vendor import Printed, Vendor
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.backend.llvm.writer import Function, Operand, literal
from lanewise.backend.nvidia.faults import report_fault
from lanewise.ir import ops
from lanewise.ir.nodes import ANY_BLOCK, Op
from lanewise.ir.ops import Trait
from lanewise.ir.types import CONSTANT, F32, GENERIC, GLOBAL, I32, LOCAL, SHARED, Type

_REGISTERS = {
    ops.THREAD_IDX: "tid",
    ops.BLOCK_IDX: "ctaid",
    ops.BLOCK_DIM: "ntid",
    ops.GRID_DIM: "nctaid",
}
_ALWAYS = {
    *_REGISTERS,
    *(ops.DYNAMIC_SHARED_SIZE, ops.MATH, ops.FENCE, ops.SLEEP, ops.BARRIER_COUNT),
    *(ops.SYNCWARP, ops.BALLOT, ops.MATCH, ops.SHUFFLE),
}
_SHUFFLES = {"index": "idx", "up": "up", "down": "down", "xor": "bfly"}
_FENCES = {"block": "cta", "device": "gl", "system": "sys"}
_FAST_MATH = ("sin", "cos", "tan", "exp", "log", "log2", "log10", "pow")
_CONSTRAINTS = {"i1": "b", "i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}
_PURE = "nounwind willreturn memory(none)"
_BARRIER_ZERO = literal("i32", 0)


class Nvidia(Vendor):
    warp_size = 32
    lockstep = False
    calling_convention = "ptx_kernel"
    variable_linkage = "dso_local"
    by_value = "ptr", "byval"
    # LLVM wants the stack in the generic space, and finds its accesses itself.
    address_spaces: ClassVar[Mapping[Type, int]] = {
        GENERIC: 0,
        GLOBAL: 1,
        SHARED: 3,
        CONSTANT: 4,
        LOCAL: 0,
    }
    scopes: ClassVar[Mapping[str, str]] = {"block": "block", "device": "device", "system": ""}
    max_bytes: ClassVar[Mapping[Type, int]] = {
        SHARED: 48 << 10,
        CONSTANT: 64 << 10,
        LOCAL: 512 << 10,
    }

    def attributes(self) -> dict[str, str]:
        is_exact = self.kernel.block != ANY_BLOCK
        limits = {
            "nvvm.reqntid": is_exact and ",".join(map(str, self.kernel.block)),
            "nvvm.maxntid": not is_exact and self.options.max_threads,
            "nvvm.maxnreg": self.options.max_registers,
            "nvvm.minctasm": self.options.min_blocks,
        }
        return {name: str(limit) for name, limit in limits.items() if limit}

    def has(self, op: Op) -> bool:
        match op.opcode:
            case ops.REDUCE:
                return op.result.type is I32 and self.target != "sm_75"
            case ops.FTOSI | ops.FTOUI:
                return op.result.type.bits >= 32
            case ops.SQRT:
                return self.options.fastmath and op.result.type is F32
        return op.opcode in _ALWAYS

    def emit(self, f: Function, op: Op, operands: list[Operand]) -> Operand | None:
        if op.opcode in _REGISTERS:
            name = f"{_REGISTERS[op.opcode]}.{'xyz'[op.attribute]}"
            return f.call("i32", f"llvm.nvvm.read.ptx.sreg.{name}")
        match op.opcode:
            case ops.DYNAMIC_SHARED_SIZE:
                return f.call("i32", "llvm.nvvm.read.ptx.sreg.dynamic_smem_size")
            case ops.MATH:
                return f.call(operands[0].element, self._library_name(op), *operands)
            case ops.SQRT:
                return f.call("float", "llvm.nvvm.sqrt.approx.f", *operands)
            case ops.FTOSI | ops.FTOUI:
                return _float_to_integer(f, op, *operands)
            case ops.BALLOT:
                return f.call("i32", "llvm.nvvm.vote.ballot.sync", *operands)
            case ops.MATCH:
                mask, x = operands
                x = x if x.element == "i64" else f.resize(x, "i32")
                return f.call("i32", f"llvm.nvvm.match.any.sync.{x.element}", mask, x)
            case ops.SHUFFLE:
                last_lane = literal("i32", 0 if op.attribute == "up" else 31)
                name = f"llvm.nvvm.shfl.sync.{_SHUFFLES[op.attribute]}.i32"
                return f.call("i32", name, *operands, last_lane)
            case ops.REDUCE:
                return f.call("i32", f"llvm.nvvm.redux.sync.{op.attribute}", *reversed(operands))
            case ops.SYNCWARP:
                f.call("void", "llvm.nvvm.bar.warp.sync", *operands)
            case ops.FENCE:
                f.call("void", f"llvm.nvvm.membar.{_FENCES[op.attribute]}")
            case ops.SLEEP:
                f.call("void", "llvm.nvvm.nanosleep", *operands)
        return None

    def multiply_add(self, f: Function, operands: list[Operand], within: Interval) -> Operand:
        is_bounded = within != Interval.of(I32)
        known = f"range(i32 {within.low}, {I32.wrap(within.high + 1)}) " * is_bounded
        text = f'asm "mad.lo.s32 $0, $1, $2, $3;", "=r,r,n,r"({", ".join(map(str, operands))})'
        return f.value("i32", f"call {known}i32 {text} {_PURE}")

    def wide_product(self, f: Function, index: Operand, scale: int) -> Operand:
        """ptxas adds this to a pointer in one instruction, and LLVM's 64-bit shift in two."""
        text = f'asm "mul.wide.s32 $0, $1, {scale};", "=l,r"({index})'
        return f.value("i64", f"call i64 {text} {_PURE}")

    def verbatim(self, f: Function, op: Op, operands: list[Operand]) -> list[Operand]:
        given = [
            f.cast("ptrtoint", x, "i32" if value.type is SHARED else "i64")
            if value.type.kind == "pointer"
            else x
            for value, x in zip(op.operands, operands, strict=True)
        ]
        elements = [element_of(result.type) for result in op.results]
        constraints = [f"={_CONSTRAINTS[x]}" for x in elements]
        constraints += [_CONSTRAINTS[x.element] for x in given]
        kind, attributes = "asm", _PURE
        if op.opcode.traits & Trait.ORDERS:
            kind, attributes = "asm sideeffect", "nounwind"
            constraints.append("~{memory}")
        attributes += " convergent" * bool(op.opcode.traits & Trait.CONVERGENT)
        text = "\\" + op.attribute.encode().hex("\\")
        call = f'{kind} "{text}", "{",".join(constraints)}"({", ".join(map(str, given))})'
        if not elements:
            f.do(f"call void {call} {attributes}")
            return []
        whole = elements[0] if len(elements) == 1 else f"{{{', '.join(elements)}}}"
        made = f.value(whole, f"call {whole} {call} {attributes}")
        if len(elements) == 1:
            return [made]
        return [f.value(x, f"extractvalue {made}, {n}") for n, x in enumerate(elements)]

    def _library_name(self, op: Op) -> str:
        if op.result.type is not F32:
            return f"__nv_{op.attribute}"
        is_fast = self.options.fastmath and op.attribute in _FAST_MATH
        return f"__nv_{'fast_' * is_fast}{op.attribute}f"

    def barrier(self, f: Function, vote: Operand | None, aligned: bool) -> Operand | None:
        suffix = "aligned.all" if aligned else "all"
        if vote is not None:
            return f.call("i32", f"llvm.nvvm.barrier.cta.red.popc.{suffix}", _BARRIER_ZERO, vote)
        f.call("void", f"llvm.nvvm.barrier.cta.sync.{suffix}", _BARRIER_ZERO)
        return None

    def printf(self, f: Function, format: bytes, arguments: Sequence[Printed]) -> None:
        buffer = f.stack("i64", max(len(arguments), 1))
        for position, (word, is_text) in enumerate(arguments):
            if is_text:
                text = f.stack("i64")
                f.do(f"store {word}, {text}, align 8")
                word = text
            f.do(f"store {word}, {f.index(buffer, 'i64', position)}, align 8")
        f.call("i32", "vprintf", f.module.bytes(format + b"\0"), buffer)

    def fault(self, f: Function, details: Sequence[Operand], others_may_hang: bool) -> None:
        report_fault(f, details, others_may_hang)


def _float_to_integer(f: Function, op: Op, x: Operand) -> Operand:
    """`cvt` saturates, which LLVM does not know. It gives zero for a NaN only within 32 bits."""
    to, sign = op.result.type, "s" if op.opcode is ops.FTOSI else "u"
    element, source = element_of(to), op.operands[0].type
    text = f"cvt.rzi.{sign}{to.bits}.{source.name} $0, $1;"
    constraints = f"={_CONSTRAINTS[element]},{_CONSTRAINTS[x.element]}"
    result = f.value(element, f'call {element} asm "{text}", "{constraints}"({x}) {_PURE}')
    if to is I32 and source is F32:
        return result
    return f.select(f.compare("uno", x, x), result.like(0), result)
