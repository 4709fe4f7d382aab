"""Computes a value again from other inputs."""

from __future__ import annotations

from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Value


def recomputed(builder: Builder, value: Value, inputs: dict[Value, Value]) -> Value:
    """Copies only the pure ops that depend on the inputs, and adds what it works out to them."""
    if value not in inputs:
        op, inputs[value] = value.op, value
        if op and op.opcode.pure:
            operands = [recomputed(builder, operand, inputs) for operand in op.operands]
            if operands != op.operands:
                inputs[value] = builder.append(
                    op.opcode, operands, [value.type], op.attribute
                ).result
    return inputs[value]
