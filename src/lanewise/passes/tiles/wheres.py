"""Sinks a `where` between products, whose mask is invariant, out of its loop and into the stores.

    for k in ...:                          for k in ...:
        g += where(m, dot(..), dot(..))  ->    g1 = dot(.., g1); g0 = dot(.., g0)
    store(p, f(g))                         store(p, f(g1), m); store(p, f(g0), ~m)

Legal: between the `where` and the store, each element depends only on those at its own place. So an
element goes through the very ops that it did, and what the other half computes there is thrown
away, be it infinite or NaN. Adding to a product by starting its sum there is Triton's own rule.
"""

from __future__ import annotations

from collections import Counter

from lanewise.analysis.known import Known
from lanewise.ir import ops, tiles
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import TRUE, Kernel, Op, Region, Value
from lanewise.passes.editing import regions, rewrite, size
from lanewise.passes.tiles.editing import is_plain_loop, restrict
from lanewise.passes.tiles.pressure import crowded_loops

MAX_EPILOGUE_SIZE = 256

Half = dict[Value, Value]
"""What stands for each value where the mask is true, or where it is false."""


def _is_where(op: Op, mask: Value) -> bool:
    return tiles.is_each(op, tiles.WHERE) and op.operands[0] is mask


def _emit_halves(builder: Builder, op: Op, mask: Value, halves: tuple[Half, Half]) -> None:
    for side, half in enumerate(halves, 1):
        if _is_where(op, mask):
            half[op.result] = half.get(op.operands[side], op.operands[side])
        else:
            builder.copy(op, half)


def sink_out_of_loops(kernel: Kernel, known: Known) -> bool:
    def edit(builder: Builder, loop: Op) -> bool:
        for where in reversed(loop.regions[0].ops) if is_plain_loop(loop) else ():
            if not tiles.is_each(where, tiles.WHERE):
                continue
            mask, *choices = where.operands
            if mask in known.inside(loop) or not all(map(_is_product, choices)):
                continue
            if parted := _parted(loop, mask):
                _part(builder, loop, mask, parted)
                message = "this mask is the same in every pass, so it chooses once, after the loop"
                kernel.remark(where.location, "where", message)
                return True
        return False

    return _start_sums(kernel) or rewrite(kernel.body, ops.LOOP, edit)


def _is_product(value: Value) -> bool:
    pending, seen = [value], set()
    while pending:
        op = pending.pop().op
        if op and op.opcode is tiles.DOT:
            return True
        if op and op.opcode is tiles.EACH and op not in seen:
            seen.add(op)
            pending += op.operands
    return False


def _parted(loop: Op, mask: Value) -> set[Value] | None:
    """The values that depend on the mask's choice, if each element of theirs keeps its place."""
    body, parted, before = loop.regions[0], set[Value](), -1
    while before < len(parted):
        before = len(parted)
        for op in body.ops[:-1]:
            read = [x for inner in op.walk() for x in inner.operands]
            if not _is_where(op, mask) and parted.isdisjoint(read):
                continue
            is_sum = op.opcode is tiles.DOT and parted.isdisjoint(op.operands[:2])
            if not is_sum and op.opcode is not tiles.EACH:
                return None
            parted.add(op.result)
        pairs = zip(body.arguments[1:], body.yielded, strict=True)
        parted.update([carried for carried, last in pairs if last in parted])
    return parted


def _part(builder: Builder, loop: Op, mask: Value, parted: set[Value]) -> None:
    """Each half takes the old slot's place, so that alone it is laid out as the loop was."""
    old, body, halves = loop.regions[0], Region(), (Half(), Half())
    body.arguments, initial = old.arguments[:1], []
    for carried, first in zip(old.arguments[1:], loop.operands[1:], strict=True):
        for half in halves if carried in parted else ():
            half[carried] = Value(carried.type)
        slots = [half[carried] for half in halves] if carried in parted else [carried]
        body.arguments += slots
        initial += [first] * len(slots)
    inner = Builder(body, loop.location)
    for op in old.ops[:-1]:
        if parted.isdisjoint(op.results):
            body.ops.append(op)
        else:
            _emit_halves(inner, op, mask, halves)
    ends = zip(old.arguments[1:], old.yielded, strict=True)
    inner.effect(ops.YIELD, *(h.get(x, x) for c, x in ends for h in halves[: 1 + (c in parted)]))
    results = iter(builder.loop(loop.operands[0], initial, body))
    for carried, result in zip(old.arguments[1:], loop.results, strict=True):
        value = next(results)
        if carried in parted:
            value = tiles.each(builder, tiles.WHERE, mask, value, next(results), type=value.type)
        builder.define([result], [value])


