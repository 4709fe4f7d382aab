"""Builds a `loop`, translating its body again until the types that it carries are stable."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from lanewise.errors import Location
from lanewise.frontend.python import forms
from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.flow import Exit, Exits, Way, without
from lanewise.frontend.python.forms import Variables
from lanewise.frontend.python.terms import Term, boolean
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Op, Region, Value, undefined
from lanewise.ir.types import I64

_TAKEN = "<taken>"


class _Departure(NamedTuple):
    """A place where lanes leave a pass, and the ops since the last such place."""

    ops: list[Op]
    way: Way
    exit: Exit
    location: Location


class _Slot(NamedTuple):
    """The arguments of the region that hold one variable."""

    form: Term
    arguments: list[Value]

    def holding(self, values: Sequence[Value]) -> Term:
        remaining = iter(values)
        return forms.fill(self.form, lambda _: next(remaining))


class Body:
    """One translation of a loop's body. The way `NEXT` is a `while` test that fails."""

    def __init__(self, emit: Emitter, entry: Variables, carried: Variables) -> None:
        self._emit = emit
        self._entry = entry
        self._departures: list[_Departure] = []
        self.region = Region([I64])
        self.pass_number = self.region.arguments[0]
        self._carried = {name: self._slot(form) for name, form in carried.items()}
        self.variables = entry | {
            name: slot.holding(slot.arguments) for name, slot in self._carried.items()
        }

    def _slot(self, form: Term) -> _Slot:
        arguments = [Value(type) for type in forms.holes(form)]
        self.region.arguments += arguments
        return _Slot(form, arguments)

    def depart(self, exits: Exits, *ways: Way) -> Exits:
        """Takes the given exits here, at the top level of the body, and gives the others."""
        for way in ways:
            if way in exits:
                before, self.region.ops = self.region.ops, []
                self._departures.append(_Departure(before, way, exits[way], self._emit.location))
        return without(exits, *ways)

    def _paths(self, *ways: Way) -> list[Variables]:
        return [each.exit.variables for each in self._departures if each.way in ways]

    def widened(self, names: Sequence[str]) -> Variables:
        """The forms that hold both what the loop starts with and what this pass leaves."""
        carried = {name: slot.form for name, slot in self._carried.items()}
        for path in self._paths(Way.CONTINUE, Way.NEXT):
            for name in names:
                if name in path:
                    carried[name] = forms.unify(carried.get(name), path[name])
        return carried

    def _slots_by_way(self, can_finish: bool, has_else: bool) -> dict[Way, dict[str, _Slot]]:
        """Gives each way out its slots. A `break` shares the carried ones where types agree."""
        hidden = {value for each in self._departures for op in each.ops for value in op.results}
        hidden.update(self.region.arguments)
        slots = {Way.NEXT: self._carried} if can_finish else {}
        for way in (Way.BREAK, Way.RETURN):
            if not (paths := self._paths(way)):
                continue
            rejoins = way is Way.BREAK and can_finish and not has_else
            wanted, shared = forms.common_forms(paths, hidden), {}
            for name, slot in self._carried.items():
                if name in wanted:
                    form = wanted[name]
                    form = forms.unify(slot.form, form) if rejoins else forms.as_carried(form)
                    if form == slot.form:
                        shared[name] = slot
            if rejoins and shared.keys() == wanted.keys() & self._carried.keys():
                self._departures = [
                    each._replace(way=Way.NEXT) if each.way is way else each
                    for each in self._departures
                ]
            else:
                slots[way] = {name: shared.get(name) or self._slot(wanted[name]) for name in wanted}
        return slots

    def finish(self, count: Value, is_counted: bool, has_else: bool) -> Exits:
        emit, location = self._emit, self._emit.location
        can_finish = is_counted or bool(self._paths(Way.NEXT))
        slots = self._slots_by_way(can_finish, has_else)
        flags = {way: self._slot(forms.FLAG) for way in list(slots)[1:]}
        arguments = self.region.arguments[1:]

        def values(
            variables: Variables, places: dict[str, _Slot], defaults: Sequence[Value]
        ) -> list[Value]:
            given = dict(zip(arguments, defaults, strict=True))
            for name, slot in places.items():
                operands = forms.operands(emit, variables.get(name), slot.form)
                given.update(zip(slot.arguments, operands, strict=True))
            return list(given.values())

        tail, self.region.ops, repeated = self.region.ops, [], arguments
        with emit.inside(self.region):
            for before, way, (taken, variables), emit.location in self._departures:
                self.region.ops += before
                if way in (Way.CONTINUE, Way.NEXT):
                    places = {n: slot for n, slot in self._carried.items() if n in variables}
                else:
                    places = slots[way] | ({_TAKEN: flags[way]} if way in flags else {})
                given = values(variables | {_TAKEN: boolean(TRUE)}, places, arguments)
                if way is Way.CONTINUE:
                    repeated = given
                else:
                    emit.effect(ops.BREAK_IF, taken, *given)
            self.region.ops += tail
            emit.location = location
            emit.effect(ops.YIELD, *repeated)

        lowered = {flag.arguments[0] for flag in flags.values()}
        blank = [FALSE if value in lowered else undefined(value.type) for value in arguments]
        initial = values(self._entry, self._carried, blank)
        results = dict(zip(arguments, emit.loop(count, initial, self.region), strict=True))

        took = {way: results[flag.arguments[0]] for way, flag in flags.items()}
        exits = {}
        for way, places in slots.items():
            left = {n: s.holding([results[a] for a in s.arguments]) for n, s in places.items()}
            taken = took.get(way) or self._none_of(list(took.values()))
            exits[way] = Exit(taken, self._entry | left if way is Way.NEXT else left)
        return exits

    def _none_of(self, flags: Sequence[Value]) -> Value:
        if not flags:
            return TRUE
        return self._emit.negation(reduce(partial(self._emit.value, ops.OR), flags))


def settle(
    emit: Emitter,
    key: Hashable,
    entry: Variables,
    names: Sequence[str],
    translate: Callable[[Body], None],
) -> Body:
    """Translates a body that changes the named variables, until their forms stop growing."""
    location = emit.location
    carried = {name: forms.as_carried(entry[name]) for name in names if name in entry}
    # Starting from the last answer keeps the work on nested loops from multiplying.
    for name, form in emit.loop_forms.get(key, {}).items():
        carried[name] = forms.unify(carried.get(name), form)
    while True:
        body = Body(emit, entry, carried)
        with emit.inside(body.region):
            translate(body)
        emit.location = location
        emit.loop_forms[key] = body.widened(names)
        if emit.loop_forms[key] == carried:
            return body
        carried = emit.loop_forms[key]
