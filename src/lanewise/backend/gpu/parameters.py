"""The entry's parameters, with what the launch and the code guarantee about each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lanewise.backend.gpu.code import EntryParameter, as_struct
from lanewise.backend.gpu.division import Divisions
from lanewise.backend.gpu.sharing import Sharing
from lanewise.backend.gpu.values import pointer_type
from lanewise.backend.gpu.vendor import Vendor
from lanewise.backend.llvm.arithmetic import element_of
from lanewise.ir import ops
from lanewise.ir.nodes import Kernel, Op
from lanewise.ir.types import BOOL, I8, I32, I64, Type


class Declared(NamedTuple):
    parameter: EntryParameter
    element: str
    attributes: str = ""


def used_parameters(kernel: Kernel) -> dict[int, Op]:
    return {op.attribute.position: op for op in kernel.body.walk() if op.opcode is ops.PARAM}


def entry_parameters(
    vendor: Vendor, sharing: Sharing, divisions: Divisions
) -> dict[object, Declared]:
    """In order, under the position of the kernel's parameter or the key that `divisions` gives."""
    used, options = used_parameters(vendor.kernel), vendor.options
    embedded = {x.position: x for x in options.embedded}
    types = [(n, _narrowed(used[n])) for n in sorted(used)]
    declared: dict[object, Declared] = {}
    for position, type in options.signature.parameters if options.signature else types:
        op, plain = used.get(position), EntryParameter((position,))
        if struct := embedded.get(position):
            if struct.space == "param":
                element, how = vendor.by_value
                layout = f"{how}([{struct.size} x i8]) align {struct.alignment}"
                declared[position] = Declared(plain._replace(make=as_struct), element, layout)
        elif type.kind == "pointer":
            words = sharing.attributes(op.result) if op else []
            element = pointer_type(vendor.address_spaces[type])
            declared[position] = Declared(plain, element, " ".join(words))
        else:
            passed = plain._replace(make=np.int32) if op and op.result.type is not type else plain
            element = element_of(I8 if type is BOOL else type)
            declared[position] = Declared(passed, element, _range(op, type) if op else "")
    return declared | {key: Declared(x, "i32") for key, x in divisions.parameters.items()}


def _narrowed(op: Op) -> Type:
    lowest, highest = op.attribute.lowest, op.attribute.highest
    is_small = lowest is not None and I32.lowest <= lowest and highest <= I32.highest
    return I32 if op.result.type is I64 and is_small else op.result.type


def _range(op: Op, type: Type) -> str:
    lowest, highest = op.attribute.lowest, op.attribute.highest
    if lowest is None or type is BOOL or (lowest, highest) == (type.lowest, type.highest):
        return ""
    return f"range({type.name} {lowest}, {type.wrap(highest + 1)})"
