"""The ways out of a piece of code, and how an `if` joins those of its arms."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from lanewise.frontend.python.emitter import Emitter
from lanewise.frontend.python.forms import Variables, common_forms, fill, holes, operands
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Region, Value, undefined


class Way(Enum):
    NEXT = auto()
    """On to the next statement."""
    CONTINUE = auto()
    BREAK = auto()
    RETURN = auto()
    PAST_ELSE = auto()
    """Out of a loop that has ended, and past its `else` clause."""


class Exit(NamedTuple):
    taken: Value
    variables: Variables
    """They mean something only in the lanes that take this exit."""


Exits = dict[Way, Exit]
"""Each lane takes exactly one. Code that never ends, or always raises, has none."""

RESULT = "<result>"
"""The variable that holds a function's result, or that of an expression with branches."""


def only(way: Way, variables: Variables) -> Exits:
    return {way: Exit(TRUE, variables)}


def without(exits: Exits, *ways: Way) -> Exits:
    """The exits of the lanes that took none of the given ways."""
    rest = {way: exit for way, exit in exits.items() if way not in ways}
    if len(rest) == 1:
        return {way: Exit(TRUE, exit.variables) for way, exit in rest.items()}
    return rest


def branch(
    emit: Emitter, condition: Value, then: Callable[[], Exits], otherwise: Callable[[], Exits]
) -> Exits:
    """Builds an `if` from two functions that each translate an arm."""
    if condition.number is not None:
        return then() if condition.number else otherwise()
    location, regions, arms = emit.location, (Region(), Region()), []
    for region, translate in zip(regions, (then, otherwise), strict=True):
        with emit.inside(region):
            arms.append(translate())
        emit.location = location

    hidden = {result for region in regions for op in region.ops for result in op.results}
    ways = [way for way in Way if any(way in arm for arm in arms)]
    forms = {
        way: common_forms([arm[way].variables for arm in arms if way in arm], hidden)
        for way in ways
    }
    flags = {way: tuple(arm[way].taken if way in arm else FALSE for arm in arms) for way in ways}
    yields_flag = [way for way in ways if len(ways) > 1 and set(flags[way]) != {TRUE, FALSE}]

    for side, (region, arm) in enumerate(zip(regions, arms, strict=True)):
        with emit.inside(region):
            values = [flags[way][side] for way in yields_flag]
            for way in ways:
                for name, form in forms[way].items():
                    if way in arm:
                        values += operands(emit, arm[way].variables.get(name), form)
                    else:
                        values += map(undefined, holes(form))
            emit.effect(ops.YIELD, *values)
    is_empty = not values and all(len(region.ops) == 1 for region in regions)
    results = iter([] if is_empty else emit.branch(condition, *regions))

    taken = {way: next(results) for way in yields_flag}
    exits = {}
    for way in ways:
        if len(ways) == 1:
            taken[way] = TRUE
        elif way not in taken:
            taken[way] = condition if flags[way][0] is TRUE else emit.negation(condition)
        filled = {name: fill(form, lambda _: next(results)) for name, form in forms[way].items()}
        exits[way] = Exit(taken[way], filled)
    return exits