def _start_sums(kernel: Kernel) -> bool:
    """`dot(a, b, 0) + c` is `dot(a, b, c)`."""
    readers = Counter(x for op in kernel.body.walk() for x in op.operands)
    for region in regions(kernel.body):
        for add in (op for op in region.ops if tiles.is_each(op, "arith.addf", "arith.addi")):
            for product, other in add.operands, add.operands[::-1]:
                dot = product.op
                if dot in region.ops and dot and readers[product] == 1 and _starts_at_zero(dot):
                    add.opcode, add.attribute = tiles.DOT, dot.attribute
                    add.operands, add.location = [*dot.operands[:2], other], dot.location
                    return True
    return False


def _starts_at_zero(op: Op) -> bool:
    start = op.opcode is tiles.DOT and tiles.scalar_of(op.operands[2])
    return bool(start and start.number == 0 and op.attribute.integer("maxNumImpreciseAcc") == 0)


def sink_into_stores(kernel: Kernel, known: Known, registers: int) -> bool:
    for region, loop in crowded_loops(kernel.body, registers):
        wheres = [op for op in region.ops if _chooses_between(op, loop.results)]
        if wheres and (
            _split_stores(region, wheres)
            or _pull_in_epilogue(kernel, region, [x.result for x in wheres])
        ):
            return True
    return False


def _chooses_between(op: Op, values: list[Value]) -> bool:
    return tiles.is_each(op, tiles.WHERE) and all(_chosen(x, values) for x in op.operands[1:])


def _chosen(value: Value, values: list[Value]) -> bool:
    return value in values or (value.op is not None and _chooses_between(value.op, values))


def _split_stores(region: Region, wheres: list[Op]) -> bool:
    """The old ops stay for whatever else reads them."""
    mask, halves = wheres[-1].operands[0], (Half(), Half())
    builder, changed = Builder(), False
    for op in region.ops:
        builder.location = op.location
        is_parted = not halves[0].keys().isdisjoint(op.operands)
        if op.opcode is tiles.STORE and is_parted:
            opposite = tiles.each(
                builder, "arith.xori", mask, tiles.splat(builder, TRUE, mask.type.shape)
            )
            for half, chosen in zip(halves, (mask, opposite), strict=True):
                store = builder.copy(op, half)
                builder.region.ops.pop()
                restrict(builder, store, chosen)
                builder.region.ops.append(store)
            changed = True
            continue
        builder.region.ops.append(op)
        if (op in wheres and _is_where(op, mask)) or (op.opcode is tiles.EACH and is_parted):
            _emit_halves(builder, op, mask, halves)
    if changed:
        region.ops = builder.region.ops
    return changed


def _pull_in_epilogue(kernel: Kernel, arm: Region, chosen: list[Value]) -> bool:
    """Copies what follows a branch into its arms, if one yields what a `where` there chose."""
    if set(chosen).isdisjoint(arm.yielded):
        return False
    for region in regions(kernel.body):
        for position, branch in enumerate(region.ops):
            if branch.opcode is not ops.IF or arm not in branch.regions:
                continue
            tail = region.ops[position + 1 :]
            if not any(op.opcode is tiles.STORE for op in tail):
                # The stores are further out, if anywhere. Inner branches get their turn later.
                return _pull_in_epilogue(kernel, region, branch.results)
            if region.breaks or sum(map(size, tail)) > MAX_EPILOGUE_SIZE:
                return False
            for inner in branch.regions:
                renamed = dict(zip(branch.results, inner.ops.pop().operands, strict=True))
                for op in tail:
                    Builder(inner).copy(op, renamed)
            branch.results = [Value(x.type, branch) for x in region.yielded]
            region.ops[position + 1 :] = [Op(ops.YIELD, branch.results)]
            return True
    return False
