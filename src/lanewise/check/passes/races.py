"""Logs each access that could race, and each fence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from lanewise.check.passes.places import Places
from lanewise.check.passes.probes import Probes, vouched
from lanewise.check.sites import Event
from lanewise.ir import ops, polling
from lanewise.ir.expression import Expr
from lanewise.ir.nodes import TRUE, Op, Region, Value
from lanewise.ir.ops import Trait
from lanewise.ir.types import I32, SHARED

_VERBS = {ops.LOAD: "reads", ops.STORE: "writes", ops.ATOMIC: "atomically updates"}
_ODD_MULTIPLIER = 0x9E3779B1


def probe_races(probes: Probes, places: Places) -> None:
    numbers = _value_numbers(probes.own)
    tolerant = _peeks(probes, numbers) | _flag_accesses(probes, places)
    updates = _updates(probes, numbers, tolerant)
    for op in probes.own:
        with probes.before(op):
            if op.opcode is ops.FENCE:
                event = Event.BLOCK_FENCE if op.attribute == "block" else Event.DEVICE_FENCE
                probes.trace(probes.site(event, "runs a fence"))
            elif op.opcode is ops.ATOMIC or op in tolerant:
                _probe(probes, places, op, Event.PEEK if op.opcode is ops.LOAD else Event.ATOMIC)
            elif op in updates:
                if op.opcode is ops.STORE:
                    _probe(probes, places, op, Event.UPDATE)
            elif op in places.accesses:
                _probe(probes, places, op, Event.READ if op.opcode is ops.LOAD else Event.WRITE)


def _probe(probes: Probes, places: Places, op: Op, event: Event) -> None:
    for origin, is_here, offset in places.of(op, [*filter(places.may_race, places.origins(op))]):
        verb = "updates" if event is Event.UPDATE else _VERBS[op.opcode]
        site = probes.site(event, f"{verb} {places.name(origin)}")
        granule = places.granule(origin)
        with probes.when(is_here):
            first = (offset >> granule.bit_length() - 1) + places.first_cell(origin)
            change = _change(probes, op) if event is Event.WRITE else None
            for n in range(places.accesses[op] // granule):
                probes.trace(site, first + n, _digest(change, n, granule) if change else 0)


def _change(probes: Probes, store: Op) -> Expr:
    pointer, value = map(probes.of, store.operands)
    bits = value if value.type.kind == "int" else value.bits()
    return bits ^ pointer.convert(ops.LOAD, bits.type)


def _digest(change: Expr, number: int, granule: int) -> Expr:
    if granule == 8:
        low, high = (x.resized(I32, signed=False) for x in (change, change >> 32))
        return low ^ high * _ODD_MULTIPLIER
    return (change >> 8 * granule * number).resized(I32, signed=False) & (1 << 8 * granule) - 1


def _flag_accesses(probes: Probes, places: Places) -> set[Op]:
    """The loads and stores that count as atomic.

    PTX says that of all `volatile` ones. In shared memory, that would hide every missing
    `__syncwarp` in code from before Volta, so there it takes a loop that waits on the array.
    """
    loops = (op for op in probes.own if op.opcode is ops.LOOP)
    polls = (value.op for loop in loops for value in polling.watched(loop) if value.op)
    polled = {places.group(x) for op in polls if vouched(op).volatile for x in places.origins(op)}
    return {
        op
        for op in places.accesses
        if vouched(op).atomic
        or (
            vouched(op).volatile
            and (
                op.operands[0].type is not SHARED
                or polled & {*map(places.group, places.origins(op))}
            )
        )
    }


def _updates(probes: Probes, numbers: dict[Value, int], tolerant: set[Op]) -> set[Op]:
    """The loads and stores of lines such as `x[i] += y`, for which one record is enough."""
    found: set[Op] = set()
    for region in probes.regions:
        loads: dict[object, Op] = {}
        for op in region.ops:
            if op.regions or op.opcode.traits & (Trait.ORDERS | Trait.CONTROL):
                loads.clear()
            elif op.opcode in (ops.LOAD, ops.STORE) and op not in tolerant:
                place = numbers[op.operands[0]], op.moved.type, op.location
                if op.opcode is ops.LOAD:
                    loads[place] = op
                else:
                    found.update([loads[place], op] if place in loads else [])
                    loads.clear()
    return found


def _peeks(probes: Probes, numbers: dict[Value, int]) -> set[Op]:
    """The loads that only steer an atomic at the same address, as in a compare-and-swap loop."""
    steering: dict[int, list[Value]] = defaultdict(list)
    for op, conditions in _atomics(probes.kernel.body, []):
        expected = op.operands[1:2] if op.attribute == "cas" else []
        steering[numbers[op.operands[0]]] += conditions + expected
    loads: dict[int, list[Op]] = defaultdict(list)
    for op in probes.own:
        if op.opcode is ops.LOAD and steering.get(numbers[op.operands[0]]):
            loads[numbers[op.operands[0]]].append(op)
    whole, found = Op(ops.IF, [TRUE], regions=[probes.kernel.body]), set[Op]()
    for address, candidates in loads.items():
        deciding = polling.sources(whole, steering[address])
        found.update(op for op in candidates if op.result in deciding)
    return found


def _atomics(region: Region, conditions: list[Value]) -> Iterator[tuple[Op, list[Value]]]:
    """Each with the conditions that decide whether it runs."""
    for op in region.ops:
        if op.opcode is ops.ATOMIC:
            yield op, conditions
        elif op.opcode is ops.BREAK_IF:
            conditions = [*conditions, op.operands[0]]
        for inner in op.regions:
            yield from _atomics(inner, [*conditions, op.operands[0]])


def _value_numbers(code: list[Op]) -> dict[Value, int]:
    """Equal for values that are spelled alike."""
    numbers: dict[Value, int] = defaultdict(lambda: len(numbers))
    first: dict[object, Value] = {}
    for op in code:
        if op.opcode is ops.COPY or (op.opcode is ops.ADD and op.operands[1].number == 0):
            numbers[op.result] = numbers[op.operands[0]]
        elif op.opcode.pure or op.opcode is ops.LOAD:
            spelling = op.opcode, op.attribute, op.result.type, *(numbers[x] for x in op.operands)
            numbers[op.result] = numbers[first.setdefault(spelling, op.result)]
    return numbers
