"""Remarks on arithmetic and control flow that still cost."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from lanewise.errors import Location
from lanewise.explain import source
from lanewise.explain.evidence import Evidence, State, cost
from lanewise.explain.profile import Sample
from lanewise.explain.reports import Note
from lanewise.ir import ops
from lanewise.ir.nodes import Op
from lanewise.ir.types import F64
from lanewise.runtime.gpu_weights import Cost

_IDLE = 0.25
"""The share of a kernel's work that a branch must waste."""
_FEW_PASSES = 8
_MOSTLY = 0.3
_DIVIDING = 0.2
_CONTROL = re.compile(r"\b(if|elif|else|for|while|switch|match|case|and|or)\b|\?")
_SIMPLE_EXPONENTS = frozenset({-0.5, -2, -3, -4})
_SMALL_ARM = 32
"""The work of one warp in an arm such as that in which its first lane stores a result."""


def widenings(state: State) -> list[Op]:
    """The conversions into float64 whose results come back to float32, and are never kept wide."""
    narrowed = [op.operands[0] for op in state.having(ops.FCAST) if op.result.type is not F64]
    kept = [op.operands[1] for op in state.having(ops.STORE, ops.ATOMIC)]
    wanted = set(state.feeding(value for value in kept if value.type is F64))
    compared = [x for op in state.having(ops.FLT, ops.FLE) for x in op.operands if x.type is F64]
    return [
        op
        for op in state.feeding(narrowed + compared)
        if op.opcode is ops.FCAST and op.result.type is F64 and op not in wanted
    ]


def seed_clause(location: Location) -> str:
    seed = source.seed_of(location)
    return f" (`{seed[0]}` is a float64 because of the literal on line {seed[1]})" if seed else ""


def float64(e: Evidence) -> Iterator[Note]:
    wide = e.profile.costing(Cost.FLOAT64, Cost.FLOAT64_DIVISION)
    if wide.samples and (found := widenings(e.after)):
        remedy = "write literals as `0.5f`, and call `expf` for `exp`"
        if not e.subject.is_c:
            remedy = "write literals, seeds and scalar arguments as `float32(...)`"
        for location in dict.fromkeys(op.location for op in found):
            message = (
                f"float32 values are widened to float64 here{seed_clause(location)}, which is at"
                f" best half as fast, and often far less. Unless that is meant, {remedy}"
            )
            yield cost(location, "float64", message, e.profile.share(wide.samples))


def divisions(e: Evidence) -> Iterator[Note]:
    dividing = e.profile.costing(Cost.DIVISION, Cost.WIDE_DIVISION)
    known = e.after.uniformity
    # The back end multiplies by the reciprocal of a divisor that the launch gives.
    varying = {
        op.location
        for op in e.after.having(*ops.DIVISIONS)
        if e.ours.counted or not known[op.operands[1]].same_in_block
    }
    for location, samples in dividing.by_line.items():
        if location in varying and (share := e.profile.share(samples)) >= _DIVIDING:
            is_wide = any(x.cost is Cost.WIDE_DIVISION for x in samples)
            message = (
                f"a GPU has no instruction for this {'64-bit ' * is_wide}integer division, which"
                f" takes dozens. {'Use 32-bit operands, make' if is_wide else 'Make'} the divisor a"
                " constant, or carry the quotient and the remainder as counters"
            )
            yield cost(location, "division", message, share)


def powers(e: Evidence) -> Iterator[Note]:
    for op in e.after.having(ops.MATH):
        if op.attribute == "pow" and (exponent := op.operands[1].number) in _SIMPLE_EXPONENTS:
            product = " * ".join("x" * int(-exponent)) or "sqrt(x)"
            message = (
                f"`pow` takes a logarithm and an exponential, even for the exponent {exponent:g}."
                f" Write `1 / ({product})`. The compiler does not, since the last bit may differ"
            )
            yield cost(op.location, "pow", message, e.profile.share_at(op.location))


def wraparounds(state: State) -> list[Op]:
    """The selections that count a negative index from the end."""
    found = []
    for op in state.having(ops.SELECT):
        test, wrapped, index = op.operands
        sides = test.made_by(ops.LT)
        if not sides or sides[1].number is None or sides[1].number > 0:
            continue
        # nvcc selects what to add.
        is_addend = index.number == 0 and wrapped.number is None and op.result.type.kind == "int"
        if is_addend or (sides[0] is index and wrapped.made_by(ops.ADD)):
            found.append(op)
    return found


