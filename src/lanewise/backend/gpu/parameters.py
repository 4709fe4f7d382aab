"""The entry's parameters, with what the launch and the code guarantee about each."""

from __future__ import annotations

from lanewise.backend.gpu.code import EntryParameter
from lanewise.backend.gpu.sharing import Sharing
from lanewise.backend.gpu.values import pointer_type
from lanewise.backend.gpu.vendor import Vendor
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.ir import ops
from lanewise.ir.nodes import Op
from lanewise.ir.types import BOOL, I8, I32, I64, Type


def entry_parameters(vendor: Vendor, sharing: Sharing) -> dict[EntryParameter, str]:
    """Each parameter, in order, with its LLVM type and attributes."""
    used = {op.attribute.position: op for op in vendor.kernel.body.walk() if op.opcode is ops.PARAM}
    signature = vendor.options.signature
    types = {n: _narrowed(used[n]) for n in sorted(used)}
    declared = {}
    for position, type in types.items() if signature is None else enumerate(signature):
        op = used.get(position)
        if type.kind == "pointer":
            words = [pointer_type(vendor.address_spaces[type])]
            words += sharing.attributes(op.result) if op else []
            words += [f"align {n}" for at, n in vendor.options.alignments if at == position]
        else:
            words = [element_of(I8 if type is BOOL else type), _range(op, type) if op else ""]
        written = op is not None and type.kind == "pointer" and sharing.is_written(op.result)
        declared[EntryParameter(position, type, written)] = " ".join(words)
    return declared


def _narrowed(op: Op) -> Type:
    lowest, highest = op.attribute.lowest, op.attribute.highest
    is_small = lowest is not None and I32.lowest <= lowest and highest <= I32.highest
    return I32 if op.result.type is I64 and is_small else op.result.type


def _range(op: Op, type: Type) -> str:
    lowest, highest = op.attribute.lowest, op.attribute.highest
    if lowest is None or type is BOOL or (lowest, highest) == (type.lowest, type.highest):
        return ""
    return f"range({type.name} {lowest}, {type.wrap(highest + 1)})"
