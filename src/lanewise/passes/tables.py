"""Reads a table where its entries come from, so that no thread has to build its own copy.

The entries are constants, or were copied in order from an argument such as a struct.

Legal: each entry is stored once, so a load finds that value or has no defined result. An argument
serves only if nothing writes it, and if the copy was sure to be made, which shows that its bytes
can be read. An entry that is any different is still read from the local array.
"""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from lanewise.analysis.known import Known
from lanewise.analysis.private import Access, Segment, segments
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Kernel, Op, Value, constant
from lanewise.ir.ops import Allocation
from lanewise.ir.types import CONSTANT, I64
from lanewise.passes.editing import insert_before, preceding

MIN_ENTRIES = 4
MAX_EXCEPTIONS = 4


def share_tables(kernel: Kernel, known: Known) -> bool:
    additions: dict[Op, list[Op]] = {}
    numbers: dict[object, int] = {op: op.attribute.number for op in known.by_opcode[ops.ALLOC]}
    for segment in segments(known):
        lookups = [x for x in segment.accesses if len(x.places) >= MIN_ENTRIES and not x.is_store]
        stores = _stores_by_byte(segment) if lookups else {}
        for lookup in lookups if stores else ():
            builder = Builder(location=lookup.op.location)
            if value := _from_constants(builder, segment, lookup, stores, numbers):
                outcome = "holds constants, so all threads now share one copy"
            elif value := _from_argument(builder, lookup, stores, known):
                outcome = "is a copy of an argument, which is now read in its place"
            else:
                continue
            builder.define(lookup.op.results, [value])
            additions[lookup.op] = builder.region.ops
            kernel.remark(lookup.op.location, "table", f"`{segment.array.name}` {outcome}")
    for op in additions:
        op.results = [Value(op.result.type, op)]
    if additions:
        insert_before(kernel.body, additions)
    return bool(additions)


_Stores = dict[int, list[Access]]


def _stores_by_byte(segment: Segment) -> _Stores:
    found: _Stores = defaultdict(list)
    for store in (x for x in segment.accesses if x.is_store):
        if store.offset.terms:
            return {}
        for byte in range(store.places[0], store.end):
            found[byte].append(store)
    return found


def _from_constants(
    builder: Builder, segment: Segment, lookup: Access, stores: _Stores, numbers: dict[object, int]
) -> Value | None:
    data = bytearray(lookup.end)
    for byte in (at + n for at in lookup.places for n in range(lookup.type.size)):
        entries = [(x.op.operands[1], byte - x.places[0]) for x in stores[byte]]
        if any(value.number is None or value.number != value.number for value, _ in entries):
            return None
        choices = {np.array(value.number, value.type.dtype).tobytes()[n] for value, n in entries}
        if len(choices) > 1:
            return None
        data[byte] = max(choices, default=0)
    number = numbers.setdefault(bytes(data), 1 + max(numbers.values()))
    table = Allocation(number, segment.array.name, len(data), bytes(data))
    start = builder.value(ops.ALLOC, type=CONSTANT, attribute=table)
    address = builder.value(ops.OFFSET, start, lookup.offset.build(builder.value, I64))
    return builder.value(ops.LOAD, address, type=lookup.type)


def _from_argument(builder: Builder, lookup: Access, stores: _Stores, known: Known) -> Value | None:
    earlier = preceding(known.kernel.body, lookup.op)
    sources = {at: _source(at, lookup, stores, earlier, known) for at in lookup.places}
    source, _ = Counter(sources.values()).most_common(1)[0]
    exceptions = [at for at, found in sources.items() if found != source]
    if source is None or len(exceptions) > MAX_EXCEPTIONS:
        return None
    argument, shift = source
    if known.aliasing.may_write(known.kernel.body.ops, argument):
        return None
    offset = safe = lookup.offset.build(builder.value, I64)
    tests = {at: builder.value(ops.EQ, offset, constant(I64, at)) for at in exceptions}
    for test in tests.values():
        plain = constant(I64, next(at for at in lookup.places if at not in tests))
        safe = builder.value(ops.SELECT, test, plain, safe)
    address = builder.value(
        ops.OFFSET, argument, builder.value(ops.ADD, safe, constant(I64, shift))
    )
    value = builder.value(ops.LOAD, address, type=lookup.type)
    array, _ = known.address(lookup.op.operands[0])
    for at, test in tests.items():
        own = builder.value(
            ops.LOAD, builder.value(ops.OFFSET, array, constant(I64, at)), type=lookup.type
        )
        value = builder.value(ops.SELECT, test, own, value)
    return value


def _source(
    at: int, lookup: Access, stores: _Stores, earlier: set[Op], known: Known
) -> tuple[Value, int] | None:
    """The parameter that an entry was copied from, and how much further into it the entry is."""
    found = set()
    for byte in range(at, at + lookup.type.size):
        if len(stores[byte]) != 1 or stores[byte][0].op not in earlier:
            return None
        value = stores[byte][0].op.operands[1]
        (value,) = value.made_by(ops.BITCAST) or [value]
        if not (addresses := value.made_by(ops.LOAD)):
            return None
        root, offset = known.address(addresses[0])
        if offset.terms or root.op is None or root.op.opcode is not ops.PARAM:
            return None
        found.add((root, offset.constant - stores[byte][0].places[0]))
    return found.pop() if len(found) == 1 else None