def negative_indices(e: Evidence) -> Iterator[Note]:
    found = [] if e.subject.is_c else wraparounds(e.after)
    # A test, an addition and the selection.
    if (share := 4 * e.after.estimate.share(found)) >= _DIVIDING:
        message = (
            "an index here may be negative, so each use tests whether to count from the end."
            " Cast it with `uint32(...)`, or keep indices in an unsigned array"
        )
        yield cost(
            max(found, key=e.after.estimate.work.__getitem__).location, "wrap", message, share
        )


def short_loops(e: Evidence) -> Iterator[Note]:
    """Without a launch, only a square window is likely to be small."""
    estimate, bounds = e.after.estimate, {}
    for loop in estimate.passes:
        leaves = [op for op in e.after.steering(loop) if not (op.opcode.pure and op.operands)]
        if len(leaves) == 1 and leaves[0].opcode is ops.PARAM:
            bounds[loop] = leaves[0].attribute
    constant = "template parameter" if e.subject.is_c else "constant"
    for loop, parameter in bounds.items():
        inner = [op for op in loop.walk() if op.opcode is ops.LOOP and op is not loop]
        share = e.profile.share_at(*{op.location for op in loop.walk()})
        if e.subject.is_launch:
            passes = estimate.passes[loop]
            is_short = not inner and 1 < passes <= _FEW_PASSES
            cause = f"this loop makes only {passes} passes, but their number comes from"
        else:
            is_short = not inner and any(
                other is not loop and bounds[other] == parameter and loop in other.walk()
                for other in bounds
            )
            cause = "the passes of this loop and of the one around it are counted by"
        if is_short and share >= _MOSTLY:
            message = (
                f"{cause} {_spelled(parameter, e)} at run time, so it cannot be unrolled whole."
                f" If that takes few values, make it a {constant}"
            )
            yield cost(loop.location, "runtime-bound", message, share / 2)


def _spelled(parameter: ops.Parameter, e: Evidence) -> str:
    """PTX has no names for parameters, but the source has."""
    number = re.fullmatch(r"argument (\d+)", parameter.name)
    if not number:
        return f"`{parameter.name}`"
    declared = source.c_parameters(e.subject.location)[int(number[1]) - 1 :][:1]
    name = re.search(r"\w+(?=\s*$)", "".join(declared))
    return f"`{name[0]}`" if name else parameter.name


def divergence(e: Evidence) -> Iterator[Note]:
    """Charges each line's idle lanes to the innermost branch or loop that may split a warp."""
    kernel, owners = e.after.kernel, dict[Location, Op]()
    for op in kernel.body.walk():
        is_written = op.regions and _CONTROL.search(source.code_at(op.location))
        if is_written and e.after.uniformity.splits_warp(op):
            owners.update(dict.fromkeys((inner.location for inner in op.walk()), op))
    within: dict[tuple[Location, bool], list[Sample]] = defaultdict(list)
    for sample in e.profile.samples:
        is_atomic = sample.requests and sample.requests.is_atomic
        if (owner := owners.get(sample.location)) and not is_atomic:
            within[owner.location, owner.opcode is ops.LOOP].append(sample)
    full = kernel.threads / kernel.warps / kernel.warp_size
    warps = kernel.warps * (math.prod(e.subject.geometry.grid) if e.ours.counted else 1)
    for (location, is_loop), samples in within.items():
        spent = sum(x.work for x in samples)
        wasted = sum(x.work * max(0, 1 - x.active / full) for x in samples)
        if wasted >= _IDLE * e.profile.work and spent > _SMALL_ARM * warps:
            parting = "leave this loop in different passes" if is_loop else "diverge at this branch"
            may, are = ("", "are") if e.ours.counted else ("may ", "would be")
            message = (
                f"the lanes of a warp {may}{parting}, and {wasted / spent:.0%} of them {are} idle"
                " within it. Arrange the work so that neighbouring threads go the same way"
            )
            yield cost(location, "divergence", message, wasted / e.profile.work)
