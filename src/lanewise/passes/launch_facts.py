"""Writes what a launch guarantees about its arguments into the kernel's parameters.

Legal: the launcher computes the facts of every launch, and runs a variant only where they hold.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntFlag, auto

from lanewise.analysis.intervals import Interval
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.signature import Argument, ArrayArgument, ScalarArgument, TupleArgument
from lanewise.ir.types import I64
from lanewise.passes.editing import rewrite

SMALL_LIMIT = 2**30
"""The sum of two numbers from `-SMALL_LIMIT` to just below `SMALL_LIMIT` still fits in 32 bits."""


class Fact(IntFlag):
    """About one array or scalar. Facts are classes of values, so that variants stay few."""

    SMALL = auto()
    """An integer is within `SMALL_LIMIT` of zero. So are an array's extents and strides, and the
    number of elements that would fill the bytes from its lowest to its highest."""
    NON_NEGATIVE = auto()
    """An integer's top bit is clear."""
    DENSE_ROWS = auto()
    """The last stride is the size of an element."""
    CONTIGUOUS = auto()
    """Every stride is that of a C array."""
    EXCLUSIVE = auto()
    """No other argument overlaps the array."""
    ALIGNED = auto()
    """Every element is at a multiple of its size."""
    WRITABLE = auto()


Leaf = ArrayArgument | ScalarArgument


def leaves(arguments: Sequence[Argument]) -> list[tuple[int, Leaf]]:
    """The arrays and scalars, which is what facts are about, each with its first parameter."""

    def flatten(items: Sequence[Argument]) -> Iterator[Leaf]:
        for item in items:
            if isinstance(item, TupleArgument):
                yield from flatten(item.items)
            elif isinstance(item, Leaf):
                yield item

    found, position = [], 0
    for leaf in flatten(arguments):
        found.append((position, leaf))
        position += 1 + 2 * leaf.ndim if isinstance(leaf, ArrayArgument) else 1
    return found


def apply_facts(kernel: Kernel, arguments: Sequence[Argument], facts: Sequence[Fact]) -> None:
    params = {op.attribute.position: op for op in kernel.body.ops if op.opcode is ops.PARAM}
    dense: dict[Op, tuple[int, list[Value]]] = {}
    for (position, leaf), fact in zip(leaves(arguments), facts, strict=True):
        first = params[position]
        if isinstance(leaf, ScalarArgument):
            if leaf.dtype.kind in "iu":
                _bound(first, Fact.SMALL in fact, Fact.NON_NEGATIVE in fact)
            continue
        first.attribute = first.attribute._replace(exclusive=Fact.EXCLUSIVE in fact)
        if Fact.SMALL in fact:
            reach = SMALL_LIMIT * leaf.dtype.itemsize
            lowest = 0 if Fact.CONTIGUOUS in fact else -reach
            first.attribute = first.attribute._replace(lowest=lowest, highest=reach - 1)
        extents = [params[position + 1 + axis] for axis in range(leaf.ndim)]
        for axis, extent in enumerate(extents):
            stride = params[position + 1 + leaf.ndim + axis]
            _bound(extent, Fact.SMALL in fact, non_negative=True)
            _bound(stride, Fact.SMALL in fact, non_negative=False)
            if Fact.CONTIGUOUS in fact or (Fact.DENSE_ROWS in fact and axis == leaf.ndim - 1):
                dense[stride] = leaf.dtype.itemsize, [op.result for op in extents[axis + 1 :]]

    def compute_stride(builder: Builder, op: Op) -> bool:
        if op in dense:
            stride = constant(I64, dense[op][0])
            for extent in reversed(dense[op][1]):
                stride = builder.value(ops.MUL, stride, extent)
            builder.define(op.results, [stride])
        return op in dense

    rewrite(kernel.body, ops.PARAM, compute_stride)


def _bound(param: Op, small: bool, non_negative: bool) -> None:
    lowest, highest = Interval.of(param.result.type)
    if small:
        lowest, highest = max(lowest, -SMALL_LIMIT), min(highest, SMALL_LIMIT - 1)
    param.attribute = param.attribute._replace(
        lowest=0 if non_negative else lowest, highest=highest
    )
